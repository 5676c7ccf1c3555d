"""Calling one compiled function for each copy of an environment, on the CPU."""

from typing import Any

import numpy as np

from gpu_core.compiler.emit.native import addresses, loop_over
from gpu_core.compiler.ir import INT, Function


class CpuCopyLoop:
    """The CPU's `CopyLoop`."""

    xp: Any = np

    def __init__(self, function: Function) -> None:
        self.loop = loop_over(function)
        self.report = np.zeros(2, INT)

    def run(self, arrays: list[Any], count: int) -> None:
        self.loop(addresses(arrays), 0, count)

    def wait(self) -> None:
        """Return at once, since every call has ended by the time that `run` returns."""
