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

    def named_in(self, parameters: Mapping[Any, Any]) -> dict[Any, Any]:
        """With the learners named, for every player."""
        return {key: self.name(each) if ALGORITHM.fullmatch(str(key)) else each for key, each in parameters.items()}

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

    def declarations(self, given: Collection[Any]) -> Declarations:
        """`given` are the names of the parameters that are given."""
        users = [each for each in self.found.values() if each.digest]
        is_usual = not users and "tilings" not in given and all(name in PARAMETERS for name in given)
        return PARAMETERS if is_usual else Declarations(users, "tilings" in given, given)
