"""How the results of a translated function depend on what it reads.

Each analysis ignores the order of instructions, and treats a local array as one variable. It can therefore say no of
a function that has the property, but never yes of one that lacks it.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from enum import IntEnum
from typing import Any

from gpu_core.compiler.ir import Buffer, Constant, Function, Instruction, Operand, Variable

Marks = dict[Variable | Buffer, Any]  # what is known of each. One that is missing depends on nothing of interest


def loaded_buffers(function: Function) -> set[Buffer]:
    return {load.buffer for load in _accesses(function, "load") if load.buffer}


def stored_buffers(function: Function) -> set[Buffer]:
    return {store.buffer for store in _accesses(function, "store") if store.buffer}


def _accesses(function: Function, operation: str) -> Iterator[Instruction]:
    return (instruction for instruction in function.instructions() if instruction.operation == operation)


def _definitions(function: Function) -> dict[Operand, Instruction]:
    """Find the variables that are assigned in only one place, and the instruction that does so."""
    assignments = [instruction for instruction in function.instructions() if instruction.result]
    counts = Counter(instruction.result for instruction in assignments)
    return {found.result: found for found in assignments if found.result and counts[found.result] == 1}


def _row_test(function: Function, row: Variable, rows: int) -> Callable[[Operand], bool]:
    """Make a test of whether an operand is that row, in any of several tables that have `rows` each."""
    definitions = _definitions(function)

    def is_whole_tables(operand: Operand) -> bool:
        if isinstance(operand, Constant):
            return bool(operand.value % rows == 0)
        definition = definitions.get(operand)
        if definition and definition.operation == "add":
            return all(map(is_whole_tables, definition.operands))
        return bool(definition and definition.operation == "mul" and is_whole_tables(definition.operands[1]))

    def is_row(operand: Operand) -> bool:
        definition = definitions.get(operand)
        if definition is None or definition.operation != "add":
            return operand == row
        return is_whole_tables(definition.operands[0]) and is_row(definition.operands[1])

    return is_row


def keeps_to_row(function: Function, operation: str, buffers: Collection[Buffer], row: Variable, rows: int) -> bool:
    """Tell whether every "load" or every "store" of these buffers is in that one row."""
    is_row = _row_test(function, row, rows)
    return all(is_row(access.operands[0]) for access in _accesses(function, operation) if access.buffer in buffers)


def _spread(function: Function, marks: Marks, mark_of: Callable[[Instruction], Any], join: Callable[..., Any]) -> None:
    """Mark what each instruction writes, until no mark changes."""
    has_changed = True
    while has_changed:
        has_changed = False
        for instruction in function.instructions():
            target = instruction.result or instruction.buffer
            mark = mark_of(instruction)
            if target is None or mark is None:
                continue
            joined = join(marks[target], mark) if target in marks else mark
            has_changed |= joined != marks.get(target)
            marks[target] = joined


def _branches_on_marks(function: Function, marks: Marks, fault: Buffer) -> bool:
    """Tell whether anything marked decides a branch. A check does not count, since it only stops the run."""
    failures = {
        block.label for block in function.blocks if block.instructions and block.instructions[-1].buffer is fault
    }
    choices = [block for block in function.blocks if failures.isdisjoint(block.targets)]
    return any(block.condition in marks for block in choices)


class Degree(IntEnum):
    CONSTANT = 0
    LINEAR = 1
    OTHER = 2


def _degree_of(instruction: Instruction, degrees: list[Degree]) -> Degree:
    """Work out the degree of an arithmetic result from those of its operands."""
    operation = instruction.operation
    if not any(degrees):
        return Degree.CONSTANT
    if operation in ("add", "sub", "neg", "copy"):
        return max(degrees)
    if operation == "convert" and instruction.result and instruction.result.type.kind == "f":
        return degrees[0]
    is_scaled = operation in ("mul", "fma") and not all(degrees[:2])
    is_divided = operation == "div" and not degrees[1]
    is_chosen = operation == "select" and not degrees[0]
    return max(degrees) if is_scaled or is_divided or is_chosen else Degree.OTHER


def is_linear_in_row(function: Function, output: Buffer, row: Variable, rows: int, fault: Buffer) -> bool:
    """Tell whether the output is a constant plus multiples of what tables hold in a row.

    It may depend on none of the function's parameters in any other way.
    """
    is_row = _row_test(function, row, rows)
    marks: Marks = dict.fromkeys(function.parameters, Degree.OTHER)

    def mark_of(instruction: Instruction) -> Degree | None:
        degrees = [marks.get(operand, Degree.CONSTANT) for operand in instruction.operands]  # type: ignore[arg-type]
        if instruction.buffer is None:
            return _degree_of(instruction, degrees) or None
        if instruction.operation == "load" and is_row(instruction.operands[0]) and not degrees[1]:
            return Degree.LINEAR
        if any(degrees[:2]):  # the place itself varies
            return Degree.OTHER
        return marks.get(instruction.buffer) if instruction.operation == "load" else degrees[2] or None

    _spread(function, marks, mark_of, max)
    return marks.get(output) != Degree.OTHER and not _branches_on_marks(function, marks, fault)


# A number's mark is the column of the source that it depends on, or MIXED. An array's is ALIGNED or MIXED.
ALIGNED = "each column depends only on the same column of the source"
MIXED = "it may depend on several columns"


def _joined(first: Any, second: Any) -> Any:
    return first if first == second else MIXED


def keeps_columns_apart(function: Function, output: Buffer, source: Buffer, fault: Buffer) -> bool:
    """Tell whether each column of the output depends on no column of the source but its own."""
    definitions = _definitions(function)
    marks: Marks = {source: ALIGNED}

    def mark_of(instruction: Instruction) -> Any:
        operands, buffer = instruction.operands, instruction.buffer
        columns = {marks[operand] for operand in operands if operand in marks}
        if instruction.operation == "load" and buffer in marks:
            columns.add(operands[1] if marks[buffer] == ALIGNED else MIXED)
        if len(columns) != 1:
            return MIXED if columns else None
        column = columns.pop()
        if instruction.operation == "store":
            return ALIGNED if column == operands[1] else MIXED
        # A variable with several assignments may carry a value into a loop's next round, which has another column.
        return MIXED if isinstance(column, Variable) and instruction.result not in definitions else column

    _spread(function, marks, mark_of, _joined)
    return marks.get(output) != MIXED and not _branches_on_marks(function, marks, fault)
