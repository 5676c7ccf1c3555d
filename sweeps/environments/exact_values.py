"""What is known exactly of a table, under the scoring of one protocol."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gpu_core import Solution, Table, solve
from gpu_core.engine import Protocol, TableProcess
from gpu_core.validation import Array


@dataclass(frozen=True)
class ExactValues:
    table: Table
    protocol: Protocol

    @cached_property
    def solution(self) -> Solution:
        return solve(self.table, eval_gamma=self.protocol.eval_gamma, eval_horizon=self.protocol.eval_horizon)

    @cached_property
    def dynamics(self) -> TableProcess:
        return TableProcess(self.table)

    def matrix_of(self, actions: Array) -> Array:
        """Return the probabilities, [state, action], of a policy that has an action or -1 for each state."""
        return np.where((actions >= 0)[:, None], np.eye(self.table.actions)[actions], 0)

    def score(self, policy: Array) -> float:
        """Return the expected return of a policy whose probabilities are [state, action]."""
        return self.dynamics.score(policy, self.protocol.eval_gamma, self.protocol.eval_horizon)

    @cached_property
    def optimal_policy_return(self) -> float:
        """What the optimal first actions earn if they are taken at every step."""
        return self.score(self.matrix_of(self.solution.policy))
