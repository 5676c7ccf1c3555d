"""Opening a results folder for a sweep: one protocol, one writer."""

import itertools
import json
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import filelock

from analysis.results import FORMAT_VERSION, STORE, environment_file
from gpu_core.errors import InputError, show
from gpu_core.version import CORE_VERSION
from sweeps.paths import folder_name, replacing, results_root, write_text
from sweeps.spec.plan import Plan


def protocol_of(plan: Plan) -> dict[str, Any]:
    environments = [
        {"name": each.table.name, "table": each.table.digest, "time_limit": each.table.time_limit}
        | asdict(each.protocol)
        for each in plan.environments
    ]
    return {"format_version": FORMAT_VERSION, "core_version": CORE_VERSION, "environments": environments}


def read_protocol(folder: Path) -> dict[str, Any]:
    return json.loads((folder / STORE / "protocol.json").read_text())


def _obstacle(folder: Path, wanted: dict[str, Any]) -> str | None:
    """Why this sweep cannot go in the folder."""
    if not (folder / STORE / "protocol.json").exists():
        if not folder.exists() or (
            folder.is_dir() and all(path.name in (STORE, "lost+found") for path in folder.iterdir())
        ):
            return None
        return "is not empty, and is not a results folder"
    try:
        stored = read_protocol(folder)
    except ValueError:
        return f"has a damaged {STORE}/protocol.json"
    for key in ("format_version", "core_version"):
        if stored[key] != wanted[key]:
            return f"has {key} {stored[key]}, and this qsweep writes {key} {wanted[key]}"
    there, here = (", ".join(each["name"] for each in side["environments"]) for side in (stored, wanted))
    if len(stored["environments"]) != len(wanted["environments"]):
        return f"has another protocol: env is {there} there, and {here} here"
    for old, new in zip(stored["environments"], wanted["environments"], strict=True):
        if old["table"] != new["table"]:
            return f"has another protocol: the table of env {old['name']} there differs from {new['name']}'s here"
        if (old["unit"], old["budget"]) != (new["unit"], new["budget"]):
            budgets = f"{old['budget']} {old['unit']} there, and {new['budget']} {new['unit']} here"
            return f"has another protocol: the budget is {budgets}"
        for key in new.keys() - {"name"}:
            if old.get(key) != new[key]:
                return f"has another protocol: {key} is {show(old.get(key))} there, and {show(new[key])} here"
    return None


def choose_folder(plan: Plan, out: str | Path | None) -> Path:
    wanted = protocol_of(plan)
    if out is not None:
        folder = Path(out).expanduser()
        if obstacle := _obstacle(folder, wanted):
            raise InputError(f"out is {folder}, which {obstacle}. Choose another folder.")
        return folder
    name = folder_name(plan.sweep.name)
    candidates = (results_root() / (name if number == 1 else f"{name}-{number}") for number in itertools.count(1))
    return next(folder for folder in candidates if not _obstacle(folder, wanted))


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    lock = filelock.FileLock(folder / STORE / "lock", blocking=False)
    try:
        (folder / STORE).mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except filelock.Timeout:
        raise InputError(f"out is {folder}, which another qsweep is using. Wait, or choose another folder.") from None
    except OSError as error:
        raise InputError(f"out is {folder}, which cannot be written: {error.strerror}.") from error
    try:
        yield
    finally:
        lock.release()


@contextmanager
def claim(folder: Path, plan: Plan) -> Iterator[None]:
    """Hold the folder for this sweep, and put in it what lets it describe itself."""
    with locked(folder):
        choose_folder(plan, folder)  # another sweep may have come and gone since the first look
        for partial in folder.rglob(".*.partial"):
            partial.unlink()
        if not (folder / STORE / "protocol.json").exists():
            write_text(folder / STORE / "protocol.json", json.dumps(protocol_of(plan) | {"id": uuid.uuid4().hex}))
        for index, environment in enumerate(plan.environments):
            with replacing(environment_file(folder, index)) as file:
                solution = environment.solution
                environment.table.save(file, optimal_values=solution.values, optimal_policy=solution.policy)
        yield
