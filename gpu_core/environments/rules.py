"""A fixed policy of the user's, with the values that each of its parameters may take."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Rule:
    """A policy and its grid, of which each point is a *candidate*. With no parameters, it is its only candidate.

    Candidates are numbered as nested loops would meet them, so that the last parameter changes fastest.

    Attributes:
        policy: A function that takes the parameters as keywords. With none, anything that `evaluate` takes.
        values: Each parameter's values.
    """

    policy: Any
    values: Mapping[str, tuple[Any, ...]] = field(default_factory=dict)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.values.values()))

    @property
    def count(self) -> int:
        return math.prod(self.shape)

    def positions(self, candidate: int) -> tuple[int, ...]:
        """Return where each of a candidate's values stands among its parameter's."""
        return tuple(map(int, np.unravel_index(candidate, self.shape)))

    def parameters(self, candidate: int) -> dict[str, Any]:
        pairs = zip(self.values.items(), self.positions(candidate), strict=True)
        return {name: values[position] for (name, values), position in pairs}

    def policy_of(self, candidate: int) -> Any:
        if not self.values:
            return self.policy
        return partial(self.policy, **self.parameters(candidate))

    def fixed_at(self, parameters: Mapping[str, Any]) -> "Rule":
        """Return the rule whose only candidate has these values."""
        return Rule(self.policy, {name: (value,) for name, value in parameters.items()})

    def name_of(self, candidate: int, name: str) -> str:
        """Return what messages call a candidate of the rule of this name."""
        if not self.values:
            return name
        return f"{name} with " + ", ".join(f"{key}={value!r}" for key, value in self.parameters(candidate).items())
