"""Calling a compiled function once for each agent, such as its start or its score."""

import ctypes
from collections.abc import Callable

from gpu_core.agents.records import CHUNK_STATE, offset_of
from gpu_core.compiler.emit.machine_code import function_address
from gpu_core.validation import Array

EACH_AGENT = """
define void @each_agent(ptr %inputs, ptr %chunks, ptr %arguments, i64 %first, i64 %stop) {{
entry:
  br label %body
body:
  %index = phi i64 [%first, %entry], [%next, %body]
  %chunk = getelementptr [{size} x i8], ptr %chunks, i64 %index
  %memory.at = getelementptr i8, ptr %chunk, i64 {memory}
  %memory = load ptr, ptr %memory.at
  %registers.at = getelementptr i8, ptr %chunk, i64 {registers}
  %registers = load ptr, ptr %registers.at
  %argument.at = getelementptr i32, ptr %arguments, i64 %index
  %argument = load i32, ptr %argument.at
  call void @{name}(ptr %inputs, ptr %memory, ptr %registers, ptr %chunk{argument})
  %next = add i64 %index, 1
  %is_last = icmp eq i64 %next, %stop
  br i1 %is_last, label %end, label %body
end:
  ret void
}}
"""
EachAgent = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 3, ctypes.c_int64, ctypes.c_int64)


def call_for_each(
    llvm: str, name: str, inputs: Array, chunks: Array, arguments: Array | None
) -> Callable[[int, int], None]:
    """Returns the work for agents `first` to `stop`. `arguments` has 32 bits for each, if the function takes any."""
    offsets = {field: offset_of(CHUNK_STATE, field) for field in ("memory", "registers")}
    argument = "" if arguments is None else ", i32 %argument"
    loop = EACH_AGENT.format(name=name, size=CHUNK_STATE.itemsize, argument=argument, **offsets)
    run = EachAgent(function_address(llvm + loop, "each_agent"))
    given = chunks if arguments is None else arguments  # the loop reads a word of it either way
    return lambda first, stop: run(inputs.ctypes.data, chunks.ctypes.data, given.ctypes.data, first, stop)
