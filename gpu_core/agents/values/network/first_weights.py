"""Drawing a network's first weights, in the compiler's subset. The whole team takes part."""

import math
from typing import Any

import numpy as np

from gpu_core.agents.streams import stream_for
from gpu_core.agents.values.network.layout import Layer, NetworkLayout, padded
from gpu_core.compiler.library.teams import shared_out, sync
from gpu_core.learners.declarations import Component, Register

HIDDEN_GAIN = math.sqrt(2)
ACTOR_GAIN = 0.01  # so that the first policy is nearly uniform
LONGEST_PROJECTED = 8192  # longer vectors are nearly orthogonal as they are drawn


class FirstWeights(Component):
    """A weight's value follows from the agent's stream and its own place, so it does not matter who draws it."""

    layout: NetworkLayout
    weights: Any
    chunk: Any
    q_init = Register(np.float32, column="q_init")

    def draw(self) -> None:
        layout = self.layout
        for number, layer in enumerate(layout.layers):
            self.draw_layer(number, layer)
            if layout.architecture.layer_norm and not layer.is_last:
                for unit in shared_out(layer.outputs):
                    self.weights[layer.gains + unit] = 1
        # A dueling network's advantages lose their mean, so its values start at q_init too.
        last = layout.policy_layers[-1]
        for output in shared_out(last.outputs):
            self.weights[last.biases + output] = self.q_init
        sync()

    def draw_layer(self, number: int, layer: Layer) -> None:
        raise NotImplementedError

    def bits_at(self, place: int) -> Any:
        return stream_for(self.chunk.random ^ 2**64 - 1, place)

    def fan_in(self, number: int) -> int:
        """Return a layer's count of inputs, without the padding that a convolution leaves among them."""
        shapes = self.layout.architecture.layer_shapes
        return shapes[number % len(shapes)][0]

    def place(self, number: int, source: int, unit: int) -> int:
        """Return where a layer's weight from one input to one unit lies."""
        layer = self.layout.layers[number]
        if layer.is_last:
            return layer.weights + unit * layer.stride + source
        filters = self.layout.architecture.conv
        if filters and not layer.is_first and self.layout.layers[number - 1].is_first:
            source = source // filters * padded(filters) + source % filters
        return layer.weights + source * layer.stride + unit


class UniformWeights(FirstWeights):
    """Weights and hidden biases within 1 / sqrt(fan-in), as PyTorch draws them."""

    def draw_layer(self, number: int, layer: Layer) -> None:
        fan_in = self.fan_in(number)
        for weight in shared_out(fan_in * layer.outputs):
            self._draw(self.place(number, weight // layer.outputs, weight % layer.outputs), fan_in)
        if not layer.is_last:
            for unit in shared_out(layer.outputs):
                self._draw(layer.biases + unit, fan_in)

    def _draw(self, place: int, fan_in: int) -> None:
        uniform = np.float32(np.uint32(self.bits_at(place) >> 39)) * 2.0**-23 - 1
        self.weights[place] = uniform / math.sqrt(fan_in)


class OrthogonalWeights(FirstWeights):
    """Each matrix has orthogonal rows or columns, whichever are fewer, and the biases are 0, as in CleanRL's PPO."""

    def draw_layer(self, number: int, layer: Layer) -> None:
        """Orthogonalise random vectors by the modified method of Gram and Schmidt."""
        count = min(self.fan_in(number), layer.outputs)
        length = max(self.fan_in(number), layer.outputs)
        for weight in shared_out(count * length):
            place = self._within(number, weight // length, weight % length)
            self.weights[place] = self._nearly_normal(place)
        sync()
        vector = 0
        while length <= LONGEST_PROJECTED and vector < count - 1:
            square = self._dot(number, vector, vector, length)
            for later in shared_out(count):
                if later > vector:
                    self._add(number, later, -self._dot(number, later, vector, length) / square, vector, length)
            sync()
            vector += 1
        for vector in shared_out(count):
            scale = self._gain(number) / np.sqrt(self._dot(number, vector, vector, length))
            self._add(number, vector, scale - 1, vector, length)

    def _gain(self, number: int) -> float:
        layout = self.layout
        if not (layout.layers[number].is_last and layout.architecture.has_critic):
            return HIDDEN_GAIN
        return ACTOR_GAIN if number < len(layout.policy_layers) else 1.0

    def _nearly_normal(self, place: int) -> Any:
        """Return the sum of four uniform numbers, about 0."""
        bits = self.bits_at(place)
        total = np.float32(-2)
        for shift in (3, 18, 33, 48):
            total += (np.float32(np.uint32(bits >> shift) & 2**15 - 1) + 0.5) * 2.0**-15
        return total

    def _within(self, number: int, vector: int, at: int) -> int:
        """Return where one of a vector's numbers lies."""
        if self.fan_in(number) < self.layout.layers[number].outputs:
            return self.place(number, vector, at)
        return self.place(number, at, vector)

    def _dot(self, number: int, left: int, right: int, length: int) -> Any:
        total = np.float32(0)
        at = 0
        while at < length:
            total += self.weights[self._within(number, left, at)] * self.weights[self._within(number, right, at)]
            at += 1
        return total

    def _add(self, number: int, vector: int, factor: Any, other: int, length: int) -> None:
        at = 0
        while at < length:
            self.weights[self._within(number, vector, at)] += factor * self.weights[self._within(number, other, at)]
            at += 1
