"""A game as a part of an agent. Each agent is one whole game, with a learner for each player."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from gpu_core.agents.composing import Parts
from gpu_core.agents.environment import EnvironmentPart, Workload
from gpu_core.agents.experience.online import Online
from gpu_core.agents.program import Program
from gpu_core.agents.scoring import CompiledScoring
from gpu_core.agents.view import TabularView, View, mean_of
from gpu_core.environments.games.benchmarks import profit_gain
from gpu_core.environments.games.game import Game
from gpu_core.environments.games.metrics import game_metrics
from gpu_core.environments.games.parts.arrays import INPUTS, arrays_of
from gpu_core.environments.games.parts.program import GameShape, SeatShape, game_program
from gpu_core.environments.games.parts.stand_in import table_for_player
from gpu_core.environments.tables.table import Table
from gpu_core.errors import InputError
from gpu_core.metrics import Metric
from gpu_core.parameters import Columns, of_player
from gpu_core.protocol import MOST_SCORED_GAME_STATES, Protocol
from gpu_core.validation import Array

COST_OF_A_PLAYER = 4  # beside a plain agent, since it also keeps summaries of its rows


class GameView(TabularView):
    def __init__(self, game: Game, protocol: Protocol) -> None:
        self.game = game
        self.protocol = protocol
        width = -(-max(game.actions) // 4) * 4
        counts = zip(game.observation_counts, game.actions, strict=True)
        self.shapes = [SeatShape(observations, actions, width) for observations, actions in counts]

    @property
    def q_shape(self) -> tuple[int, ...]:
        return self.game.players, self.game.states, max(self.game.actions)

    def scoring(self, program: Program) -> CompiledScoring:
        """Return the exact score, which is in the program itself. A step of it is a visit to one state."""
        game = self.game
        if game.time_limit:
            steps = game.states * (game.time_limit + self.protocol.eval_horizon)
        elif game.ends or game.has_chance:
            steps = MOST_SCORED_GAME_STATES
        else:
            steps = 4 * game.states
        return CompiledScoring(program.cuda, program.llvm, program.inputs, int(steps), program.sites)

    def export_q(self, memory: Array, program: Program, q_init: Array) -> Array:
        """Return Q as [agent, player, state, action]. An action that a player lacks is -inf.

        States that look alike to a player all have that observation's row, so whatever reads Q need not know of them.
        """
        game = self.game
        rows = memory.reshape(len(memory), -1, program.row_words)
        q = np.full((len(memory), *self.q_shape), -np.inf, np.float32)
        for player, (count, actions) in enumerate(zip(game.observation_counts, game.actions, strict=True)):
            own = mean_of([rows[:, first : first + count, :actions] for first in program.scored_rows[player]])
            q[:, player, :, :actions] = own if game.observations is None else own[:, game.observations[player]]
        return q


class GamePart(EnvironmentPart):
    env: Game
    noun = "a game"
    input_names = INPUTS

    def check(self) -> None:
        self.refuse_encodings()

    @cached_property
    def players(self) -> Sequence[Columns]:
        game = self.env
        for name, declaration in self.columns.declared.items():
            if declaration.player > game.players:
                raise InputError(f"{name} is given, but {game.name} has {game.players} players.")
        players = [of_player(self.columns, player + 1) for player in range(game.players)]
        for own in players:
            self._check_player(own)
        return players

    def _refusal_of_batches(self) -> InputError:
        return InputError(
            f"{self.env.name} is a game, whose players take no network, num_envs or replay_size. Rivals learn too, so "
            "kept transitions come from a game that is no longer played, and scores and stability are those of one "
            "course of play, with a table for each player."
        )

    def _check_player(self, own: Columns) -> None:
        if own["q_start"][0] == "uniform_rivals" and (own["gamma"].astype(np.float32) == 1).any():
            raise InputError("q_start is uniform_rivals, which divides by 1 - gamma, and so needs gamma below 1.")

    @property
    def has_episodes(self) -> bool:
        return self.env.ends

    @cached_property
    def largest_reward(self) -> float:
        return float(np.abs(self.env.rewards).max())

    @property
    def workload(self) -> Workload:
        return Workload(computes=True, width=COST_OF_A_PLAYER)

    def updates_per_step(self, learners_updates: int, program: Program) -> int:
        return COST_OF_A_PLAYER * learners_updates

    def as_states(self) -> GameView:
        return GameView(self.env, self.protocol)

    def as_observations(self) -> View:
        raise self._refusal_of_batches()

    def input(self, name: str) -> Array:
        return arrays_of(self.env).joined[name]

    def compose(self, players: Sequence[Parts]) -> Program:
        game = self.env
        if any(parts.experience != Online() for parts in players):
            raise self._refusal_of_batches()
        shape = GameShape(
            learners=tuple(parts.algorithm.digest or parts.algorithm.name for parts in players),
            seats=tuple(parts.options for parts in players),
            starts_from_rivals=tuple(bool(own["q_start"][0] == "uniform_rivals") for own in self.players),
            states=game.states,
            spans=arrays_of(game).spans,
            is_repeated=game.listing is None,
            has_chance=game.has_chance,
            ends=game.ends,
            time_limit=game.time_limit,
            horizon=self.protocol.eval_horizon,
            gamma=self.protocol.eval_gamma,
        )
        return game_program([parts.algorithm for parts in players], shape)

    def table_for_checks(self, player: int) -> Table:
        return table_for_player(self.env, player)

    @classmethod
    def metrics(cls, env: Game) -> list[Metric]:
        return game_metrics(env.players)

    def results(self, read: Callable[[str], Array], program: Program, has_diverged: Array) -> dict[str, Array]:
        registers = read("registers").view(program.registers.dtype)
        kept = {name.partition("_")[2]: registers[name] for name in registers.dtype.names or ()}
        own_names = [f"long_run_reward_{player + 1}" for player in range(self.env.players)]
        mean: Any = np.mean([kept[name] for name in own_names], axis=0, dtype=np.float64)
        found = kept | {"long_run_reward": mean, "profit_gain": profit_gain(mean, self.env.benchmarks)}
        for player, benchmarks in enumerate(self.env.benchmarks_by_player, 1):
            found[f"profit_gain_{player}"] = profit_gain(kept[f"long_run_reward_{player}"], benchmarks)
        results = {}
        for metric in self.metrics(self.env):
            results[metric.name] = np.where(has_diverged, np.nan, found[metric.name]).astype(np.float32)
        return results | {"state": read("agents")["state"].astype(np.int32)}
