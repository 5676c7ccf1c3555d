"""The functions of NumPy that only a simulator may call. Each translation gives its result Python's type itself."""

import ast
from collections.abc import Callable
from functools import partial
from typing import cast

import numpy as np

from gpu_core.compiler.frontend import arrays
from gpu_core.compiler.frontend.builder import Translation
from gpu_core.compiler.frontend.calls import Arguments, Keywords
from gpu_core.compiler.frontend.functions import array_making
from gpu_core.compiler.frontend.objects import python_types
from gpu_core.compiler.frontend.objects.functions import rearranging, selections
from gpu_core.compiler.frontend.objects.layers.unions import UnionTranslator
from gpu_core.compiler.frontend.operators import Operator
from gpu_core.compiler.frontend.values import Array, Shape, Unsupported, Value, as_number, is_constant, is_number
from gpu_core.compiler.library import numpy_stand_ins, ordering

OPERATORS = {
    np.add: Operator.ADD,
    np.subtract: Operator.SUB,
    np.multiply: Operator.MUL,
    np.divide: Operator.TRUEDIV,
    np.floor_divide: Operator.FLOORDIV,
    np.mod: Operator.MOD,
    np.matmul: Operator.MATMUL,
    np.bitwise_and: Operator.AND,
    np.bitwise_or: Operator.OR,
    np.bitwise_xor: Operator.XOR,
}
COMPARISONS = {
    np.equal: ast.Eq(),
    np.not_equal: ast.NotEq(),
    np.less: ast.Lt(),
    np.less_equal: ast.LtE(),
    np.greater: ast.Gt(),
    np.greater_equal: ast.GtE(),
}
MAY_GIVE_VIEWS = (np.ndarray.astype, *rearranging.VIEWING, *rearranging.VIEWING_AT_TIMES)
WRITTEN_OUT = """allclose average diff full_like logical_xor nan_to_num outer ptp ravel_multi_index take trace trunc
    unravel_index"""


def _array(translator: UnionTranslator, value: Value) -> Array:
    builder = translator.builder
    return cast(Array, array_making.asarray_of(builder, arrays.as_array(builder, value)))


def _in_numpy(translator: UnionTranslator, value: Value) -> Value:
    """Return a number with the type that it has in an array, and anything else as an array."""
    if not is_number(value):
        return _array(translator, value)
    return python_types.typed(translator.builder, value, python_types.in_numpy(python_types.types_of(value)))


def _is_pythons(value: Value) -> bool:
    return is_number(value) and python_types.answer_for(value, python_types.IN_NUMPY.__contains__)


def _operands(translator: UnionTranslator, left: Value, right: Value) -> list[Value]:
    """Prepare a ufunc's operands. A number of Python's takes the type of what it meets, unless that is Python's too."""
    operands: list[Value] = [value if is_number(value) else _array(translator, value) for value in (left, right)]
    is_pythons = [_is_pythons(value) for value in operands]
    return [_in_numpy(translator, value) for value in operands] if all(is_pythons) else operands


def _operator(operator: Operator, translator: UnionTranslator, left: Value, right: Value, /) -> Value:
    return translator.binary(operator, *_operands(translator, left, right))


def _comparison(kind: ast.cmpop, translator: UnionTranslator, left: Value, right: Value, /) -> Value:
    return translator.compare(kind, *_operands(translator, left, right))


def _unary(kind: ast.unaryop, translator: UnionTranslator, value: Value, /) -> Value:
    return translator.unary(kind, _in_numpy(translator, value))


def _written_out(stand_in: Callable[..., Value], translator: UnionTranslator, /, *given: Value, **more: Value) -> Value:
    return translator.inline(stand_in, *given, **more)


def _nonzero(translator: UnionTranslator, a: Value) -> Value:
    return selections.nonzero(translator, _array(translator, a))


def _flatnonzero(translator: UnionTranslator, a: Value) -> Value:
    return selections.flat_positions(translator, _array(translator, a))


def _argwhere(translator: UnionTranslator, a: Value) -> Value:
    builder = translator.builder
    values = _array(translator, a)
    flat = selections.flat_positions(translator, values)

    def index_at(position: Shape) -> Value:
        found, axis = position
        return selections.unravelled(builder, arrays.item(builder, flat, found), values.shape, cast(int, axis))

    if len(values.axes) > arrays.SMALL_PART:
        raise Unsupported(f"argwhere() is compiled for up to {arrays.SMALL_PART} dimensions.")
    return arrays.tabulated(builder, (*flat.shape, len(values.axes)), index_at)


def _argsort(translator: UnionTranslator, a: Value, *, kind: Value = None) -> Value:
    values = _array(translator, a)
    if kind not in ("stable", "mergesort") or len(values.axes) > 1:
        raise Unsupported(
            'argsort() is compiled for one row, with kind="stable". Otherwise the order of equal values '
            "differs between computers."
        )
    return translator.inline(ordering.stable_order, (values,), False)


def _for_each_value(translator: UnionTranslator, values: Value, stand_in: Callable[..., Value], *given: Value) -> Value:
    find = partial(translator.inline, stand_in, *given)
    return arrays.elementwise(translator.builder, find, [_in_numpy(translator, values)])


def _isin(translator: UnionTranslator, element: Value, test_elements: Value) -> Value:
    found = _for_each_value(translator, element, numpy_stand_ins.is_among, _array(translator, test_elements))
    return translator.call(np.asarray, found)


def _rising(translator: UnionTranslator, given: Value) -> Array:
    edges = _array(translator, given)
    if not is_constant(given):
        translator.inline(numpy_stand_ins.check_rising, edges)
    elif len(edges.axes) != 1 or not np.all(np.asarray(given)[:-1] <= np.asarray(given)[1:]):
        raise Unsupported("digitize(), interp() and searchsorted() are compiled for one row of edges that rise.")
    return edges


def _searchsorted(translator: UnionTranslator, a: Value, v: Value, side: Value = "left") -> Value:
    if side not in ("left", "right"):
        raise Unsupported('searchsorted() takes the side "left" or "right".')
    return _for_each_value(translator, v, numpy_stand_ins.edges_before, _rising(translator, a), side == "right")


def _interp(translator: UnionTranslator, x: Value, xp: Value, fp: Value) -> Value:
    places = translator.call(np.asarray, _rising(translator, xp), np.float64)
    values = translator.call(np.asarray, _array(translator, fp), np.float64)
    return _for_each_value(translator, x, numpy_stand_ins.interpolated, places, values)


def _digitize(translator: UnionTranslator, x: Value, bins: Value, right: Value = False) -> Value:
    if not isinstance(right, bool):
        raise Unsupported("digitize() is compiled for a constant `right`.")
    return _searchsorted(translator, bins, x, "left" if right else "right")


def _norm(
    translator: UnionTranslator, x: Value, ord: Value = None, axis: Value = None, keepdims: Value = False
) -> Value:
    if ord not in (None, 2) or not isinstance(axis, int):
        raise Unsupported("norm() is compiled along one axis for an ord of 2. Write it with np.abs and np.sum.")
    return translator.inline(numpy_stand_ins.lengths_along, x, axis, keepdims)


def _measure(name: str, translator: UnionTranslator, a: Value) -> Value:
    if is_number(a):
        return getattr(np, name)(0)
    return translator.attribute(_array(translator, a), name)


def _isscalar(translator: UnionTranslator, element: Value) -> bool:
    if arrays.is_array(element) or isinstance(element, tuple | dict):
        return False
    if python_types.NO_AXES in python_types.marked_types_of(as_number(element)):
        raise Unsupported("isscalar() cannot tell a number from an array with no dimensions. Convert it first.")
    return True


FUNCTIONS: dict[Value, Translation] = {
    **rearranging.FUNCTIONS,
    **{function: partial(_operator, operator) for function, operator in OPERATORS.items()},
    **{function: partial(_comparison, kind) for function, kind in COMPARISONS.items()},
    **{getattr(np, name): partial(_written_out, getattr(numpy_stand_ins, name)) for name in WRITTEN_OUT.split()},
    **{getattr(np, name): partial(_measure, name) for name in ("ndim", "shape", "size")},
    **dict.fromkeys((np.nonzero, np.ndarray.nonzero), _nonzero),
    **dict.fromkeys((np.argsort, np.ndarray.argsort), _argsort),
    np.negative: partial(_unary, ast.USub()),
    np.invert: partial(_unary, ast.Invert()),
    np.flatnonzero: _flatnonzero,
    np.argwhere: _argwhere,
    np.isin: _isin,
    np.isscalar: _isscalar,
    np.searchsorted: _searchsorted,
    np.digitize: _digitize,
    np.interp: _interp,
}


def _is_table(value: Value) -> bool:
    return isinstance(value, Array) and len(value.axes) > 1


def translation_of(function: Value, arguments: Arguments, keywords: Keywords) -> Translation | None:
    if function is np.where and len(arguments) == 1:
        return _nonzero
    if function is np.linalg.norm and (len(arguments) > 2 or keywords.get("axis") is not None):
        return _norm
    if function is np.linalg.norm and len(arguments) == 1 and not keywords and _is_table(arguments[0]):
        return lambda translator, x: translator.call(np.linalg.norm, translator.call(np.ndarray.flatten, x))
    if function is np.ndarray.astype and len(arguments) == 2 and keywords.get("copy") is False:
        return lambda translator, a, dtype, *, copy: translator.call(np.asarray, a, dtype)
    return FUNCTIONS.get(function)
