"""NumPy makes an empty list into one row of float64, whatever its items would have been.

Compiled code gives the array of a list that grows the type and the dimensions of its items, even while it has none. No
element can show that, but a sum can, and so can `dtype` and `ndim`. Arrays do not remember where they came from, so
once such an array has been made, every array that may be empty is taken for one.
"""

from typing import TypeGuard

import numpy as np

from gpu_core.compiler.frontend import arithmetic
from gpu_core.compiler.frontend.builder import Builder
from gpu_core.compiler.frontend.objects import python_types
from gpu_core.compiler.frontend.operators import Comparison
from gpu_core.compiler.frontend.values import Array, Scalar, Types, Value
from gpu_core.compiler.library.faults import Problem

FLOATS = frozenset({np.float64})
IS_EMPTY = Problem("NumPy takes an empty list for one row of float64, which matters here. Test its length first")


def _may_be_empty(value: Value) -> TypeGuard[Array]:
    if not isinstance(value, Array):
        return False
    return any(isinstance(length, Scalar) and length.low <= 0 for length in value.shape)


def note(builder: Builder, listed: Array) -> None:
    """Note that NumPy is given this array in place of a list."""
    known = builder.module.empty_lists
    if _may_be_empty(listed):
        known.may_have_rows |= len(listed.axes) > 1
        known.may_have_other_type |= python_types.types_of(listed) != FLOATS


def _stop_if_empty(builder: Builder, values: Array) -> None:
    for length in values.shape:
        builder.check(arithmetic.compare(builder, Comparison.GT, length, 0), IS_EMPTY)


def rely_on_type(builder: Builder, values: Value) -> None:
    """Stop the run where an array's type might not be NumPy's."""
    if builder.module.empty_lists.may_have_other_type and _may_be_empty(values):
        _stop_if_empty(builder, values)


def rely_on_dimensions(builder: Builder, values: Array) -> None:
    """Stop the run where an array's dimensions might not be NumPy's."""
    if builder.module.empty_lists.may_have_rows and _may_be_empty(values) and len(values.axes) > 1:
        _stop_if_empty(builder, values)


def types_of_total(builder: Builder, operands: list[Value], types: Types) -> Types:
    """Return the types of a sum or a product of these operands, which has `types` unless they are empty."""
    known = builder.module.empty_lists
    if not known.may_have_other_type or types == FLOATS or not any(map(_may_be_empty, operands)):
        return types
    if known.must_not_be_summed:
        for operand in operands:
            rely_on_type(builder, operand)
        return types
    known.have_mixed_totals = True
    return types | FLOATS
