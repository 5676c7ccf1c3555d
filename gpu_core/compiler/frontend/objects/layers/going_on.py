"""Going on past each statement that is refused, so that one translation finds every line that stands in the way.

What a refused statement would have assigned is opaque, with that refusal for its cause. So whatever depends on it is
refused for the same cause, which is listed once. The instructions of such a translation are never used.
"""

import ast
import copy
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from gpu_core.compiler.frontend.objects.layers.comprehensions import known
from gpu_core.compiler.frontend.objects.layers.unseen import UnseenTranslator
from gpu_core.compiler.frontend.unset_names import assigned_in
from gpu_core.compiler.frontend.values import Opaque, UnknownCourse, Unsupported, Value


def _without_its_cause(node: ast.stmt, unknown: Opaque) -> ast.stmt:
    """Return what to translate in place of a refused statement, so that its blocks and its targets are not missed."""
    for field in ("test", "iter", "value"):
        if hasattr(node, field) and not isinstance(node, ast.AugAssign):
            patched = copy.copy(node)
            setattr(patched, field, known(unknown))
            return patched
    targets: list[ast.expr]
    if isinstance(node, ast.AugAssign):
        targets = [node.target]
    else:
        targets = [ast.Name(name, ast.Store()) for name in sorted(assigned_in(node))]
    return ast.copy_location(ast.Assign(targets, known(unknown)), node)


class GoingOnTranslator(UnseenTranslator):
    """Notes each refusal in `Module.refusals`, where that is a set, in place of raising it."""

    @property
    def _refusals(self) -> set[tuple[str, str]] | None:
        """Return where refusals are noted. A blind trial has no such place, since it must fail if it is refused."""
        return None if self.is_blind else self.builder.module.refusals

    def attempt(self, work: Callable[[], Value]) -> Value:
        """Return what the work gives. If it is refused while refusals are noted, return an opaque value for it."""
        if self._refusals is None:
            return work()
        checkpoint = self.checkpoint(keeps_variables=True)
        try:
            return work()
        except UnknownCourse as error:
            is_new = not self.may_guess(replace(error.opaque, where=error.where))
            unknown = self._noted(error)
            self.roll_back(checkpoint)
            return self.attempt(work) if is_new else unknown
        except Unsupported as error:
            unknown = self._noted(error)
            self.roll_back(checkpoint)
            return unknown

    def _noted(self, error: Unsupported) -> Opaque:
        """Note a refusal, and return what stands for the value that is lacking."""
        refusals = self._refusals
        assert refusals is not None
        where = error.where or self.builder.where
        if self.heap.grants.may_lift(error):
            raise error
        if error.starts_again and (where, str(error)) not in refusals:  # which it is, once starting again has failed
            raise error
        refusals.add((where, str(error)))
        pending = list(error.others)
        while pending:
            other = pending.pop()
            if not other.ambiguous_types:
                refusals.add((other.where or where, other.reason))
            pending += other.others
        return Opaque(str(error), where)

    def may_guess(self, opaque: Opaque) -> bool:
        is_noted = (opaque.where or self.builder.where, opaque.reason) in (self.builder.module.refusals or ())
        return is_noted or super().may_guess(opaque)

    def cannot_leave_out(self, error: UnknownCourse, again: Callable[[], Value]) -> Value:
        if self._refusals is None or (error.where, str(error)) in self._refusals:
            raise error
        self._noted(error)
        return again()

    def run_statement(self, node: ast.stmt) -> None:
        work = partial(super().run_statement, node)
        if self._refusals is None or not self.builder.in_users_code:
            work()
            return
        checkpoint = self.checkpoint(keeps_variables=True)
        try:
            work()
            return
        except UnknownCourse as error:
            if (error.where, str(error)) not in self._refusals:  # the code around it may yet be left out
                raise
            unknown = self._noted(error)
        except Unsupported as error:
            unknown = self._noted(error)
        self.roll_back(checkpoint)
        self._run_if_it_can(_without_its_cause(node, unknown))
        if isinstance(node, ast.With | ast.Try):
            self.run(node.body)

    def _run_if_it_can(self, node: ast.stmt) -> None:
        checkpoint = self.checkpoint(keeps_variables=True)
        try:
            super().run_statement(node)
        except Unsupported as error:
            if error.starts_again or isinstance(error, UnknownCourse):
                raise
            self.roll_back(checkpoint)
