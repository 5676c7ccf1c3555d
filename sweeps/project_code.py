"""Finding the code that a finished sweep named. Its project may have moved since, and Ray deletes a job's copy."""

import os
from collections.abc import Iterator, Mapping
from contextlib import chdir, contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from analysis import Results
from analysis.format import Folder
from analysis.redaction import references_in
from gpu_core import InputError
from gpu_core.engine import UserLearners
from gpu_core.validation import refusal, typed_path
from sweeps.environments import Loaded
from sweeps.spec.document import read_document
from sweeps.spec.variables import Variables

Found = TypeVar("Found")


class Changed(InputError):
    """The code is there, but it is not what was trained."""


@dataclass(frozen=True)
class ProjectCode:
    """A sweep's code: in `base_dir` if that is given, and otherwise where the sweep ran or in the current folder."""

    results: Results
    base_dir: Path | None

    @classmethod
    def of(cls, results: Results, base_dir: str | Path | None) -> "ProjectCode":
        if base_dir is None:
            return cls(results, None)
        if not typed_path(base_dir).is_dir():
            raise refusal("base_dir", str(base_dir), "the folder of the project that ran the sweep")
        return cls(results, typed_path(base_dir).resolve())

    @contextmanager
    def as_current_folder(self) -> Iterator[None]:
        """Work in `base_dir`. A job runs in its project's folder, so its code may open a file by a relative name."""
        with chdir(self.base_dir) if self.base_dir else nullcontext():
            yield

    def learner(self, name: str) -> Any:
        """Returns the `Algorithm` of a user's learner, which must still be the rule that was trained."""
        stored = self.results.summary["learners"][name]
        module = name.rpartition(":")[0]
        if module == "__main__":
            raise InputError(
                f"{name} was defined in a script or a notebook, which cannot be imported. Put it in a module."
            )
        # A class that was given from Python may have been imported from any folder above its file.
        folders = [self._sweep_folder(), *Path(stored["file"]).parents[: module.count(".") + 2]]
        attempts = []
        for folder in self._places(folders):
            # A learner that is named by its full path moves with the project too.
            reference = _moved(name, self._sweep_folder(), folder)
            attempts.append(partial(_load_learner, name, reference, folder, stored["digest"]))
        return self._first_found(f"learner {name}", attempts)

    def environment(self, env: Mapping[str, Any], name: str, digest: str | None) -> Loaded:
        """Return the environment of these keys. It must still have the digest that the sweep found, if one is given."""
        if was_an_object(env):
            raise InputError(
                f"env {name} was given as an object, which the folder cannot hold. Name it as module:Class."
            )
        load = partial(_load_environment, name, digest, self.results.summary["sweep"]["random_seed"])
        recorded = self._sweep_folder()
        attempts = []
        for folder in self._places([recorded]):
            moved = _moved(env, recorded, folder)
            attempts.append(partial(load, moved, folder))
            if moved != env:  # a full path in the sweep may also be of data that has stayed put
                attempts.append(partial(load, env, folder))
        return self._first_found(f"env {name}", attempts)

    def _sweep_folder(self) -> Path:
        """Returns what the sweep's paths were relative to."""
        return read_document(Folder(self.results.folder).sweep_file).folder.resolve()

    def _places(self, recorded: list[Path]) -> list[Path]:
        """Returns the folders to look in. The sweep's file may have been in a folder within the project."""
        project = self.base_dir or Path.cwd()
        places = [] if self.base_dir else recorded[:1]
        for folder in recorded:
            places += [project.joinpath(*folder.parts[start:]) for start in range(1, len(folder.parts))]
        places.append(project)
        if not self.base_dir:
            places += recorded[1:]
        return [place for place in dict.fromkeys(places) if place.is_dir()]

    def _first_found(self, what: str, attempts: list[partial[Found]]) -> Found:
        errors: list[InputError] = []
        for attempt in attempts:
            try:
                return attempt()
            except InputError as error:
                errors.append(error)
        advice = "Run this in a copy of the project as it was, or name that folder with --base-dir."
        for failure in errors:
            if isinstance(failure, Changed):
                raise InputError(f"{failure} {advice}")
        raise InputError(
            f"{what} is needed for this, and cannot be loaded from {self.base_dir or Path.cwd()}: "
            f"{str(errors[0]).rstrip('.')}. {advice}"
        )


def was_an_object(env: Mapping[str, Any]) -> bool:
    """Say whether a folder's keys for an environment hold only the description of what was given from Python."""
    return str(env.get("python") or env.get("id")).startswith("<")


def _moved(value: Any, old: Path, new: Path) -> Any:
    """Returns the value with each path into the old folder leading into the new one."""
    if isinstance(value, Mapping):
        return {key: _moved(part, old, new) for key, part in value.items()}
    if isinstance(value, list):
        return [_moved(part, old, new) for part in value]
    if isinstance(value, str) and (value + os.sep).startswith(str(old) + os.sep):
        return str(new) + value.removeprefix(str(old))
    return value


def _load_learner(name: str, reference: str, folder: Path, digest: str) -> Any:
    learners = UserLearners(folder)
    learners.name(reference)
    found = learners.found[reference]
    if found.digest != digest:
        raise Changed(f"{name} has been changed in {found.file} since the sweep.")
    return replace(found, name=name)


def _load_environment(name: str, digest: str | None, random_seed: int, env: Any, folder: Path) -> Loaded:
    loaded = Variables().load_environment(env, folder, random_seed)
    if digest and loaded.digest != digest:
        or_variables = "".join(f", or in the variable {variable}" for variable in references_in(env))
        raise Changed(
            f"env {name} has been changed since the sweep, in its code or its data in {folder}{or_variables}."
        )
    return loaded
