"""One agent's whole state in one array, laid out as compiled code has it. Python and compiled code can each step it."""

import ctypes
from collections.abc import Callable
from functools import partial

import numpy as np

from gpu_core.agents.records import CHUNK_STATE
from gpu_core.compiler.emit.machine_code import function_address
from gpu_core.compiler.ir import Buffer, Space
from gpu_core.validation import Array

WORD = 4  # bytes
ALIGNMENT = 16  # bytes, of each part

# Compiled functions are private to their module. This one passes on the context, and perhaps one integer.
ENTRY = """
define void @enter_{name}(ptr %inputs, ptr %memory, ptr %registers, ptr %chunk, i32 %argument) {{
  call void @{name}(ptr %inputs, ptr %memory, ptr %registers, ptr %chunk{argument})
  ret void
}}
"""
Entry = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 4, ctypes.c_int32)


def entry_to(name: str, takes_integer: bool = False) -> str:
    """LLVM's IR for a function by which `AgentMemory.bind` can call the compiled function of that name."""
    return ENTRY.format(name=name, argument=", i32 %argument" if takes_integer else "")


def _aligned(size: int) -> int:
    return -(-size // ALIGNMENT) * ALIGNMENT


class AgentMemory:
    """`words` holds the agent's chunk record, its registers and its tables, so one copy saves all of them."""

    def __init__(self, registers: np.dtype, table_words: int) -> None:
        self._starts = {"chunk": 0, "registers": _aligned(CHUNK_STATE.itemsize)}
        self._starts["tables"] = self._starts["registers"] + _aligned(registers.itemsize)
        self.words = np.zeros(_aligned(self._starts["tables"] + WORD * table_words) // WORD, np.uint32)
        self.chunk = np.ndarray((), CHUNK_STATE, self.words)
        self.registers = np.ndarray((), registers, self.words, self._starts["registers"])

    def span(self, buffer: Buffer) -> slice:
        """The words in which a buffer lies."""
        if buffer.space in (Space.CHUNK, Space.REGISTERS):
            first = (self._starts[buffer.space] + buffer.place) // WORD
        else:
            first = self._starts["tables"] // WORD + buffer.first_word
        return slice(first, first + buffer.size * buffer.type.itemsize // WORD)

    def numbers(self, buffer: Buffer) -> Array:
        """A flat view of a buffer."""
        return self.words[self.span(buffer)].view(buffer.type)

    def bind(self, llvm: str, name: str, inputs: Array) -> Callable[[int], None]:
        """Have a compiled function act on this agent. `llvm` holds `entry_to(name)`. Keep `inputs` alive."""
        entry = Entry(function_address(llvm, f"enter_{name}"))
        places = [self.words.ctypes.data + self._starts[part] for part in ("tables", "registers", "chunk")]
        return partial(entry, inputs.ctypes.data, *places)
