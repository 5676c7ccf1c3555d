"""Reading a compiled simulator's state out of an agent that has trained in it."""

from dataclasses import replace
from typing import Any

import numpy as np

from gpu_core.compiler.frontend.builder import ZERO, Builder, Module, constant
from gpu_core.compiler.frontend.splice import InBuffer, Routine, splice
from gpu_core.compiler.frontend.translator import Translator
from gpu_core.compiler.ir import INT, Buffer, Function
from gpu_core.environments.simulators.checking.native import outer_buffers
from gpu_core.environments.simulators.compiling import SimulatorCode

HAS_RESET = "shown"


def _name_of(index: int, element: int) -> str:
    return f"{HAS_RESET}{index}x{element}"


def _show(builder: Builder, code: SimulatorCode) -> list[Buffer]:
    shown = [Buffer(HAS_RESET, INT, "outer")]
    builder.store(shown[0], constant(1, INT))
    for index, buffer in enumerate(code.state):
        for element in range(buffer.size):
            shown.append(Buffer(_name_of(index, element), buffer.type, "outer"))
            builder.store(shown[-1], builder.load(buffer, ZERO, constant(element, INT)))
    return shown


def showing_state(code: SimulatorCode) -> SimulatorCode:
    """Returns code that plays the same, and before each later reset copies each number of its state to a buffer.

    An agent keeps such buffers in registers that bear their names, wherever it keeps the state itself.
    """
    builder = Translator(Module(code.fault)).builder
    shown = _show(builder, code)
    splice(builder, Routine(code.reset, {buffer: InBuffer(buffer) for buffer in outer_buffers(code)}), [])
    reset = Function(code.reset.name, [], builder.blocks, last=builder.block.label)
    return replace(code, reset=reset, state=[*code.state, *shown])


def shown_state(code: SimulatorCode, registers: Any) -> dict[Buffer, np.ndarray]:
    """Returns the state after the agent's last whole episode, or nothing if it finished none."""
    numbers = {name.partition("_")[2]: registers[name] for name in registers.dtype.names}
    if not numbers[HAS_RESET]:
        return {}
    return {
        buffer: np.array([numbers[_name_of(index, element)] for element in range(buffer.size)], buffer.type)
        for index, buffer in enumerate(code.state)
    }
