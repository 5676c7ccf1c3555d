"""Tile coding, in which a state's value is the sum of a weight from each tiling."""

from collections.abc import Sequence

from gpu_core.compiler.frontend import arithmetic
from gpu_core.compiler.frontend.arithmetic import binary, operand
from gpu_core.compiler.frontend.builder import Builder
from gpu_core.compiler.frontend.operators import Operator
from gpu_core.compiler.frontend.values import Array, Integer, Scalar
from gpu_core.compiler.ir import INT, Op, Operand


def rows_of(builder: Builder, element: Array, tiles: Sequence[Integer]) -> list[Integer]:
    """Return the rows of the buffer that hold an element's weights. With no tiles, that is the element's own."""
    return [arithmetic.offset(builder, element.row, tile, 1) for tile in tiles or (0,)]


def _places(builder: Builder, element: Array, tiles: Sequence[Integer]) -> list[tuple[Operand, Operand]]:
    rows = rows_of(builder, element, tiles)
    return [(operand(builder, row, INT), operand(builder, element.column, INT)) for row in rows]


def _sum(builder: Builder, weights: list[Scalar]) -> Scalar:
    """Add the weights by halves, so that the additions overlap."""
    if len(weights) == 1:
        return weights[0]
    half = len(weights) // 2
    return binary(builder, Operator.ADD, _sum(builder, weights[:half]), _sum(builder, weights[half:]))


def read_sum(builder: Builder, element: Array, tiles: Sequence[Integer]) -> Scalar:
    weights = [Scalar(builder.load(element.buffer, *place)) for place in _places(builder, element, tiles)]
    return _sum(builder, weights)


def share_change(builder: Builder, element: Array, tiles: Sequence[Integer], tilings: int, value: Scalar) -> None:
    """Move each of the tiles' weights by the change in their sum, over the count of tilings."""
    places = _places(builder, element, tiles)
    weights = [Scalar(builder.load(element.buffer, *place)) for place in places]
    change = binary(builder, Operator.SUB, value, _sum(builder, weights))
    for weight, place in zip(weights, places, strict=True):
        moved = arithmetic.apply(builder, Op.FMA, change, 1 / tilings, weight)
        builder.store(element.buffer, moved.operand, *place)
