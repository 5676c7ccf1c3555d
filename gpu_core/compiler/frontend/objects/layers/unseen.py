"""Leaving out branches and loops whose course depends on a value that cannot be worked out.

In `mean = np.mean(self.log) if self.log else 0`, the log may be opaque, and the mean may only feed `info`. Such code is
translated blindly, on trial: each opaque test may go either way, and each opaque collection has any number of opaque
items. If the trial changes nothing but variables, attributes and the content of lists, it is undone, and whatever it
has changed is opaque from there on. Otherwise the code around it is tried in the same way, up to the whole call.
"""

import ast
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from types import FunctionType

from gpu_core.compiler.frontend.builder import Module, Place
from gpu_core.compiler.frontend.evaluator import Checkpoint
from gpu_core.compiler.frontend.joins import UNSET, Name, Variables, is_same
from gpu_core.compiler.frontend.objects.layers import hidden_code
from gpu_core.compiler.frontend.objects.layers.exceptions import TryTranslator, needed_anyway
from gpu_core.compiler.frontend.objects.memory import heap
from gpu_core.compiler.frontend.objects.memory.owners import Owners
from gpu_core.compiler.frontend.unset_names import COMPREHENSIONS
from gpu_core.compiler.frontend.values import (
    Instance,
    Iteration,
    OneShot,
    Opaque,
    RunTimeValue,
    Scalar,
    Truth,
    UnknownCourse,
    Unsupported,
    Value,
)
from gpu_core.compiler.ir import BOOL, INT, Buffer, Instruction, Op, Space, constant

WITH_A_COURSE = (ast.If, ast.For, ast.While, ast.Match)
# An attribute may be a property, which is a call.
MAY_HAVE_A_COURSE = (ast.IfExp, ast.BoolOp, ast.Compare, ast.Call, ast.Attribute, *COMPREHENSIONS)

Changes = dict[Name, tuple[Value, Value]]  # for each variable, its value before and after


def jumps_out(node: ast.AST, is_in_loop: bool = False) -> bool:
    """Tell whether a statement may be left by `return`, or by a `break` or a `continue` of a loop around it."""
    if isinstance(node, ast.Return) or (isinstance(node, ast.Break | ast.Continue) and not is_in_loop):
        return True
    if isinstance(node, ast.FunctionDef):
        return False
    within = node.body if isinstance(node, ast.For | ast.While) else []
    return any(jumps_out(child, is_in_loop or child in within) for child in ast.iter_child_nodes(node))


class UnseenTranslator(TryTranslator):
    """Makes opaque what such code changes, so that it is refused only if that is needed."""

    def __init__(self, module: Module, owners: Owners) -> None:
        super().__init__(module, owners)
        self.is_blind = False

    def refuse_hidden_code(self, opaque: Opaque, attribute: str = "") -> None:
        """Refuse an attribute of an opaque value, or an operator on it, for which code with effects may be run."""
        if opaque.cell:  # it is a collection of the code's own
            return
        for name in sorted(hidden_code.names_that_change(self._users_classes())):
            if name == attribute or (name.startswith("__") and name.endswith("__")):
                raise needed_anyway(opaque, f"It is needed, since it may be an object whose {name} has effects.")

    def _users_classes(self) -> frozenset[type]:
        """Return the classes whose objects the code may hold."""
        classes = self.builder.module.classes_met
        classes.add(type(self.heap.subject))
        classes.update(type(route.owner) for route in self.owners.routes.values())
        return frozenset(classes)

    def enter(self, function: FunctionType, tree: ast.FunctionDef, names: Variables, place: Place) -> None:
        if place.is_users:
            self.builder.module.classes_met.update(hidden_code.classes_named_by(function))
        super().enter(function, tree, names, place)

    def unless_needed(self, work: Callable[..., Value], *operands: Value, makes_new: bool = True) -> Value:
        for operand in operands:
            if isinstance(operand, Opaque):
                self.refuse_hidden_code(operand)
        return super().unless_needed(work, *operands, makes_new=makes_new)

    def may_guess(self, opaque: Opaque) -> bool:
        """Tell whether code whose course depends on this value is to be translated for any course."""
        return self.is_blind

    def _guess_for(self, opaque: Opaque) -> None:
        if self.may_guess(opaque):
            self.refuse_hidden_code(opaque)
            return
        raise opaque.refusal() if opaque.ambiguous_types else UnknownCourse(opaque)

    def condition(self, value: Value) -> Truth:
        if not isinstance(value, Opaque):
            return super().condition(value)
        self._guess_for(value)
        return Scalar(self.builder.emit(Op.COPY, BOOL, constant(False, BOOL)))

    def iteration(self, value: Value) -> Iteration:
        if not isinstance(value, Opaque):
            return super().iteration(value)
        self._guess_for(value)
        length = Scalar(self.builder.emit(Op.COPY, INT, constant(0, INT)), 0, heap.MOST_PARTS)
        return Iteration(length, lambda position: _part_of(value))

    def bind(self, target: ast.expr, value: Value) -> None:
        if isinstance(value, Opaque) and isinstance(target, ast.Tuple | ast.List):
            for part in target.elts:
                self.bind(part, self.refuse_if_caught(_part_of(value)))
        else:
            super().bind(target, value)

    def problem_of(self, node: ast.Assert | ast.Raise, text: str) -> str:
        if self.is_blind:
            raise Unsupported("a check that the code makes itself is never left out.")
        return super().problem_of(node, text)

    def run_statement(self, node: ast.stmt) -> None:
        work = partial(super().run_statement, node)
        if isinstance(node, WITH_A_COURSE) and self.builder.in_users_code:
            self.unless_unseen(work, node)
        else:
            work()

    def evaluate(self, node: ast.expr) -> Value:
        if not (isinstance(node, MAY_HAVE_A_COURSE) and self.builder.in_users_code):
            return super().evaluate(node)
        value = self.unless_unseen(partial(super().evaluate, node), node)
        if isinstance(value, Instance):
            self.builder.module.classes_met.add(value.kind)
        return value

    def unless_unseen(self, work: Callable[[], Value], node: ast.AST) -> Value:
        """Translate a statement or an expression, or leave it out if its course is unknown and that is harmless."""
        if self.is_blind or self.catchers:
            return work()
        checkpoint = self.checkpoint(keeps_variables=True)
        line = self.builder.places[-1].line
        try:
            return work()
        except UnknownCourse as error:
            error.where = error.where or self.builder.where
            if jumps_out(node):
                raise
            unknown = error
        self._back_to(checkpoint, line)
        cause = replace(unknown.opaque, where=unknown.where)
        outcome = self._try_blindly(work, checkpoint)
        self._back_to(checkpoint, line)
        if outcome is None:
            return self.cannot_leave_out(unknown, partial(self.unless_unseen, work, node))
        result, changed = outcome
        for name, values in changed.items():
            either = cause.derived(is_view=heap.has_views(values))
            self.frame.variables[name] = replace(either, has_plain_items=all(map(heap.has_plain_items, values)))
        return cause.derived(is_view=heap.has_views(result))

    def cannot_leave_out(self, error: UnknownCourse, again: Callable[[], Value]) -> Value:
        raise error

    def _back_to(self, checkpoint: Checkpoint, line: int) -> None:
        self.roll_back(checkpoint._replace(variables=dict(checkpoint.variables)))
        self.builder.places[-1].line = line

    def _try_blindly(self, work: Callable[[], Value], checkpoint: Checkpoint) -> tuple[Value, Changes] | None:
        """Return the work's result and the variables that it may change, or None if it may do anything more."""
        builder = self.builder
        module = builder.module
        began = builder.names
        first_block = len(builder.blocks)
        first_instruction = len(builder.block.instructions)
        written = builder.written
        lines = set(module.lines)
        has_loops = module.has_users_loops
        builder.written = set()
        self.is_blind = True
        try:
            result = work()
        except Unsupported as error:
            if error.starts_again:
                raise
            return None
        finally:
            self.is_blind = False
            stored = builder.written
            builder.written = written | stored
            module.lines &= lines
            module.has_users_loops = has_loops

        instructions = checkpoint.block.instructions[first_instruction:]
        for block in builder.blocks[first_block:]:
            instructions += block.instructions
        if any(instruction.operation == Op.CALL_PYTHON for instruction in instructions):
            return None
        for buffer in {*stored, *_stored_by(instructions)} - {module.fault}:
            if buffer.space != Space.LOCAL or buffer.born <= began:
                return None
        changed = self._changed_since(checkpoint.variables)
        # An iterator or a function would do its work later, and unseen.
        later = [result, *(self.frame.variables[name] for name in changed)]
        if not self.is_live or any(map(_does_work_later, later)):
            return None
        return result, changed

    def _changed_since(self, before: Variables) -> Changes:
        """Return each variable that differs now."""
        changed = {}
        for name, new in self.frame.variables.items():
            old = before.get(name, UNSET if isinstance(name, str) else name.first)
            if not is_same(old, new):
                changed[name] = (old, new)
        return changed


def _part_of(whole: Opaque) -> Opaque:
    return whole.derived(is_view=heap.has_views(whole))


def _stored_by(instructions: list[Instruction]) -> Iterator[Buffer]:
    for instruction in instructions:
        if instruction.operation == Op.STORE and instruction.buffer:
            yield instruction.buffer


def _does_work_later(value: Value) -> bool:
    return heap.holds(OneShot, value) or any(part.is_function for part in heap.find_all(RunTimeValue, value))
