"""A pack's inputs where its environment is a game. Each of its agents is one whole game."""

from functools import cached_property
from typing import Any

import numpy as np

from gpu_core.agents.program import Program, Scoring, Specialisation
from gpu_core.agents.task import Task, Variant, mean_of, values_of
from gpu_core.backends.population import CorePopulation
from gpu_core.environments.games.parts.arrays import arrays_of
from gpu_core.environments.games.parts.program import GameShape, SeatShape, game_program
from gpu_core.environments.tables.layout import Layout, stand_in_layout
from gpu_core.errors import InputError
from gpu_core.parameters import Columns, count_settings, of_player
from gpu_core.protocol import MOST_SCORED_GAME_STATES
from gpu_core.validation import Array


class GameTask(Task):
    is_simulator = True  # in that it lays out and fills its own Q

    @cached_property
    def seats(self) -> list[Columns]:
        """Each player's own settings."""
        game, columns = self.env, self.columns
        for name, each in columns.declared.items():
            if each.player > game.players:
                raise InputError(f"{name} is given, but {game.name} has {game.players} players.")
        seats = [of_player(columns, player + 1) for player in range(game.players)]
        for own in seats:
            if own.algorithm.is_network or self.is_batched:
                raise InputError(f"{game.name} is a game, whose players take no network, num_envs or replay_size.")
            if own["q_start"][0] == "uniform_rivals" and (own["gamma"].astype(np.float32) == 1).any():
                raise InputError("q_start is uniform_rivals, which divides by 1 - gamma, and so needs gamma below 1.")
        return seats

    def _seat(self, player: int) -> Specialisation:
        game = self.env
        shape = SeatShape(game.states, game.actions[player], -(-max(game.actions) // 4) * 4)
        seat = self._specialisation(shape, self.seats[player])
        return seat if game.ends else seat._replace(ticks_each_step=True)

    @cached_property
    def _game_shape(self) -> GameShape:
        game, protocol = self.env, self.protocol
        return GameShape(
            learners=tuple(each.algorithm.digest or each.algorithm.name for each in self.seats),
            seats=tuple(map(self._seat, range(game.players))),
            starts_from_rivals=tuple(bool(each["q_start"][0] == "uniform_rivals") for each in self.seats),
            parts=arrays_of(game).parts,
            is_repeated=game.listing is None,
            has_chance=game.has_chance,
            ends=game.ends,
            time_limit=game.time_limit,
            horizon=protocol.eval_horizon,
            gamma=protocol.eval_gamma,
        )

    @property
    def algorithms(self) -> list[Any]:
        return [each.algorithm for each in self.seats]

    @cached_property
    def program(self) -> Program:
        return game_program(self.algorithms, self._game_shape)

    @property
    def scoring(self) -> Scoring:
        return Scoring(self.program.cuda, self.program.llvm)

    @property
    def scored_steps(self) -> int:
        """A step here is a visit to one state."""
        game = self.env
        if game.time_limit:
            return int(game.states * (game.time_limit + self.protocol.eval_horizon))
        return MOST_SCORED_GAME_STATES if game.ends or game.has_chance else int(4 * game.states)

    @property
    def layout(self) -> Layout:
        return stand_in_layout()

    @cached_property
    def specialisation(self) -> Specialisation:
        seats = self._game_shape.seats
        return seats[0]._replace(may_overflow=any(each.may_overflow for each in seats))

    @cached_property
    def variant(self) -> Variant:
        quads = self.specialisation.environment.width // 4
        return super().variant._replace(actions=max(self.env.actions), quads=quads, samples_scores=True, is_game=True)

    def _largest_reward(self) -> float:
        return float(np.abs(self.env.rewards).max())

    def _own_inputs(self) -> dict[str, Array]:
        return super()._own_inputs() | arrays_of(self.env).joined

    @cached_property
    def _values(self) -> dict[str, Array]:
        values = values_of(self.columns, self.protocol)
        for player, own in enumerate(self.seats, 1):
            values |= {f"{player}:{name}": column for name, column in values_of(own, self.protocol).items()}
        return values

    @property
    def width(self) -> int:
        return 4

    @property
    def updates_per_step(self) -> int:
        return sum(1 + self._loop_updates(each) for each in self.seats) * 4

    @property
    def q_shape(self) -> tuple[int, ...]:
        return self.env.players, self.env.states, max(self.env.actions)

    def q_tables(self, memory: Array) -> Array:
        """[setting, seed, player, state, action]. An action that a player lacks is -inf."""
        game = self.env
        tables = memory.reshape(count_settings(self.columns), len(self.streams), self.variant.memory_rows, -1)
        q = np.full((*tables.shape[:2], *self.q_shape), -np.inf, np.float32)
        for player, (count, firsts) in enumerate(zip(game.actions, self.program.scored_rows, strict=True)):
            q[:, :, player, :, :count] = mean_of([tables[:, :, at : at + game.states, :count] for at in firsts])
        return q

    def own_results(self, population: CorePopulation, has_diverged: Array) -> dict[str, Array]:
        game, registers = self.env, population.written("registers").view(self.program.registers.dtype)
        kept = {name.partition("_")[2]: registers[name] for name in registers.dtype.names or ()}
        own = {name: kept[name] for name in (f"long_run_reward_{player + 1}" for player in range(game.players))}
        mean = np.mean(list(own.values()), axis=0, dtype=np.float64)
        competitive, cooperative = game.benchmarks or (np.nan, np.nan)
        gain = (mean - competitive) / (cooperative - competitive)
        metrics = {"long_run_reward": mean, **own, "profit_gain": gain, "cycle_length": kept["cycle_length"]}
        results = {name: np.where(has_diverged, np.nan, each).astype(np.float32) for name, each in metrics.items()}
        return results | {"state": population.written("agents")["state"].astype(np.int32)}
