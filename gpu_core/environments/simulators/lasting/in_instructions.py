"""Whether a compiled simulator keeps anything through `reset` that can bear on what the agent is told."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from gpu_core.compiler.frontend.objects.memory.columns import ITEMS
from gpu_core.compiler.frontend.objects.memory.state import Slot
from gpu_core.compiler.ir import Block, Buffer, Constant, Function, Instruction, Operand, Space
from gpu_core.compiler.ir.opcodes import Op
from gpu_core.environments.simulators.lasting.scored_state import Lasting
from gpu_core.environments.simulators.simulator_code import SimulatorCode

Elements = frozenset[tuple[Buffer, int]]  # numbers of the state, each known by its buffer and its index
Holding = Buffer | tuple[str, Operand] | None  # what holds a value: a buffer, or a variable of the named function


def lasting_in(code: SimulatorCode, slots: Sequence[Slot], agents_own: Collection[Buffer] = ()) -> Lasting:
    """Say what may outlive `reset`.

    Args:
        code: The simulator's.
        slots: Where the code keeps the object's attributes.
        agents_own: The buffers of running statistics, which belong to an agent and not to the task.
    """
    telling = _telling_loads(code, agents_own)
    # The items of a list that grows, and all in a pool, are reached only through its length or their numbers.
    deciding = [buffer for buffer in code.state if buffer.name != ITEMS or _has_one_length(buffer, slots)]
    if not _may_outlive_reset(code, slots, deciding, telling):
        return Lasting()
    written_by_step = set(code.state) & set(code.step.buffers(Space.OUTER, only_stored=True))
    return Lasting(anything=True, from_steps=_may_outlive_reset(code, slots, written_by_step, telling))


def _has_one_length(items: Buffer, slots: Sequence[Slot]) -> bool:
    """Say whether these are the items of a collection whose length is a constant, and so is not in the state."""
    for attribute in slots:
        for slot in attribute.slots():
            for option in slot.options.values():
                if option.storage and not option.buffer and items in dict(option.storage.column.buffers()):
                    return True
    return False


def _may_outlive_reset(
    code: SimulatorCode, slots: Sequence[Slot], watched: Iterable[Buffer], telling: set[int]
) -> bool:
    """Say whether a telling load may find in `watched` what was there before the last reset."""
    left = _left_by_reset(code, watched, telling)
    if left is None:
        return True
    # Where `reset` sets an attribute to None, the room for its number keeps a value that nothing reads.
    for attribute in slots:
        for slot in attribute.slots():
            if len(slot.options) > 1 and (slot.position, 0) not in left:
                left -= _elements_of(slot.buffers())
    left_buffers = {buffer for buffer, _ in left}
    for instruction in code.step.instructions():
        may_read_left = id(instruction) in telling and instruction.buffer in left_buffers
        if may_read_left and not left.isdisjoint(_touched(instruction)):
            return True
    return False


def _is_check(block: Block, blocks: dict[str, Block], fault: Buffer) -> bool:
    """Say whether a block's branch only decides if the run stops, as when a counter overflows."""
    for label in block.targets:
        target = blocks[label]
        if not target.targets and any(instruction.buffer is fault for instruction in target.instructions):
            return True
    return False


def _telling_loads(code: SimulatorCode, agents_own: Collection[Buffer]) -> set[int]:
    """Return the ids of the loads whose values can reach an output or a decision, now or in a later call."""
    writers: dict[Holding, list[tuple[str, Instruction]]] = defaultdict(list)
    scored = [buffer for buffer in code.outputs.buffers() if buffer is not code.outputs.learned_reward]
    pending: list[Holding] = [*scored, code.random]
    for function in (code.reset, code.step):
        blocks = {block.label: block for block in function.blocks}
        for block in function.blocks:
            if block.condition and not _is_check(block, blocks, code.fault):
                pending.append((function.name, block.condition))
            for instruction in block.instructions:
                written = (function.name, instruction.result) if instruction.result else instruction.buffer
                writers[written].append((function.name, instruction))

    # It works back from the outputs and the decisions, through whatever writes them.
    loads = set()
    while pending:
        holding = pending.pop()
        for function_name, instruction in writers.pop(holding, ()):
            pending += [(function_name, operand) for operand in instruction.operands]
            if instruction.operation == Op.LOAD and instruction.buffer not in agents_own:
                loads.add(id(instruction))
                pending.append(instruction.buffer)
    return loads


def _elements_of(buffers: Iterable[Buffer]) -> Elements:
    return frozenset((buffer, index) for buffer in buffers for index in range(buffer.size))


def _column_of(instruction: Instruction) -> Operand:
    """Return the index at which a load or a store goes into an outer buffer, which has only one row."""
    return instruction.operands[1]


def _touched(instruction: Instruction) -> Elements:
    """Return the elements that a load or a store may touch."""
    assert instruction.buffer
    column = _column_of(instruction)
    if isinstance(column, Constant):
        return frozenset({(instruction.buffer, int(column.value))})
    return _elements_of([instruction.buffer])


class Loop(NamedTuple):
    length: int
    following: str  # the label of the block after it


class FixedLoops:
    """A function's loops of a fixed length."""

    def __init__(self, function: Function) -> None:
        self.function = function
        self.assignments: dict[Operand, list[Instruction]] = defaultdict(list)
        for instruction in function.instructions():
            if instruction.result:
                self.assignments[instruction.result].append(instruction)
        self.by_counter: dict[Operand, Loop] = {}  # the outermost first
        for block in function.blocks:
            if not block.condition or [instruction.operation for instruction in block.instructions] != [Op.LT]:
                continue
            counter, stop = block.instructions[0].operands
            # A counter is assigned twice: before its loop, and at the end of each turn.
            if isinstance(stop, Constant) and len(self.assignments[counter]) == 2:
                self.by_counter[counter] = Loop(int(stop.value), following=block.targets[1])

    def _counters_in(self, index: Operand) -> set[Operand] | None:
        """Return the counters that an index is made from, or None if it has anything but counters and constants."""
        if isinstance(index, Constant):
            return set()
        if index in self.by_counter:
            return {index}
        assignments = self.assignments[index]
        if len(assignments) != 1 or assignments[0].operation not in (Op.ADD, Op.MUL, Op.COPY):
            return None
        counters: set[Operand] = set()
        for operand in assignments[0].operands:
            found = self._counters_in(operand)
            if found is None:
                return None
            counters |= found
        return counters

    def filled(self, state: set[Buffer]) -> dict[str, list[Buffer]]:
        """Return, by the block that follows a loop, those of these buffers that the loop has written whole."""
        stores: dict[tuple[str, Buffer], int] = defaultdict(int)
        for instruction in self.function.instructions():
            if instruction.operation != Op.STORE or instruction.buffer not in state:
                continue
            counters = self._counters_in(_column_of(instruction))
            if counters:
                loops = [loop for counter, loop in self.by_counter.items() if counter in counters]
                stores[loops[0].following, instruction.buffer] += math.prod(loop.length for loop in loops)
        filled = defaultdict(list)
        for (label, buffer), count in stores.items():
            if count >= buffer.size:
                filled[label].append(buffer)
        return filled


def _left_by_reset(code: SimulatorCode, watched: Iterable[Buffer], telling: set[int]) -> Elements | None:
    """Return what of `watched` a reset may leave as it found it, or None if it makes use of what it found."""
    state = set(code.state)
    blocks = {block.label: block for block in code.reset.blocks}
    filled = FixedLoops(code.reset).filled(state)
    first = code.reset.blocks[0].label
    # For each block: the elements that may still have their old values on entering it, by any path found so far.
    on_entry = {first: _elements_of(watched)}
    left: Elements = frozenset()
    pending = [first]
    while pending:
        block = blocks[pending.pop()]
        old = set(on_entry[block.label] - _elements_of(filled.get(block.label, ())))
        for instruction in block.instructions:
            if instruction.buffer not in state:
                continue
            if id(instruction) in telling and not old.isdisjoint(_touched(instruction)):
                return None
            if instruction.operation == Op.STORE and isinstance(_column_of(instruction), Constant):
                old -= _touched(instruction)
        if block.label == code.reset.last:
            left |= old
        for label in block.targets:
            if label not in on_entry or not old <= on_entry[label]:
                on_entry[label] = on_entry.get(label, frozenset()) | old
                pending.append(label)
    return left
