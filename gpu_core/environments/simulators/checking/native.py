"""Running one compiled environment from Python, a call at a time."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gpu_core.compiler.emit.native import addresses, loop_over
from gpu_core.compiler.frontend.builder import Module
from gpu_core.compiler.frontend.splice import InBuffer, Routine
from gpu_core.compiler.frontend.translator import translate
from gpu_core.compiler.ir import INT, Buffer, Variable
from gpu_core.environments.simulators.compiling import SimulatorCode

START, RESET = -2, -1  # in place of an action
ALIGNMENT = 8  # bytes


def _dispatch(start: Any, reset: Any, step: Any, action: int) -> None:
    if action == START:
        start()
    elif action == RESET:
        reset()
    else:
        step(action)


class Memory(dict[Buffer, np.ndarray]):
    """An array for each buffer. All are views of the bytes of `block`, so that one copy saves them all."""

    def __init__(self, buffers: Sequence[Buffer]) -> None:
        sizes = [buffer.size * buffer.type.itemsize for buffer in buffers]
        starts = np.cumsum([0, *(size + -size % ALIGNMENT for size in sizes)])
        self.block = np.zeros(starts[-1], np.uint8)
        for buffer, start, size in zip(buffers, starts, sizes, strict=False):
            self[buffer] = self.block[start : start + size].view(buffer.type)


def outer_buffers(code: SimulatorCode) -> list[Buffer]:
    return [*code.state, *code.outputs.buffers(), code.random, code.fault]


class Native:
    """One compiled environment on the CPU, with every outer buffer in a NumPy array."""

    def __init__(self, code: SimulatorCode, callback: Any = None, memory: Memory | None = None) -> None:
        self.memory = Memory(outer_buffers(code)) if memory is None else memory
        self.memory[code.random][0] = 1
        homes = {
            buffer: InBuffer(Buffer(buffer.name, buffer.type, "arrays", place))
            for place, buffer in enumerate(self.memory)
        }
        routines = [Routine(function, homes) for function in code.functions]
        self._run = loop_over(translate(Module(), _dispatch, *routines, Variable("action", INT), name="dispatch"))
        self.callback = callback
        self.inputs = addresses(list(self.memory.values()), callback)

    def run(self, action: int) -> None:
        self._run(self.inputs, action, action + 1)
