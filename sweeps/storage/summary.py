"""summary.json."""

import json
import math
import os
import platform
import subprocess
from contextlib import suppress
from dataclasses import asdict
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import Any

from analysis.results import FORMAT_VERSION
from gpu_core.metrics import METRICS, metric_names
from gpu_core.parameters import PARAMETERS
from gpu_core.validation import Choice
from gpu_core.version import CORE_VERSION, VERSION
from sweeps.execution import Executor
from sweeps.paths import write_text
from sweeps.spec.plan import Plan

LIBRARIES = ("numpy", "numba", "cupy-cuda12x", "cupy-cuda13x", "ray", "mlflow", "gymnasium", "scipy")


def _versions() -> dict[str, Any]:
    versions = {"qsweep": VERSION, "core": CORE_VERSION, "python": platform.python_version()}
    for name in LIBRARIES:
        for distribution in metadata.distributions(name=name):
            versions.setdefault(name, distribution.version)
    return versions


def _git_commit(folder: Path) -> str | None:
    """Of the repository that holds the sweep file."""
    with suppress(OSError, subprocess.SubprocessError):
        command = ["git", "-C", str(folder), "rev-parse", "HEAD"]
        return subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL, timeout=5).strip()
    return None


def _declarations(has_target: bool) -> dict[str, Any]:
    parameters = {
        name: {
            "type": "choice" if isinstance(each.allowed, Choice) else "integer" if each.allowed.integer else "real",
            **asdict(each.allowed),
            "default": each.default,
            "dqn_default": each.dqn_default,
            "meaning": each.meaning,
        }
        for name, each in PARAMETERS.items()
    }
    return {"parameters": parameters, "metrics": {name: asdict(METRICS[name]) for name in metric_names(has_target)}}


def opening_summary(plan: Plan, executor: Executor) -> dict[str, Any]:
    """The summary of a sweep that has only begun."""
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
        "finalists": 0,
        "ties": [],
        "mlflow_run_id": None,
        "versions": _versions(),
        "git_commit": _git_commit(plan.document.folder),
        "hardware": {"device": executor.hardware, "platform": platform.platform(), "cpus": os.cpu_count()},
        "declarations": _declarations(plan.sweep.target is not None),
    }


def earlier_run_id(folder: Path, sweep: dict[str, Any]) -> str | None:
    """The MLflow run that this same sweep already has."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        earlier = json.loads((folder / "summary.json").read_bytes())
        if earlier["sweep"] == sweep:
            return earlier["mlflow_run_id"]
    return None


def without_nan(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: without_nan(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [without_nan(each) for each in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def write_summary(folder: Path, summary: dict[str, Any]) -> None:
    write_text(folder / "summary.json", json.dumps(without_nan(summary), indent=2) + "\n")
