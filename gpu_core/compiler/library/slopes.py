"""The derivatives of the elementary functions, whose own code works on a float's bits and so has none.

Each takes the function's value and then its arguments, and returns the slope in each argument.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from gpu_core.compiler.library import angles, special
from gpu_core.compiler.library import math as series
from gpu_core.compiler.library.primitives import is_known


def stop_gradient(value: Any) -> Any:
    """Treat a number or an array as a constant, where a loss is differentiated.

    Args:
        value: Anything that the loss has worked out.

    Returns:
        The same value, through which no gradient flows.

    Example:
        >>> stop_gradient(2.5)
        2.5
    """
    return value


def _of_exp(value: Any, x: Any) -> tuple[Any]:
    return (value,)


def _of_log(value: Any, x: Any) -> tuple[Any]:
    return (1.0 / x,)


def _of_log2(value: Any, x: Any) -> tuple[Any]:
    return (1 / (x * math.log(2)),)


def _of_log10(value: Any, x: Any) -> tuple[Any]:
    return (1 / (x * math.log(10)),)


def _of_log1p(value: Any, x: Any) -> tuple[Any]:
    return (1 / (1.0 + x),)


def _of_sin(value: Any, x: Any) -> tuple[Any]:
    return (series.cos(x),)


def _of_cos(value: Any, x: Any) -> tuple[Any]:
    return (-series.sin(x),)


def _of_tan(value: Any, x: Any) -> tuple[Any]:
    return (1 + value * value,)


def _of_tanh(value: Any, x: Any) -> tuple[Any]:
    return (1 - value * value,)


def _of_hypot(value: Any, x: Any, y: Any) -> tuple[Any, Any]:
    return x / value, y / value


def _of_power(value: Any, base: Any, exponent: Any) -> tuple[Any, Any]:
    in_base = np.where(exponent == 0, 0.0, exponent * series.power(base, exponent - 1.0))
    if is_known(exponent):
        return in_base, 0.0
    return in_base, np.where(value == 0, 0.0, value * series.log(base))


def _of_arctan2(value: Any, y: Any, x: Any) -> tuple[Any, Any]:
    square = x * x + y * y + 0.0
    return x / square, -y / square


def _of_expm1(value: Any, x: Any) -> tuple[Any]:
    return (series.exp(x),)


def _of_logaddexp(value: Any, x: Any, y: Any) -> tuple[Any, Any]:
    return series.exp(x - value), series.exp(y - value)


def _of_erf(value: Any, x: Any) -> tuple[Any]:
    return (2 / math.sqrt(math.pi) * series.exp(-1.0 * x * x),)


SLOPES: dict[Any, Callable[..., tuple[Any, ...]]] = {
    series.exp: _of_exp,
    series.log: _of_log,
    series.log2: _of_log2,
    series.log10: _of_log10,
    series.log1p: _of_log1p,
    series.sin: _of_sin,
    series.cos: _of_cos,
    series.tan: _of_tan,
    series.tanh: _of_tanh,
    series.hypot: _of_hypot,
    series.power: _of_power,
    special.expm1: _of_expm1,
    special.logaddexp: _of_logaddexp,
    special.erf: _of_erf,
    angles.arctan2: _of_arctan2,  # of which the other inverse functions are made
}
