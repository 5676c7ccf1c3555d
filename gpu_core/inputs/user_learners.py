"""Finding the user's learners among the values of `algorithm`."""

import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from gpu_core.environments.fresh_imports import fresh_imports
from gpu_core.environments.user_code import find_in_module
from gpu_core.errors import InputError
from gpu_core.learners.algorithms import Algorithm, algorithm_of
from gpu_core.learners.base import Learner
from gpu_core.parameters import PARAMETERS, Declarations

ALGORITHM = re.compile(r"(player[1-4]_)?algorithm")


class UserLearners:
    """Turns each class, and each `module:Class`, into the name by which results know it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.found: dict[Any, Algorithm] = {}
        self.caveats: list[str] = []

    def name(self, given: Any) -> Any:
        """Return the value with a name in place of each learner, however deep in lists and mappings it lies."""
        if isinstance(given, np.ndarray) or hasattr(given, "to_numpy"):
            return self._name_column(given)
        if isinstance(given, list | tuple):
            return [self.name(value) for value in given]
        if isinstance(given, dict):
            return {key: self.name(value) for key, value in given.items()}
        is_reference = isinstance(given, str) and ":" in given
        if not (is_reference or isinstance(given, type | Learner)):
            return given
        if given not in self.found:
            self.found[given] = self._load(given)
        return self.found[given].name

    def _name_column(self, column: Any) -> Any:
        """Name each distinct value once, since a column may be long. One that holds only names is left as it is."""
        distinct = list(dict.fromkeys(np.asarray(column).ravel().tolist()))
        names = {value: self.name(value) for value in distinct}
        if list(names.values()) == distinct:
            return column
        return [names[value] for value in np.asarray(column).tolist()]

    def named_in(self, parameters: Mapping[Any, Any]) -> dict[Any, Any]:
        """Return the parameters with the learners named, for every player."""
        named = dict(parameters)
        for key, value in parameters.items():
            if ALGORITHM.fullmatch(str(key)):
                named[key] = self.name(value)
        return named

    def _load(self, given: Any) -> Algorithm:
        if isinstance(given, str):
            with fresh_imports(self.folder) as differences:
                algorithm = algorithm_of(find_in_module("algorithm", given, self.folder, "rules:CountBonus"), given)
            self.caveats += differences[:1]
        else:
            learner_class = given if isinstance(given, type) else type(given)
            algorithm = algorithm_of(given, f"{learner_class.__module__}:{learner_class.__name__}")
        for other in self.found.values():
            if algorithm.digest and other.digest == algorithm.digest and other.name != algorithm.name:
                raise InputError(f"algorithms {other.name} and {algorithm.name} are the same rule. Sweep one of them.")
            if other.name == algorithm.name and other.digest != algorithm.digest:
                raise InputError(f"two different learners are both called {other.name}. Rename one.")
        return algorithm

    def declarations(self, given: Collection[Any]) -> Declarations:
        """Return what may be given, with the learners found so far. `given` names the parameters that are."""
        users = [algorithm for algorithm in self.found.values() if algorithm.digest]
        has_tilings = "tilings" in given
        if not users and not has_tilings and all(name in PARAMETERS for name in given):
            return PARAMETERS
        return Declarations(users, has_tilings, given)
