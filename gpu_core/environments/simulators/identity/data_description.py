"""A description of a simulator's attributes, and of all that they lead to, that is the same wherever it is run."""

import os
import time
from collections.abc import Iterator, Mapping
from datetime import datetime
from pathlib import Path, PurePath
from types import ModuleType
from typing import Any
from uuid import UUID

import numpy as np
import psutil

from gpu_core.compiler.identity.description import Description, attributes_of
from gpu_core.compiler.identity.project_paths import ProjectPaths
from gpu_core.environments.adapter import layers_of
from gpu_core.environments.simulators.copies.prototype import Prototype

SLACK = 1  # in seconds, on either side of the time for which this process has run
YEARS_WITH_TIMESTAMPS = range(1971, 3000)  # on every system

Leaf = str | int | bool | tuple[str, str] | None  # a part of a description. A pair is a file's name and content


class Project:
    """The user's files, and the folders that move together when their project is moved."""

    def __init__(self, prototype: Prototype, kwargs: Mapping[str, Any] | None) -> None:
        self.modules = [module for _, module in sorted(prototype.modules.items()) if module.__file__]
        self.files = [Path(str(module.__file__)) for module in self.modules]
        self.folders = [*dict.fromkeys(file.parent for file in self.files), prototype.folder]
        self.paths = ProjectPaths(self.modules, prototype.folder, _texts_among(kwargs))


def _texts_among(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from _texts_among(list(value.values()))
    elif isinstance(value, list | tuple):
        for part in value:
            yield from _texts_among(part)


def _flattened(described: Any) -> Iterator[Leaf]:
    """Yield the leaves of a description. Each list gives its length first, so that the nesting is not lost."""
    if isinstance(described, list | tuple):
        yield len(described)
        for part in described:
            yield from _flattened(part)
    else:
        yield described


class DataDescription(Description):
    """A description that leaves out where the project lies, and when this process ran.

    Attributes:
        held_paths: The absolute paths that it has met, by their description.
    """

    def __init__(self, package: str, project: Project) -> None:
        super().__init__(package)
        self.project = project
        self.held_paths: dict[Leaf, str] = {}
        self._process_began = psutil.Process().create_time() - SLACK
        self._present = time.time() + SLACK

    def _is_now(self, seconds: float) -> bool:
        return self._process_began <= seconds <= self._present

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
            is_now = value.year in YEARS_WITH_TIMESTAMPS and self._is_now(value.timestamp())
            return "now" if is_now else repr(value.isoformat())
        return super().of(self.project.paths.portable_value(value))

    def users_attributes(self) -> list[Mapping[str, Any]]:
        """Return the attributes of each of the user's modules, classes and objects that it has described."""
        found: list[Mapping[str, Any]] = []
        for _, value in self.seen.values():
            if isinstance(value, ModuleType):
                if not self._is_library_module(value):
                    found.append(vars(value))
            elif isinstance(value, type):
                if not self._is_library_class(value):
                    found.append(vars(value))
            elif not self._is_library_class(type(value)):
                found.append(attributes_of(value))
        return found

    def leaves_of(self, prototype: Prototype, kwargs: Mapping[str, Any] | None) -> list[Leaf]:
        """Describe a fresh copy, the arguments that built it, and what its code names in the user's modules."""
        with prototype.running():
            layers = []
            for layer in layers_of(prototype.fresh(0)):
                whole = self.of(layer)
                # A library's wrapper or EzPickle may leave its attributes out of its pickle.
                attributes = self.of(dict(sorted(attributes_of(layer).items())))
                layers.append((whole, attributes))
            for _, module in sorted(prototype.modules.items()):
                self.of(module)  # a function may import it only as it runs
            arguments = self.of(sorted((kwargs or {}).items()))
            modules = self.of_modules()
        return list(_flattened((layers, arguments, modules)))
