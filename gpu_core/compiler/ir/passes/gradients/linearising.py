"""Having each block work out, as it runs, the slope of what it writes in what it reads."""

from collections import Counter, defaultdict
from dataclasses import replace
from typing import NamedTuple

from gpu_core.compiler.ir import BOOL, FLOAT32, Block, Buffer, Constant, Function, Instruction, Op, Operand, Variable
from gpu_core.compiler.ir import constant as constant_of
from gpu_core.compiler.ir.passes.gradients.activity import GivenSlopes, Holder, read_by, written_by
from gpu_core.compiler.ir.passes.gradients.writing import MINUS_ONE, NOUGHT, ONE, Writer


class Element(NamedTuple):
    buffer: Buffer
    row: Operand
    column: Operand


Place = Variable | Element


class Link(NamedTuple):
    """One assignment, as the way back sees it. Its slopes and indices keep their values to the end of its block."""

    target: Place
    slopes: dict[Place, Operand]  # of the target, in each active number that it was made from


class LinearBlock(NamedTuple):
    block: Block
    links: list[Link]

    def needed(self) -> list[Variable]:
        """Return the variables that the way back reads."""
        operands: list[Operand] = []
        for link in self.links:
            operands += link.slopes.values()
            for place in (link.target, *link.slopes):
                if isinstance(place, Element):
                    operands += (place.row, place.column)
        return list(dict.fromkeys(operand for operand in operands if isinstance(operand, Variable)))


class Lineariser:
    def __init__(self, function: Function, given: GivenSlopes, active: set[Holder], writer: Writer) -> None:
        self.function = function
        self.given = given
        self.active = active
        self.writer = writer
        self.assignments = Counter(instruction.result for instruction in function.instructions())
        self.assignments.update(function.parameters)
        self.readers: dict[Holder, set[str]] = defaultdict(set)  # the labels of the blocks that read each
        for block in function.blocks:
            for instruction in block.instructions:
                for read in read_by(instruction, given):
                    self.readers[read].add(block.label)
        # These two are of the block in hand.
        self.copies: dict[Variable, Variable] = {}
        self.folded: dict[Place, tuple[Variable, Operand]] = {}

    def linearise(self, block: Block) -> LinearBlock:
        self.writer.block = replace(block, instructions=[])
        self.copies = {}
        self.folded = {}
        links = []
        for instruction in block.instructions:
            self.writer.block.instructions.append(instruction)
            if instruction.result:
                self.copies.pop(instruction.result, None)
            if written_by(instruction) in self.active:
                link = self._link(instruction)
                if not self._fold(link, block):
                    links.append(link)
        return LinearBlock(self.writer.block, links)

    def _link(self, instruction: Instruction) -> Link:
        slopes: dict[Place, Operand] = {}
        for source, slope in self._slopes(instruction):
            if source in self.folded:
                source, earlier = self.folded[source]
                slope = self.writer.times(slope, earlier)
            slopes[source] = self.writer.plus(slopes[source], slope) if source in slopes else slope
        kept = {source: self._kept(slope) for source, slope in slopes.items()}
        return Link(instruction.result or self._element(instruction), kept)

    def _fold(self, link: Link, block: Block) -> bool:
        """Apply the chain rule at once to a temporary that depends on one variable, so that a loop keeps less."""
        target = link.target
        if len(link.slopes) != 1 or target == self.function.result:
            return False
        [(source, slope)] = link.slopes.items()
        if not (isinstance(target, Variable) and isinstance(source, Variable)):
            return False
        if self.assignments[target] != 1 or self.assignments[source] != 1 or self.readers[target] != {block.label}:
            return False
        self.folded[target] = (source, slope)
        return True

    def _kept(self, operand: Operand) -> Operand:
        """Return an operand that keeps this one's present value. The writer's own variables are assigned only once."""
        if isinstance(operand, Constant) or operand not in self.assignments:
            return operand
        if operand not in self.copies:
            self.copies[operand] = self.writer.emit(Op.COPY, operand.type, operand)
        return self.copies[operand]

    def _element(self, instruction: Instruction) -> Element:
        assert instruction.buffer
        row, column = instruction.operands[:2]
        return Element(instruction.buffer, self._kept(row), self._kept(column))

    def _slopes(self, instruction: Instruction) -> list[tuple[Place, Operand]]:
        if instruction.operation == Op.LOAD:
            return [(self._element(instruction), ONE)] if instruction.buffer in self.active else []
        slopes: list[tuple[Place, Operand]] = []
        if instruction.result and instruction.result in self.given:
            for argument, slope in self.given[instruction.result]:
                if isinstance(argument, Variable) and argument in self.active:
                    slopes.append((argument, slope))
            return slopes
        for place, operand in enumerate(instruction.operands):
            if isinstance(operand, Variable) and operand in self.active:
                slopes.append((operand, self._slope_in(instruction, place)))
        return slopes

    def _slope_in(self, instruction: Instruction, place: int) -> Operand:
        """Return the slope of an instruction's result in the operand at that place."""
        writer = self.writer
        operands = instruction.operands
        match instruction.operation, place:
            case (Op.SUB, 1) | (Op.NEG, 0):
                return MINUS_ONE
            case (Op.MUL | Op.FMA, 0 | 1):
                return writer.single(operands[1 - place])
            case (Op.DIV, 0):
                return self._quotient(ONE, operands[1])
            case (Op.DIV, 1):
                assert instruction.result
                return writer.times(MINUS_ONE, self._quotient(instruction.result, operands[1]))
            case (Op.REM, 1):
                assert instruction.result
                taken = writer.emit(Op.SUB, instruction.result.type, instruction.result, operands[0])
                return self._quotient(taken, operands[1])
            case (Op.SQRT, 0):
                assert instruction.result
                return self._quotient(constant_of(0.5, FLOAT32), instruction.result)
            case (Op.ABS, 0):
                return self._sign(operands[0])
            case (Op.MAX, _):
                return self._if_taken(writer.emit(Op.LT, BOOL, operands[1], operands[0]), is_first=place == 0)
            case (Op.SELECT, _):
                return self._if_taken(operands[0], is_first=place == 1)
        return ONE

    def _quotient(self, left: Operand, right: Operand) -> Operand:
        return self.writer.emit(Op.DIV, FLOAT32, self.writer.single(left), self.writer.single(right))

    def _sign(self, number: Operand) -> Operand:
        nought = constant_of(0, number.type)
        is_positive = self.writer.single(self.writer.emit(Op.LT, BOOL, nought, number))
        is_negative = self.writer.single(self.writer.emit(Op.LT, BOOL, number, nought))
        return self.writer.emit(Op.SUB, FLOAT32, is_positive, is_negative)

    def _if_taken(self, takes_first: Operand, is_first: bool) -> Operand:
        choices = (ONE, NOUGHT) if is_first else (NOUGHT, ONE)
        return self.writer.emit(Op.SELECT, FLOAT32, takes_first, *choices)
