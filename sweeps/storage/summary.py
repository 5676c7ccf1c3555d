"""What a sweep's summary says of how and where it ran."""

import os
import platform
import subprocess
from contextlib import suppress
from dataclasses import asdict
from datetime import UTC, datetime
from importlib import metadata
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from analysis.format import FORMAT_VERSION, Folder
from gpu_core.engine import CORE_VERSION, LEARNER_VERSION, NETWORK_VERSION, SIMULATOR_VERSION, VERSION
from gpu_core.parameters import Declaration
from gpu_core.validation import Choice, Number, Shape
from sweeps.execution import Executor
from sweeps.paths import portable_json, ray_job_id
from sweeps.spec.plan import Plan
from sweeps.spec.sweep import Sweep
from sweeps.storage.widening import digests

# Of the run that trained the agents, and so kept by one that trains none.
PROVENANCE = ("started", "device", "executor", "train_seconds", "versions", "git_commit", "hardware")
LIBRARIES = ("numpy", "numba", "cupy-cuda12x", "cupy-cuda13x", "ray", "mlflow", "gymnasium", "scipy")


def _versions() -> dict[str, Any]:
    versions = {"qsweep": VERSION, "core": CORE_VERSION, "networks": NETWORK_VERSION}
    versions |= {"simulators": SIMULATOR_VERSION, "learners": LEARNER_VERSION}
    versions["python"] = platform.python_version()
    for name in LIBRARIES:
        for distribution in metadata.distributions(name=name):
            versions.setdefault(name, distribution.version)
    return versions


def _git_commit(folder: Path) -> str | None:
    """Return the commit of the repository that holds the sweep file."""
    with suppress(OSError, subprocess.SubprocessError):
        command = ["git", "-C", str(folder), "rev-parse", "HEAD"]
        return subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL, timeout=5).strip()
    return None


def _allowed(sweep: Sweep, parameter: Declaration) -> Number | Choice:
    """Return the values that a parameter may take. A shape that is one count throughout the sweep is a number."""
    if isinstance(parameter.allowed, Shape) and sweep.searcher is None:
        axes: list[Any] = [block[parameter.name] for block in sweep.blocks if parameter.name in block]
        if all(str(shape).isdigit() for shape in chain([parameter.default], *(axis.values for axis in axes))):
            return parameter.allowed.count
    return parameter.allowed


def _type_name(allowed: Number | Choice) -> str:
    if isinstance(allowed, Choice):
        return "choice"
    return "integer" if allowed.integer else "real"


def _as_given(parameter: Declaration, value: float | str) -> Any:
    return parameter.as_given(np.array([value]))[0].item()


def _declared_parameter(sweep: Sweep, name: str) -> dict[str, Any]:
    parameter = sweep.declared[name]
    allowed = _allowed(sweep, parameter)
    default = parameter.default
    if default:
        default = _as_given(parameter, default)
    declared = {
        "type": _type_name(allowed),
        **asdict(allowed),
        "default": default,
        "own_defaults": {
            algorithm: _as_given(parameter, own)
            for algorithm, own in parameter.own_defaults.items()
            if own != parameter.default
        },
        "meaning": parameter.meaning,
    }
    return declared | {"is_of_environment": True} if parameter.is_of_environment else declared


def _declarations(plan: Plan) -> dict[str, Any]:
    """Return all that `analysis` needs to be told in order to read the folder."""
    declarations: dict[str, Any] = {
        "parameters": {name: _declared_parameter(plan.sweep, name) for name in plan.sweep.declared},
        "metrics": {name: asdict(metric) for name, metric in plan.metrics.items()},
        "environments": [environment.declared.stored() for environment in plan.environments],
    }
    if plan.sweep.conditions:
        declarations["conditions"] = plan.condition_columns
    return declarations


def opening_summary(plan: Plan, executor: Executor) -> dict[str, Any]:
    """Return the summary of a sweep that has only begun."""
    return {
        "format_version": FORMAT_VERSION,
        "complete": False,
        "started": datetime.now(UTC).isoformat(timespec="milliseconds"),
        "sweep": plan.sweep.written(),
        "device": executor.device,
        "executor": executor.name,
        **plan.described(),
        "agents_trained": 0,
        "total_steps": 0,
        "train_seconds": 0.0,
        "best": None,
        "groups": [],
        "finalists": 0,
        "ties": [],
        "mlflow_run_id": None,
        "ray_job_id": ray_job_id(),
        "versions": _versions(),
        "git_commit": _git_commit(plan.document.folder),
        "hardware": {"device": executor.hardware, "platform": platform.platform(), "cpus": os.cpu_count()},
        "declarations": _declarations(plan),
        "learners": {
            name: {"digest": algorithm.digest, "file": algorithm.file}
            for name, algorithm in plan.sweep.declared.algorithms.items()
            if algorithm.digest
        },
    }


def earlier_summary(folder: Folder, summary: dict[str, Any]) -> dict[str, Any]:
    """Return the summary that an earlier run of this same sweep left in the folder. It is empty if none did."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        earlier = folder.read_summary()
        if portable_json(earlier["sweep"]) == portable_json(summary["sweep"]) and digests(earlier) == digests(summary):
            return earlier
    return {}
