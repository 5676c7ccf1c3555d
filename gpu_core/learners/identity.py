"""A hash of what a user's learner does, so that an edited one never reuses results."""

import hashlib
import sys
from types import FunctionType
from typing import Any

from gpu_core.compiler.identity.description import Described, Description
from gpu_core.compiler.identity.project_paths import ProjectPaths
from gpu_core.learners.declarations import Parameter
from gpu_core.version import LEARNER_VERSION


class LearnerDescription(Description):
    """Describes a learner's class, in words that stay the same wherever its project lies."""

    def __init__(self, learner: type) -> None:
        super().__init__(learner.__module__.partition(".")[0])
        # Its bases and its methods' decorators are compiled with it, even if pip installed them.
        for base in learner.__mro__[:-1]:
            methods = [value for value in vars(base).values() if isinstance(value, FunctionType)]
            modules = [base.__module__, *(method.__globals__.get("__name__", "") for method in methods)]
            self.packages |= {module.partition(".")[0] for module in modules}
        own = [base.__module__ for base in learner.__mro__ if not self._is_library_class(base)]
        self.paths = ProjectPaths(sys.modules[name] for name in own if name in sys.modules)

    def of(self, value: Any) -> Described:
        return super().of(self.paths.portable_value(value))

    def _of_content(self, value: Any) -> Described:
        if type(value) is Parameter:  # its meaning is a comment
            return self.of(value.allowed), self.of(value.default)
        return super()._of_content(value)


def digest_of(learner: type) -> tuple[str, set[str]]:
    """Returns the hash, and the names of the attributes that the class's own code reads."""
    description = LearnerDescription(learner)
    described = LEARNER_VERSION, description.of(learner), description.of_modules()
    return hashlib.sha256(repr(described).encode()).hexdigest()[:16], description.attribute_names
