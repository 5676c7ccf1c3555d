"""What is known of a simulator's state while the agent is at it: its tiles, and its legal actions."""

from dataclasses import dataclass, field

from gpu_core.compiler.frontend.arithmetic import LEAST, binary, compare, select
from gpu_core.compiler.frontend.builder import Builder
from gpu_core.compiler.frontend.operators import Comparison, Operator
from gpu_core.compiler.frontend.values import Integer, Scalar, Truth, Value
from gpu_core.compiler.ir import Block, Buffer

WORD_BITS = 32


@dataclass(eq=False)
class Visit:
    """It travels as the note of the state's number, so it is lost once that is stored or computed with."""

    tiles: tuple[Integer, ...]  # its row in each tiling; none where there is one tiling, and its number is its row
    legal: tuple[Integer, ...]  # a bit for each action, in words; none where that is not known
    rows_read: set[tuple[Block, Buffer]] = field(default_factory=set)  # the tables read at it, and in which blocks

    def is_legal(self, builder: Builder, action: Integer) -> Truth:
        if not isinstance(action, Scalar):
            position, bit = divmod(action, WORD_BITS)
            mask = LEAST if bit == WORD_BITS - 1 else 1 << bit  # the top bit is the sign
            return compare(builder, Comparison.NE, binary(builder, Operator.AND, self.legal[position], mask), 0)
        word = self.legal[0]
        for position in range(1, len(self.legal)):
            is_later = compare(builder, Comparison.GE, action, WORD_BITS * position)
            word = select(builder, is_later, self.legal[position], word)
        shifted = binary(builder, Operator.SHR, word, binary(builder, Operator.AND, action, WORD_BITS - 1))
        return compare(builder, Comparison.NE, binary(builder, Operator.AND, shifted, 1), 0)


def visit_of(state: Value) -> Visit | None:
    """Return what came with a state's number, if anything."""
    if isinstance(state, Scalar) and isinstance(state.note, Visit):
        return state.note
    return None
