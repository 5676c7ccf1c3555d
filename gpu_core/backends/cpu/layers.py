"""What a hidden layer does to its sums, and the way back through that: LayerNorm, and the activation."""

from typing import Any

import numpy as np
from numba import float32
from numpy.polynomial import Polynomial

from gpu_core.agents.records import LAYER_NORM_EPSILON
from gpu_core.backends.cpu.compiler import inlined
from gpu_core.backends.cpu.lanes import LANES, fused, spread, where
from gpu_core.backends.cpu.memory import load_at, store_at
from gpu_core.backends.cpu.products import Rows, total_of

FLAT_BEYOND = float32(9)  # tanh is 1 there, to within a float32's rounding


def _fraction_for_tanh(depth: int) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
    """Return two polynomials in x², highest power first, whose quotient is tanh(x) / x.

    They are Lambert's continued fraction, 1 / (1 + x² / (3 + x² / (5 + ...))), cut off at this depth.
    """
    square = Polynomial([0, 1])
    above = Polynomial([1])
    below = Polynomial([2 * depth - 1])
    for level in range(depth - 1, 0, -1):
        above, below = below, (2 * level - 1) * below + square * above
    scale = below.coef[0]
    return tuple((above.coef[::-1] / scale).astype(np.float32)), tuple((below.coef[::-1] / scale).astype(np.float32))


TANH_ABOVE, TANH_BELOW = _fraction_for_tanh(14)


@inlined
def _polynomial(coefficients: Any, x: Any) -> Any:
    total = spread(float32(0))
    for coefficient in coefficients:
        total = fused(total, x, coefficient)
    return total


@inlined
def _tanh(values: Any) -> Any:
    values = where(values > FLAT_BEYOND, FLAT_BEYOND, values)
    values = where(values < -FLAT_BEYOND, -FLAT_BEYOND, values)
    square = values * values
    return values * _polynomial(TANH_ABOVE, square) / _polynomial(TANH_BELOW, square)


@inlined
def activate(memory: Any, plan: Any, first: int, words: int) -> None:
    """Apply the activation in place. A NaN goes on, to be noticed."""
    if plan.is_tanh:
        for at in range(first, first + words, LANES):
            store_at(memory, at, _tanh(load_at(memory, at)))
    else:
        for at in range(first, first + words, LANES):
            values = load_at(memory, at)
            store_at(memory, at, where(values < float32(0), float32(0), values))


@inlined
def before_activation(plan: Any, activated: Any, slopes: Any) -> Any:
    """Return the slopes in what the activation was given, from what it gave and the slopes in that."""
    if plan.is_tanh:
        return slopes - slopes * activated * activated
    return where(activated > float32(0), slopes, float32(0))


@inlined
def _kept_for_norm(plan: Any, layer: int) -> tuple[int, int]:
    """Return where a layer's normed sums begin, and its inverse deviations."""
    normed = plan.normed_at + plan.samples * plan.layer_vectors_before[layer]
    return normed, plan.inverse_deviations_at + plan.samples * plan.layer_positions_before[layer]


@inlined
def normalise(memory: Any, plan: Any, layer: int, network: int, sums: Rows, rows: int) -> None:
    """Apply LayerNorm to each row in place, and keep what the way back needs."""
    units = plan.layer_outputs[layer]
    gains = network + plan.layer_gains[layer]
    normed, inverse_deviations = _kept_for_norm(plan, layer)
    for row in range(rows):
        own = sums.first + row * sums.stride
        total = spread(float32(0))
        for unit in range(0, sums.stride, LANES):
            total += load_at(memory, own + unit)
        mean = total_of(total) / float32(units)
        for unit in range(units, sums.stride):  # so that the padding adds nothing to the variance
            memory[own + unit] = mean
        squares = spread(float32(0))
        for unit in range(0, sums.stride, LANES):
            centred = load_at(memory, own + unit) - mean
            squares = fused(centred, centred, squares)
        inverse = float32(1) / np.sqrt(total_of(squares) / float32(units) + float32(LAYER_NORM_EPSILON))
        memory[inverse_deviations + row] = inverse
        for unit in range(0, sums.stride, LANES):
            values = (load_at(memory, own + unit) - mean) * inverse
            store_at(memory, normed + row * sums.stride + unit, values)
            offsets = load_at(memory, gains + sums.stride + unit)
            store_at(memory, own + unit, fused(values, load_at(memory, gains + unit), offsets))


@inlined
def back_through_norm(memory: Any, plan: Any, layer: int, slopes: Rows, rows: int) -> None:
    """Add up the gradient of the gains and the offsets, and leave the slopes in what LayerNorm was given."""
    units = plan.layer_outputs[layer]
    gains = plan.weights_at + plan.layer_gains[layer]
    of_gains = plan.gradients_at + plan.layer_gains[layer]
    of_offsets = of_gains + slopes.stride
    first_normed, inverse_deviations = _kept_for_norm(plan, layer)
    for row in range(rows):
        own = slopes.first + row * slopes.stride
        normed = first_normed + row * slopes.stride
        total = along = spread(float32(0))
        for unit in range(0, slopes.stride, LANES):
            slope = load_at(memory, own + unit)
            values = load_at(memory, normed + unit)
            store_at(memory, of_gains + unit, fused(slope, values, load_at(memory, of_gains + unit)))
            store_at(memory, of_offsets + unit, slope + load_at(memory, of_offsets + unit))
            slope *= load_at(memory, gains + unit)
            store_at(memory, own + unit, slope)
            total += slope
            along = fused(slope, values, along)
        mean = total_of(total) / float32(units)
        mean_along = total_of(along) / float32(units)
        for unit in range(0, slopes.stride, LANES):
            slope = load_at(memory, own + unit) - mean - load_at(memory, normed + unit) * mean_along
            store_at(memory, own + unit, slope * memory[inverse_deviations + row])
        for unit in range(units, slopes.stride):
            memory[own + unit] = 0
