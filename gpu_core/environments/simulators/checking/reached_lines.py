"""Which of the compiled statements in the user's file the real class has run."""

import ast
import linecache
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from types import FrameType
from typing import Any


@dataclass
class LineWatch:
    """Strikes statements off `unreached` as they run. Once none is left, it costs nothing.

    Attributes:
        file: The user's file.
        unreached: The first line of each statement.
        statements: For each line, the first of the innermost statement that holds it. Python may report any of them.
    """

    file: str
    unreached: set[int]
    statements: dict[int, int]

    @classmethod
    def of(cls, file: str, compiled: Iterable[tuple[str, int]]) -> "LineWatch":
        """For those of the compiled statements, each a file and a line, that are in this file."""
        statements: dict[int, int] = {}
        running = set()
        for node in ast.walk(ast.parse("".join(linecache.getlines(file)))):  # outer nodes come first
            if isinstance(node, ast.stmt):
                statements |= dict.fromkeys(range(node.lineno, (node.end_lineno or node.lineno) + 1), node.lineno)
                if _does_something(node):
                    running.add(node.lineno)
        return cls(file, running & {line for place, line in compiled if place == file}, statements)

    def call(self, function: Callable[[int], Any], argument: int) -> Any:
        if not self.unreached:
            return function(argument)
        earlier = sys.gettrace()  # a debugger's, say
        sys.settrace(self._on_call)
        try:
            return function(argument)
        finally:
            sys.settrace(earlier)

    def _on_call(self, frame: FrameType, event: str, argument: Any) -> Any:
        return self._on_line if frame.f_code.co_filename == self.file else None

    def _on_line(self, frame: FrameType, event: str, argument: Any) -> Any:
        if event == "line":
            self.unreached.discard(self.statements.get(frame.f_lineno, 0))
        return self._on_line


def _does_something(node: ast.stmt) -> bool:
    """Python never runs a docstring, a bare annotation or a declaration."""
    is_text = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    is_annotation = isinstance(node, ast.AnnAssign) and node.value is None
    return not (is_text or is_annotation or isinstance(node, ast.Global | ast.Nonlocal))
