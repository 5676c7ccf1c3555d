"""The IR as a person reads it."""

import numpy as np
import pytest

from gpu_core.compiler.frontend.builder import Module
from gpu_core.compiler.frontend.translator import translate
from gpu_core.compiler.ir import BOOL, FLOAT32, INT, Buffer, Op, SourceLine, Space, Variable, constant
from gpu_core.compiler.ir.printer import format_function
from tests.support.handmade_ir import Writer, index

pytestmark = pytest.mark.quick

EXPECTED = """\
function example(row: i32) -> v1
  buffer table: f32[12], rows at 2, width 4
  buffer sizes: f32[2], constant [0.5, 2. ]
  buffer state: f32[1], outer
  buffer state.1: f32[1], outer
entry:
  v1: f32 = load table[row, 3]
  # shop.py:7
  v2: f32 = load sizes[0, 1]
  v3: bool = lt v1, v2
  if v3 goto small else end
small:
  store state[0, 0], 0.1
  # qsweep
  store state.1[0, 0], v1
  sync
  call forward, row
  goto end
end:
  return v1
"""


def test_a_function_is_printed_with_its_buffers_blocks_and_lines():
    row = Variable("row", INT)
    writer = Writer(row)
    value = writer.load(Buffer("table", FLOAT32, Space.ROWS, place=2, width=4, size=12), index(3), row)
    writer.source = SourceLine("shop.py", 7)
    size = writer.load(Buffer("sizes", FLOAT32, Space.CONSTANT, size=2, data=np.float32([0.5, 2])), index(1))
    writer.go("small", "end", condition=writer.emit(Op.LT, BOOL, value, size))
    writer.begin("small")
    writer.store(Buffer("state", FLOAT32, Space.OUTER), constant(0.1, FLOAT32))
    writer.source = None
    writer.store(Buffer("state", FLOAT32, Space.OUTER), value)
    writer.add(Op.SYNC, None)
    writer.add(Op.CALL, None, row, buffer=Buffer("forward", INT, Space.FUNCTION))
    writer.go("end")
    writer.begin("end")
    writer.function.result = value
    assert format_function(writer.function) == EXPECTED


def halve_and_root(x):
    half = x * 0.5
    return np.sqrt(half)


def test_the_front_end_gives_each_instruction_the_users_line():
    function = translate(Module(), halve_and_root, Variable("x", FLOAT32))
    lines = [line.strip() for line in format_function(function).splitlines()]
    first = halve_and_root.__code__.co_firstlineno
    assert lines[lines.index(f"# {__file__}:{first + 1}") + 1].endswith("f32 = mul x, 0.5")
    assert "f32 = sqrt " in lines[lines.index(f"# {__file__}:{first + 2}") + 1]
