"""A pack's inputs where its learner is a network."""

from dataclasses import asdict
from functools import cached_property

import numpy as np

from gpu_core.agents.program import Program, Scoring
from gpu_core.agents.task import Task
from gpu_core.agents.values.network.costs import cpu_seconds
from gpu_core.agents.values.network.layout import NetworkLayout, padded
from gpu_core.agents.values.network.observers import Observed, ObservedSimulator, ObservedTable
from gpu_core.agents.values.network.program import network_program, network_scoring
from gpu_core.environments.simulators.encoding import Encoding
from gpu_core.environments.simulators.lasting.scored_state import ScoredState
from gpu_core.environments.simulators.network_inputs import NetworkInputs
from gpu_core.environments.simulators.parts.stepped import code_for_stepped
from gpu_core.environments.simulators.parts.task import SimulatorTask
from gpu_core.environments.tables.layout import Layout, layout_of
from gpu_core.environments.tables.sampling import TableShape
from gpu_core.errors import InputError
from gpu_core.parameters import count_settings
from gpu_core.validation import HIDDEN, Array

SECONDS_PER_UPDATE = 5e-9  # of a table, on one CPU core


class NetworkTask(Task):
    shape: Observed
    chunk_steps = 32  # a slice is never less than a chunk, and one step can be much work
    is_batched, width = False, 64

    @cached_property
    def network(self) -> NetworkLayout:
        shape, columns = self.shape, self.columns
        replay_size = max(int(columns["replay_size"][0]), 1)  # with no replay, it learns from a buffer of one
        return NetworkLayout(
            first=padded(shape.q_words),
            inputs=shape.inputs,
            is_one_hot=shape.is_one_hot,
            hidden=HIDDEN.counts(columns["hidden"][0]),
            actions=shape.actions,
            observation_words=shape.observation_words,
            replay_size=replay_size,
            batch_size=int(columns["batch_size"][0]) if replay_size > 1 else 1,
            is_prioritised=bool(columns["priority_exponent"].any()),
            clips_gradients=bool(columns["max_grad_norm"].any()),
        )

    @cached_property
    def program(self) -> Program:
        return network_program(self.columns.algorithm, self.specialisation, self.network)

    @property
    def updates_per_step(self) -> int:
        updates = float((self.columns["gradient_steps"] / self.columns["train_period"]).max())
        return int(cpu_seconds(self.network, updates) / SECONDS_PER_UPDATE)


class TableNetworkTask(NetworkTask):
    @property
    def layout(self) -> Layout:
        return layout_of(self.env)

    @cached_property
    def shape(self) -> ObservedTable:  # type: ignore[override]
        if self.env.features_problem:
            raise InputError(self.env.features_problem)
        features = 0 if self.env.features is None else self.env.features.shape[1]
        return ObservedTable(**asdict(TableShape.of(self.layout, self.env.states)), features=features)

    def _own_inputs(self) -> dict[str, Array]:
        features = np.zeros(0) if self.env.features is None else self.env.features[self.layout.visible]
        return super()._own_inputs() | {"features": features.astype(np.float32).ravel()}


class SimulatorNetworkTask(NetworkTask, SimulatorTask):
    @cached_property
    def shape(self) -> ObservedSimulator:  # type: ignore[override]
        env = self.env
        code, inputs = env.code or code_for_stepped(env), NetworkInputs(env.observations.dimensions)
        return ObservedSimulator(
            env.digest, tuple(code.sites), env.actions, env.has_masks, Encoding((), 1), code, network_inputs=inputs
        )

    @property
    def scoring(self) -> Scoring:
        protocol = self.protocol
        shape = self.shape.for_scoring(self.env, ScoredState.of(protocol))
        return network_scoring(shape, self.network, protocol.eval_episodes, protocol.eval_horizon, protocol.eval_gamma)

    @property
    def q_shape(self) -> tuple[int, ...]:
        return 1, sum((each.inputs + 1) * each.outputs for each in self.network.layers)

    def q_tables(self, memory: Array) -> Array:
        """One row of all the weights: for each layer its matrix, [input, output], and then its biases."""
        agents = count_settings(self.columns), len(self.streams)
        layers = self.network.layers_in(memory.reshape(*agents, -1))
        return np.concatenate([each.reshape(*agents, 1, -1) for each in layers], axis=-1)

    def put_q_tables(self, memory: Array, q: Array) -> None:
        weights, first = q.reshape(len(q), -1), 0
        for each in self.network.layers_in(memory.reshape(len(q), -1)):
            each[:] = weights[:, first : first + each[0].size].reshape(each.shape)
            first += each[0].size
