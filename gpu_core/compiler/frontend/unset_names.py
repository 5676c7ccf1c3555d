"""Which of a function's variables it may read before it has assigned them.

Only those need a flag, at run time, for whether they have a value. One that is missed here is refused where it is read.
"""

import ast
from collections.abc import Iterator, Sequence
from functools import lru_cache

Names = frozenset[str]
Assigned = Names | None  # the variables that every path to a place has assigned, or None if no path leads there
COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


def _own_nodes(node: ast.AST) -> Iterator[ast.AST]:
    """Give the node and those within it, but for any in a scope of their own."""
    yield node
    if not isinstance(node, (ast.FunctionDef, ast.Lambda, *COMPREHENSIONS)):
        for child in ast.iter_child_nodes(node):
            yield from _own_nodes(child)


def assigned_in(*nodes: ast.AST) -> Names:
    """Return the variables that some statements, a target or a pattern may assign."""
    names = set()
    for node in (inner for outer in nodes for inner in _own_nodes(outer)):
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            names.add(node.id)
        elif isinstance(node, ast.FunctionDef | ast.MatchAs | ast.MatchStar | ast.ExceptHandler) and node.name:
            names.add(node.name)
        elif isinstance(node, ast.alias):
            names.add(node.asname or node.name.partition(".")[0])
    return frozenset(names)


def _read_in(node: ast.AST) -> Names:
    if isinstance(node, ast.Name):
        return frozenset({node.id} if isinstance(node.ctx, ast.Load) else ())
    if isinstance(node, ast.FunctionDef | ast.Lambda):  # which reads nothing until it is called
        return frozenset()
    names = frozenset().union(*map(_read_in, ast.iter_child_nodes(node)))
    if isinstance(node, COMPREHENSIONS):
        return names - assigned_in(*(clause.target for clause in node.generators))
    if isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
        return names | {node.target.id}
    return names


def _on_all(paths: Sequence[Assigned]) -> Assigned:
    reached = [names for names in paths if names is not None]
    return frozenset.intersection(*reached) if reached else None


class _Flow:
    """Follows a function's statements, and notes each name that is read where some path has not assigned it."""

    def __init__(self) -> None:
        self.read_early: set[str] = set()
        self.breaks: list[list[Assigned]] = []  # for each loop under way

    def through(self, statements: Sequence[ast.stmt], assigned: Assigned) -> Assigned:
        for node in statements:
            if assigned is not None:
                assigned = self._statement(node, assigned)
        return assigned

    def _simple(self, node: ast.AST, assigned: Names) -> Names:
        named_within = assigned_in(*(part.target for part in _own_nodes(node) if isinstance(part, ast.NamedExpr)))
        self.read_early |= _read_in(node) - assigned - named_within
        return assigned | assigned_in(node)

    def _statement(self, node: ast.stmt, assigned: Names) -> Assigned:
        if isinstance(node, ast.If):
            tested = self._simple(node.test, assigned)
            return _on_all([self.through(node.body, tested), self.through(node.orelse, tested)])
        if isinstance(node, ast.For | ast.While):
            return self._loop(node, assigned)
        if isinstance(node, ast.Match):
            return self._match(node, self._simple(node.subject, assigned))
        if isinstance(node, ast.Try):
            paths = [self.through([*node.body, *node.orelse], assigned)]
            for handler in node.handlers:
                paths.append(self.through(handler.body, assigned | {handler.name or ""}))
            return self.through(node.finalbody, _on_all(paths))
        if isinstance(node, ast.With):
            for item in node.items:
                assigned = self._simple(item, assigned)
            return self.through(node.body, assigned)
        if isinstance(node, ast.Break):
            self.breaks[-1].append(assigned)
        after = self._simple(node, assigned)
        return None if isinstance(node, ast.Break | ast.Continue | ast.Return | ast.Raise) else after

    def _loop(self, node: ast.For | ast.While, assigned: Names) -> Assigned:
        at_end: Assigned
        if isinstance(node, ast.For):
            at_end = self._simple(node.iter, assigned)
            in_body = self._simple(node.target, at_end)
        else:
            in_body = self._simple(node.test, assigned)
            is_endless = isinstance(node.test, ast.Constant) and bool(node.test.value)
            at_end = None if is_endless else in_body
        self.breaks.append([])
        self.through(node.body, in_body)
        breaks = self.breaks.pop()
        return _on_all([*breaks, self.through(node.orelse, at_end)])

    def _match(self, node: ast.Match, assigned: Names) -> Assigned:
        paths: list[Assigned] = []
        for case in node.cases:
            matched = self._simple(case.pattern, assigned)
            if case.guard:
                matched = self._simple(case.guard, matched)
            paths.append(self.through(case.body, matched))
        last = node.cases[-1]
        always_matches = isinstance(last.pattern, ast.MatchAs) and not last.pattern.pattern and not last.guard
        if not always_matches:
            paths.append(assigned)
        return _on_all(paths)


def parameters_of(function: ast.FunctionDef) -> Names:
    return frozenset(node.arg for node in ast.iter_child_nodes(function.args) if isinstance(node, ast.arg))


@lru_cache(2**10)
def may_be_read_unset(function: ast.FunctionDef) -> tuple[str, ...]:
    """Return, in order, the function's variables that it reads where some path may not have assigned them."""
    flow = _Flow()
    flow.through(function.body, parameters_of(function))
    return tuple(sorted(flow.read_early & assigned_in(*function.body)))
