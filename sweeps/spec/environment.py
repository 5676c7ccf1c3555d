"""One environment of a sweep, with how it is trained and scored."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gpu_core import Solution, Table
from gpu_core.engine import Protocol, Task
from gpu_core.parameters import Columns


@dataclass(frozen=True)
class Environment:
    table: Table
    protocol: Protocol
    solution: Solution

    def described(self) -> dict[str, Any]:
        return {
            "name": self.table.name,
            "states": self.table.states,
            "actions": self.table.actions,
            "time_limit": self.table.time_limit,
            "optimal_return": self.solution.optimal_return,
            "random_return": self.solution.random_return,
            "table": self.table.digest,
            "eval_gamma": self.protocol.eval_gamma,
            "eval_horizon": self.protocol.eval_horizon,
        }

    def task(self, columns: Columns, seeds: int) -> Task:
        """For sizing only: the streams are blank."""
        return Task(self.table, self.protocol, columns, np.zeros(seeds))

    def span(self, unit: str) -> float:
        """The budget in a schedule's unit, if episodes last as long as the random policy's."""
        protocol, length = self.protocol, self.solution.random_length
        if protocol.unit == f"{unit}s":
            return protocol.budget
        return protocol.budget * length if unit == "step" else protocol.budget / length
