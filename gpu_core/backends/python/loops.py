"""Ending a `while` loop that ends in compiled code, and in Python does not."""

import linecache
import sys
from types import FrameType
from typing import Any

from gpu_core.compiler.frontend.evaluator import MOST_ITERATIONS
from gpu_core.compiler.ir import Site

MOST_TESTS = 2 * MOST_ITERATIONS  # a loop makes one more test than it has rounds


class EndlessLoop(Exception):
    """The message names its line."""


class LoopLimit:
    """A context for one step. Tracing is slow, so it does nothing for a rule that has no `while`."""

    def __init__(self, sites: list[Site]) -> None:
        """Every compiled loop of the user's has a site, where its rounds are counted."""
        lines = {(site.file, site.line) for site in sites}
        self.loops = {line for line in lines if linecache.getline(*line).lstrip().startswith("while")}
        self.files = {file for file, _ in self.loops}
        self.tests = 0
        self.debugger: Any = None

    def __enter__(self) -> None:
        if self.loops:
            self.tests = 0
            self.debugger = sys.gettrace()
            sys.settrace(self._trace)

    def __exit__(self, *exception: object) -> None:
        if self.loops:
            sys.settrace(self.debugger)

    def _trace(self, frame: FrameType, event: str, argument: Any) -> Any:
        file = frame.f_code.co_filename
        if file not in self.files:
            return None
        if event == "line" and (file, frame.f_lineno) in self.loops:
            self.tests += 1
            if self.tests > MOST_TESTS:
                raise EndlessLoop(f"{file}, line {frame.f_lineno}: in Python this loop goes on and on")
        return self._trace
