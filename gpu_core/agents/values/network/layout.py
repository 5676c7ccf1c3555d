"""Where a DQN agent keeps its networks, its buffer and its batch, in words from the start of its memory.

Both devices use one layout, which depends only on shapes. The GPU keeps as much of its start on the chip as fits.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from gpu_core.agents.experience.replay import TRANSITION_FIELDS, leaves_for
from gpu_core.compiler.frontend import values
from gpu_core.compiler.ir import FLOAT32, Buffer, Space
from gpu_core.validation import Array

VECTOR = 16  # words in the CPU's widest load. Rows of units are padded to it with zeros, which training leaves zero
MOST_SAMPLES = 128  # in one pass through the network
PASS_WORDS = 40_000  # about what the samples of one pass may take
CHIP_WORDS = 57_500  # of shared memory, on the largest cards


def padded(count: int, multiple: int = VECTOR) -> int:
    return -(-count // multiple) * multiple


class Layer(NamedTuple):
    """A hidden layer's weights are [input, unit]. The last layer's are [action, input], so all rows are of units."""

    inputs: int
    outputs: int
    weights: int  # where they begin in one copy of the network
    stride: int  # from one row of them to the next
    biases: int
    output_stride: int  # from one sample's outputs to the next's
    before: int  # the sum of that over the layers before it


class Region(NamedTuple):
    first: int
    size: int

    @property
    def stop(self) -> int:
        return self.first + self.size


@dataclass(frozen=True)
class NetworkLayout:
    first: int
    inputs: int
    is_one_hot: bool  # the input is then given as the position of its 1
    hidden: tuple[int, ...]
    actions: int
    observation_words: int
    replay_size: int
    batch_size: int
    is_prioritised: bool
    clips_gradients: bool

    @cached_property
    def layers(self) -> tuple[Layer, ...]:
        """Return the layers. Their strides are those at which a warp's loads fall in different banks."""
        layers = []
        at = 0
        before = 0
        for inputs, units in zip((self.inputs, *self.hidden), self.hidden, strict=False):
            stride = padded(units) + 8
            layers.append(Layer(inputs, units, at, stride, at + padded(inputs * stride), padded(units, 4) | 4, before))
            at = layers[-1].biases + padded(units)
            before += layers[-1].output_stride
        stride = padded(self.hidden[-1]) + 4
        biases = at + padded(self.actions * stride)
        return (*layers, Layer(self.hidden[-1], self.actions, at, stride, biases, self.actions | 1, before))

    @property
    def network_words(self) -> int:
        return self.layers[-1].biases + padded(self.actions)

    @property
    def multiply_adds(self) -> int:
        """Return the cost of one sample's way forward."""
        return sum(layer.inputs * layer.outputs for layer in self.layers[self.is_one_hot :])

    @property
    def given_inputs(self) -> int:
        return 1 if self.is_one_hot else self.inputs

    @property
    def input_stride(self) -> int:
        return 1 if self.is_one_hot else padded(self.inputs, 4) | 4

    @property
    def transition_words(self) -> int:
        return 2 * self.observation_words + TRANSITION_FIELDS

    @property
    def activation_words(self) -> int:
        """Return the room for one sample's activations."""
        return sum(layer.output_stride for layer in self.layers[:-1])

    @property
    def padded_activation_words(self) -> int:
        """Return the same in whole vectors, as the CPU keeps them."""
        return sum(map(padded, self.hidden))

    @property
    def passes(self) -> int:
        """Return how many passes through the network one batch takes."""
        words = self.transition_words + self.input_stride + self.activation_words + self.layers[-1].output_stride
        return -(-self.batch_size // min(max(PASS_WORDS // words // 16 * 16, 16), MOST_SAMPLES))

    @property
    def samples(self) -> int:
        """Return how many samples each pass has."""
        return -(-self.batch_size // self.passes)

    @property
    def leaves(self) -> int:
        """Return the leaves of the tree of priorities, or 0 where there is none."""
        return leaves_for(self.replay_size) if self.is_prioritised else 0

    @cached_property
    def regions(self) -> dict[str, Region]:
        """Return where each array lies. Those that are used most come first."""
        samples = self.samples
        network = self.network_words
        sizes = {"observations": 2 * self.observation_words}  # as it stands now, in training and in scoring
        sizes |= dict.fromkeys(("slots", "importances", "errors"), self.batch_size)
        sizes |= dict.fromkeys(("actions", "targets", "slopes"), samples)
        sizes |= {
            "one_activations": max(self.activation_words, self.padded_activation_words),  # for a single sample
            "outputs": samples * self.layers[-1].output_stride,
            "inputs": samples * self.input_stride,
            "batch": samples * self.transition_words,
        }
        if self.replay_size <= 64:
            sizes["transitions"] = self.replay_size * self.transition_words
        activations = {
            "activations": samples * self.activation_words,
            "their_padding": samples * max(0, self.padded_activation_words - self.activation_words),
        }
        fitting = max(0, CHIP_WORDS - sum(sizes.values()) - activations["activations"]) // network
        sizes |= dict.fromkeys(("weights", "target_weights")[:fitting], network) | activations
        sizes |= dict.fromkeys(("weights", "target_weights", "means", "squares", "gradients"), network)
        sizes |= {"priorities": 2 * self.leaves, "transitions": self.replay_size * self.transition_words}
        firsts = accumulate(map(padded, sizes.values()), initial=self.first)
        return {name: Region(first, padded(size)) for (name, size), first in zip(sizes.items(), firsts, strict=False)}

    @property
    def has_weights_first(self) -> bool:
        return self.regions["weights"].first < self.regions["activations"].first

    @property
    def stop(self) -> int:
        return max(region.stop for region in self.regions.values())

    @cached_property
    def plan(self) -> dict[str, int | tuple[int, ...]]:
        """Return what a device's own network code is told. A tuple has a number for each layer."""
        own = ("is_one_hot", "samples", "passes", "input_stride", "network_words", "clips_gradients")
        plan: dict[str, int | tuple[int, ...]] = {name: int(getattr(self, name)) for name in own}
        plan |= {f"{name}_at": self.regions[name].first for name in sorted(self.regions)}
        plan |= {f"layer_{name}": tuple(getattr(layer, name) for layer in self.layers) for name in Layer._fields}
        return plan | {"layers": len(self.layers)}

    def vector(self, region: str, length: int, kind: np.dtype = FLOAT32) -> values.Array:
        """Give compiled code a region as one row."""
        first, size = self.regions[region]
        return values.Array(Buffer(region, kind, Space.WORDS, first, size=size), (values.Axis(length, 0, 1),))

    def matrix(self, region: str, shape: tuple[int, int], kind: np.dtype, stride: int = 0) -> values.Array:
        """Give compiled code a region as rows, which lie `stride` apart, or side by side."""
        first, size = self.regions[region]
        buffer = Buffer(region, kind, Space.WORDS, first, stride or shape[1], size)
        return values.Array(buffer, (values.Axis(shape[0], 1, 0), values.Axis(shape[1], 0, 1)))

    def layers_in(self, memory: Array, region: str = "weights") -> list[Array]:
        """Return views of [..., word]: for each layer its weights as [..., input, output], then its biases."""
        words = memory[..., self.regions[region].first :]
        views = []
        for layer in self.layers:
            is_last = layer is self.layers[-1]
            rows, columns = (layer.outputs, layer.inputs) if is_last else (layer.inputs, layer.outputs)
            weights = words[..., layer.weights : layer.weights + rows * layer.stride]
            weights = weights.reshape(*words.shape[:-1], rows, layer.stride)[..., :columns]
            views.append(np.swapaxes(weights, -1, -2) if is_last else weights)
            views.append(words[..., layer.biases : layer.biases + layer.outputs])
        return views
