"""A game in a sweep. Its agents are whole games, and what is kept of the winner is how they are played."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from analysis.format import Folder, write_players_policies
from analysis.wording import counted, number, parameter_value
from gpu_core import Game, InputError
from gpu_core.engine import NOTABLY_CUT, greedy_chain, has_numbers, random_length, study
from gpu_core.parameters import Columns
from gpu_core.validation import Array
from sweeps.environments.base import MOST_KEPT_NUMBERS, Baseline, Environment, Review, Warnings
from sweeps.environments.payoff_text import payoff_lines, payoffs_by_player

MOST_STUDIED = 1000  # of one setting's games


@dataclass(frozen=True)
class GameEnvironment(Environment):
    loaded: Game

    @property
    def players(self) -> int:
        return self.loaded.players

    @cached_property
    def random_length(self) -> float:
        """A game that never ends is one episode."""
        if not self.loaded.ends:
            return self.protocol.budget
        return random_length(self.loaded, self.loaded.time_limit or self.protocol.eval_horizon)

    def described(self) -> dict[str, Any]:
        game = self.loaded
        return super().described() | {
            **dict.fromkeys(("optimal_return", "random_return")),
            **{name: getattr(game, name) for name in ("states", "players", "benchmarks", "ends", "has_chance")},
            "actions_are_numbers": has_numbers(game),
            "payoffs": payoffs_by_player(game),
        }

    def lines(self, columns: Columns) -> list[str]:
        game = self.loaded
        actions = " × ".join(map(str, game.actions))
        scoring = self.scoring_words() if game.ends else "it never ends, so schedules count steps"
        lines = [f"{self.name}: {game.players} players, {counted(game.states, 'state')}, {actions} actions, {scoring}"]
        if game.benchmarks:
            competitive, cooperative = map(number, game.benchmarks)
            lines.append(f"a player earns {competitive} a step in competition, and {cooperative} in cooperation")
        return lines + list(payoff_lines(game))

    def plan_warnings(self, columns: Columns, agents: int, has_own_horizon: bool) -> Warnings:
        return iter(())

    def may_be_cut(self, has_own_horizon: bool) -> bool:
        return self.loaded.ends and super().may_be_cut(has_own_horizon)

    def _of_horizon(self, q_tables: Array) -> Warnings:
        """Episodes that end have made the horizon long enough, so this is for those that do not."""
        share = greedy_chain(self.loaded, q_tables).share_cut(self.protocol.eval_horizon)
        if share > NOTABLY_CUT:
            yield self.horizon_warning(share, "the winner")

    def review(
        self, parameters: Mapping[str, Any], agents: Callable[[str], Array], q_tables: Array, has_own_horizon: bool
    ) -> Review:
        gammas = [parameters.get(f"player{player + 1}_gamma", parameters["gamma"]) for player in range(self.players)]
        studied = study(self.loaded, q_tables, agents("state")[0, : len(q_tables)], gammas)
        shares = {name: float(studied[name].mean()) for name in ("in_equilibrium", "resists_deviation")}
        warnings = list(self._of_horizon(q_tables)) if self.may_be_cut(has_own_horizon) else []
        return Review(warnings, studied, {"play": {"games": len(q_tables), **shares}})

    def packing_order(self, columns: Columns) -> Array:
        """A game is stable soon after its exploration ends, and a pack lasts as long as its longest game."""
        decays = [columns[name] for name in columns if name.endswith(("epsilon_decay", "temperature_decay"))]
        fractions = [-columns[name] for name in columns if name.endswith(("epsilon_fraction", "temperature_fraction"))]
        return np.lexsort(decays + fractions)

    def table_size(self, columns: Columns) -> int:
        return self.loaded.players * self.loaded.states * max(self.loaded.actions)

    def kept_tables(self, columns: Columns) -> int:
        return max(1, min(MOST_STUDIED, MOST_KEPT_NUMBERS // self.table_size(columns)))

    def save(self, folder: Folder, index: int) -> None:
        folder.write_environment(index, self.loaded.save)

    def _state_names(self) -> Iterator[str]:
        """A repeated game's state is its last joint actions, the oldest first."""
        game = self.loaded
        if game.listing:
            return map(str, game.state_values or range(game.states))
        joint = [" ".join(map(parameter_value, each)) for each in product(*game.action_values)] if game.memory else []
        return (", then ".join(history) or "any" for history in product(joint, repeat=game.memory))

    def save_policy(self, place: Path, q: Array, parameters: Mapping[str, Any]) -> None:
        write_players_policies(place, q, list(self._state_names()), self.loaded.action_values)

    def score_baseline(self, policy: Any, name: str) -> Baseline:
        raise InputError(f"{name} is given, but {self.name} is a game, in which one policy has no score of its own.")
