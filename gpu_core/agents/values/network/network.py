"""A Q-network, as compiled code uses it. `forward` and `backward` are each core's own, and end with a `sync`."""

import math
from typing import Any

import numpy as np

from gpu_core.agents.loop import stream_for
from gpu_core.agents.records import LARGEST_Q
from gpu_core.agents.values.network.layout import NetworkLayout
from gpu_core.compiler.library.teams import call, shared_out, sync
from gpu_core.learners.declarations import Component, Register


class Network(Component):
    layout: NetworkLayout
    observer: Any
    chunk: Any
    inputs: Any  # [sample, input]
    outputs: Any  # [sample, action]
    weights: Any
    target_weights: Any
    weights_at: int
    target_weights_at: int
    q_init = Register(np.float32, column="q_init")

    def start(self) -> None:
        """Uniform within 1 / sqrt(fan-in), as PyTorch starts a linear layer. The actions' biases start at q_init."""
        key, layers = self.np_random.state ^ 2**64 - 1, self.layout.layers
        for each in layers[:-1]:
            self._draw(key, each.weights, each.inputs, each.outputs, each.stride, each.inputs)
            self._draw(key, each.biases, 1, each.outputs, 0, each.inputs)
        last = layers[-1]
        self._draw(key, last.weights, last.outputs, last.inputs, last.stride, last.inputs)
        for action in shared_out(last.outputs):
            self.weights[last.biases + action] = self.q_init
        sync()
        self.copy_to_target()

    def _draw(self, key: Any, first: int, rows: int, columns: int, stride: int, fan_in: int) -> None:
        for each in shared_out(rows * columns):
            at = first + each // columns * stride + each % columns
            uniform = np.float32(np.uint32(stream_for(key, at) >> 39)) * 2.0**-23 - 1
            self.weights[at] = uniform / math.sqrt(fan_in)

    def copy_to_target(self) -> None:
        for at in shared_out(len(self.weights), may_repeat=True):
            self.target_weights[at] = self.weights[at]

    def look_at(self, observation: Any) -> None:
        """Leave the values of one observation for `values`."""
        for at in shared_out(self.layout.given_inputs):
            self.inputs[0, at] = self.observer.input(observation, at)
        sync()
        call("forward", self.weights_at, 1)

    def values(self, observation: Any) -> Any:
        """Finite, but -inf where the action is illegal. If the network's are not, it has diverged."""
        values = np.empty(self.n_actions, np.float32)
        for action, value in enumerate(self.outputs[0]):
            if not abs(value) <= LARGEST_Q:
                self.chunk.overflow, value = 1, 0.0
            values[action] = np.where(self.observer.is_legal(observation, action), value, -math.inf)
        return values

    def show(self, observations: Any) -> None:
        """Make these the inputs of a pass."""
        count = self.layout.given_inputs
        for each in shared_out(len(observations) * count, may_repeat=True):
            self.inputs[each // count, each % count] = self.observer.input(observations[each // count], each % count)
        sync()

    def forward(self) -> None:
        call("forward", self.weights_at, self.layout.samples)

    def forward_target(self) -> None:
        call("forward", self.target_weights_at, self.layout.samples)

    def best(self, sample: int, observation: Any) -> tuple[Any, Any]:
        """The first of the best legal actions after a pass forward, and its value."""
        chosen: Any = 0
        best: Any = np.float32(-math.inf)
        for action, value in enumerate(self.outputs[sample]):
            is_better = (value > best) & self.observer.is_legal(observation, action)
            chosen, best = np.where(is_better, action, chosen), np.where(is_better, value, best)
        return chosen, best

    def backward(self, number: int, rate: Any, first_weight: Any, second_weight: Any, max_norm: Any) -> None:
        """Add the gradient of the batch's pass with that number. After its last pass, take Adam's step.

        The regions `actions` and `slopes` give the loss's slope in one output of each sample. Adam's two averages are
        divided by their weights.
        """
        call("backward", number, rate, first_weight, second_weight, max_norm)
