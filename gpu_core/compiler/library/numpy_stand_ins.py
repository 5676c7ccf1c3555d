"""NumPy's functions that are written in terms of others. They are translated as `stand_ins` are."""

from typing import Any

import numpy as np

from gpu_core.compiler.library.faults import Problem
from gpu_core.compiler.library.primitives import most_items, within

NOT_RISING = Problem("digitize(), interp() and searchsorted() are compiled for edges that rise, and these did not")
INFINITE_SLOPE = Problem("interp() is compiled for finite values")
OUTSIDE_SHAPE = Problem("a position lies outside the shape that it was given with", ValueError)


def diff(a: Any) -> Any:
    a = np.asarray(a)
    if a.dtype == bool:
        return a[..., 1:] != a[..., :-1]
    return a[..., 1:] - a[..., :-1]


def ptp(a: Any, axis: Any = None) -> Any:
    return np.max(a, axis=axis) - np.min(a, axis=axis)


def allclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8) -> bool:
    return bool(np.all(np.isclose(a, b, rtol=rtol, atol=atol)))


def logical_xor(left: Any, right: Any) -> Any:
    return np.logical_not(left) ^ np.logical_not(right)


def outer(a: Any, b: Any) -> Any:
    return np.asarray(a).flatten()[:, None] * np.asarray(b).flatten()


def trace(a: Any) -> Any:
    return np.sum(np.diagonal(a), axis=-1)


def full_like(a: Any, fill_value: Any, dtype: Any = None) -> Any:
    a = np.asarray(a)
    return np.full(a.shape, fill_value, a.dtype if dtype is None else dtype)


def take(a: Any, indices: Any) -> Any:
    return np.asarray(a).flatten()[np.asarray(indices) * 1]  # flags stand for 0 and 1, and are no mask


def nan_to_num(x: Any, *, nan: Any = 0.0, posinf: Any = None, neginf: Any = None) -> Any:
    x = np.asarray(x)
    kind = x.dtype.type
    if x.dtype.kind != "f":
        return np.maximum(x, x)  # which is a copy, or a plain number
    largest = np.finfo(kind).max
    x = np.where(np.isnan(x), kind(nan), x)
    x = np.where(x == np.inf, largest if posinf is None else kind(posinf), x)
    return +np.where(x == -np.inf, -largest if neginf is None else kind(neginf), x)


def lengths_along(x: Any, axis: int, keepdims: bool) -> Any:
    """Return np.linalg.norm along an axis, which unlike that of a whole row takes no dot product."""
    x = np.asarray(x)
    if x.dtype.kind != "f":
        x = x.astype(float)
    return np.sqrt(np.sum(x * x, axis=axis, keepdims=keepdims))


def is_among(candidates: np.ndarray, value: Any) -> Any:
    return np.any(candidates == value)


def check_rising(edges: np.ndarray) -> None:
    if edges.ndim != 1:
        raise ValueError("the edges must be one row.")
    if len(edges) > 1:
        assert np.all(edges[:-1] <= edges[1:]), NOT_RISING


def edges_before(edges: np.ndarray, counts_equal_ones: bool, value: Any) -> Any:
    """Count, by halving, the edges that a value lies beyond. NaN lies beyond them all."""
    low = 0
    high = len(edges)
    while low < high:
        middle = (low + high) >> 1
        edge = edges[within(middle, most_items(edges))]
        if value < edge if counts_equal_ones else value <= edge:
            high = middle
        else:
            low = middle + 1
    return np.int64(low)


def unravel_index(indices: Any, shape: Any) -> tuple[Any, ...]:
    rest = np.asarray(indices).astype(np.int64)
    assert np.all((rest >= 0) & (rest < np.prod(shape))), OUTSIDE_SHAPE
    position: tuple[Any, ...] = ()
    for length in shape[::-1]:
        position = (rest % length, *position)
        rest = rest // length
    return position


def ravel_multi_index(multi_index: Any, dims: Any) -> Any:
    flat = np.int64(0)
    for index, length in zip(multi_index, dims, strict=True):
        assert np.all((index >= 0) & (index < length)), OUTSIDE_SHAPE
        flat = flat * length + np.asarray(index).astype(np.int64)
    return flat


def trunc(x: Any) -> Any:
    return +np.where(np.less(x, 0), np.ceil(x), np.floor(x))


def average(a: Any, *, weights: Any = None) -> Any:
    a = np.asarray(a)
    if weights is None:
        return a.mean()
    weights = np.asarray(weights)
    if a.ndim != 1 or weights.ndim != 1:
        raise ValueError("average() is compiled with weights for one row.")
    kind = np.result_type(a.dtype, weights.dtype) if a.dtype.kind == "f" else np.float64
    total = weights.astype(kind).sum()
    assert len(a) == len(weights) and total != 0, "average() takes a weight for each value, whose sum is not 0"
    return (a.astype(kind) * weights.astype(kind)).sum() / total


def interpolated(places: np.ndarray, values: np.ndarray, x: Any) -> Any:
    """Return np.interp of one number. Its places and its values are float64."""
    assert len(places) == len(values), "interp() takes a value for each place"
    x = np.float64(x)
    passed = edges_before(places, True, x)
    if x != x:
        return x
    if passed == 0:
        return values[0]
    if passed == len(places) or places[passed - 1] == x:
        return values[passed - 1]
    slope = (values[passed] - values[passed - 1]) / (places[passed] - places[passed - 1])
    assert np.isfinite(slope), INFINITE_SLOPE
    return slope * (x - places[passed - 1]) + values[passed - 1]
