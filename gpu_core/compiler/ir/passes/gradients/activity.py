"""Finding the numbers that lie between a function's inputs and its result, and so need a derivative."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from gpu_core.compiler.ir import Buffer, Function, Instruction, Op, Operand, SourceLine, Space, Variable

Holder = Variable | Buffer  # the elements of an array are not told apart
# For a variable that copies a value whose derivative is known: each argument, with the value's slope in it.
GivenSlopes = Mapping[Variable, tuple[tuple[Operand, Operand], ...]]

# The slope of any other operation is 0 wherever it has one.
SMOOTH = frozenset(
    {Op.ADD, Op.SUB, Op.MUL, Op.DIV, Op.REM, Op.NEG, Op.ABS, Op.SQRT, Op.FMA, Op.MAX, Op.SELECT, Op.CONVERT, Op.COPY}
)


class NoGradient(Exception):
    """The function cannot be differentiated. `source` is the user's line, where one is to blame."""

    def __init__(self, cause: str, source: SourceLine | None = None) -> None:
        super().__init__(cause)
        self.source = source


class Independent(NoGradient):
    """Its result does not depend on the inputs."""


def written_by(instruction: Instruction) -> Holder | None:
    """Return the float variable, or the function's own array of floats, that an instruction writes."""
    written = instruction.result
    if written:
        return written if written.type.kind == "f" else None
    buffer = instruction.buffer
    if instruction.operation == Op.STORE and buffer and buffer.space == Space.LOCAL and buffer.type.kind == "f":
        return buffer
    return None


def read_by(instruction: Instruction, given: GivenSlopes) -> list[Holder]:
    """Return those in which what it writes may have a slope."""
    operands: Iterable[Operand] = ()
    if instruction.result and instruction.result in given:
        operands = [argument for argument, _ in given[instruction.result]]
    elif instruction.operation == Op.LOAD:
        assert instruction.buffer
        return [instruction.buffer]
    elif instruction.operation in SMOOTH or instruction.operation == Op.STORE:
        operands = instruction.operands
    return [operand for operand in operands if isinstance(operand, Variable) and operand.type.kind == "f"]


def _reached(firsts: Iterable[Holder], links: Mapping[Holder, set[Holder]]) -> set[Holder]:
    reached = set(firsts)
    waiting = list(reached)
    while waiting:
        new = links.get(waiting.pop(), set()) - reached
        reached |= new
        waiting += new
    return reached


def find_active(function: Function, given: GivenSlopes, inputs: Buffer, refused: Mapping[Buffer, str]) -> set[Holder]:
    """Return all that depends on the inputs, and that the result depends on.

    Args:
        function, given, inputs: What is differentiated, the slopes that are known, and what they are taken in.
        refused: Buffers in which the result may have no slope, each with the cause.
    """
    causes: dict[Holder, set[Holder]] = defaultdict(set)
    effects: dict[Holder, set[Holder]] = defaultdict(set)
    for instruction in function.instructions():
        if written := written_by(instruction):
            for read in read_by(instruction, given):
                causes[written].add(read)
                effects[read].add(written)
    varied = _reached([inputs], effects)
    useful = _reached([function.result] if function.result else [], causes)

    for instruction in function.instructions():
        if instruction.operation == Op.BITCAST and instruction.operands[0] in varied:
            raise NoGradient("this works on the bits of a float, which have no slope", instruction.source)
        if instruction.buffer and instruction.buffer in refused and instruction.result in useful:
            raise NoGradient(refused[instruction.buffer], instruction.source)
    if inputs not in useful:
        raise Independent("the result does not depend on the inputs")
    return varied & useful
