"""A few lines of a simulator, run by CPython and compiled. No check stands between, so a wrong translation shows."""

import textwrap

import numpy as np

from benchmarks.generated.comparing import translate
from benchmarks.generated.playing import play
from benchmarks.generated.unoptimised import unoptimised_machine_code
from gpu_core.environments.simulators.checking.native import Native

WIDTH = 12  # the most numbers that a body may return
SOURCE = """
import collections, copy, dataclasses, enum, functools, itertools, math, random, time
import gymnasium
import numpy as np

{helpers}

class Generated:
    def __init__(self):
        self.calls = 0
        self.g = np.arange(4.0)
{setup}

    def reset(self, seed=None):
        self.t = 0
        return (0.0,) * {width}, {{}}

    def bump(self, value=1):
        self.calls += 1
        return value

    def value(self, a, t):
{body}

    def step(self, action):
        self.t += 1
        found = np.array(self.value(action, self.t), dtype=np.float64).flatten()
        told = np.zeros({width})
        told[: len(found)] = found
        return told, 0.0, self.t == 9, False, {{}}
"""


class Stopped(Exception):
    """The compiled code has reported a fault."""


def source_of(body, setup="", helpers=""):
    parts = {"body": body, "setup": setup}
    indented = {name: textwrap.indent(textwrap.dedent(text), " " * 8) for name, text in parts.items()}
    return SOURCE.format(width=WIDTH, helpers=textwrap.dedent(helpers), **indented)


def both_sides(body, setup="", helpers=""):
    """Return what the body gives at each step, in Python and compiled. Raises Declined, or Stopped.

    `a` is the action, from 0 to 3, and `t` counts the episode's steps from 1. Both are known only at run time.
    """
    source = source_of(body, setup, helpers)
    with np.errstate(all="ignore"):
        record = play(source)
    code = translate(source, record)
    compiled = []
    with unoptimised_machine_code():
        native = Native(code)
        for call in record.calls:
            native.run(call)
            if site := native.memory[code.fault][0]:
                raise Stopped(str(code.sites[site - 1]))
            compiled.append([float(native.memory[buffer][0]) for buffer in code.outputs.observation])
    if record.error:
        raise record.error
    return np.array([told[:WIDTH] for told in record.told]), np.array(compiled)


def assert_agrees(body, setup="", helpers=""):
    expected, compiled = both_sides(body, setup, helpers)
    np.testing.assert_array_equal(compiled, expected)
