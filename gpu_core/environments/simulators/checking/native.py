"""Running one compiled environment from Python, a call at a time."""

from collections.abc import Callable, Sequence

import numpy as np

from gpu_core.compiler.emit.native import addresses, loop_over
from gpu_core.compiler.frontend.builder import Module
from gpu_core.compiler.frontend.splice import InBuffer, Routine
from gpu_core.compiler.frontend.translator import translate
from gpu_core.compiler.ir import INT, Buffer, Space, Variable
from gpu_core.environments.simulators.simulator_code import SimulatorCode
from gpu_core.validation import Array

# These stand in place of an action, for the first reset and for a later one.
START = -2
RESET = -1
ALIGNMENT = 8  # bytes


def _dispatch(start: Callable[[], None], reset: Callable[[], None], step: Callable[[int], None], action: int) -> None:
    if action == START:
        start()
    elif action == RESET:
        reset()
    else:
        step(action)


class Memory(dict[Buffer, Array]):
    """An array for each buffer. All are views of the bytes of `block`, so that one copy saves them all."""

    def __init__(self, buffers: Sequence[Buffer]) -> None:
        spans = []
        used = 0
        for buffer in buffers:
            size = buffer.size * buffer.type.itemsize
            padding = -size % ALIGNMENT
            spans.append(slice(used, used + size))
            used += size + padding
        self.block = np.zeros(used, np.uint8)
        for buffer, span in zip(buffers, spans, strict=True):
            self[buffer] = self.block[span].view(buffer.type)

    def arguments(self) -> dict[Buffer, Buffer]:
        """Return the buffer by which machine code knows each array, when it is passed them all in order."""
        return {buffer: Buffer(buffer.name, buffer.type, Space.ARRAYS, place) for place, buffer in enumerate(self)}


class Native:
    """One compiled environment on the CPU, with every outer buffer in a NumPy array."""

    def __init__(
        self, code: SimulatorCode, callback: Callable[[int, int], None] | None = None, memory: Memory | None = None
    ) -> None:
        """`callback` answers the code's calls to Python. Several builds of one class may share a `memory`."""
        self.memory = Memory(code.outer_buffers()) if memory is None else memory
        self.memory[code.random][0] = 1  # since a generator never leaves the state 0
        homes = {buffer: InBuffer(argument) for buffer, argument in self.memory.arguments().items()}
        routines = [Routine(function, homes) for function in code.functions]
        dispatch = translate(Module(), _dispatch, *routines, Variable("action", INT), name="dispatch")
        self._run = loop_over(dispatch, runs_briefly=callback is not None)  # since it then keeps Python's pace
        self.callback = callback  # which must live as long as its address is used
        self.inputs = addresses(list(self.memory.values()), callback)

    def run(self, action: int) -> None:
        """Take the action of this number, or reset for START or RESET."""
        self._run(self.inputs, action, action + 1)
