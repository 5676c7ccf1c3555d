"""Reading and writing a simulator's tables, where a state is several tiles or its legal actions change."""

import math
from dataclasses import replace
from typing import Any

from gpu_core.compiler.frontend import arithmetic
from gpu_core.compiler.frontend.arithmetic import binary, compare, offset, operand, select
from gpu_core.compiler.frontend.builder import Builder
from gpu_core.compiler.frontend.values import Array, Scalar, Unsupported, Visit, describe, is_float, is_number
from gpu_core.compiler.ir import INT, Buffer, Operand

FEW_ACTIONS = 4


def visit_of(builder: Builder, table: Buffer, state: Any) -> Visit:
    """A state that was kept in a table is only a number. Its tiles follow from that, and its mask does not."""
    if isinstance(state, Scalar) and state.visit:
        return state.visit
    if table.tilings == 1:
        return Visit((), None)
    if not is_number(state) or is_float(state):
        raise Unsupported(f"with several tilings a table is indexed by one state, and this is {describe(state)}.")
    return Visit(tuple(builder.call(builder.module.tiles_of, state)), None)


def check_whole(array: Array) -> None:
    """Before going along the array's first axis."""
    if array.axes[0].by_state and array.buffer.tilings > 1:
        raise Unsupported("with several tilings a table has no row for each state. Index it by a state first.")
    if array.buffer.is_masked and not (array.visit and array.visit.legal):
        raise Unsupported(
            "this simulator's legal actions are known only for the states that act and update are given, and this "
            "reads every action of another. Read one action, use gpu_core.Model, or give env.mask: false."
        )


def _places(builder: Builder, element: Array) -> list[tuple[Operand, Operand]]:
    assert element.visit
    rows = [offset(builder, element.row, tile, 1) for tile in element.visit.tiles or (0,)]
    return [(operand(builder, row, INT), operand(builder, element.column, INT)) for row in rows]


def _load(builder: Builder, table: Buffer, place: tuple[Operand, Operand]) -> Scalar:
    return Scalar(builder.emit("load", table.type, *place, buffer=table))


def _sum(builder: Builder, weights: list[Scalar]) -> Scalar:
    """By halves, so that the additions overlap."""
    if len(weights) == 1:
        return weights[0]
    half = len(weights) // 2
    return binary(builder, "add", _sum(builder, weights[:half]), _sum(builder, weights[half:]))


def _is_legal(builder: Builder, words: tuple[Any, ...], action: Any) -> Any:
    if not isinstance(action, Scalar):
        return compare(
            builder,
            "ne",
            binary(builder, "and", words[action // 32], -(2**31) if action % 32 == 31 else 1 << action % 32),
            0,
        )
    word = words[0]
    for at, later in enumerate(words[1:], 1):
        word = select(builder, compare(builder, "ge", action, 32 * at), later, word)
    shifted = binary(builder, "shr", word, binary(builder, "and", action, 31))
    return compare(builder, "ne", binary(builder, "and", shifted, 1), 0)


def read(builder: Builder, element: Array) -> Any:
    assert element.visit
    table, key = element.buffer, (builder.block, element.buffer, id(element.visit))
    if not isinstance(element.column, Scalar):
        builder.rows_read.add(key)
    elif key in builder.rows_read and table.tilings > 1 and 1 < table.width <= FEW_ACTIONS:
        # The row's sums are at hand, and choosing among them is quicker than another sum.
        value = read(builder, replace(element, column=0))
        for column in range(1, table.width):
            is_wanted = compare(builder, "eq", element.column, column)
            value = select(builder, is_wanted, read(builder, replace(element, column=column)), value)
        return value
    value = _sum(builder, [_load(builder, element.buffer, place) for place in _places(builder, element)])
    if element.buffer.is_masked and element.visit.legal:
        return select(builder, _is_legal(builder, element.visit.legal, element.column), value, -math.inf)
    return value


def share_change(builder: Builder, element: Array, value: Scalar) -> None:
    """Each active weight moves by the change over the count of tilings."""
    table, places = element.buffer, _places(builder, element)
    weights = [_load(builder, table, place) for place in places]
    change = binary(builder, "sub", value, _sum(builder, weights))
    for weight, place in zip(weights, places, strict=True):
        builder.store(table, arithmetic.apply(builder, "fma", change, 1 / table.tilings, weight).operand, *place)
