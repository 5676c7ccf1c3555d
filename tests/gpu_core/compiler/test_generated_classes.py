"""Generated simulator classes agree with CPython to the bit, or are declined. `benchmarks.generated` runs many more."""

import ctypes
import os
import subprocess
import sys
from functools import partial

import numpy as np
import pytest

from benchmarks.generated.classes import generate
from benchmarks.generated.comparing import Outcome, Verdict, compare, judge, translate
from benchmarks.generated.playing import play
from benchmarks.generated.shrinking import shrink
from benchmarks.generated.workers import judge_apart, judge_seeds
from gpu_core.backends.cuda.source import source_for_arrays
from gpu_core.compiler.emit.cuda import emit_cuda
from gpu_core.compiler.frontend.builder import Module
from gpu_core.compiler.frontend.splice import InBuffer, Routine
from gpu_core.compiler.frontend.translator import translate as translate_function
from gpu_core.compiler.frontend.values import Array, Axis
from gpu_core.compiler.ir import INT, Buffer, Space, Variable
from gpu_core.environments.simulators.checking.native import RESET, START, Native
from tests.support.host_runtime import runtime_of

SEEDS = range(100)
COMPILED_ON_CUDA = 3

COUNTER = """
class Generated:
    def reset(self, seed=None):
        self.t = 0
        return (0.0,), {}

    def step(self, action):
        self.t += 1
        unused = action + 1
        return (self.t * 0.1,), 1.0, False, self.t >= 12, {}
"""


def test_generated_classes_agree_with_cpython_or_are_declined():
    verdicts = dict(judge_seeds(SEEDS))
    failures = {seed: verdict.detail for seed, verdict in verdicts.items() if verdict.is_failure}
    assert not failures, "See each with python -m benchmarks.generated --show SEED"
    assert sum(verdict.outcome is Outcome.AGREES for verdict in verdicts.values()) >= len(SEEDS) / 2


def dispatch(start, reset, step, call, index):
    if call[0] == START:
        start()
    elif call[0] == RESET:
        reset()
    else:
        step(call[0])


class OnCuda:
    """As `Native`, through the CUDA source."""

    def __init__(self, runtime, code):
        self.runtime = runtime
        call = Buffer("call", INT, Space.OUTER)
        outer = [call, *code.state, *code.outputs.buffers(), code.random, code.fault]
        self.on_device = {buffer: runtime.zeros(buffer.size, buffer.type) for buffer in outer}
        self.call = self.on_device[call]
        homes = {
            buffer: InBuffer(Buffer(buffer.name, buffer.type, Space.ARRAYS, at)) for at, buffer in enumerate(outer)
        }
        routines = [Routine(function, homes) for function in code.functions]
        calls = Array(homes[call].buffer, (Axis(1, 0, 1),))
        function = translate_function(Module(), dispatch, *routines, calls, Variable("index", INT), name="step_copy")
        self.source = source_for_arrays(emit_cuda([function], "const Arrays& arrays"), len(outer))

    def run(self, call):
        self.runtime.overwrite(self.call, np.array([call], INT))
        pointers = [buffer.pointer for buffer in self.on_device.values()]
        arrays = np.array([(pointers,)], [("at", np.uint64, (len(pointers),))])
        self.runtime.launch(self.source, "step_copies", 1, 32, [arrays, np.uint32(1)])
        self.memory = {buffer: self.runtime.download(held) for buffer, held in self.on_device.items()}


def test_the_cuda_source_has_cpythons_bits_too(cuda):
    runner = partial(OnCuda, runtime_of(cuda))
    agreed = 0
    for seed in SEEDS:
        verdict = judge(generate(seed), runner)
        assert not verdict.is_failure, f"seed {seed}: {verdict.detail}"
        agreed += verdict.outcome is Outcome.AGREES
        if agreed == COMPILED_ON_CUDA:
            break
    assert agreed == COMPILED_ON_CUDA


@pytest.mark.parametrize(
    ("in_python", "compiled", "outcome"),
    [
        ("self.t * 0.1", "self.t * 0.1", Outcome.AGREES),
        ("self.t * 0.1", "self.t / 10", Outcome.DIFFERS),  # in the last bit, on the third step
        ("(1, 2)[self.t]", "(1, 2)[self.t]", Outcome.STOPPED),
        ("(1, 2)[self.t]", "2", Outcome.DIFFERS),
        ("2", "(1, 2)[self.t]", Outcome.STOPPED_ALONE),
    ],
)
def test_the_comparison_tells_the_outcomes_apart(in_python, compiled, outcome):
    record = play(COUNTER.replace("self.t * 0.1", in_python))
    code = translate(COUNTER.replace("self.t * 0.1", compiled), record)
    assert compare(code, Native(code), record).outcome is outcome


def segfault_on_two(case):
    if case == 2:
        ctypes.string_at(0)
    return Verdict(Outcome.AGREES, str(case))


def test_a_segfault_costs_only_its_own_class():
    details = [verdict.detail for verdict in judge_apart(segfault_on_two, [1, 2, 3])]
    assert details == ["1", "the process ended with SIGSEGV", "3"]


def test_shrinking_keeps_only_what_is_needed():
    shrunk = shrink(COUNTER, lambda source: [0.1 * 3, 1.0, 0.0, 0.0] in play(source).told)
    assert "self.t += 1" in shrunk
    assert "unused" not in shrunk


def test_a_seed_gives_the_same_class_in_every_process():
    program = "from benchmarks.generated.classes import generate; print([generate(seed) for seed in range(20)])"
    settings = os.environ | {"PYTHONHASHSEED": "1", "PYTHONPATH": os.pathsep.join(sys.path)}
    printed = subprocess.run([sys.executable, "-c", program], env=settings, capture_output=True, text=True, check=True)
    assert printed.stdout.strip() == str([generate(seed) for seed in range(20)])
