"""Reading a compiled simulator's state out of an agent that has trained in it."""

from dataclasses import replace

import numpy as np

from gpu_core.compiler.frontend.builder import ZERO, Builder, Module, constant
from gpu_core.compiler.frontend.splice import InBuffer, Routine, splice
from gpu_core.compiler.frontend.translator import Translator
from gpu_core.compiler.ir import INT, Buffer, Function, Space
from gpu_core.environments.simulators.simulator_code import SimulatorCode

HAS_RESET = "shown"  # the name of a flag, with which the name of each shown number begins


def _name_of(index: int, element: int) -> str:
    return f"{HAS_RESET}{index}x{element}"


def _show(builder: Builder, code: SimulatorCode) -> list[Buffer]:
    """Add instructions that copy each number of the state to a buffer of its own, and return those buffers."""
    has_reset = Buffer(HAS_RESET, INT, Space.OUTER)
    builder.store(has_reset, constant(1, INT))
    shown = [has_reset]
    for index, buffer in enumerate(code.state):
        for element in range(buffer.size):
            copy = Buffer(_name_of(index, element), buffer.type, Space.OUTER)
            builder.store(copy, builder.load(buffer, ZERO, constant(element, INT)))
            shown.append(copy)
    return shown


def showing_state(code: SimulatorCode) -> SimulatorCode:
    """Return code that plays the same, and before each later reset copies each number of its state to a buffer.

    An agent keeps such buffers in registers that bear their names, wherever it keeps the state itself.
    """
    builder = Translator(Module(code.fault)).builder
    shown = _show(builder, code)
    splice(builder, Routine(code.reset, {buffer: InBuffer(buffer) for buffer in code.outer_buffers()}), [])
    reset = Function(code.reset.name, [], builder.blocks, last=builder.block.label)
    return replace(code, reset=reset, state=[*code.state, *shown])


def shown_state(code: SimulatorCode, registers: np.void) -> dict[Buffer, np.ndarray]:
    """Return the state after the agent's last whole episode, or nothing if it finished none."""
    # A register's name is a prefix, an underscore, and the name of its buffer.
    numbers = {name.partition("_")[2]: registers[name] for name in registers.dtype.names or ()}
    if not numbers[HAS_RESET]:
        return {}
    state = {}
    for index, buffer in enumerate(code.state):
        elements = [numbers[_name_of(index, element)] for element in range(buffer.size)]
        state[buffer] = np.array(elements, buffer.type)
    return state
