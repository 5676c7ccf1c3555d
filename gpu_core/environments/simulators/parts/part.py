"""A simulator as a part of an agent."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from gpu_core.agents.environment import EnvironmentPart, Host, Workload
from gpu_core.agents.program import Program
from gpu_core.agents.scoring import Sampling, Scoring, table_scorer
from gpu_core.agents.view import TabularView, View, mean_of
from gpu_core.environments.simulators.copies.shared_state import LargeDataChanged
from gpu_core.environments.simulators.encoding import Encoding, encoding_of
from gpu_core.environments.simulators.lasting.scored_state import ScoredState
from gpu_core.environments.simulators.network_inputs import NetworkInputs
from gpu_core.environments.simulators.normalising.statistics import join_statistics
from gpu_core.environments.simulators.parts.discretised import STATISTICS, SimulatorShape
from gpu_core.environments.simulators.parts.info_totals import register_names
from gpu_core.environments.simulators.parts.stand_in import table_for_simulator
from gpu_core.environments.simulators.parts.stepped import Answers, code_for_stepped
from gpu_core.environments.simulators.simulator import Simulator
from gpu_core.environments.simulators.simulator_code import NUMBERS
from gpu_core.environments.simulators.stepping import LARGEST_REWARD
from gpu_core.environments.tables.table import Table
from gpu_core.errors import InputError
from gpu_core.metrics import Metric
from gpu_core.parameters import BINS
from gpu_core.protocol import Protocol
from gpu_core.validation import Array

OPERATIONS_PER_UPDATE = 100
WORDS_PER_FLOAT64 = 2


class SimulatorView(View):
    """`env` is the simulator that scores."""

    shapes: Sequence[SimulatorShape]

    def __init__(self, env: Simulator, protocol: Protocol, shape: SimulatorShape) -> None:
        self.env = env
        self.protocol = protocol
        self.shapes = [shape]

    def scored_shape(self, program: Program) -> SimulatorShape:
        return self.shapes[0].for_scoring(self.env, ScoredState.of(self.protocol), program)


class DiscretisedView(SimulatorView, TabularView):
    """Its exported values have a row for each bin, or for each tile of each tiling."""

    @property
    def q_shape(self) -> tuple[int, ...]:
        encoding = self.shapes[0].encoding
        return encoding.tiles * encoding.tilings, self.env.actions

    def scoring(self, program: Program) -> Scoring:
        return table_scorer(self.scored_shape(program), len(program.scored_rows[0]), Sampling.of(self.protocol))

    def _tables_in(self, memory: Array, count: int) -> Array:
        """Return a view of the first tables, as [agent, table, tiling, tile, action], without the rows of the end."""
        encoding = self.shapes[0].encoding
        sizes = count, encoding.tilings, encoding.tiles + 1, self.env.actions
        return memory[:, : math.prod(sizes)].reshape(len(memory), *sizes)[..., :-1, :]

    def export_q(self, memory: Array, program: Program, q_init: Array) -> Array:
        tables = self._tables_in(memory, len(program.scored_rows[0]))
        return mean_of(list(np.moveaxis(tables, 1, 0))).reshape(len(memory), *self.q_shape).copy()

    def import_q(self, memory: Array, q: Array) -> None:
        table = self._tables_in(memory, 1)
        table[:] = q.reshape(table.shape)


def _numbers_of(simulator: Simulator) -> Array:
    return simulator.shared.numbers if simulator.shared else np.zeros(0, np.uint64)


class SimulatorPart(EnvironmentPart):
    env: Simulator
    scored_env: Simulator
    noun = "a simulator"
    input_names = (NUMBERS,)

    def check(self) -> None:
        self.refuse_players()
        copies = int(self.columns["num_envs"][0])
        if copies > 1 and self.env.normalisation:
            raise InputError(
                f"num_envs is {copies}, but env {self.env.name} normalises its observations. Each copy would scale "
                "them by statistics of its own, so that one state of the table would mean something else in each. "
                "Give num_envs: 1, or leave out the wrapper. For a network, normalize: running does the same job."
            )

    @property
    def largest_reward(self) -> float:
        return LARGEST_REWARD

    @property
    def workload(self) -> Workload:
        return Workload(computes=True)

    def updates_per_step(self, learners_updates: int, program: Program) -> int:
        return learners_updates + program.operations // OPERATIONS_PER_UPDATE

    def _encoding(self) -> Encoding:
        return encoding_of(self.env, BINS.counts(self.columns["bins"][0]), int(self.columns["tilings"][0]))

    def _shape_fields(self) -> dict[str, Any]:
        """Return what its shape holds, however it is observed."""
        env = self.env
        code = env.code or code_for_stepped(env)
        digest = env.code_digest
        if env.shared:
            code = env.shared.code
            digest = env.shared.digest
        return {
            "digest": digest,
            "sites": tuple(code.sites),
            "actions": env.actions,
            "has_masks": env.has_masks,
            "code": code,
            "info": self.scored_env.info,
        }

    def as_states(self) -> DiscretisedView:
        shape = SimulatorShape(encoding=self._encoding(), **self._shape_fields())
        return DiscretisedView(self.scored_env, self.protocol, shape)

    def as_observations(self) -> SimulatorView:
        from gpu_core.environments.simulators.parts.observed import ObservedSimulator

        inputs = NetworkInputs.observing(self.env.observations)
        shape = ObservedSimulator(encoding=Encoding((), 1), network_inputs=inputs, **self._shape_fields())
        return SimulatorView(self.scored_env, self.protocol, shape)

    def input(self, name: str) -> Array:
        return _numbers_of(self.env)

    def scoring_input(self, name: str) -> Array:
        return _numbers_of(self.scored_env)

    def table_for_checks(self, player: int) -> Table:
        return table_for_simulator(self.env, self._encoding())

    def _statistics_in(self, memory: Array, program: Program) -> Array | None:
        """Return a view of the words that hold each agent's statistics, or None where its memory holds none."""
        if STATISTICS not in program.words_at:
            return None
        assert self.env.normalisation
        first = program.words_at[STATISTICS]
        return memory[:, first : first + WORDS_PER_FLOAT64 * self.env.normalisation.size]

    def with_statistics(self, q: Array, memory: Array, program: Program) -> Array:
        words = self._statistics_in(memory, program)
        if words is None:
            return q
        return join_statistics(q, np.ascontiguousarray(words).view(np.float64))

    def put_statistics(self, memory: Array, program: Program, statistics: Array) -> None:
        words = self._statistics_in(memory, program)
        if words is not None:
            words[:] = np.ascontiguousarray(statistics, np.float64).view(words.dtype)

    def host(self) -> Host:
        return Host() if self.env.code else Answers(self.env, self.scored_env, ScoredState.of(self.protocol))

    def run(self, attempt: Callable[[], Iterator[None]], start_again: Callable[[], None]) -> Iterator[None]:
        if self.env.code:
            yield from attempt()
            return
        prototype = self.env.prototype
        try:
            with prototype.state.assuming_large_data_constant(), prototype.running():
                yield from attempt()
        except LargeDataChanged:  # its scorings saw what it changed, so it starts again, and that data is now watched
            start_again()
            with prototype.running():
                yield from attempt()

    @classmethod
    def metrics(cls, env: Simulator) -> list[Metric]:
        return [measured.metric for measured in env.info]

    def results(self, read: Callable[[str], Array], program: Program, has_diverged: Array) -> dict[str, Array]:
        if not self.scored_env.info:
            return {}
        registers = read("registers").view(program.registers.dtype)
        results = {}
        for metric, name in zip(self.metrics(self.scored_env), register_names(registers.dtype), strict=True):
            results[metric.name] = np.where(has_diverged, np.float32(np.nan), registers[name])
        return results
