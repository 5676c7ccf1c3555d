"""An agent's tables as compiled code reads and writes them: through tiles, masks and guards, or with writes caught."""

import ctypes
import math

import numpy as np
import pytest

from gpu_core.agents.values.guards import Guard
from gpu_core.agents.values.intrinsics import agent_module
from gpu_core.agents.values.table import StateAxis, Table
from gpu_core.compiler.emit.llvm import emit_llvm
from gpu_core.compiler.emit.machine_code import function_address
from gpu_core.compiler.emit.native import addresses
from gpu_core.compiler.frontend.arrays import over
from gpu_core.compiler.frontend.translator import translate
from gpu_core.compiler.frontend.values import Axis
from gpu_core.compiler.ir import FLOAT32, INT, Buffer, Space, Variable
from gpu_core.compiler.library.primitives import within
from gpu_core.errors import InputError
from gpu_core.learners.states import visited

pytestmark = pytest.mark.quick

ROWS = 4
ACTIONS = 2
Entry = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p)
ENTRY = """
define void @enter_{name}(ptr %inputs, ptr %memory) {{
  call void @{name}(ptr %inputs, ptr %memory, ptr null, ptr null, i32 0)
  ret void
}}
"""


class Bench:
    """A Q-table that starts as 0, 1, 2 and so on, and another array for results."""

    def __init__(self, **access):
        self.module = agent_module(Buffer("fault", INT, Space.ARRAYS, 0), Buffer("overflow", INT, Space.ARRAYS, 1), ())
        buffer = Buffer("q", FLOAT32, Space.WORDS, width=ACTIONS, size=ROWS * ACTIONS)
        self.q = Table(buffer, (StateAxis(ROWS, 1, 0), Axis(ACTIONS, 0, 1)), module=self.module, **access)
        self.results = over(Buffer("results", FLOAT32, Space.ARRAYS, 2), (ROWS * ACTIONS,))

    def run(self, function, q=None):
        self.function = translate(self.module, function, q or self.q, self.results, Variable("zero", INT))
        self.fault = np.zeros(1, INT)
        self.overflow = np.zeros(1, INT)
        self.values = np.arange(ROWS * ACTIONS, dtype=FLOAT32)
        results = np.zeros(ROWS * ACTIONS, FLOAT32)
        inputs = addresses([self.fault, self.overflow, results])
        source = emit_llvm([self.function]) + ENTRY.format(name=function.__name__)
        enter = Entry(function_address(source, f"enter_{function.__name__}"))
        enter(inputs.ctypes.data, self.values.ctypes.data)
        return results.tolist()


def learns(q, results, zero):
    state = within(zero + 2, ROWS, True)
    q[state, 1] += 10
    results[7] = q[state, 1]


def learns_in_tiles(q, results, zero):
    state = visited(within(zero, ROWS, True), (0, 3), None)
    q[state, 1] += 10
    results[7] = q[state, 1]


def test_tiles_are_summed_and_share_a_change():
    bench = Bench(tilings=2)
    assert bench.run(learns_in_tiles)[7] == 1 + 7 + 10
    assert bench.values.tolist() == [0, 1 + 5, 2, 3, 4, 5, 6, 7 + 5]


def reads_under_a_mask(q, results, zero):
    results[:2] = q[visited(within(zero + 1, ROWS, True), (), (0b10,))]


def reads_with_no_mask(q, results, zero):
    results[:2] = q[zero]


def test_an_illegal_action_reads_minus_infinity():
    assert Bench(is_masked=True).run(reads_under_a_mask)[:2] == [-math.inf, 3]
    with pytest.raises(InputError, match="legal actions are known only for"):
        Bench(is_masked=True).run(reads_with_no_mask)


def test_a_guard_notes_an_overflow_and_does_not_store_it():
    bench = Bench()
    bench.module.guards[bench.q.buffer] = Guard(largest=12)
    assert bench.run(learns)[7] == 5
    assert "overflowed" in bench.module.sites[bench.overflow[0] - 1].problem


def counts_from_the_end(q, results, zero):
    results[0] = q[zero - 1, 0]


def test_a_state_is_a_label_until_it_is_computed_and_cannot_be_negative():
    bench = Bench()
    bench.run(learns)
    assert not bench.module.uses_state_numbers
    bench.run(counts_from_the_end)
    assert bench.module.uses_state_numbers
    assert bench.module.sites[bench.fault[0] - 1].problem == "a state is out of range"
