"""A Q-network of ReLU layers, trained by Adam. `NetworkLayout` says where things lie in an agent's memory."""

from functools import cache
from typing import Any

import numpy as np
from numba import float32, int32, int64, types

from gpu_core.agents.records import ADAM_EPSILON, FIRST_DECAY, LARGEST_SQUARE, LEAST_NORM, SECOND_DECAY
from gpu_core.agents.values.network.layout import NetworkLayout
from gpu_core.backends.cpu.compiler import callback, inlined
from gpu_core.backends.cpu.lanes import LANES, fused, lane_of, root, spread, where
from gpu_core.backends.cpu.memory import load_at, record_at, store_at
from gpu_core.backends.cpu.products import Rows, add_scaled, four_dots, length_squared, multiply
from gpu_core.compiler.emit.machine_code import provide
from gpu_core.validation import Array

PLAN_AT = 1  # among the inputs' addresses, after Python's callback
# The fields of `NetworkLayout.plan`, from a network with as many layers as any has.
_DEEPEST = NetworkLayout(0, 1, False, (1, 1, 1), 1, 1, 1, 1, False, False)
PLAN = np.dtype([(name, np.int64, np.shape(value)) for name, value in _DEEPEST.plan.items()])
LEAST_MOMENT = float32(1e-30)  # below it a moment becomes 0, since subnormal numbers are slow


def plan_of(layout: NetworkLayout) -> Array:
    plan = np.zeros(1, PLAN)
    for name, value in layout.plan.items():
        plan[name].ravel()[: np.size(value)] = value
    return plan


@inlined
def whole_vectors(units: int) -> int:
    return (units + LANES - 1) & -LANES


@inlined
def outputs_of(plan: Any, layer: int, count: int) -> Rows:
    """Return the outputs of a hidden layer, in a pass of `count` samples; or for layer -1, the inputs."""
    if layer < 0:
        return Rows(plan.inputs_at, plan.input_stride)
    first = plan.one_activations_at if count == 1 else plan.activations_at
    # The layout's strides are for the GPU's banks. Here each row is whole vectors.
    for earlier in range(layer):
        first += count * whole_vectors(plan.layer_outputs[earlier])
    return Rows(first, whole_vectors(plan.layer_outputs[layer]))


@inlined
def weights_of(plan: Any, layer: int, network: int) -> Rows:
    return Rows(network + plan.layer_weights[layer], plan.layer_stride[layer])


@inlined
def rectified(values: Any) -> Any:
    """Apply ReLU. A NaN goes on, to be noticed."""
    return where(values < float32(0), float32(0), values)


@inlined
def forward_hidden(memory: Any, plan: Any, layer: int, network: int, count: int) -> None:
    inputs = outputs_of(plan, layer - 1, count)
    outputs = outputs_of(plan, layer, count)
    weights = weights_of(plan, layer, network)
    biases = network + plan.layer_biases[layer]
    units = plan.layer_outputs[layer]
    if layer == 0 and plan.is_one_hot:
        for sample in range(count):
            row = weights.first + int64(memory[inputs.first + sample]) * weights.stride
            for unit in range(0, units, LANES):
                sums = load_at(memory, row + unit) + load_at(memory, biases + unit)
                store_at(memory, outputs.first + sample * outputs.stride + unit, rectified(sums))
        return
    multiply(memory, inputs, 1, weights, Rows(biases, 0), outputs, (count, plan.layer_inputs[layer], units))
    for at in range(outputs.first, outputs.first + count * outputs.stride, LANES):
        store_at(memory, at, rectified(load_at(memory, at)))


def forward(addresses: Any, memory: Any, registers: Any, chunk: Any, network: int, count: int) -> None:
    plan = record_at(addresses[PLAN_AT], PLAN)
    network = int64(network)
    count = int64(count)
    last = plan.layers - 1
    for layer in range(last):
        forward_hidden(memory, plan, layer, network, count)
    inputs = outputs_of(plan, last - 1, count)
    weights = weights_of(plan, last, network)
    actions = plan.layer_outputs[last]
    biases = network + plan.layer_biases[last]
    outputs = Rows(plan.outputs_at, plan.layer_output_stride[last])
    for first in range(0, actions, 4):
        for sample in range(count):
            sums = four_dots(memory, inputs.first + sample * inputs.stride, weights, first, actions, inputs.stride)
            for lane in range(4):
                if first + lane < actions:
                    value = lane_of(sums, lane) + memory[biases + first + lane]
                    memory[outputs.first + sample * outputs.stride + first + lane] = value


@inlined
def backward_last(memory: Any, plan: Any) -> None:
    """Each sample has a slope in one output. As in every layer, the slopes in its inputs take those inputs' place."""
    last = plan.layers - 1
    count = plan.samples
    inputs = outputs_of(plan, last - 1, count)
    weights = weights_of(plan, last, plan.weights_at)
    gradients = weights_of(plan, last, plan.gradients_at)
    biases = plan.gradients_at + plan.layer_biases[last]
    actions = plan.actions_at
    slopes = plan.slopes_at
    for sample in range(count):
        action = int64(np.float32(memory[actions + sample]).view(np.int32))
        slope = memory[slopes + sample]
        row = action * weights.stride
        own = inputs.first + sample * inputs.stride
        memory[biases + action] += slope
        for unit in range(0, inputs.stride, LANES):
            active = load_at(memory, own + unit)
            gradient = gradients.first + row + unit
            store_at(memory, gradient, fused(slope, active, load_at(memory, gradient)))
            passed = load_at(memory, weights.first + row + unit) * slope
            store_at(memory, own + unit, where(active > float32(0), passed, float32(0)))


@inlined
def backward_hidden(memory: Any, plan: Any, layer: int) -> None:
    count = plan.samples
    fan_in = plan.layer_inputs[layer]
    units = plan.layer_outputs[layer]
    inputs = outputs_of(plan, layer - 1, count)
    slopes = outputs_of(plan, layer, count)
    weights = weights_of(plan, layer, plan.weights_at)
    gradients = weights_of(plan, layer, plan.gradients_at)
    for unit in range(0, units, LANES):
        bias = plan.gradients_at + plan.layer_biases[layer] + unit
        total = load_at(memory, bias)
        for sample in range(count):
            total += load_at(memory, slopes.first + sample * slopes.stride + unit)
        store_at(memory, bias, total)
    if layer == 0 and plan.is_one_hot:
        for sample in range(count):
            row = gradients.first + int64(memory[inputs.first + sample]) * gradients.stride
            add_scaled(memory, row, float32(1), slopes.first + sample * slopes.stride, units)
        return
    multiply(memory, Rows(inputs.first, 1), inputs.stride, slopes, gradients, gradients, (fan_in, count, units))
    for first in range(0, fan_in if layer > 0 else 0, 4):
        for sample in range(count):
            sums = four_dots(memory, slopes.first + sample * slopes.stride, weights, first, fan_in, units)
            for lane in range(4):  # padding is not active, and so stays 0
                at = inputs.first + sample * inputs.stride + first + lane
                memory[at] = lane_of(sums, lane) if memory[at] > 0 else float32(0)


@inlined
def adam(memory: Any, plan: Any, rate: float, unbias: float, scale: float) -> None:
    """Take Adam's step, and leave the gradient at 0."""
    weights = plan.weights_at
    gradients = plan.gradients_at
    means = plan.means_at
    squares = plan.squares_at
    for at in range(0, plan.network_words, LANES):
        gradient = load_at(memory, gradients + at) * scale
        mean = fused(float32(1 - FIRST_DECAY), gradient, load_at(memory, means + at) * float32(FIRST_DECAY))
        square = load_at(memory, squares + at) * float32(SECOND_DECAY)
        square = fused(gradient * float32(1 - SECOND_DECAY), gradient, square)
        mean = where((mean < LEAST_MOMENT) & (mean > -LEAST_MOMENT), float32(0), mean)
        square = where(square < LEAST_MOMENT, float32(0), square)
        square = where(square < float32(LARGEST_SQUARE), square, float32(LARGEST_SQUARE))
        move = mean / (root(square * unbias) + float32(ADAM_EPSILON))
        store_at(memory, weights + at, fused(move, -rate, load_at(memory, weights + at)))
        store_at(memory, means + at, mean)
        store_at(memory, squares + at, square)
        store_at(memory, gradients + at, spread(float32(0)))


def backward(
    addresses: Any,
    memory: Any,
    registers: Any,
    chunk: Any,
    number: int,
    rate: float,
    first_weight: float,
    second_weight: float,
    max_norm: float,
) -> None:
    plan = record_at(addresses[PLAN_AT], PLAN)
    backward_last(memory, plan)
    for layer in range(plan.layers - 2, -1, -1):
        backward_hidden(memory, plan, layer)
    if number + 1 < plan.passes:
        return
    scale = float32(1)
    if max_norm > 0:
        norm = np.sqrt(length_squared(memory, plan.gradients_at, plan.network_words))
        scale = min(max_norm / (norm + float32(LEAST_NORM)), scale)
    adam(memory, plan, rate / first_weight, float32(1) / second_weight, scale)


@cache
def provide_network() -> list[Any]:
    """Give compiled code the two functions that it calls. They are kept, since their code lives as long as they do."""
    context = types.CPointer(types.voidptr), types.CPointer(float32), types.voidptr, types.voidptr
    compiled = {
        "forward": callback(forward, types.void(*context, int32, int32)),
        "backward": callback(backward, types.void(*context, int32, *[float32] * 4)),
    }
    for name, function in compiled.items():
        provide(name, function.address)
    return list(compiled.values())
