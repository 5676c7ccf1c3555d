"""A table in a sweep, whose exact values are known."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from analysis.format import Folder, write_optimal_policy, write_policy
from analysis.statistics import Estimate
from analysis.stored_policies import first_greedy_actions
from analysis.wording import counted, number, warning
from gpu_core import Solution, Table, solve
from gpu_core.engine import TableProcess, audit_table, greedy_policy, policy_matrix, whole_return
from gpu_core.parameters import Columns
from gpu_core.validation import Array
from sweeps.environments import table_policies, table_warnings
from sweeps.environments.against_random import random_warnings
from sweeps.environments.base import Agent, Baseline, Chosen, Comparison, Environment, Review, Warnings
from sweeps.environments.input_scales import feature_warnings

DEADLINE_SHARE = 0.05  # of the way from the optimum down to a random policy


@dataclass(frozen=True)
class TableEnvironment(Environment):
    loaded: Table

    @cached_property
    def solution(self) -> Solution:
        return solve(self.loaded, eval_gamma=self.protocol.eval_gamma, eval_horizon=self.protocol.eval_horizon)

    @cached_property
    def dynamics(self) -> TableProcess:
        return TableProcess(self.loaded)

    def score(self, policy: Array) -> float:
        return self.dynamics.score(policy, self.protocol.eval_gamma, self.protocol.eval_horizon)

    def deadline_warnings(self, policy_return: float) -> list[dict[str, str]]:
        """`policy_return` is what the optimal first actions earn if they are taken at every step."""
        optimum, protocol = self.solution.optimal_return, self.protocol
        if optimum - policy_return <= max(
            DEADLINE_SHARE * (optimum - self.solution.random_return), 1e-6 * abs(optimum)
        ):
            return []
        message = (
            f"on {self.title} the best action depends on how many of the {protocol.eval_horizon:,} steps are left. The "
            f"policy called optimal is best only for the first step: kept to, it returns {number(policy_return)}, and "
            f"not {number(optimum)}. Put the time in the state, or score with eval_gamma and no time limit."
        )
        return [warning("deadline_matters", message)]

    @cached_property
    def optimal_policy_return(self) -> float:
        return self.score(table_policies.as_matrix(self.loaded, self.solution.policy))

    @property
    def random_length(self) -> float:
        return self.solution.random_length

    def described(self) -> dict[str, Any]:
        returns = {"optimal_return": self.solution.optimal_return, "random_return": self.solution.random_return}
        return super().described() | {"states": self.loaded.states} | returns

    def lines(self, columns: Columns) -> list[str]:
        table, solution = self.loaded, self.solution
        shape = f" in {counted(len(table.grid), 'row')} of {len(table.grid[0])}" if table.grid else ""
        values = f"optimum {number(solution.optimal_return)}, random policy {number(solution.random_return)}"
        size = f"{counted(table.states, 'state')}{shape}, {counted(table.actions, 'action')}"
        ends = [self._ends()] if table.state_names and not len(table.hidden) else []
        return [f"{self.title}: {size}, {self.scoring_words()}; {values}", *ends]

    def _ends(self) -> str:
        """The starts and the states with no actions, among which a misspelt name shows."""
        table = self.loaded

        def some(chosen: Array) -> str:
            names = [(table.state_names or ())[index] for index in np.flatnonzero(chosen[: table.states])[:5]]
            return ", ".join(names) + (f" and {chosen.sum() - 5:,} more" if chosen.sum() > 5 else "")

        stuck = table.legal.sum(axis=1) == 0
        return f"starts in {some(table.start > 0)}" + (
            f"; terminal, having no actions: {some(stuck)}" if stuck.any() else ""
        )

    def plan_warnings(self, columns: Columns, agents: int, has_own_horizon: bool) -> Warnings:
        yield from table_warnings.plan_warnings(self, columns, agents, has_own_horizon)
        yield from feature_warnings(self.title, self.loaded, columns)

    def review(
        self, parameters: Mapping[str, Any], agents: Callable[[str], Array], q_tables: Array, has_own_horizon: bool
    ) -> Review:
        warnings = list(table_warnings.winner_warnings(self, parameters, agents("reward_per_step"), q_tables))
        random, optimum = Estimate(self.solution.random_return), self.solution.optimal_return
        warnings += random_warnings(self.title, agents("greedy_return")[0], random, optimum)
        return Review(warnings + self.deadline_warnings(self.optimal_policy_return), {})

    def table_size(self, columns: Columns) -> int:
        return max(self.loaded.legal.size, len(self.loaded.reward))

    def save(self, folder: Folder, index: int) -> None:
        folder.write_environment(
            index, self.loaded.save, optimal_values=self.solution.values, optimal_policy=self.solution.policy
        )

    def save_policy(self, place: Path, q: Array, parameters: Mapping[str, Any]) -> None:
        table = self.loaded
        states, actions = table.state_names or range(table.states), table.action_names or range(table.actions)
        write_policy(place, q, greedy_policy(q, parameters["tie_break"]), states, actions)

    def score_baseline(self, policy: Any, name: str) -> Baseline:
        matrix = policy_matrix(self.dynamics, policy, name)
        if self.may_be_cut(self.has_own_horizon):
            return Baseline(Estimate(whole_return(self.dynamics, matrix, self.protocol.eval_horizon)), matrix)
        return Baseline(Estimate(self.score(matrix)), matrix)

    def choose_policy(self, parameters: Mapping[str, Any], q_tables: Array, scores: Array) -> Chosen:
        return table_policies.choose(self, q_tables, scores)

    def compare(self, parameters: Mapping[str, Any], q: Array) -> Comparison:
        return table_policies.compare(self, parameters, q)

    @property
    def has_class_to_compare(self) -> bool:
        return self.loaded.origin is not None

    def audit(self, agents: Sequence[Agent], steps: int, seconds: float) -> dict[str, Any] | None:
        policies = [first_greedy_actions(agent.q) for agent in agents]
        played = audit_table(self.loaded, policies, steps, self.longest_episode, seconds)
        return None if played is None else {"steps": played, "unreached_lines": []}

    def save_other_policies(self, place: Path) -> None:
        table, solution = self.loaded, self.solution
        states, actions = table.state_names or range(table.states), table.action_names or range(table.actions)
        write_optimal_policy(place, solution.policy, solution.values, states, actions)
