"""Finding the user's learners among the values of `algorithm`."""

from pathlib import Path
from typing import Any

import numpy as np

from gpu_core.environments.fresh_imports import fresh_imports
from gpu_core.environments.user_code import find_in_module
from gpu_core.errors import InputError
from gpu_core.learners.algorithms import Algorithm, algorithm_of
from gpu_core.learners.base import Learner
from gpu_core.parameters import PARAMETERS, Declarations


class UserLearners:
    """Turns each class, and each `module:Class`, into the name by which results know it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.found: dict[Any, Algorithm] = {}
        self.caveats: list[str] = []

    def name(self, given: Any) -> Any:
        """Any other value is returned as it is, and so is the shape of a list or a mapping."""
        if isinstance(given, np.ndarray) or hasattr(given, "to_numpy"):
            distinct = dict.fromkeys(np.asarray(given).ravel().tolist())
            names = {each: self.name(each) for each in distinct}
            return (
                given
                if list(names.values()) == list(distinct)
                else [names[each] for each in np.asarray(given).tolist()]
            )
        if isinstance(given, list | tuple):
            return [self.name(each) for each in given]
        if isinstance(given, dict):
            return {key: self.name(each) for key, each in given.items()}
        if not (isinstance(given, type | Learner) or (isinstance(given, str) and ":" in given)):
            return given
        if given not in self.found:
            self.found[given] = self._load(given)
        return self.found[given].name

    def _load(self, given: Any) -> Algorithm:
        if isinstance(given, str):
            with fresh_imports(self.folder) as differences:
                algorithm = algorithm_of(find_in_module("algorithm", given, self.folder, "rules:CountBonus"), given)
            self.caveats += differences[:1]
        else:
            kind = given if isinstance(given, type) else type(given)
            algorithm = algorithm_of(given, f"{kind.__module__}:{kind.__name__}")
        for other in self.found.values():
            if algorithm.digest and other.digest == algorithm.digest and other.name != algorithm.name:
                raise InputError(f"algorithms {other.name} and {algorithm.name} are the same rule. Sweep one of them.")
            if other.name == algorithm.name and other.digest != algorithm.digest:
                raise InputError(f"two different learners are both called {other.name}. Rename one.")
        return algorithm

    def declarations(self, has_tilings: bool = False) -> Declarations:
        users = [each for each in self.found.values() if each.digest]
        return Declarations(users, has_tilings) if users or has_tilings else PARAMETERS
