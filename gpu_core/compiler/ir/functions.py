"""Instructions, the blocks that hold them, and the functions that hold the blocks."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from gpu_core.compiler.ir.buffers import Buffer, Space
from gpu_core.compiler.ir.locations import SourceLine
from gpu_core.compiler.ir.opcodes import Op
from gpu_core.compiler.ir.operands import Operand, Variable


class Instruction(NamedTuple):
    """One operation. `Op` says which operands each takes, and `verifier` has their types."""

    operation: Op
    result: Variable | None
    operands: tuple[Operand, ...]
    buffer: Buffer | None = None
    source: SourceLine | None = None  # None where no code of the user's led to it


@dataclass(eq=False)
class Block:
    """A run of instructions. It ends by going to its one target, to one of two by `condition`, or by returning."""

    label: str
    instructions: list[Instruction] = field(default_factory=list)
    condition: Operand | None = None
    targets: tuple[str, ...] = ()  # labels. Of two, the first is for a condition that is true
    stays_a_loop: bool = False  # it begins a loop that LLVM is asked not to unroll
    most_rounds: float | None = None  # of the loop that it begins, which may be infinite; None where it begins none


@dataclass
class Function:
    """A function, which begins in the first of its blocks."""

    name: str
    parameters: list[Variable]
    blocks: list[Block]
    result: Variable | None = None
    last: str = ""  # the block in which it ends, unless a check fails

    def instructions(self) -> Iterator[Instruction]:
        for block in self.blocks:
            yield from block.instructions

    def variables(self) -> list[Variable]:
        """Return the variables that are assigned, not counting the parameters."""
        results = (instruction.result for instruction in self.instructions() if instruction.result)
        return list(dict.fromkeys(results))

    def buffers(self, space: Space, only_stored: bool = False) -> list[Buffer]:
        """Return the buffers of that space which the function uses, in the order of their first use."""
        found: dict[Buffer, None] = {}
        for instruction in self.instructions():
            if instruction.buffer is None or instruction.buffer.space != space:
                continue
            if instruction.operation == Op.STORE or not only_stored:
                found[instruction.buffer] = None
        return list(found)
