"""A function of a few numbers, compiled as a user's code and run on the CPU over arrays of them."""

import numpy as np

from gpu_core.compiler.emit.native import addresses, loop_over
from gpu_core.compiler.frontend.arrays import over
from gpu_core.compiler.frontend.builder import Module
from gpu_core.compiler.frontend.translator import translate
from gpu_core.compiler.frontend.values import Field, Instance
from gpu_core.compiler.ir import FLOAT64, INT, UINT64, Buffer, Space, Variable
from gpu_core.compiler.library.primitives import within
from gpu_core.compiler.library.random import MULTIPLIER

MOST = 2**24


class Stopped(Exception):
    """A check failed in the compiled code."""


def _apply(function, constants, columns, results, index):
    at = within(index, MOST)
    results[at] = function(*constants, *[column[at] for column in columns])


def compiled(function, kinds, precision=64, constants=(), family=None):
    """Returns run(*columns), for columns of these types. With a `family`, the function is first given a generator."""
    fault, state, results, *inputs = (
        Buffer(f"array{place}", np.dtype(kind), Space.ARRAYS, place)
        for place, kind in enumerate([INT, UINT64, FLOAT64, *kinds])
    )
    module = Module(fault, real=np.dtype(f"f{precision // 8}"))
    if family:
        constants = (Instance(family, {"state": Field(state)}), *constants)
    columns = tuple(over(buffer, (MOST,)) for buffer in inputs)
    loop = loop_over(
        translate(module, _apply, function, constants, columns, over(results, (MOST,)), Variable("i", INT))
    )

    def run(*values, count=None, seed=12345 * MULTIPLIER):
        arrays = [np.ascontiguousarray(column, kind) for column, kind in zip(values, kinds, strict=True)]
        site = np.zeros(1, INT)
        stream = np.array([seed], UINT64)
        out = np.zeros(count or len(arrays[0]))
        loop(addresses([site, stream, out, *arrays]), 0, len(out))
        if site[0]:
            raise Stopped(str(module.sites[site[0] - 1]))
        return out

    return run
