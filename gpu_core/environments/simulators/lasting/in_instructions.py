"""Whether a compiled simulator keeps anything through `reset` that can bear on what the agent is told."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from gpu_core.compiler.frontend.objects.state import Slot
from gpu_core.compiler.ir import Block, Buffer, Constant, Function, Instruction, Operand
from gpu_core.environments.simulators.lasting.scored_state import Lasting

if TYPE_CHECKING:
    from gpu_core.environments.simulators.compiling import SimulatorCode

Elements = frozenset[tuple[Buffer, int]]


def _is_check(block: Block, blocks: dict[str, Block], fault: Buffer) -> bool:
    """Whether its branch only decides if the run stops, as when a counter overflows."""
    endings = [blocks[label] for label in block.targets if not blocks[label].targets]
    return any(instruction.buffer is fault for ending in endings for instruction in ending.instructions)


def _telling_loads(code: "SimulatorCode") -> set[int]:
    """Returns the ids of the loads whose values can reach an output or a decision, now or in a later call."""
    makers: dict[object, list[tuple[str, Instruction]]] = defaultdict(list)  # by buffer, or by function and variable
    pending: list[object] = [*code.outputs.buffers(), code.random]
    for function in (code.reset, code.step):
        blocks = {block.label: block for block in function.blocks}
        for block in function.blocks:
            if block.condition and not _is_check(block, blocks, code.fault):
                pending.append((function.name, block.condition))
            for instruction in block.instructions:
                made = (function.name, instruction.result) if instruction.result else instruction.buffer
                makers[made].append((function.name, instruction))
    loads = set()
    while pending:
        for name, instruction in makers.pop(pending.pop(), ()):
            pending += [(name, operand) for operand in instruction.operands]
            if instruction.operation == "load":
                loads.add(id(instruction))
                pending.append(instruction.buffer)
    return loads


def _elements_of(buffers: Iterable[Buffer]) -> Elements:
    return frozenset((buffer, index) for buffer in buffers for index in range(buffer.size))


def _touched(instruction: Instruction) -> Elements:
    assert instruction.buffer
    column = instruction.operands[1]
    if isinstance(column, Constant):
        return frozenset({(instruction.buffer, int(column.value))})
    return _elements_of([instruction.buffer])


def _filled_by_loops(function: Function, state: set[Buffer]) -> dict[str, list[Buffer]]:
    """Returns, by the block that follows a loop of a fixed length, the arrays that the loop has written whole."""
    sources: dict[Operand, list[Instruction]] = defaultdict(list)
    for instruction in function.instructions():
        if instruction.result:
            sources[instruction.result].append(instruction)
    loops = {}  # by counter, the outermost first: the length, and the block that follows
    for block in function.blocks:
        if block.condition and [instruction.operation for instruction in block.instructions] == ["lt"]:
            counter, stop = block.instructions[0].operands
            if isinstance(stop, Constant) and len(sources[counter]) == 2:
                loops[counter] = int(stop.value), block.targets[1]

    def counters_in(index: Operand) -> set[Operand | None]:
        """None stands for anything that is neither a counter nor a constant."""
        if isinstance(index, Constant):
            return set()
        if index in loops:
            return {index}
        if len(sources[index]) != 1 or sources[index][0].operation not in ("add", "mul", "copy"):
            return {None}
        return {counter for operand in sources[index][0].operands for counter in counters_in(operand)}

    written: dict[tuple[str, Buffer], int] = defaultdict(int)
    for instruction in function.instructions():
        if instruction.operation == "store" and instruction.buffer and instruction.buffer in state:
            counters = counters_in(instruction.operands[1])
            if counters and None not in counters:
                around = [loop for counter, loop in loops.items() if counter in counters]
                written[around[0][1], instruction.buffer] += math.prod(length for length, _ in around)
    filled = defaultdict(list)
    for (label, buffer), count in written.items():
        if count >= buffer.size:
            filled[label].append(buffer)
    return filled


def _through_reset(code: "SimulatorCode", watched: Iterable[Buffer], telling: set[int]) -> Elements | None:
    """Returns what of `watched` a reset may leave as it found it, or None if it makes use of what it found."""
    state = set(code.state)
    blocks = {block.label: block for block in code.reset.blocks}
    filled = _filled_by_loops(code.reset, state)
    first = code.reset.blocks[0].label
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
            if instruction.operation == "store" and isinstance(instruction.operands[1], Constant):
                old -= _touched(instruction)
        if block.label == code.reset.last:
            left |= old
        for label in block.targets:
            if label not in on_entry or not old <= on_entry[label]:
                on_entry[label] = on_entry.get(label, frozenset()) | old
                pending.append(label)
    return left


def _may_outlive_reset(code: "SimulatorCode", slots: Sequence[Slot], watched: Iterable[Buffer]) -> bool:
    telling = _telling_loads(code)
    left = _through_reset(code, watched, telling)
    if left is None:
        return True
    # Where `reset` sets an attribute to None, the room for its number keeps a value that nothing reads.
    for slot in (part for attribute in slots for part in attribute.slots()):
        if len(slot.options) > 1 and (slot.position, 0) not in left:
            left -= _elements_of(slot.buffers())
    buffers = {buffer for buffer, _ in left}
    loads = (load for load in code.step.instructions() if id(load) in telling and load.buffer in buffers)
    return any(not left.isdisjoint(_touched(load)) for load in loads)


def lasting_in(code: "SimulatorCode", slots: Sequence[Slot]) -> Lasting:
    if not _may_outlive_reset(code, slots, code.state):
        return Lasting()
    stepped = set(code.state) & set(code.step.buffers("outer", only_stored=True))
    return Lasting(anything=True, from_steps=_may_outlive_reset(code, slots, stepped))
