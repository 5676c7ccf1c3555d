"""Opening a results folder for a sweep: one protocol, one writer."""

import itertools
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock

from analysis.format import FORMAT_VERSION, Folder
from analysis.wording import first_few
from gpu_core import InputError
from gpu_core.engine import CORE_VERSION, LEARNER_VERSION, NETWORK_VERSION, SIMULATOR_VERSION
from gpu_core.validation import typed_path
from sweeps.paths import folder_name, results_root
from sweeps.spec.plan import Plan
from sweeps.storage.records import (
    CHOICES,
    TYPED_CHOICES,
    Record,
    choice_records,
    counterpart,
    difference_between,
    difference_in_choices,
    has_other_conditions,
    record_of,
    typed_choices,
)

MOST_NAMED = 8  # environments, in a message


def protocol_of(plan: Plan) -> dict[str, Any]:
    versions = {"format_version": FORMAT_VERSION, "core_version": CORE_VERSION, "network_version": NETWORK_VERSION}
    environments = [record_of(environment) for environment in plan.environments]
    protocol = versions | {"simulator_version": SIMULATOR_VERSION, "environments": environments}
    if plan.sweep.conditions:
        protocol["has_conditions"] = True
    if plan.sweep.choices.names:
        protocol[CHOICES] = choice_records(plan)
        protocol[TYPED_CHOICES] = typed_choices(plan)
    return protocol


def obstacle_in(folder: Folder, wanted: dict[str, Any]) -> str | None:
    """Returns why a sweep of this protocol cannot go in the folder, or None if it can."""
    if not folder.protocol.exists():
        return None if folder.is_unused() else "is not empty, and is not a results folder"
    try:
        stored = folder.read_protocol()
    except ValueError:
        return f"has a damaged {folder.protocol.relative_to(folder.path)}"
    for key in ("format_version", "core_version"):
        if stored[key] != wanted[key]:
            return f"has {key} {stored[key]}, and this qsweep writes {key} {wanted[key]}"
    version = stored.get("network_version", 1)
    if version != NETWORK_VERSION and folder.has_networks():
        return f"has networks of network_version {version}, and this qsweep trains network_version {NETWORK_VERSION}"
    # A protocol does not say what its environments are. That version guards all sampled scores, as a simulator's are.
    has_sampled_scores = any(environment.get("eval_episodes") for environment in stored["environments"])
    version = stored.get("simulator_version", 1)
    if version != SIMULATOR_VERSION and has_sampled_scores:
        return (
            f"has agents of simulator_version {version}, and this qsweep trains simulator_version "
            f"{SIMULATOR_VERSION}: its arithmetic for simulators has changed"
        )
    # Only packs with labels can be told apart once their environments have changed places.
    if wanted.get("has_conditions") and stored.get("has_conditions") and stored.get("labels_packs"):
        difference = _difference_in_conditions(stored["environments"], wanted["environments"])
    else:
        difference = _difference_in_list(stored["environments"], wanted["environments"])
    difference = difference or difference_in_choices(stored, wanted)
    return difference and f"has another protocol: {difference}"


def _names(records: list[Record]) -> str:
    return first_few([record["name"] for record in records], MOST_NAMED)


def _difference_in_list(stored: list[Record], wanted: list[Record]) -> str | None:
    if len(stored) != len(wanted):
        return f"env is {_names(stored)} there, and {_names(wanted)} here"
    return next(filter(None, map(difference_between, stored, wanted)), None)


def _difference_in_conditions(stored: list[Record], wanted: list[Record]) -> str | None:
    """Conditions may come and go, so long as some stay, and none of those has changed."""
    by_name = {record["name"]: record for record in stored}
    for record in wanted:
        if record["name"] in by_name and (difference := difference_between(by_name[record["name"]], record)):
            return difference
    if any(counterpart(stored, record) for record in wanted):
        return None
    return f"env is {_names(stored)} there, and {_names(wanted)} here"


def numbered_folders(root: Path, plan: Plan) -> Iterator[Folder]:
    """Yields NAME, NAME-2, NAME-3 and so on."""
    stem = folder_name(plan.sweep.name)
    yield Folder(root / stem)
    for number in itertools.count(2):
        yield Folder(root / f"{stem}-{number}")


def choose_folder(plan: Plan, out: str | Path | None, name: str | None = None) -> Folder:
    """Return the folder `out`, or else the first default one that this sweep can use.

    `name` is what the user calls `out`, where that is not its path.
    """
    wanted = protocol_of(plan)
    if out is not None:
        folder = Folder(typed_path(out))
        if obstacle := obstacle_in(folder, wanted):
            raise InputError(f"out is {name or folder.path}, which {obstacle}. Choose another folder.")
        return folder
    return next(folder for folder in numbered_folders(results_root(), plan) if not obstacle_in(folder, wanted))


def retraining_notice(folder: Folder, plan: Plan) -> str | None:
    """Says why users' learners that the folder holds are trained again, where the cause is not an edit."""
    try:
        summary = folder.read_summary()
        version = summary["versions"].get("learners", 1)
        names = [name for name in summary.get("learners", {}) if name in plan.sweep.declared.algorithms]
    except (OSError, ValueError, KeyError, TypeError):  # a new folder has no summary, and a damaged one is replaced
        return None
    if version == LEARNER_VERSION or not names:
        return None
    return (
        f"The agents of {', '.join(names)} are trained again, since qsweep's arithmetic for users' learners has "
        f"changed: the folder has learner_version {version}, and this qsweep trains learner_version {LEARNER_VERSION}."
    )


@contextmanager
def locked(folder: Folder) -> Iterator[None]:
    lock = filelock.FileLock(folder.lock, blocking=False)
    try:
        folder.packs.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except filelock.Timeout:
        raise InputError(
            f"out is {folder.path}, which another qsweep is using. Wait, or choose another folder."
        ) from None
    except OSError as error:
        raise InputError(f"out is {folder.path}, which cannot be written: {error.strerror}.") from error
    try:
        yield
    finally:
        lock.release()


@contextmanager
def claim(folder: Folder, plan: Plan) -> Iterator[None]:
    """Hold the folder for this sweep, and put in it what lets it describe itself."""
    with locked(folder):
        choose_folder(plan, folder.path)  # another sweep may have come and gone since the first look
        folder.remove_partial_files()
        if not folder.protocol.exists():
            folder.write_protocol(protocol_of(plan) | {"id": uuid.uuid4().hex, "labels_packs": True})
        elif folder.read_protocol().get("network_version") != NETWORK_VERSION:
            folder.write_protocol(folder.read_protocol() | {"network_version": NETWORK_VERSION})
        if plan.sweep.conditions and not folder.read_protocol().get("has_conditions"):  # they were a list under `env`
            folder.write_protocol(folder.read_protocol() | {"has_conditions": True})
        _record_choices(folder, plan)
        if not has_other_conditions(folder, plan):  # or else the outputs there still need the files of their own
            save_environments(folder, plan)
        yield


def _record_choices(folder: Folder, plan: Plan) -> None:
    """Add the plan's to those that the folder has, whose packs it keeps."""
    stored = folder.read_protocol()
    choices = stored.get(CHOICES, {}) | choice_records(plan)
    if choices != stored.get(CHOICES, {}):
        typed = typed_choices(plan) | stored.get(TYPED_CHOICES, {})
        folder.write_protocol(stored | {CHOICES: choices, TYPED_CHOICES: typed})


def save_environments(folder: Folder, plan: Plan) -> None:
    for index, environment in enumerate(plan.environments):
        environment.save(folder, index)
