"""Adding the way back to a function: the blocks that it has run, in reverse, each passing on the result's slope.

Only the blocks that have links take part. Each notes which of those ran before it. A block outside every loop runs at
most once, and leaves what the way back needs in variables. One within a loop pushes that on a *tape*.
"""

import math
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from gpu_core.compiler.ir import (
    BOOL,
    FLOAT32,
    INT,
    ZERO,
    Block,
    Buffer,
    Constant,
    Function,
    Op,
    Operand,
    Space,
    Variable,
    constant,
)
from gpu_core.compiler.ir.passes.gradients.activity import GivenSlopes, Holder, find_active
from gpu_core.compiler.ir.passes.gradients.linearising import Element, LinearBlock, Lineariser, Link, Place
from gpu_core.compiler.ir.passes.gradients.writing import NOUGHT, Writer

LONGEST_TAPE = 2**15  # words. A GPU sets that much aside for every thread that it can hold
MOST_KNOWN_ROUNDS = 2**12  # a loop with a higher bound is taken to have no real one
GUESSED_ROUNDS = 32  # of such a loop
TAPE_FOR_UNKNOWN_LOOPS = 2**11  # words beyond that guess
MOST_CLEARED_IN_LINE = 32  # elements of an array
NONE_YET = 0  # in place of a block's number


class Wanted(NamedTuple):
    """What a gradient is taken of.

    Attributes:
        inputs: The buffer in whose elements the slopes are taken.
        slopes: One like it, to whose elements they are added.
        scale: A float32 by which they are multiplied first.
        refused: As `find_active` takes it.
        fault, full_tape: The buffer that takes a site's number, and the site for loops that outrun the tape.
    """

    inputs: Buffer
    slopes: Buffer
    scale: Operand
    refused: Mapping[Buffer, str]
    fault: Buffer
    full_tape: Constant


def _predecessors(function: Function) -> dict[str, list[str]]:
    found = defaultdict(list)
    for block in function.blocks:
        for target in block.targets:
            found[target].append(block.label)
    return found


def most_runs(function: Function) -> dict[str, float]:
    """Return how often each block that lies within a loop may run. Where a loop has no bound, it is a guess."""
    order = {block.label: place for place, block in enumerate(function.blocks)}
    predecessors = _predecessors(function)
    runs: dict[str, float] = {}
    for header in function.blocks:
        if header.most_rounds is None:
            continue
        # The blocks that go back to a loop's top were made after it, and the one that enters it was made before.
        waiting = [label for label in predecessors[header.label] if order[label] >= order[header.label]]
        body = {header.label}
        while waiting:
            label = waiting.pop()
            if label not in body:
                body.add(label)
                waiting += predecessors[label]
        rounds = header.most_rounds if header.most_rounds <= MOST_KNOWN_ROUNDS else GUESSED_ROUNDS
        for label in body:
            runs[label] = runs.get(label, 1) * (rounds + 1)
    return runs


def _latest_before(function: Function, numbers: Mapping[str, int]) -> dict[str, set[int]]:
    """Return, for the start of each block, the numbered blocks of which one was the last to run."""
    latest: dict[str, set[int]] = {block.label: set() for block in function.blocks}
    latest[function.blocks[0].label].add(NONE_YET)
    is_settled = False
    while not is_settled:
        is_settled = True
        for block in function.blocks:
            after = {numbers[block.label]} if block.label in numbers else latest[block.label]
            for target in block.targets:
                if not after <= latest[target]:
                    latest[target] |= after
                    is_settled = False
    return latest


class _Tape:
    """A stack of words. Once it is full, pushes overwrite its spare end, and the way back is not taken."""

    def __init__(self, writer: Writer, words: int, spare: int) -> None:
        self.writer = writer
        self.words = constant(words, INT)
        self.buffer = Buffer(writer.name(), INT, Space.LOCAL, size=max(1, words + spare))
        self.top = writer.variable(INT)
        self.is_full = writer.variable(BOOL)

    def start(self) -> None:
        self.writer.assign(self.top, ZERO)
        self.writer.assign(self.is_full, constant(False, BOOL))

    def _above_top(self, count: int) -> Variable:
        return self.writer.emit(Op.ADD, INT, self.top, constant(count, INT))

    def push(self, variables: list[Variable]) -> None:
        writer = self.writer
        for place, variable in enumerate(variables):
            word = variable if variable.type == INT else writer.emit(Op.BITCAST, INT, variable)
            writer.store(self.buffer, ZERO, self._above_top(place), word)
        top = self._above_top(len(variables))
        is_past_end = writer.emit(Op.LT, BOOL, self.words, top)
        writer.assign(self.is_full, writer.emit(Op.OR, BOOL, self.is_full, is_past_end))
        writer.assign(self.top, writer.emit(Op.SELECT, INT, is_past_end, self.words, top))

    def pop(self, variables: list[Variable]) -> None:
        writer = self.writer
        writer.assign(self.top, self._above_top(-len(variables)))
        for place, variable in enumerate(variables):
            word = writer.emit(Op.LOAD, INT, ZERO, self._above_top(place), buffer=self.buffer)
            writer.assign(variable, word if variable.type == INT else writer.emit(Op.BITCAST, FLOAT32, word))


class _Adjoints:
    """For each active number, the slope of the result in it, as far as the way back has come."""

    def __init__(self, writer: Writer, wanted: Wanted) -> None:
        self.writer = writer
        self.inputs = wanted.inputs
        self.of_variables: dict[Variable, Variable] = {}
        self.of_buffers = {wanted.inputs: wanted.slopes}

    def _variable(self, variable: Variable) -> Variable:
        if variable not in self.of_variables:
            self.of_variables[variable] = self.writer.variable(FLOAT32)
        return self.of_variables[variable]

    def _buffer(self, buffer: Buffer) -> Buffer:
        if buffer not in self.of_buffers:
            self.of_buffers[buffer] = Buffer(self.writer.name(), FLOAT32, Space.LOCAL, size=buffer.size)
        return self.of_buffers[buffer]

    def read(self, place: Place) -> Operand:
        if isinstance(place, Element):
            return self.writer.emit(Op.LOAD, FLOAT32, place.row, place.column, buffer=self._buffer(place.buffer))
        return self.writer.emit(Op.COPY, FLOAT32, self._variable(place))

    def write(self, place: Place, slope: Operand) -> None:
        if isinstance(place, Element):
            self.writer.store(self._buffer(place.buffer), place.row, place.column, slope)
        else:
            self.writer.assign(self._variable(place), slope)

    def pass_back(self, link: Link) -> None:
        """What the target held before this assignment has no part in the slope that it has gathered since."""
        gathered = self.read(link.target)
        self.write(link.target, NOUGHT)
        for source, slope in link.slopes.items():
            self.write(source, self.writer.plus(self.read(source), self.writer.times(gathered, slope)))

    def clear_all(self) -> None:
        for adjoint in self.of_variables.values():
            self.writer.assign(adjoint, NOUGHT)
        for buffer, adjoints in self.of_buffers.items():
            if buffer is not self.inputs:
                self._clear(adjoints)

    def _clear(self, adjoints: Buffer) -> None:
        writer = self.writer
        if adjoints.size <= MOST_CLEARED_IN_LINE:
            for column in range(adjoints.size):
                writer.store(adjoints, ZERO, constant(column, INT), NOUGHT)
            return
        at = writer.variable(INT)
        writer.assign(at, ZERO)
        loop = writer.new_block()
        after = writer.new_block()
        writer.block.targets = (loop.label,)
        writer.block = loop
        writer.store(adjoints, ZERO, at, NOUGHT)
        writer.assign(at, writer.emit(Op.ADD, INT, at, constant(1, INT)))
        writer.branch(writer.emit(Op.LT, BOOL, at, constant(adjoints.size, INT)), loop, after)
        writer.block = after


class _Reverser:
    def __init__(self, function: Function, given: GivenSlopes, active: set[Holder], wanted: Wanted) -> None:
        self.function = function
        self.wanted = wanted
        self.writer = Writer()
        lineariser = Lineariser(function, given, active, self.writer)
        self.forward = {block.label: lineariser.linearise(block) for block in function.blocks}
        self.linked = [linear for linear in self.forward.values() if linear.links]
        self.numbers = {linear.block.label: number for number, linear in enumerate(self.linked, 1)}
        self.before = _latest_before(function, self.numbers)
        self.runs = most_runs(function)
        self.latest = self.writer.variable(INT)
        self.came_from = {label: self.writer.variable(INT) for label in self.numbers}
        self.tape = self._make_tape()
        self.adjoints = _Adjoints(self.writer, wanted)
        self.backward = {number: self.writer.new_block() for number in (NONE_YET, *self.numbers.values())}

    def _taped(self, linear: LinearBlock) -> list[Variable]:
        label = linear.block.label
        if label not in self.runs:
            return []
        return linear.needed() + ([self.came_from[label]] if len(self.before[label]) > 1 else [])

    def _make_tape(self) -> _Tape:
        counts = {linear.block.label: len(self._taped(linear)) for linear in self.linked}
        words = sum(count * self.runs[label] for label, count in counts.items() if count)
        if words and any((block.most_rounds or 0) > MOST_KNOWN_ROUNDS for block in self.function.blocks):
            words += TAPE_FOR_UNKNOWN_LOOPS
        return _Tape(self.writer, min(math.ceil(words), LONGEST_TAPE), spare=max(counts.values()))

    def _go_back_to(self, number: Operand, choices: set[int]) -> None:
        """End the block in hand by going to the way back through the block with that number."""
        *others, last = [self.backward[choice] for choice in sorted(choices or {NONE_YET})]
        for choice, block in zip(sorted(choices), others, strict=False):
            otherwise = self.writer.new_block()
            self.writer.branch(self.writer.emit(Op.EQ, BOOL, number, constant(choice, INT)), block, otherwise)
            self.writer.block = otherwise
        self.writer.block.targets = (last.label,)

    def _add_both_ways(self, linear: LinearBlock) -> None:
        writer = self.writer
        label = linear.block.label
        taped = self._taped(linear)
        writer.block = linear.block
        writer.assign(self.came_from[label], self.latest)
        writer.assign(self.latest, constant(self.numbers[label], INT))
        if taped:
            self.tape.push(taped)

        writer.block = self.backward[self.numbers[label]]
        if taped:
            self.tape.pop(taped)
        for link in reversed(linear.links):
            self.adjoints.pass_back(link)
        self._go_back_to(self.came_from[label], self.before[label])

    def _turn_round(self) -> None:
        """Go on from the function's end."""
        writer = self.writer
        last = self.function.last
        failed = writer.new_block()
        turned = writer.new_block()
        writer.block = self.forward[last].block
        writer.branch(self.tape.is_full, failed, turned)
        writer.block = failed
        writer.store(self.wanted.fault, ZERO, ZERO, self.wanted.full_tape)
        writer.block = turned
        self.adjoints.clear_all()
        assert self.function.result
        self.adjoints.write(self.function.result, self.wanted.scale)
        self._go_back_to(self.latest, {self.numbers[last]} if last in self.numbers else self.before[last])

    def reverse(self) -> Function:
        function = self.function
        writer = self.writer
        for linear in self.linked:
            self._add_both_ways(linear)
        self._turn_round()
        entry = writer.block = Block(writer.name(), targets=(function.blocks[0].label,))
        writer.assign(self.latest, constant(NONE_YET, INT))
        self.tape.start()
        blocks = [entry, *(linear.block for linear in self.forward.values()), *writer.blocks]
        return Function(function.name, function.parameters, blocks, last=self.backward[NONE_YET].label)


def with_way_back(function: Function, given: GivenSlopes, wanted: Wanted) -> Function:
    """Return a function that does as this one does, and then adds up the slopes of its result, which it drops.

    Raises NoGradient where there are none.
    """
    active = find_active(function, given, wanted.inputs, wanted.refused)
    return _Reverser(function, given, active, wanted).reverse()
