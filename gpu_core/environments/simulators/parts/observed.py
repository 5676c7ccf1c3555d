"""A simulator as a network sees it: each number of the observation, or one input for each choice."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gpu_core.agents.allocator import Allocator
from gpu_core.agents.records import LARGEST_ERROR
from gpu_core.agents.values.network.architecture import Inputs
from gpu_core.agents.values.network.observed import ObservedShape, Observer
from gpu_core.compiler.frontend.values import Array, Instance
from gpu_core.environments.simulators.network_inputs import NetworkInputs
from gpu_core.environments.simulators.parts.discretised import SimulatorEnvironment, SimulatorShape


class ObservingEnvironment(SimulatorEnvironment):
    """Its states are only 0 and the end. An observation is a float32 for each dimension, then the mask's words."""

    inputs: NetworkInputs
    sources: Any  # as in `inputs`; None where no dimension is a choice
    choices: Any
    choice_ranges: Any  # for a wide observation that has choices, as in `inputs`; otherwise None
    observations: Any  # [in training or in scoring, word]
    has_masks: bool
    chunk: Any

    def fill_q(self) -> None:
        pass

    def _observe(self, has_ended: bool) -> Any:
        kept = self.observations[int(self.is_for_scoring)]
        count = len(self.inputs.dimensions)
        if len(self.observation) < count:
            self._keep_wide(kept, has_ended)
        else:
            self._keep_each(kept, has_ended)
        for at in range(count, len(kept)):
            kept[at] = self._mask_word(at - count, has_ended)
        return np.where(has_ended, self.end, 0)

    def _keep_each(self, kept: Any, has_ended: bool) -> None:
        for at, (dimension, number) in enumerate(zip(self.inputs.dimensions, self.observation, strict=True)):
            value = number[()]
            if dimension.is_choice:
                value = np.clip(np.float64(value), dimension.low, dimension.high) - dimension.low
            elif not (has_ended | (abs(np.float32(value)) <= LARGEST_ERROR)):
                self.chunk.overflow = 1
            kept[at] = np.float32(value).view(np.int32)

    def _keep_wide(self, kept: Any, has_ended: bool) -> None:
        """Do the same in a loop, for an observation whose numbers are all in one array."""
        numbers = self.observation[0]
        for at in range(len(numbers)):
            value = np.float32(numbers[at])
            if self.choice_ranges is not None and self.choice_ranges[at, 0] <= self.choice_ranges[at, 1]:
                low = np.float64(self.choice_ranges[at, 0])
                value = np.float32(np.clip(np.float64(numbers[at]), low, np.float64(self.choice_ranges[at, 1])) - low)
            elif not (has_ended | (abs(value) <= LARGEST_ERROR)):
                self.chunk.overflow = 1
            kept[at] = value.view(np.int32)

    def row_of(self, state: int) -> int:
        return state


class SimulatorObserver(Observer):
    def observation(self, state: int) -> Any:
        return self._environment.observations[int(self._environment.is_for_scoring)]

    def input(self, observation: Any, at: int) -> Any:
        sources = self._environment.sources
        choices = self._environment.choices
        if sources is None:
            return observation[at].view(np.float32)
        value = observation[sources[at]].view(np.float32)
        return np.where(choices[at] < 0, value, np.float32(value == choices[at]))

    def is_choice(self, at: int) -> Any:
        return self._environment.sources is not None and self._environment.choices[at] >= 0

    def bounds(self, at: int) -> tuple[Any, Any]:
        ends = self._environment.inputs.bounds
        return ends[at, 0], ends[at, 1]

    def is_legal(self, observation: Any, action: int) -> Any:
        first = len(self._environment.inputs.dimensions)
        return not self._environment.has_masks or observation[first + action // 32] >> action % 32 & 1 != 0


@dataclass(frozen=True, kw_only=True)
class ObservedSimulator(SimulatorShape, ObservedShape):
    network_inputs: NetworkInputs

    @property
    def inputs(self) -> Inputs:
        return self.network_inputs.described

    @property
    def observation_words(self) -> int:
        return len(self.network_inputs.dimensions) + self.mask_words

    def observer(self, allocator: Allocator, observations: Array) -> tuple[Instance, Array | None]:
        inputs = self.network_inputs
        has_choices = any(dimension.is_choice for dimension in inputs.dimensions)
        is_wide = len(self.code.outputs.observation) < len(inputs.dimensions)
        allocator.shared["_environment"] = allocator.instance(
            ObservingEnvironment,
            **self.stepping(allocator),
            inputs=inputs,
            sources=inputs.sources if has_choices else None,
            choices=inputs.choices,
            choice_ranges=inputs.choice_ranges if has_choices and is_wide else None,
            observations=observations,
            has_masks=self.has_masks,
            chunk=allocator.chunk,
            end=1,
        )
        return allocator.instance(SimulatorObserver), None
