"""A saved network, run in NumPy.

Its description has `widths`: the count of inputs, of each hidden layer's units, and of outputs. These may follow.

| `activation` | "tanh", in place of ReLU |
| `layer_norm` | true, where each hidden layer is normalised before its activation |
| `image`, `filters` | the shape of the inputs, and the filters of a 3 × 3 convolution that comes first |
| `input_limit` | the inputs are shifted and scaled, and then clipped to so much either side of 0 |
| `dueling` | true, where the last outputs are the state's |
| `per_action`, `reading` | the outputs for each action, and how they give its value: "mean", "first" or "softmax" |
"""

import math
from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np

KERNEL = 3
LAYER_NORM_EPSILON = 1e-5


def _shapes_of_weights(description: Mapping[str, Any]) -> list[tuple[int, ...]]:
    widths = list(description["widths"])
    if "filters" not in description:
        return list(pairwise(widths))
    height, width, channels = description["image"]
    filters = description["filters"]
    widths[0] = (height - KERNEL + 1) * (width - KERNEL + 1) * filters
    return [(KERNEL, KERNEL, channels, filters), *pairwise(widths)]


def arrays_of(description: Mapping[str, Any], numbers: np.ndarray) -> dict[str, np.ndarray]:
    """Return a network's arrays by name. `numbers` has them all in this order, in one row."""
    weights = _shapes_of_weights(description)
    shapes = {}
    for layer, shape in enumerate(weights):
        shapes[f"weights_{layer}"] = shape
        shapes[f"biases_{layer}"] = shape[-1:]
        if description.get("layer_norm") and layer < len(weights) - 1:
            shapes[f"gains_{layer}"] = shapes[f"offsets_{layer}"] = shape[-1:]
    if "input_limit" in description:
        shapes["shifts"] = shapes["scales"] = (description["widths"][0],)
    ends = np.cumsum([math.prod(shape) for shape in shapes.values()])
    parts = np.split(numbers.ravel(), ends)
    return {name: part.reshape(shape) for (name, shape), part in zip(shapes.items(), parts, strict=False)}


def inputs_of(description: Mapping[str, Any], numbers: Any) -> np.ndarray:
    """Return the inputs for an observation's numbers. A choice is one-hot, and any other number is as it is."""
    inputs: list[float] = []
    for dimension, number in zip(description["dimensions"], numbers, strict=True):
        if dimension["is_choice"]:
            low, high = dimension["low"], dimension["high"]
            inputs += list(np.arange(low, high + 1) == min(max(number, low), high))
        else:
            inputs.append(number)
    return np.array(inputs, np.float32)


def _sums(active: np.ndarray, weights: np.ndarray, image: Any) -> np.ndarray:
    if weights.ndim == 2:
        return active.ravel() @ weights
    windows = np.lib.stride_tricks.sliding_window_view(active.reshape(image), (KERNEL, KERNEL), axis=(0, 1))
    return np.einsum("yxcij,ijcf->yxf", windows, weights)


def outputs_of(description: Mapping[str, Any], arrays: Mapping[str, np.ndarray], inputs: np.ndarray) -> np.ndarray:
    active = inputs
    if limit := description.get("input_limit"):
        active = np.clip((active - arrays["shifts"]) * arrays["scales"], -limit, limit)
    for layer in range(len(_shapes_of_weights(description))):
        sums = _sums(active, arrays[f"weights_{layer}"], description.get("image")) + arrays[f"biases_{layer}"]
        if f"gains_{layer}" in arrays:
            deviations = np.sqrt(sums.var(axis=-1, keepdims=True) + LAYER_NORM_EPSILON)
            sums = (sums - sums.mean(axis=-1, keepdims=True)) / deviations
            sums = sums * arrays[f"gains_{layer}"] + arrays[f"offsets_{layer}"]
        active = np.tanh(sums) if description.get("activation") == "tanh" else np.maximum(sums, 0)
    return sums


def network_values(description: Mapping[str, Any], arrays: Mapping[str, np.ndarray], numbers: Any) -> np.ndarray:
    """Return a number for each action, of which the policy takes the highest."""
    outputs = outputs_of(description, arrays, inputs_of(description, numbers))
    rows = outputs.reshape(-1, description.get("per_action", 1))
    if description.get("dueling"):
        rows = rows[:-1] + (rows[-1] - rows[:-1].mean(axis=0))
    if description.get("reading") == "mean":
        return rows.mean(axis=1)
    if description.get("reading") == "softmax":  # the ends of the returns would only shift and scale these
        weights = np.exp(rows - rows.max(axis=1, keepdims=True))
        return weights @ np.linspace(0, 1, rows.shape[1], dtype=np.float32) / weights.sum(axis=1)
    return rows[:, 0]
