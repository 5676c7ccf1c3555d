"""A game in a sweep. Its agents are whole games, and what is kept of the winner is how they are played."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from analysis.format import DeclaredEnvironment, Folder, write_players_policies
from analysis.wording import counted, parameter_value
from gpu_core import Game, InputError
from gpu_core.engine import NOTABLY_CUT, greedy_chain, has_numbers, random_length, study
from gpu_core.metrics import STABLE
from gpu_core.parameters import TIMED, Columns, Declarations, refuse_overridden
from gpu_core.validation import Array
from sweeps.environments.base import MOST_KEPT_NUMBERS, Baseline, Environment, Review, Warnings
from sweeps.environments.payoff_text import benchmark_lines, payoff_lines, payoffs_by_player
from sweeps.search.space import Block, Values

MOST_STUDIED = 1000  # of one setting's games
EPISODE_METRICS = ("online_return", "final_online_return", "episode_length")


@dataclass(frozen=True)
class GameEnvironment(Environment[Game]):
    flags: ClassVar[Mapping[str, int]] = {**Environment.flags, "stable": STABLE}

    @property
    def players(self) -> int:
        return self.loaded.players

    @property
    def declared(self) -> DeclaredEnvironment:
        game = self.loaded
        declared = DeclaredEnvironment(
            noun="game",
            trained_on="game",
            score="sampled" if self.protocol.eval_episodes else "exact",
            references=(),
            policy="players",
            policy_figure=None,
            studies_play=True,
            answer="map",
        )
        if game.ends:
            return declared
        # The benchmarks are rewards a step, and so is the score of a game that never ends.
        return replace(declared, score="long_run", references=("benchmarks",) if game.benchmarks else ())

    @property
    def default_metric(self) -> str:
        return super().default_metric if self.loaded.ends else "long_run_reward"

    def why_not_ranked_by(self, metric: str) -> str | None:
        game = self.loaded
        if metric not in self.metrics:
            return f"has {game.players} players"
        if metric.startswith("profit_gain") and game.benchmarks is None:
            return "has no benchmarks. Give it a competitive and a cooperative reward, as benchmarks"
        for player, (competitive, cooperative) in enumerate(game.player_benchmarks or (), 1):
            if metric == f"profit_gain_{player}" and competitive == cooperative:
                return f"pays player {player} as much in competition as in cooperation. Use long_run_reward_{player}"
        if metric == "cycle_length" and (game.ends or game.has_chance):
            return "ends or has chance in it, and so has no cycle"
        if metric in EPISODE_METRICS and not game.ends:
            return "never ends, and so has no episodes. Use long_run_reward or reward_per_step"
        return None

    def check_beside(self, others: Sequence[Environment]) -> None:
        for other in others:
            is_game = isinstance(other, GameEnvironment)
            if not (is_game and other.players == self.players and other.loaded.ends == self.loaded.ends):
                raise InputError(
                    "env lists a game, so all must be games with as many players, which all end or all do not."
                )

    def suited_block(self, block: Block) -> Block:
        """Make the schedules count steps, in a game that never ends."""
        if self.loaded.ends:
            return block
        for name, axis in block.items():
            if name.endswith("schedule_unit") and "episode" in axis.grid():
                raise InputError(f"{name} is episode, but {self.name} never ends, so its schedules count steps.")
        schedules = [axis for name, axis in block.items() if name.endswith("_schedule")]
        if any(np.isin(axis.grid(), TIMED).any() for axis in schedules):
            return block | {"schedule_unit": Values(np.array(["step"]))}
        return block

    def suited_declarations(self, declared: Declarations) -> Declarations:
        return declared.for_game(self.players)

    def check_settings(self, given_names: Collection[str], columns: Columns) -> None:
        refuse_overridden(given_names, columns, self.players)

    @cached_property
    def random_length(self) -> float:
        """A game that never ends is one episode."""
        if not self.loaded.ends:
            return self.protocol.budget
        return random_length(self.loaded, self.loaded.time_limit or self.protocol.eval_horizon)

    def described(self) -> dict[str, Any]:
        game = self.loaded
        return super().described() | {
            "optimal_return": None,
            "random_return": None,
            "states": game.states,
            "players": game.players,
            "benchmarks": game.benchmarks,
            "player_benchmarks": game.player_benchmarks,
            "hides_state": game.observations is not None,
            "ends": game.ends,
            "has_chance": game.has_chance,
            "actions_are_numbers": has_numbers(game),
            "payoffs": payoffs_by_player(game),
        }

    def lines(self, columns: Columns) -> list[str]:
        game = self.loaded
        actions = " × ".join(map(str, game.actions))
        scoring = self.scoring_words() if game.ends else "it never ends, so schedules count steps"
        lines = [f"{self.name}: {game.players} players, {counted(game.states, 'state')}, {actions} actions, {scoring}"]
        if game.observations is not None:
            counts = ", ".join(f"{count:,} for player {at}" for at, count in enumerate(game.observation_counts, 1))
            lines.append(f"each learns from what it observes, and the different observations are {counts}")
        return [*lines, *benchmark_lines(game), *payoff_lines(game)]

    def plan_warnings(self, columns: Columns, agents: int, has_own_horizon: bool) -> Warnings:
        return iter(())

    def may_be_cut(self, has_own_horizon: bool) -> bool:
        return self.loaded.ends and super().may_be_cut(has_own_horizon)

    def _of_horizon(self, q_tables: Array) -> Warnings:
        """Warn of episodes that do not end. Those that do have made the horizon long enough."""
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
        """Order the settings by when their exploration ends.

        A game is stable soon after that, and a pack lasts as long as its longest game.
        """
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
        """Name the states. That of a repeated game is its last joint actions, the oldest first."""
        game = self.loaded
        if game.listing:
            return map(str, game.state_values or range(game.states))
        if not game.memory:
            return iter(["any"])
        joint = [" ".join(map(parameter_value, actions)) for actions in product(*game.action_values)]
        return (", then ".join(history) for history in product(joint, repeat=game.memory))

    def save_policy(self, place: Path, q: Array, parameters: Mapping[str, Any]) -> None:
        game = self.loaded
        seen = []
        if game.observations is not None and game.observation_values is not None:
            for numbers, values in zip(game.observations, game.observation_values, strict=True):
                seen.append([str(values[number]) for number in numbers])
        write_players_policies(place, q, list(self._state_names()), game.action_values, seen)

    def score_baseline(self, policy: Any, name: str) -> Baseline:
        raise InputError(f"{name} is given, but {self.name} is a game, in which one policy has no score of its own.")
