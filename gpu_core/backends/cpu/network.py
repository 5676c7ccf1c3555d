"""A Q-network with one hidden ReLU layer, trained by Adam on half the squared TD error."""

from typing import Any, NamedTuple

import numpy as np
from numba import float32, uint64

from gpu_core.backends.cpu.compiler import inlined, reordered
from gpu_core.backends.records import ADAM_EPSILON, FIRST_DECAY, LARGEST_Q, SECOND_DECAY
from gpu_core.validation import Array


class Network(NamedTuple):
    """One agent's."""

    weights: Array  # then as many gradients, and as many of each of Adam's two moments
    features: Array  # empty for one-hot states
    active: Array  # scratch: a value for each hidden unit
    inputs: int
    actions: int


@reordered
def dot(left: Array, first: int, right: Array) -> float:
    total = float32(0)
    for at in range(uint64(len(right))):
        total += left[uint64(first) + at] * right[at]
    return total


@inlined
def add_scaled(target: Array, target_first: int, scale: float, source: Array, source_first: int, count: int) -> None:
    for at in range(uint64(count)):
        target[uint64(target_first) + at] += scale * source[uint64(source_first) + at]


@inlined
def activate(network: Network, row: int) -> None:
    weights, active, hidden = network.weights, network.active, len(network.active)
    for unit in range(hidden):
        active[unit] = 0
    add_scaled(active, 0, float32(1), weights, network.inputs * hidden, hidden)
    if len(network.features):
        for at in range(network.inputs):
            add_scaled(active, 0, network.features[row * network.inputs + at], weights, at * hidden, hidden)
    else:
        add_scaled(active, 0, float32(1), weights, row * hidden, hidden)
    for unit in range(hidden):
        active[unit] = active[unit] if active[unit] > 0 else 0


@inlined
def value_of(network: Network, action: int) -> float:
    hidden = len(network.active)
    bias = network.weights[(network.inputs + 1 + network.actions) * hidden + action]
    return dot(network.weights, (network.inputs + 1 + action) * hidden, network.active) + bias


@inlined
def read_off(network: Network, shared: Any, blank: Array, q: Array, width: int, row: int) -> float:
    """Write a row of the Q-table from the network, and return its best value."""
    activate(network, row)
    best = float32(-np.inf)
    for action in range(network.actions):
        found = value_of(network, action)
        if not abs(found) <= float32(LARGEST_Q):
            shared.diverged, found = 1, float32(0)
        q[row * width + action] = found + blank[row * width + action]
        best = max(best, q[row * width + action])
    return best


@inlined
def backward(network: Network, row: int, action: int, target: float, weight: float) -> float:
    """Add one sample to the gradients, and return its error."""
    weights, active, hidden, gradients = network.weights, network.active, len(network.active), len(network.weights) // 4
    activate(network, row)
    error = target - value_of(network, action)
    slope, outputs = -error * weight, (network.inputs + 1 + action) * hidden
    add_scaled(weights, gradients + outputs, slope, active, 0, hidden)
    weights[gradients + (network.inputs + 1 + network.actions) * hidden + action] += slope
    for unit in range(uint64(hidden)):
        active[unit] = slope * weights[uint64(outputs) + unit] * float32(active[unit] > 0)
    add_scaled(weights, gradients + network.inputs * hidden, float32(1), active, 0, hidden)
    if len(network.features):
        for at in range(network.inputs):
            add_scaled(weights, gradients + at * hidden, network.features[row * network.inputs + at], active, 0, hidden)
    else:
        add_scaled(weights, gradients + row * hidden, float32(1), active, 0, hidden)
    return error


@inlined
def adam(network: Network, shared: Any, rate: float) -> None:
    shared.first_faded *= FIRST_DECAY
    shared.second_faded *= SECOND_DECAY
    step, unbias = rate / float32(1 - shared.first_faded), float32(1) / float32(1 - shared.second_faded)
    weights, count = network.weights, len(network.weights) // 4
    gradients, means, squares = weights[count : 2 * count], weights[2 * count : 3 * count], weights[3 * count :]
    for at in range(count):
        gradient = gradients[at]
        mean = float32(1 - FIRST_DECAY) * gradient + float32(FIRST_DECAY) * means[at]
        square = float32(1 - SECOND_DECAY) * gradient * gradient + float32(SECOND_DECAY) * squares[at]
        weights[at] -= step * mean / (np.sqrt(square * unbias) + float32(ADAM_EPSILON))
        gradients[at] = 0
        # A dead unit's moments would sink into subnormal numbers, which are slow.
        means[at] = mean if abs(mean) > float32(1e-25) else float32(0)
        squares[at] = square if square > float32(1e-30) else float32(0)
