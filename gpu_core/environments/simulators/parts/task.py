"""A pack's inputs where its environment is a simulator."""

from functools import cached_property

import numpy as np

from gpu_core.agents.allocator import EnvironmentShape
from gpu_core.agents.program import Program, program_for
from gpu_core.agents.task import Task, mean_of
from gpu_core.environments.simulators.encoding import encoding_of
from gpu_core.environments.simulators.lasting.scored_state import ScoredState
from gpu_core.environments.simulators.parts.discretised import SimulatorShape
from gpu_core.environments.simulators.parts.stepped import code_for_stepped
from gpu_core.environments.simulators.stepping import LARGEST_REWARD
from gpu_core.environments.tables.layout import Layout, stand_in_layout
from gpu_core.errors import InputError
from gpu_core.parameters import BINS, count_settings
from gpu_core.validation import Array

OPERATIONS_PER_UPDATE = 100


class SimulatorTask(Task):
    is_simulator = True

    @cached_property
    def shape(self) -> SimulatorShape:
        env, bins, tilings = self.env, BINS.counts(self.columns["bins"][0]), int(self.columns["tilings"][0])
        code, encoding = (
            env.code or code_for_stepped(env),
            encoding_of(env, bins, tilings),
        )
        return SimulatorShape(env.digest, tuple(code.sites), env.actions, env.has_masks, encoding, code)

    @cached_property
    def program(self) -> Program:
        if self.is_batched:
            raise InputError(
                f"env {self.env.name} is a simulator, but num_envs and replay_size need a table. Leave them out, or "
                "use algorithm dqn, which has replay."
            )
        return program_for(self.columns.algorithm, self.specialisation)

    @property
    def layout(self) -> Layout:
        return stand_in_layout()

    def _scored_shape(self) -> EnvironmentShape:
        return self.shape.for_scoring(self.env, ScoredState.of(self.protocol))

    def _largest_reward(self) -> float:
        return LARGEST_REWARD

    @property
    def updates_per_step(self) -> int:
        return super().updates_per_step + self.program.operations // OPERATIONS_PER_UPDATE

    @property
    def q_shape(self) -> tuple[int, ...]:
        return self.shape.encoding.tiles * self.shape.encoding.tilings, self.env.actions

    def q_tables(self, memory: Array) -> Array:
        """A row for each bin; or a weight for each tile of each tiling."""
        encoding, agents = self.shape.encoding, (count_settings(self.columns), len(self.streams))
        sizes = self.scored_tables, encoding.tilings, encoding.tiles + 1, self.env.actions
        tables = memory.reshape(*agents, -1)[:, :, : np.prod(sizes)].reshape(*agents, *sizes)[..., :-1, :]
        return mean_of(list(np.moveaxis(tables, 2, 0))).reshape(*agents, -1, self.env.actions).copy()

    def put_q_tables(self, memory: Array, q: Array) -> None:
        """The reverse, for a learner with one table. `q` is [agent, row, action]."""
        encoding, actions = self.shape.encoding, self.env.actions
        tables = np.zeros((len(q), encoding.tilings, encoding.tiles + 1, actions), np.float32)
        tables[:, :, :-1] = q.reshape(len(q), encoding.tilings, -1, actions)
        memory.reshape(len(q), -1)[:, : tables[0].size] = tables.reshape(len(q), -1)
