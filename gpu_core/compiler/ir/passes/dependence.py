"""How the results of a translated function depend on what it reads.

Each analysis ignores the order of instructions, and treats a local array as one variable. It can therefore say no of
a function that has the property, but never yes of one that lacks it.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from enum import Enum, IntEnum, auto
from typing import TypeVar

from gpu_core.compiler.ir import Buffer, Constant, Function, Instruction, Op, Operand, Variable

Mark = TypeVar("Mark")
# What is known of each variable and buffer. One that is missing depends on nothing of interest.
Marks = dict[Operand | Buffer, Mark]


def loaded_buffers(function: Function) -> set[Buffer]:
    return {load.buffer for load in _accesses(function, Op.LOAD) if load.buffer}


def stored_buffers(function: Function) -> set[Buffer]:
    return {store.buffer for store in _accesses(function, Op.STORE) if store.buffer}


def _accesses(function: Function, operation: Op) -> Iterator[Instruction]:
    return (instruction for instruction in function.instructions() if instruction.operation == operation)


def _definitions(function: Function) -> dict[Operand, Instruction]:
    """Find the variables that are assigned in only one place, and the instruction that does so."""
    counts = Counter(instruction.result for instruction in function.instructions())
    definitions: dict[Operand, Instruction] = {}
    for instruction in function.instructions():
        if instruction.result and counts[instruction.result] == 1:
            definitions[instruction.result] = instruction
    return definitions


def _row_test(function: Function, row: Variable, rows: int) -> Callable[[Operand], bool]:
    """Make a test of whether an operand is that row, in any of several tables that have `rows` each."""
    definitions = _definitions(function)

    def is_whole_tables(operand: Operand) -> bool:
        if isinstance(operand, Constant):
            return bool(operand.value % rows == 0)
        definition = definitions.get(operand)
        if definition is not None and definition.operation == Op.ADD:
            return all(map(is_whole_tables, definition.operands))
        if definition is None or definition.operation != Op.MUL:
            return False
        return is_whole_tables(definition.operands[1])

    def is_row(operand: Operand) -> bool:
        definition = definitions.get(operand)
        if definition is None or definition.operation != Op.ADD:
            return operand == row
        return is_whole_tables(definition.operands[0]) and is_row(definition.operands[1])

    return is_row


def keeps_to_row(function: Function, operation: Op, buffers: Collection[Buffer], row: Variable, rows: int) -> bool:
    """Tell whether every load, or every store, of these buffers is in that one row."""
    is_row = _row_test(function, row, rows)
    return all(is_row(access.operands[0]) for access in _accesses(function, operation) if access.buffer in buffers)


def _spread(
    function: Function,
    marks: Marks[Mark],
    mark_of: Callable[[Instruction], Mark | None],
    join: Callable[[Mark, Mark], Mark],
) -> None:
    """Mark what each instruction writes, until no mark changes."""
    has_changed = True
    while has_changed:
        has_changed = False
        for instruction in function.instructions():
            target = instruction.result or instruction.buffer
            mark = mark_of(instruction)
            if target is None or mark is None:
                continue
            if target in marks:
                mark = join(marks[target], mark)
            if mark != marks.get(target):
                marks[target] = mark
                has_changed = True


def _branches_on_marks(function: Function, marks: Marks[Mark], fault: Buffer) -> bool:
    """Tell whether anything marked decides a branch. A check does not count, since it only stops the run."""
    failures = set()
    for block in function.blocks:
        if block.instructions and block.instructions[-1].buffer is fault:
            failures.add(block.label)
    choices = [block for block in function.blocks if failures.isdisjoint(block.targets)]
    return any(block.condition in marks for block in choices)


class Degree(IntEnum):
    """How a number depends on what the tables hold in one row."""

    CONSTANT = 0
    LINEAR = 1
    OTHER = 2


def _degree_of(instruction: Instruction, degrees: list[Degree]) -> Degree:
    """Work out the degree of an arithmetic result from those of its operands."""
    if all(degree == Degree.CONSTANT for degree in degrees):
        return Degree.CONSTANT
    match instruction.operation:
        case Op.ADD | Op.SUB | Op.NEG | Op.COPY:
            keeps_degree = True
        case Op.CONVERT:
            keeps_degree = instruction.result is not None and instruction.result.type.kind == "f"
        case Op.MUL | Op.FMA:
            keeps_degree = Degree.CONSTANT in degrees[:2]  # one of the factors
        case Op.DIV:
            keeps_degree = degrees[1] == Degree.CONSTANT  # the divisor
        case Op.SELECT:
            keeps_degree = degrees[0] == Degree.CONSTANT  # the condition
        case _:
            keeps_degree = False
    return max(degrees) if keeps_degree else Degree.OTHER


def is_linear_in_row(function: Function, output: Buffer, row: Variable, rows: int, fault: Buffer) -> bool:
    """Tell whether the output is a constant plus multiples of what tables hold in a row.

    It may depend on none of the function's parameters in any other way.
    """
    is_row = _row_test(function, row, rows)
    marks: Marks[Degree] = dict.fromkeys(function.parameters, Degree.OTHER)

    def degree_of(instruction: Instruction) -> Degree:
        degrees = [marks.get(operand, Degree.CONSTANT) for operand in instruction.operands]
        if instruction.buffer is None:
            return _degree_of(instruction, degrees)
        is_load = instruction.operation == Op.LOAD
        if is_load and is_row(instruction.operands[0]) and degrees[1] == Degree.CONSTANT:
            return Degree.LINEAR
        if any(degree != Degree.CONSTANT for degree in degrees[:2]):  # the place itself varies
            return Degree.OTHER
        if is_load:
            return marks.get(instruction.buffer, Degree.CONSTANT)
        return degrees[2]

    def mark_of(instruction: Instruction) -> Degree | None:
        degree = degree_of(instruction)
        return None if degree == Degree.CONSTANT else degree

    _spread(function, marks, mark_of, max)
    return marks.get(output) != Degree.OTHER and not _branches_on_marks(function, marks, fault)


class Columns(Enum):
    """How an array, or a number that has no one column, depends on the columns of a source."""

    ALIGNED = auto()  # each of its columns depends only on the same column of the source
    MIXED = auto()  # it may depend on several


# A number's mark is the one column of the source that it depends on, or MIXED. An array's is ALIGNED or MIXED.
ColumnMark = Operand | Columns


def _joined(first: ColumnMark, second: ColumnMark) -> ColumnMark:
    return first if first == second else Columns.MIXED


def keeps_columns_apart(function: Function, output: Buffer, source: Buffer, fault: Buffer) -> bool:
    """Tell whether each column of the output depends on no column of the source but its own."""
    definitions = _definitions(function)
    marks: Marks[ColumnMark] = {source: Columns.ALIGNED}

    def mark_of(instruction: Instruction) -> ColumnMark | None:
        operands = instruction.operands
        buffer = instruction.buffer
        columns = {marks[operand] for operand in operands if operand in marks}
        if instruction.operation == Op.LOAD and buffer in marks:
            columns.add(operands[1] if marks[buffer] == Columns.ALIGNED else Columns.MIXED)
        if not columns:
            return None
        if len(columns) > 1:
            return Columns.MIXED
        column = columns.pop()
        if instruction.operation == Op.STORE:
            return Columns.ALIGNED if column == operands[1] else Columns.MIXED
        # A variable with several assignments may carry a value into a loop's next round, which has another column.
        if isinstance(column, Variable) and instruction.result not in definitions:
            return Columns.MIXED
        return column

    _spread(function, marks, mark_of, _joined)
    return marks.get(output) != Columns.MIXED and not _branches_on_marks(function, marks, fault)
