"""Compiled gradients against autograd's, for generated functions with branches, loops and arrays."""

import importlib.util
import math
import random
from pathlib import Path

import autograd
import autograd.numpy as anp
import numpy as np
import pytest
from autograd.tracer import getval

from gpu_core import stop_gradient
from gpu_core.compiler.emit.native import addresses, loop_over
from gpu_core.compiler.frontend.arrays import over
from gpu_core.compiler.frontend.builder import Module
from gpu_core.compiler.frontend.gradients import translate_gradient
from gpu_core.compiler.ir import FLOAT32, INT, Buffer, Instruction, Op, Space, Variable, constant
from gpu_core.compiler.ir.passes.gradients.activity import Independent, NoGradient
from gpu_core.compiler.library.math import log_of_positive
from gpu_core.compiler.library.primitives import within

pytestmark = pytest.mark.quick

WIDTH = 18  # more than a loop is written out for
POINTS = 4
SCALE = 0.5


def _apply(function, inputs, index):
    return function(inputs[within(index, POINTS)])


def gradients(function, points):
    fault, inputs, slopes = (
        Buffer(f"array{place}", kind, Space.ARRAYS, place) for place, kind in enumerate([INT, FLOAT32, FLOAT32])
    )
    module = Module(fault)
    arguments = function, over(inputs, (POINTS, WIDTH)), Variable("index", INT)
    wanted = {"inputs": inputs, "slopes": slopes, "refused": {}, "defined_at": ("loss.py", 1)}
    translated = translate_gradient(module, _apply, *arguments, name="add_slopes", **wanted)
    scale = translated.parameters.pop()
    translated.blocks[0].instructions.insert(0, Instruction(Op.COPY, scale, (constant(SCALE, FLOAT32),)))
    site, found = np.zeros(1, INT), np.zeros_like(points)
    loop_over(translated, runs_briefly=True)(addresses([site, points, found]), 0, POINTS)
    if site[0]:
        raise OverflowError(str(module.sites[site[0] - 1]))
    return found / SCALE


def points_for(seed):
    return np.random.default_rng(seed).uniform(-1.5, 1.5, (POINTS, WIDTH)).astype(np.float32)


# Each keeps its value within a few units of 0, so that float32 can follow it.
FORMS = (
    *("({} + {})", "({} - {})", "np.tanh({} * {})", "({} / (1.5 + {} ** 2))", "np.maximum({}, {})", "min({}, {})"),
    *("np.exp(-abs({}))", "np.log(1.2 + np.sin({}))", "np.sqrt(1 + np.square({}))", "np.cos({})", "np.arctan({})"),
    *("np.clip({}, -0.77, 0.83)", "np.where({} > 0.1, {}, {})", "({} if {} < -0.2 else {})", "stop_gradient({})"),
    *("(1.1 + np.cos({})) ** np.tanh({})", "np.log1p(abs({}))", "np.hypot({}, 0.7)", "-{}", "np.tanh({}) ** 3"),
    *("np.expm1(np.sin({}))", "np.log(np.cosh(np.sin({})))", "np.sinh(np.cos({}))", "np.logaddexp({}, 0.3)"),
)
OF_ARRAYS = ("np.max(x)", "np.mean(x[1:] * x[1:])", "np.sum(np.exp(x[:2]))", "x[np.argmin(x[:4])]", "np.std(x[3:6])")
NAMES = ("a", "b", "c")


class Generated:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.lines = ["def loss(x):", "    a, b, c = x[0], 0.3, x[1] * x[2]", "    kept = zeros(20)"]
        self.loops = 0
        self.add_statements(1, ["7"])
        self.lines.append("    return a * b + c + kept[7] * kept[3] + kept[11]")

    def expression(self, depth, indices):
        choose = self.random.choice
        if depth == 0:
            places = [f"x[{choose(indices)}]", f"kept[{choose(indices)}]", f"x[{self.random.randrange(WIDTH)}]"]
            return choose(OF_ARRAYS if self.random.random() < 0.05 else [*NAMES, *places])
        form = choose(FORMS)
        return form.format(*(self.expression(self.random.randrange(depth), indices) for _ in range(form.count("{}"))))

    def add_statements(self, level, indices):
        for _ in range(self.random.randint(1, 2) + (level == 1)):
            self.add_statement(level, indices)

    def add_statement(self, level, indices):
        def add(line, deeper=0):
            self.lines.append("    " * (level + deeper) + line)

        kinds = ["assign", "add", "store", "swap"] + ["if", "for", "for", "while"] * (level < 3)
        kind, name, value = self.random.choice(kinds), self.random.choice(NAMES), self.expression(2, indices)
        if kind == "assign":
            add(f"{name} = 0.5 * {name} + np.tanh({value})")
        elif kind == "add":
            add(f"{name} = {name} + 0.01 * np.tanh({value})")
        elif kind == "store":
            add(f"kept[{self.random.choice(indices)}] = np.tanh({value})")
        elif kind == "swap":
            add("a, b = b, 0.9 * a")
        elif kind == "if":
            add(f"if {value} > 0.213:")
            self.add_statements(level + 1, indices)
            add("else:")
            self.add_statements(level + 1, indices)
        else:
            self.loops += 1
            counter = f"i{self.loops}"
            if kind == "for":
                add(f"for {counter} in range({self.random.choice([2, 17]) if level == 1 else 2}):")
            else:
                add(f"{counter} = 0")
                add(f"while {counter} < 3 + 2 * (x[4] > 0):")
                add(f"{counter} += 1", 1)
            add(f"if x[{counter}] > 1.2:", 1)
            add(self.random.choice(["break", "continue", "return a * c + x[5]"]), 2)
            self.add_statements(level + 1, [*indices, counter])


def both_ways(source, name):
    """The function as the compiler takes it, and as autograd does, which cannot write into an array."""
    Path(f"{name}.py").write_text(
        f"import numpy as np\nfrom numpy import zeros\nfrom gpu_core import stop_gradient\n{source}"
    )
    spec = importlib.util.spec_from_file_location(name, f"{name}.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    scope = {"np": anp, "stop_gradient": getval, "zeros": lambda count: [0.0] * count}
    exec(source, scope)
    return module.loss, scope["loss"]


@pytest.mark.thorough(but_one_in=9)
@pytest.mark.parametrize("seed", range(144))
def test_a_generated_loss_has_autograds_gradient(seed):
    source = "\n".join(Generated(seed).lines) + "\n"
    ours, theirs = both_ways(source, f"loss_{seed}")
    points = points_for(seed)
    expected = np.array([autograd.grad(theirs)(point.astype(float)) for point in points])
    assert np.abs(expected).max() > 0
    np.testing.assert_allclose(gradients(ours, points), expected, rtol=2e-3, atol=2e-4, err_msg=source)


def of_math(x):
    wide = np.float64(x[0]) * x[1] + np.fmod(x[2], 0.3 + abs(x[3])) + np.floor(x[4]) + int(x[5])
    others = math.exp(x[6]) + math.log(2 + x[7], 3) + math.sqrt(2 + x[8]) + math.asin(x[9] / 2) + np.tan(x[10] / 2)
    return wide + others + np.log2(2 + x[11]) * np.log10(2 + x[12]) + 2 ** x[13] + np.dot(x[14:16], x[16:])


def sorted_gaps(x):
    ordered = np.sort(x)
    return np.sum(np.cumsum(ordered[1:] - ordered[:-1]) ** 2) + np.linalg.norm(x) * np.prod(x[:3])


@pytest.mark.parametrize("function", [of_math, sorted_gaps])
def test_what_autograd_lacks_agrees_with_finite_differences(function):
    points = points_for(1)
    nudges = 1e-6 * np.eye(WIDTH)
    expected = [[(function(x + nudge) - function(x - nudge)) / 2e-6 for nudge in nudges] for x in points.astype(float)]
    np.testing.assert_allclose(gradients(function, points), expected, rtol=1e-3, atol=1e-4)


def test_what_is_left_aside_may_be_infinite_or_undefined():
    def loss(x):
        return np.where(x[0] > 0, np.sqrt(x[0]), 0.0) + np.sum(np.exp(np.where(x > 0, x, -np.inf) * 2))

    points = points_for(2)
    expected = np.where(points > 0, 2 * np.exp(2 * points), 0)
    expected[:, 0] += np.where(points[:, 0] > 0, 0.5 / np.sqrt(np.abs(points[:, 0])), 0)
    assert (points[:, 0] < 0).any()
    np.testing.assert_allclose(gradients(loss, points), expected, rtol=1e-5)


def test_a_loop_that_outruns_the_tape_stops_the_run():
    def loss(x):
        count = 0
        total = x[0]
        while count < 100_000:
            total = total * x[1]
            count += 1
        return total

    with pytest.raises(OverflowError, match=r"loss\.py, line 1: its loops went round too often"):
        gradients(loss, points_for(0))


def test_what_has_no_gradient_is_refused():
    def flat(x):
        return stop_gradient(x[0]) + np.argmax(x) + (x[1] > 0) + np.rint(x[2])

    def of_bits(x):
        return log_of_positive(x[0]) + x[1]

    with pytest.raises(Independent):
        gradients(flat, points_for(0))
    with pytest.raises(NoGradient, match="the bits of a float") as refusal:
        gradients(of_bits, points_for(0))
    assert refusal.value.source.line == of_bits.__code__.co_firstlineno + 1
