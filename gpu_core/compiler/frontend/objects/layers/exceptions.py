"""Translating `try`.

Compiled code makes a check wherever Python may raise. In a `try`, a failed check whose error a handler catches jumps
to that handler, and any other stops the run as it would elsewhere. So the class is declined where a check does not say
what Python raises, and where the body has anything that is not worked out, since that might raise unseen.
"""

import ast
import math
import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from gpu_core.compiler.frontend import purity
from gpu_core.compiler.frontend.builder import Module
from gpu_core.compiler.frontend.evaluator import Frame
from gpu_core.compiler.frontend.joins import UNSET, Path, cells_of
from gpu_core.compiler.frontend.objects.layers.patterns import PatternTranslator
from gpu_core.compiler.frontend.objects.memory.owners import Owners
from gpu_core.compiler.frontend.objects.memory.wishes import Wishful, wishes_of
from gpu_core.compiler.frontend.values import Opaque, Raised, Undroppable, Unsupported, Value
from gpu_core.compiler.ir import Block
from gpu_core.compiler.library.faults import Problem

Errors = tuple[type[BaseException], ...]


class Handler(NamedTuple):
    errors: Errors
    paths: list[Path]  # on which one of them has been raised

    def catches_any(self, raised: Errors) -> bool:
        return any(issubclass(error, self.errors) for error in raised)


@dataclass
class Catcher:
    """A `try` whose body is being translated."""

    frame: Frame
    depth: int  # the comprehensions that were under way in that frame
    handlers: list[Handler] = field(default_factory=list)


class PathCaught(Exception):
    """The path in hand has gone to a handler in the midst of a statement, whose rest is therefore not translated."""


def needed_anyway(opaque: Opaque, why: str) -> Unsupported:
    """Return the refusal of a value that must be worked out, even though nothing reads it."""
    if opaque.ambiguous_types:
        return opaque.refusal()
    error = Undroppable(Wishful(f"{opaque.reason} {why}", wishes_of(opaque.reason)))
    error.where = opaque.where
    error.others = opaque.others
    return error


def _is_the_users_error(function: Value, error: type[Exception]) -> bool:
    """Tell whether the real code raises this too. Another error may come of how the translator holds its values."""
    if function is operator.getitem:
        return issubclass(error, LookupError)
    if function is len:
        return error is TypeError
    is_conversion = function is int or function is float or getattr(function, "__self__", None) is math
    return issubclass(error, ArithmeticError) or (is_conversion and error is ValueError)


def _is_error_class(value: Value) -> bool:
    return isinstance(value, type) and issubclass(value, BaseException)


class TryTranslator(PatternTranslator):
    """Sends each failed check to the handler that Python would run."""

    def __init__(self, module: Module, owners: Owners) -> None:
        self.catchers: list[Catcher] = []
        super().__init__(module, owners)
        self.builder.catch = self._catch

    def growing_lists(self) -> list[list[Any]]:
        lists = super().growing_lists()
        lists.append(self.catchers)
        for catcher in self.catchers:
            lists += [handler.paths for handler in catcher.handlers]
        return lists

    def _Try(self, node: ast.Try) -> None:
        if node.finalbody:
            self._refuse_ways_round_finally(node)
        catcher = Catcher(self.frame, len(self.frame.outside))
        for written in node.handlers:
            catcher.handlers.append(Handler(self._errors_caught_by(written), []))
        if catcher.handlers:
            self.catchers.append(catcher)
        self.run(node.body)
        if catcher.handlers:
            self.catchers.pop()
        self.run(node.orelse)

        finished: list[Path] = []
        self._leave(finished)
        for written, handler in zip(node.handlers, catcher.handlers, strict=True):
            self._meet(handler.paths)
            if self.is_live:
                self._run_handler(written)
                self._leave(finished)
        self._meet(finished)
        self.run(node.finalbody)

    def _refuse_ways_round_finally(self, node: ast.Try) -> None:
        """`finally` is compiled where the only other way out is a fault, after which nothing is used."""
        has_jumps = any(isinstance(part, ast.Return | ast.Break | ast.Continue) for part in ast.walk(node))
        if self.catchers or has_jumps:
            raise Unsupported(
                "finally cannot be compiled with return, break or continue, or within another try. "
                "Put its lines after the try."
            )

    def _errors_caught_by(self, handler: ast.ExceptHandler) -> Errors:
        named = self.evaluate(handler.type) if handler.type else BaseException
        errors: Any = named if isinstance(named, tuple) else (named,)
        if not all(map(_is_error_class, errors)):
            raise Unsupported("except is compiled for a class of exceptions, or a tuple of them. Name the class.")
        if issubclass(FloatingPointError, errors) and "raise" in np.geterr().values():
            raise Unsupported("np.seterr() makes NumPy raise, as compiled code does not. Test the numbers with if.")
        if any(issubclass(error, Warning) for error in errors):
            raise Unsupported("compiled code gives no warnings to catch. Test the numbers with if.")
        return errors

    def _run_handler(self, handler: ast.ExceptHandler) -> None:
        if handler.name:
            self.frame.variables[handler.name] = self.builder.opaque(
                "an exception is not kept by compiled code. Use a handler for each class of them."
            )
        self.run(handler.body)
        if handler.name and self.is_live:
            self.frame.variables[handler.name] = UNSET

    def _catch(self, problem: str) -> bool:
        """End the block in hand at the handler for this problem, and return whether there is one."""
        if not self.catchers:
            return False
        for catcher in reversed(self.catchers):
            for handler in catcher.handlers:
                if not isinstance(problem, Problem) or handler.catches_any(problem.may_raise):
                    raise Undroppable(
                        f"within a try, compiled code cannot tell what Python raises where {problem}. "
                        "Move this out of the try, or test for the case with if."
                    )
                if problem.error:
                    is_caught = issubclass(problem.error, handler.errors)
                    self.builder.note_read("catches", handler.errors, problem.error, is_caught)
                    if is_caught:
                        variables = catcher.frame.names_at(catcher.depth) | cells_of(self.frame.variables)
                        handler.paths.append(Path(self.builder.block, variables))
                        return True
        return False

    def work_out(
        self, function: Callable[..., Value], arguments: Sequence[Value], keywords: Mapping[str, Value] | None = None
    ) -> Value:
        try:
            return super().work_out(function, arguments, keywords)
        except Raised as raised:
            is_users = self.builder.in_users_code and _is_the_users_error(function, raised.kind)
            if is_users and self._catch(Problem(str(raised), raised.kind)):
                raise PathCaught from None
            raise

    def run_statement(self, node: ast.stmt) -> None:
        if not self.catchers:
            super().run_statement(node)
            return
        builder = self.builder
        first = builder.block
        blocks = len(builder.blocks)
        outside = len(self.frame.outside)
        try:
            super().run_statement(node)
        except PathCaught:
            del self.frame.outside[outside:]
            if isinstance(node, ast.While) or not all(map(self._has_ended, [first, *builder.blocks[blocks:]])):
                raise Undroppable(
                    "part of this statement always raises, and another part may not. Make them two statements."
                ) from None
            self.is_live = False

    def _has_ended(self, block: Block) -> bool:
        """Tell whether a block goes on to others, or to a handler, or has reported a fault."""
        if block.targets or (block.instructions and block.instructions[-1].buffer is self.builder.module.fault):
            return True
        handlers = [handler for catcher in self.catchers for handler in catcher.handlers]
        return any(path.block is block for handler in handlers for path in handler.paths)

    def problem_of(self, node: ast.Assert | ast.Raise, text: str) -> str:
        if not self.catchers:
            return text
        if isinstance(node, ast.Assert):
            may_change_something = node.msg and any(isinstance(part, ast.Call) for part in ast.walk(node.msg))
            return text if may_change_something else Problem(text, AssertionError)
        if node.exc is None or node.cause:
            return text
        if any(isinstance(part, ast.Call) for part in ast.walk(node.exc) if part is not node.exc):
            return text  # its message may change something, or raise
        error: Any = self.evaluate(node.exc.func if isinstance(node.exc, ast.Call) else node.exc)
        if not _is_error_class(error) or not purity.is_trusted(error.__init__):
            return text
        return Problem(text, error)

    def refuse_if_caught(self, value: Value) -> Value:
        """Return the value, unless it was not worked out, and so might have raised what a handler catches."""
        if self.catchers and isinstance(value, Opaque):
            raise needed_anyway(value, "Within a try that is never left out, since it might raise.")
        return value

    def unless_needed(self, work: Callable[..., Value], *operands: Value, makes_new: bool = True) -> Value:
        return self.refuse_if_caught(super().unless_needed(work, *operands, makes_new=makes_new))

    def evaluate(self, node: ast.expr) -> Value:
        value = super().evaluate(node)
        is_plain_text = isinstance(node, ast.JoinedStr) or (
            isinstance(node, ast.FormattedValue) and not node.format_spec
        )
        return value if isinstance(node, ast.Name) or is_plain_text else self.refuse_if_caught(value)
