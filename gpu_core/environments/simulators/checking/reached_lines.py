"""Which of the compiled statements in the user's file the real class has run."""

import ast
import linecache
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from types import FrameType
from typing import Any, TypeVar

Result = TypeVar("Result")
Tracer = Callable[[FrameType, str, Any], Any]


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
        """Return a watch on those of the compiled statements, each a file and a line, that are in this file."""
        tree = ast.parse("".join(linecache.getlines(file)))
        statements: dict[int, int] = {}
        runnable = set()
        for node in ast.walk(tree):  # outer nodes come first
            if not isinstance(node, ast.stmt):
                continue
            last_line = node.end_lineno or node.lineno
            for line in range(node.lineno, last_line + 1):
                statements[line] = node.lineno
            if _does_something(node):
                runnable.add(node.lineno)
        compiled_here = {line for compiled_file, line in compiled if compiled_file == file}
        return cls(file, runnable & compiled_here, statements)

    def call(self, function: Callable[[int], Result], argument: int) -> Result:
        """Call a function, and strike off the statements that it runs."""
        if not self.unreached:
            return function(argument)
        earlier = sys.gettrace()  # a debugger's, say
        sys.settrace(self._on_call)
        try:
            return function(argument)
        finally:
            sys.settrace(earlier)

    def _on_call(self, frame: FrameType, event: str, argument: object) -> Tracer | None:
        return self._on_line if frame.f_code.co_filename == self.file else None

    def _on_line(self, frame: FrameType, event: str, argument: object) -> Tracer:
        if event == "line":
            self.unreached.discard(self.statements.get(frame.f_lineno, 0))
        return self._on_line


def _does_something(node: ast.stmt) -> bool:
    """Say whether Python runs a statement, as it does not a docstring, a bare annotation or a declaration."""
    is_text = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    is_annotation = isinstance(node, ast.AnnAssign) and node.value is None
    return not (is_text or is_annotation or isinstance(node, ast.Global | ast.Nonlocal))
