"""What a stepped simulator is known by: the user's modules, its attributes' data, its files and its play."""

import ast
import hashlib
import os
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from pathlib import Path, PurePath
from types import ModuleType
from typing import Any
from uuid import UUID

import numpy as np
import psutil

from gpu_core.compiler.identity.description import Description, attributes_of, syntax
from gpu_core.compiler.identity.project_paths import ProjectPaths
from gpu_core.environments.adapter import layers_of, without_plain_wrappers
from gpu_core.environments.simulators.copies.prototype import Prototype, called_in_play
from gpu_core.environments.simulators.identity.construction import CLOCKS, Construction
from gpu_core.environments.simulators.identity.named_files import code_of_functions, code_of_module, named_files
from gpu_core.environments.simulators.identity.opened_files import OpenedFiles, is_data_file
from gpu_core.environments.simulators.simulator import Simulator
from gpu_core.environments.simulators.stepping import at_random, play, random_play

PROBE_STEPS = 300
# In the description of a text: a path, an id in hexadecimal, or a time of day.
LABEL = re.compile(r"""['"].*([/\\]|[0-9a-f]{6}|\d\d:\d\d)""")


def probe(simulator: Simulator) -> list[str]:
    """Returns seeded random play, which shows most changes to libraries. It is rounded, as machines round apart."""
    horizon = min(simulator.time_limit or PROBE_STEPS, PROBE_STEPS)
    episodes = play(simulator, at_random(simulator.actions), horizon, PROBE_STEPS)
    return [f"{value:.5g}" for episode in episodes for value in (*episode.observations.ravel(), *episode.rewards)]


class Project:
    """The user's files, and the folders that move together when their project is moved."""

    def __init__(self, prototype: Prototype, kwargs: Mapping[str, Any] | None) -> None:
        modules = [module for _, module in sorted(prototype.modules.items()) if module.__file__]
        files = [Path(str(module.__file__)) for module in modules]
        self.sources = {file.resolve() for file in files}  # which count by their syntax, and so not by comments
        self.folders = [*dict.fromkeys(file.parent for file in files), prototype.folder]
        self.paths = ProjectPaths(modules, prototype.folder, _texts_among(kwargs))


def _texts_among(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from _texts_among(list(value.values()))
    elif isinstance(value, list | tuple):
        for part in value:
            yield from _texts_among(part)


class DataDescription(Description):
    """A description that leaves out where the project lies, and when this process ran."""

    def __init__(self, package: str, project: Project) -> None:
        super().__init__(package)
        self.project = project
        self.held_paths: dict[str, str] = {}  # the absolute ones, by their description
        self.process_times = psutil.Process().create_time() - 1, time.time() + 1

    def _is_now(self, seconds: float) -> bool:
        return self.process_times[0] <= seconds <= self.process_times[1]

    def of(self, value: Any) -> Any:
        if type(value) is str or isinstance(value, PurePath | UUID):
            text = str(value)
            described = repr(self.project.paths.portable(text))
            if os.path.isabs(text):  # noqa: PTH117 (most texts are no path, and making a Path of each is slow)
                self.held_paths[described] = text
            return described
        if isinstance(value, np.dtype):  # whether two spaces hold the very same one changes once a copy has played
            return repr(value)
        if type(value) in (int, float) and self._is_now(value):
            return "now"
        if type(value) is datetime:
            return "now" if 1970 < value.year < 3000 and self._is_now(value.timestamp()) else repr(value.isoformat())
        return super().of(self.project.paths.portable_value(value))

    def users_attributes(self) -> list[Mapping[str, Any]]:
        """Returns the attributes of each of the user's modules, classes and objects that it has described."""
        found: list[Mapping[str, Any]] = []
        for _, value in self.seen.values():
            if isinstance(value, ModuleType):
                is_users = not self._is_library_module(value)
            else:
                is_users = not self._is_library_class(value if isinstance(value, type) else type(value))
            if is_users:
                found.append(vars(value) if isinstance(value, type | ModuleType) else attributes_of(value))
        return found

    def of_simulator(self, prototype: Prototype, kwargs: Mapping[str, Any] | None) -> Any:
        with prototype.running():
            layers = layers_of(prototype.fresh(0))
            # A library's wrapper or EzPickle may leave its attributes out of its pickle.
            described = [(self.of(layer), self.of(dict(sorted(attributes_of(layer).items())))) for layer in layers]
            for _, module in sorted(prototype.modules.items()):
                self.of(module)  # a function may import it only as it runs
            return described, self.of(sorted((kwargs or {}).items())), self.of_modules()


def _leaves(described: Any) -> Iterator[Any]:
    if isinstance(described, list | tuple):
        yield len(described)
        for part in described:
            yield from _leaves(part)
    else:
        yield described


def _may_be_label(leaf: Any, clocks: Sequence[tuple[float, float]]) -> bool:
    """Says whether this part of a description could be a clock's reading, a run's id or a temporary path."""
    if not isinstance(leaf, str):
        return False
    try:
        number = float(leaf)
    except ValueError:
        return bool(LABEL.match(leaf))
    return any(start <= number / unit <= stop for start, stop in clocks for unit in (1, 1e3, 1e9))


def _without_labels(
    leaves: list[Any], simulator: Simulator, construction: Construction, kwargs: Mapping[str, Any] | None
) -> list[Any]:
    """Leaves out the times, ids and temporary paths that differ in a second build which plays just as the first does.

    Any other difference may be a layout that `random_seed` does not fix, and so results are not reused.
    """
    prototype = simulator.prototype

    def clock_ranges() -> list[tuple[float, float]]:
        starts = [construction.files.started, *construction.clocks]
        return list(zip(starts, [time.time(), *(clock() for clock in CLOCKS)], strict=True))

    clocks = clock_ranges()
    if construction.is_made or not any(_may_be_label(leaf, clocks) for leaf in leaves):
        return leaves
    try:
        with construction.again() as env:
            twin = Prototype(
                without_plain_wrappers(env), prototype.build, prototype.modules, prototype.folder, prototype.luck
            )
            description = DataDescription(prototype.package, Project(prototype, kwargs))
            twin_leaves = list(_leaves(description.of_simulator(twin, kwargs)))
        if twin_leaves == leaves or probe(replace(simulator, prototype=twin)) != probe(simulator):
            return leaves
    except Exception:  # it may hold something, such as a port, that only one instance can have
        return leaves
    if len(twin_leaves) != len(leaves):
        return leaves
    clocks = clock_ranges()
    kept = []
    for leaf, twin_leaf in zip(leaves, twin_leaves, strict=True):
        is_label = leaf != twin_leaf and _may_be_label(leaf, clocks) and _may_be_label(twin_leaf, clocks)
        kept.append("label" if is_label else leaf)
    return kept


def _contents_of(files: OpenedFiles, named: set[Path], project: Project) -> dict[Path, str]:
    """Returns a hash of each data file that the environment reads."""
    contents = {}
    for path in (files.read | named) - project.sources:
        # A file that cannot be read is one that the environment cannot read either.
        if is_data_file(path) and os.access(path, os.R_OK) and (path in files.read or not files.is_output(path)):
            with path.open("rb") as file:
                contents[path] = hashlib.file_digest(file, "sha256").hexdigest()
    return contents


def _with_files(
    leaves: list[Any], description: DataDescription, files: OpenedFiles, contents: Mapping[Path, str]
) -> tuple[list[Any], list[tuple[str, str]]]:
    """Returns the leaves, with a data file's content in place of its path; and each file's name and content."""
    held = {}
    for leaf, text in description.held_paths.items():
        with suppress(OSError, ValueError):  # a text may begin with a slash and yet be no path
            if (path := Path(text).resolve()) in contents and not files.is_output(path):
                held[leaf] = path
    held_files = set(held.values())
    described = set()
    for path, content in contents.items():
        name = description.project.paths.portable(str(path))
        if files.is_output(path):
            name = ""  # a temporary file has another name each time
        elif path in held_files or not name.startswith("<project>"):
            name = path.name
        described.add((name, content))
    replaced = {leaf: (path.name, contents[path]) for leaf, path in held.items()}
    return [replaced.get(leaf, leaf) for leaf in leaves], sorted(described)


def of_stepped(simulator: Simulator, construction: Construction, kwargs: Mapping[str, Any] | None) -> Any:
    """Describes all but its play. `kwargs` is None where it was given ready made."""
    prototype = simulator.prototype
    project = Project(prototype, kwargs)
    description = DataDescription(prototype.package, project)
    leaves = list(_leaves(description.of_simulator(prototype, kwargs)))

    code = code_of_functions(description.functions)
    trees = []
    for _, module in sorted(prototype.modules.items()):
        if module.__file__:
            trees.append(ast.parse(Path(module.__file__).read_bytes()))
            code += code_of_module(module, trees[-1])
    if any(part.reads_a_file() for part in code_of_functions(called_in_play(description.functions))):
        with construction.files.recording():
            random_play(simulator)  # which lasts for whole episodes
    named = named_files(code, description.users_attributes(), [*project.folders, Path.cwd()])
    contents = _contents_of(construction.files, named, project)
    leaves = _without_labels(leaves, simulator, construction, kwargs)
    return syntax(trees), *_with_files(leaves, description, construction.files, contents)
