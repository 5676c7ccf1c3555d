"""A network's two passes, and Adam's step. `NetworkLayout` says where things lie in an agent's memory."""

from functools import cache
from typing import Any

import numpy as np
from numba import float32, int32, int64, types

from gpu_core.agents.experience.rollouts.rollouts import RolloutRoom
from gpu_core.agents.records import ADAM_EPSILON, FIRST_DECAY, LARGEST_SQUARE, LEAST_NORM, SECOND_DECAY
from gpu_core.agents.values.network.architecture import KERNEL, Architecture, Inputs
from gpu_core.agents.values.network.layout import NetworkLayout
from gpu_core.agents.values.network.network import CRITIC, POLICY
from gpu_core.backends.cpu.compiler import callback, inlined
from gpu_core.backends.cpu.lanes import LANES, fused, lane_of, root, spread, where
from gpu_core.backends.cpu.layers import activate, back_through_norm, before_activation, normalise
from gpu_core.backends.cpu.memory import load_at, record_at, store_at
from gpu_core.backends.cpu.products import Rows, add_scaled, four_dots, length_squared, multiply
from gpu_core.compiler.emit.machine_code import provide
from gpu_core.validation import Array

PLAN_AT = 1  # among the inputs' addresses, after Python's callback
# The fields of `NetworkLayout.plan`, from a network with as many layers as any has.
_DEEPEST = Architecture(Inputs(9, shape=(3, 3, 1)), 1, (1, 1, 1), conv=1, has_critic=True)
_FIELDS = NetworkLayout(0, _DEEPEST, 1, RolloutRoom(1, 1, 1), False).plan
PLAN = np.dtype([(name, np.int64, np.shape(value)) for name, value in _FIELDS.items()])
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
    """Return a hidden layer's outputs in a pass of `count` samples, with a row for each position of each sample."""
    # The layout's strides are for the GPU's banks. Here each row is whole vectors.
    before = plan.layer_vectors_before[layer]
    first = plan.one_activations_at + before if count == 1 else plan.activations_at + plan.samples * before
    return Rows(first, whole_vectors(plan.layer_outputs[layer]))


@inlined
def inputs_of(plan: Any, layer: int, count: int) -> Rows:
    """Return a layer's inputs, with a row for each sample."""
    if plan.layer_is_first[layer]:
        return Rows(plan.inputs_at, plan.input_stride)
    below = outputs_of(plan, layer - 1, count)
    return Rows(below.first, below.stride * plan.layer_positions[layer - 1])


@inlined
def weights_of(plan: Any, layer: int, network: int) -> Rows:
    return Rows(network + plan.layer_weights[layer], plan.layer_stride[layer])


@inlined
def is_convolution(plan: Any, layer: int) -> bool:
    return plan.layer_is_first[layer] != 0 and plan.image_channels > 0


@inlined
def windows_along(plan: Any, sample: int, position: int, window_row: int) -> Rows:
    """Return one row of each window, from the position at the image's left edge to its right. They overlap."""
    image_row = position // (plan.image_width - KERNEL + 1) + window_row
    first = plan.inputs_at + sample * plan.input_stride + image_row * plan.image_width * plan.image_channels
    return Rows(first, plan.image_channels)


@inlined
def convolve(memory: Any, plan: Any, layer: int, network: int, count: int) -> None:
    outputs = outputs_of(plan, layer, count)
    weights = weights_of(plan, layer, network)
    positions = plan.layer_positions[layer]
    across = plan.image_width - KERNEL + 1
    terms = KERNEL * plan.image_channels
    for sample in range(count):
        for position in range(0, positions, across):
            sums = Rows(outputs.first + (sample * positions + position) * outputs.stride, outputs.stride)
            addend = Rows(network + plan.layer_biases[layer], 0)
            for window_row in range(KERNEL):
                own = Rows(weights.first + window_row * terms * weights.stride, weights.stride)
                windows = windows_along(plan, sample, position, window_row)
                multiply(memory, windows, 1, own, addend, sums, (across, terms, plan.layer_outputs[layer]))
                addend = sums


@inlined
def add_gradient_of_convolution(memory: Any, plan: Any, layer: int) -> None:
    slopes = outputs_of(plan, layer, plan.samples)
    gradients = weights_of(plan, layer, plan.gradients_at)
    positions = plan.layer_positions[layer]
    across = plan.image_width - KERNEL + 1
    terms = KERNEL * plan.image_channels
    for sample in range(plan.samples):
        for position in range(0, positions, across):
            along = Rows(slopes.first + (sample * positions + position) * slopes.stride, slopes.stride)
            for window_row in range(KERNEL):
                own = Rows(gradients.first + window_row * terms * gradients.stride, gradients.stride)
                windows = windows_along(plan, sample, position, window_row)
                shape = (terms, across, plan.layer_outputs[layer])
                multiply(memory, Rows(windows.first, 1), windows.stride, along, own, own, shape)


@inlined
def forward_hidden(memory: Any, plan: Any, layer: int, network: int, count: int) -> None:
    inputs = inputs_of(plan, layer, count)
    outputs = outputs_of(plan, layer, count)
    weights = weights_of(plan, layer, network)
    biases = network + plan.layer_biases[layer]
    units = plan.layer_outputs[layer]
    rows = count * plan.layer_positions[layer]
    if plan.layer_is_first[layer] and plan.is_one_hot:
        for sample in range(count):
            row = weights.first + int64(memory[inputs.first + sample]) * weights.stride
            for unit in range(0, units, LANES):
                sums = load_at(memory, row + unit) + load_at(memory, biases + unit)
                store_at(memory, outputs.first + sample * outputs.stride + unit, sums)
    elif is_convolution(plan, layer):
        convolve(memory, plan, layer, network, count)
    else:
        multiply(memory, inputs, 1, weights, Rows(biases, 0), outputs, (count, plan.layer_inputs[layer], units))
    if plan.has_layer_norm:
        normalise(memory, plan, layer, network, outputs, rows)
    activate(memory, plan, outputs.first, rows * outputs.stride)


@inlined
def forward_last(memory: Any, plan: Any, layer: int, network: int, count: int) -> None:
    inputs = inputs_of(plan, layer, count)
    weights = weights_of(plan, layer, network)
    width = plan.layer_outputs[layer]
    biases = network + plan.layer_biases[layer]
    outputs = Rows(plan.outputs_at + plan.layer_before[layer], plan.layer_output_stride[layer])
    for first in range(0, width, 4):
        for sample in range(count):
            sums = four_dots(memory, inputs.first + sample * inputs.stride, weights, first, width, inputs.stride)
            for lane in range(4):
                if first + lane < width:
                    value = lane_of(sums, lane) + memory[biases + first + lane]
                    memory[outputs.first + sample * outputs.stride + first + lane] = value


def forward(addresses: Any, memory: Any, registers: Any, chunk: Any, network: int, count: int, networks: int) -> None:
    plan = record_at(addresses[PLAN_AT], PLAN)
    network = int64(network)
    count = int64(count)
    first = 0 if networks & POLICY else plan.policy_layers
    stop = plan.layers if networks & CRITIC else plan.policy_layers
    for layer in range(first, stop):
        if plan.layer_is_last[layer]:
            forward_last(memory, plan, layer, network, count)
        else:
            forward_hidden(memory, plan, layer, network, count)


@inlined
def backward_last(memory: Any, plan: Any, layer: int) -> None:
    """As in every layer, the slopes in its inputs take those inputs' place. A loss often has a slope in one output."""
    inputs = inputs_of(plan, layer, plan.samples)
    weights = weights_of(plan, layer, plan.weights_at)
    gradients = weights_of(plan, layer, plan.gradients_at)
    biases = plan.gradients_at + plan.layer_biases[layer]
    width = plan.layer_outputs[layer]
    for sample in range(plan.samples):
        slopes = plan.slopes_at + sample * plan.slope_stride + plan.layer_before[layer]
        own = inputs.first + sample * inputs.stride
        for output in range(width):
            slope = memory[slopes + output]
            if slope != 0:
                memory[biases + output] += slope
                add_scaled(memory, gradients.first + output * weights.stride, slope, own, inputs.stride)
        for unit in range(0, inputs.stride, LANES):
            passed = spread(float32(0))
            for output in range(width):
                row = weights.first + output * weights.stride
                passed = fused(memory[slopes + output], load_at(memory, row + unit), passed)
            store_at(memory, own + unit, before_activation(plan, load_at(memory, own + unit), passed))


@inlined
def pass_slopes_down(memory: Any, plan: Any, layer: int) -> None:
    """Padding has no weights that are not 0, so its slopes stay 0."""
    fan_in = plan.layer_inputs[layer]
    inputs = inputs_of(plan, layer, plan.samples)
    slopes = outputs_of(plan, layer, plan.samples)
    weights = weights_of(plan, layer, plan.weights_at)
    for first in range(0, fan_in, 4):
        for sample in range(plan.samples):
            sums = four_dots(memory, slopes.first + sample * slopes.stride, weights, first, fan_in, slopes.stride)
            own = inputs.first + sample * inputs.stride + first
            for lane in range(4):
                activated = memory[own + lane]
                slope = lane_of(sums, lane) if first + lane < fan_in else float32(0)
                if plan.is_tanh:
                    memory[own + lane] = slope - slope * activated * activated
                else:
                    memory[own + lane] = slope if activated > 0 else float32(0)


@inlined
def backward_hidden(memory: Any, plan: Any, layer: int) -> None:
    count = plan.samples
    units = plan.layer_outputs[layer]
    rows = count * plan.layer_positions[layer]
    inputs = inputs_of(plan, layer, count)
    slopes = outputs_of(plan, layer, count)
    gradients = weights_of(plan, layer, plan.gradients_at)
    if plan.has_layer_norm:
        back_through_norm(memory, plan, layer, slopes, rows)
    for unit in range(0, units, LANES):
        bias = plan.gradients_at + plan.layer_biases[layer] + unit
        total = load_at(memory, bias)
        for row in range(rows):
            total += load_at(memory, slopes.first + row * slopes.stride + unit)
        store_at(memory, bias, total)
    if plan.layer_is_first[layer] and plan.is_one_hot:
        for sample in range(count):
            row = gradients.first + int64(memory[inputs.first + sample]) * gradients.stride
            add_scaled(memory, row, float32(1), slopes.first + sample * slopes.stride, units)
    elif is_convolution(plan, layer):
        add_gradient_of_convolution(memory, plan, layer)
    else:
        shape = (plan.layer_inputs[layer], count, units)
        multiply(memory, Rows(inputs.first, 1), inputs.stride, slopes, gradients, gradients, shape)
    if not plan.layer_is_first[layer]:
        pass_slopes_down(memory, plan, layer)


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
    for layer in range(plan.layers - 1, -1, -1):
        if plan.layer_is_last[layer]:
            backward_last(memory, plan, layer)
        else:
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
        "forward": callback(forward, types.void(*context, int32, int32, int32)),
        "backward": callback(backward, types.void(*context, int32, *[float32] * 4)),
    }
    for name, function in compiled.items():
        provide(name, function.address)
    return list(compiled.values())
