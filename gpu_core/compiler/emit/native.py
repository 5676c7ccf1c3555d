"""Calling translated functions from Python, on the CPU."""

import ctypes
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gpu_core.compiler.emit.llvm import emit_llvm
from gpu_core.compiler.emit.machine_code import OPTIMISED, UNOPTIMISED, function_address
from gpu_core.compiler.ir import Function

MOST_QUICKLY_OPTIMISED = 2_000  # instructions

Callback = ctypes.CFUNCTYPE(None, ctypes.c_int, ctypes.c_void_p)
Loop = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int, ctypes.c_int)

LOOP = """
define void @each_{name}(ptr %inputs, i32 %first, i32 %stop) {{
entry:
  br label %body
body:
  %index = phi i32 [%first, %entry], [%next, %body]
  call void @{name}(ptr %inputs, ptr null, ptr null, ptr null, i32 %index)
  %next = add i32 %index, 1
  %is_last = icmp eq i32 %next, %stop
  br i1 %is_last, label %end, label %body
end:
  ret void
}}
"""


def addresses(arrays: Sequence[np.ndarray], callback: Any = None) -> np.ndarray:
    """Return what compiled code is given as `inputs`. The caller keeps the arrays and the `Callback` alive."""
    callback_address = ctypes.cast(callback, ctypes.c_void_p).value or 0
    return np.array([callback_address, *(array.ctypes.data for array in arrays)], np.uint64)


def loop_over(function: Function, runs_briefly: bool = False) -> Callable[[np.ndarray, int, int], None]:
    """Compile a function of one integer that uses only arrays.

    Args:
        runs_briefly: It is called too seldom to repay the seconds that optimising a long function takes.

    Returns:
        run(inputs, first, stop), which calls it for each integer of that range. The range must not be empty.
    """
    source = emit_llvm([function]) + LOOP.format(name=function.name)
    is_long = sum(len(block.instructions) for block in function.blocks) > MOST_QUICKLY_OPTIMISED
    level = UNOPTIMISED if runs_briefly and is_long else OPTIMISED
    loop = Loop(function_address(source, f"each_{function.name}", level))

    def run(inputs: np.ndarray, first: int, stop: int) -> None:
        loop(inputs.ctypes.data, first, stop)

    return run
