"""What a network sees of each kind of environment.

An observation is a few words of 32 bits, as the buffer keeps it. An observer has three methods: `observation(state)`,
for the state that the environment is in; `input(observation, at)`; and `is_legal(observation, action)`.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gpu_core.agents.allocator import Allocator
from gpu_core.agents.records import LARGEST_ERROR
from gpu_core.compiler.frontend.values import Array, Instance
from gpu_core.compiler.ir import FLOAT32
from gpu_core.environments.simulators.network_inputs import NetworkInputs
from gpu_core.environments.simulators.parts.discretised import SimulatorEnvironment, SimulatorShape
from gpu_core.environments.tables.sampling import TableShape, job_array
from gpu_core.learners.declarations import Component


class TableObserver(Component):
    """An observation is a row of Q."""

    features: Any  # [row × input]; None where the input is one-hot
    inputs: int
    blank: Any  # as in Layout; None where every action is legal
    width: int

    def observation(self, state: int) -> Any:
        return (state,)

    def input(self, observation: Any, at: int) -> Any:
        row = observation[0]
        return np.float32(row) if self.features is None else self.features[row * self.inputs + at]

    def is_legal(self, observation: Any, action: int) -> Any:
        return self.blank is None or self.blank[observation[0] * self.width + action] == 0


@dataclass(frozen=True)
class ObservedTable(TableShape):
    features: int = 0  # of each state, or 0
    observation_words = 1

    @property
    def inputs(self) -> int:
        return self.features or self.rows - 1

    @property
    def is_one_hot(self) -> bool:
        return not self.features

    @property
    def q_words(self) -> int:
        """Scoring reads a table's Q, and so the agent keeps one."""
        return self.rows * self.width

    def observer(self, allocator: Allocator, observations: Array) -> tuple[Instance, Array | None]:
        """With the agent's Q. It also gives the allocator its environment."""
        q = allocator.q_and_environment(1)
        observer = allocator.instance(
            TableObserver,
            features=job_array("features", FLOAT32) if self.features else None,
            inputs=self.inputs,
            blank=None if self.every_action_is_legal else job_array("blank", FLOAT32),
            width=self.width,
        )
        return observer, q


class ObservingEnvironment(SimulatorEnvironment):
    """Its states are only 0 and the end. An observation is a float32 for each dimension, then the mask's words."""

    inputs: NetworkInputs
    sources: Any  # as in `inputs`; None where no dimension is a choice
    choices: Any
    observations: Any  # [in training or in scoring, word]
    has_masks: bool
    chunk: Any

    def fill_q(self) -> None:
        pass

    def _observe(self, has_ended: bool) -> Any:
        kept = self.observations[int(self.is_for_scoring)]
        for at, (dimension, each) in enumerate(zip(self.inputs.dimensions, self.observation, strict=True)):
            value = each[()]
            if dimension.is_choice:
                value = np.clip(np.float64(value), dimension.low, dimension.high) - dimension.low
            elif not (has_ended | (abs(np.float32(value)) <= LARGEST_ERROR)):
                self.chunk.overflow = 1
            kept[at] = np.float32(value).view(np.int32)
        for at in range(len(self.observation), len(kept)):
            kept[at] = self._mask_word(at - len(self.observation), has_ended)
        return np.where(has_ended, self.end, 0)

    def row_of(self, state: int) -> int:
        return state


class SimulatorObserver(Component):
    def observation(self, state: int) -> Any:
        return self._environment.observations[int(self._environment.is_for_scoring)]

    def input(self, observation: Any, at: int) -> Any:
        sources, choices = self._environment.sources, self._environment.choices
        if sources is None:
            return observation[at].view(np.float32)
        value = observation[sources[at]].view(np.float32)
        return np.where(choices[at] < 0, value, np.float32(value == choices[at]))

    def is_legal(self, observation: Any, action: int) -> Any:
        first = len(self._environment.observation)
        return not self._environment.has_masks or observation[first + action // 32] >> action % 32 & 1 != 0


@dataclass(frozen=True, kw_only=True)
class ObservedSimulator(SimulatorShape):
    network_inputs: NetworkInputs
    is_one_hot, q_words = False, 0

    @property
    def inputs(self) -> int:
        return len(self.network_inputs.sources)

    @property
    def observation_words(self) -> int:
        return len(self.network_inputs.dimensions) + self.mask_words

    def observer(self, allocator: Allocator, observations: Array) -> tuple[Instance, Array | None]:
        inputs = self.network_inputs
        has_choices = any(each.is_choice for each in inputs.dimensions)
        allocator.shared["_environment"] = allocator.instance(
            ObservingEnvironment,
            **self.stepping(allocator),
            inputs=inputs,
            sources=inputs.sources if has_choices else None,
            choices=inputs.choices,
            observations=observations,
            has_masks=self.has_masks,
            chunk=allocator.chunk,
            end=1,
        )
        return allocator.instance(SimulatorObserver), None


Observed = ObservedTable | ObservedSimulator
