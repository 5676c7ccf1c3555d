"""Cutting a class down for as long as it still shows what it showed."""

import ast
from collections.abc import Callable, Iterator

from benchmarks.generated.playing import play


def _without_a_statement(tree: ast.Module) -> Iterator[None]:
    """It edits the tree, yields, and undoes the edit, for each statement. A branch or a loop may leave its body."""
    for node in list(ast.walk(tree)):
        for block in (getattr(node, "body", None), getattr(node, "orelse", None)):
            if not isinstance(block, list):
                continue
            original = list(block)
            for at, statement in enumerate(original):
                replacements: list[list[ast.stmt]] = [[]]
                if isinstance(statement, ast.If | ast.For | ast.While):
                    replacements.append(statement.body)
                for replacement in replacements:
                    block[at : at + 1] = replacement
                    yield
                    block[:] = original


def _with_a_zero(tree: ast.Module) -> Iterator[None]:
    """Likewise, for each part of what a method returns."""
    returned = [node.value for node in ast.walk(tree) if isinstance(node, ast.Return) and node.value]
    for node in [inner for value in returned for inner in ast.walk(value) if isinstance(inner, ast.Tuple)]:
        for at, part in enumerate(list(node.elts)):
            if not isinstance(part, ast.Constant | ast.Tuple | ast.Dict):
                node.elts[at] = ast.Constant(0)
                yield
                node.elts[at] = part


def _candidates(source: str) -> list[str]:
    tree = ast.parse(source)
    return [ast.unparse(tree) + "\n" for edits in (_without_a_statement, _with_a_zero) for _ in edits(tree)]


def _plays_alike(candidate: str, error: Exception | None) -> bool:
    """Whether it is still a sound class, which raises no more than the first one did."""
    try:
        # A loop that has lost its counter would never end.
        loops = [node for node in ast.walk(ast.parse(candidate)) if isinstance(node, ast.While)]
        if not all(isinstance(loop.body[0], ast.AugAssign) and _counts(loop, loop.body[0]) for loop in loops):
            return False
        record = play(candidate)
    except SyntaxError:
        return False
    return bool(record.told) and record.is_modest and repr(record.error) in (repr(None), repr(error))


def _counts(loop: ast.While, statement: ast.AugAssign) -> bool:
    return ast.unparse(loop.test).startswith(f"{ast.unparse(statement.target)} <")


def shrink(source: str, still_shows: Callable[[str], bool]) -> str:
    """The smallest class found by deleting statements, and by putting zeros into the observation."""
    error = play(source).error
    has_shrunk = True
    while has_shrunk:
        has_shrunk = False
        candidates = _candidates(source)
        at = 0
        while at < len(candidates):
            if _plays_alike(candidates[at], error) and still_shows(candidates[at]):
                source = candidates[at]
                candidates = _candidates(source)
                has_shrunk = True
            else:
                at += 1
    return source
