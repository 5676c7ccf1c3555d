"""Choosing the results folder of a sweep that names none.

On one's own machine, a folder serves every sweep of its name and protocol. A Ray head is shared, and another
project's sweep may look just like an edit of this one's. So a job takes a folder only if it continues or widens the
sweep that is there. Otherwise it begins another, with a copy of the agents that it can use.
"""

import itertools
import shutil
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import filelock
import numpy as np

from analysis.format import Folder
from gpu_core import InputError
from sweeps.paths import folder_name, in_ray_job, results_root
from sweeps.spec.plan import Plan
from sweeps.storage.lock import choose_folder, locked, numbered_folders, obstacle_in, protocol_of
from sweeps.storage.projects import project_results
from sweeps.storage.widening import is_same_sweep, readable_packs, what_would_be_lost

MOST_REASONS = 3  # that are given for a new folder: those of the folders just before it
IN_USE = "is in use by another sweep"

Say = Callable[[str, str], None]  # takes a line's label and its text


class Refused(NamedTuple):
    folder: Folder
    reason: str  # which follows the folder's name in a sentence


@contextmanager
def chosen_out(plan: Plan, out: str | Path | None, say: Say = lambda label, text: None) -> Iterator[str | Path]:
    """Gives `out`, or else the default folder. Within, no other job chooses that one."""
    if out is not None:
        yield out
    elif in_ray_job():
        with ExitStack() as reservation:
            yield _job_folder(plan, reservation, say).path
    else:
        yield _local_folder(plan, say).path


def _local_folder(plan: Plan, say: Say) -> Folder:
    chosen = choose_folder(plan, None)
    if not chosen.protocol.exists():
        folders = numbered_folders(results_root(), plan)
        passed = itertools.takewhile(lambda folder: folder.path != chosen.path, folders)
        _explain(chosen, [Refused(folder, str(obstacle_in(folder, protocol_of(plan)))) for folder in passed], say)
    return chosen


def _explain(chosen: Folder, refused: list[Refused], say: Say) -> None:
    if refused:
        reasons = ". ".join(f"{folder.path.name} {reason}" for folder, reason in refused[-MOST_REASONS:])
        say("New folder", f"{chosen.path}, since {reasons}.")


def _job_folder(plan: Plan, reservation: ExitStack, say: Say) -> Folder:
    root = project_results(plan)
    existing = _existing_folders(root, plan)
    for folder in sorted(existing, key=lambda folder: _preference(folder, plan)):
        if folder.protocol.exists() and not _reserve(folder, plan, reservation):
            return folder
    refused = []
    for folder in numbered_folders(root, plan):
        reason = _reserve(folder, plan, reservation)
        if not reason:
            break
        refused.append(Refused(folder, reason))
    _explain(folder, refused, say)
    # The root has the folders from before the project had a name, and those of earlier releases.
    if root != results_root():
        existing += _existing_folders(results_root(), plan)
    _copy_packs([source for source in existing if source.path != folder.path], folder, plan)
    return folder


def _existing_folders(root: Path, plan: Plan) -> list[Folder]:
    """Returns NAME, NAME-2 and so on, in that order. Some may have been deleted."""
    stem = folder_name(plan.sweep.name)
    numbered = [path for path in root.glob(f"{stem}-*") if path.name.removeprefix(f"{stem}-").isdecimal()]
    paths = [root / stem, *sorted(numbered, key=lambda path: (len(path.name), path.name))]
    return [Folder(path) for path in paths if path.is_dir()]


def _earlier_summary(folder: Folder) -> dict[str, Any] | None:
    with suppress(OSError, ValueError, KeyError, TypeError):  # a new folder has none, and a damaged one is replaced
        summary = folder.read_summary()
        if summary["sweep"] and summary["environments"]:
            return summary
    return None


def _preference(folder: Folder, plan: Plan) -> tuple[bool, int]:
    """Returns a key that puts this very sweep's folder first, and then those that leave least to train."""
    earlier = _earlier_summary(folder)
    if earlier is None:
        return True, 0
    return not is_same_sweep(earlier, plan), -earlier["agents"]


def _reserve(folder: Folder, plan: Plan, reservation: ExitStack) -> str | None:
    """Keeps the folder from other jobs for as long as `reservation` lasts, or returns why this job cannot have it.

    The folder's own lock comes too late for this: it is taken only once Ray has a device for the sweep.
    """
    # This first look takes no lock, which would turn away the job whose folder it is.
    if reason := _why_not(folder, plan):
        return reason
    with ExitStack() as attempt:
        try:
            attempt.enter_context(filelock.FileLock(folder.path.with_name(f".{folder.path.name}.lock"), blocking=False))
            if folder.lock.exists():  # a sweep that was given the folder as its `out` holds only this one
                with filelock.FileLock(folder.lock, blocking=False):
                    pass
        except filelock.Timeout:
            return IN_USE
        except OSError as error:
            raise InputError(f"{folder.path} cannot be written: {error.strerror}. Give --out.") from error
        if reason := _why_not(folder, plan):  # another job may have come and gone meanwhile
            return reason
        reservation.push(attempt.pop_all())
    return None


def _why_not(folder: Folder, plan: Plan) -> str | None:
    if obstacle := obstacle_in(folder, protocol_of(plan)):
        return obstacle
    earlier = _earlier_summary(folder)
    if earlier is None:
        return None
    if lost := what_would_be_lost(folder, earlier, plan):
        return f"holds a sweep that this one does not widen: {lost}"
    return None


def _usable_packs(source: Folder, plan: Plan) -> list[Path]:
    if not source.protocol.exists() or obstacle_in(source, protocol_of(plan)):
        return []
    packs = readable_packs(source.packs)
    return [pack.path for pack in packs if plan.sweep.is_adaptive or np.isin(pack.ids, plan.settings.ids).any()]


def _copy_packs(sources: list[Folder], target: Folder, plan: Plan) -> None:
    """Copy the packs that the plan can use. A result depends only on its protocol, setting, phase and seed."""
    for source in sources:
        if packs := _usable_packs(source, plan):
            with locked(target):
                # Packs go only with the very record that they were trained under. The id is each folder's own.
                protocol = source.read_protocol()
                if not target.protocol.exists():
                    target.write_protocol(protocol | {"id": uuid.uuid4().hex})
                if target.read_protocol() | {"id": protocol["id"]} == protocol:
                    for path in packs:
                        shutil.copyfile(path, target.packs / path.name)
