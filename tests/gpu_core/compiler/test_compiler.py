"""The compiler as a compiler. A learner walks round a ring, and writes a function of each state into its Q."""

import random
import runpy
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import gpu_core
from gpu_core.backends.devices import open_device
from gpu_core.engine import UserLearners, train_settings
from gpu_core.environments.protocols import resolve_protocol
from gpu_core.parameters import complete

pytestmark = pytest.mark.quick

CPU = open_device("cpu")
STATES = 1000
RING = {state: {0: [(1.0, (state + 1) % STATES, 0.0, False)]} for state in range(STATES)}
MODULE = """import numpy as np
import gpu_core

{helpers}

def value(state, generator):
    return {expression}

class Writer(gpu_core.Learner):
    def update(self, state, action, reward, next_state, terminated):
        self.q[state, 0] = value(state, self.np_random)
"""


def load(expression, helpers=""):
    Path("generated.py").write_text(MODULE.format(expression=expression, helpers=helpers))
    return runpy.run_path(str(Path("generated.py").resolve()))


def values_of(module, device=CPU, seeds=1):
    learners, table = UserLearners(Path()), gpu_core.load_environment({"python": RING, "time_limit": STATES})
    columns = complete({"algorithm": learners.name(module["Writer"])}, learners.declarations(()))
    protocol = resolve_protocol(table, steps=STATES, curve_points=1, eval_points=1)
    return train_settings(table, protocol, columns, "search", range(seeds), device, q_tables=True).q.ravel()


def integer(draw, depth):
    """Always small, so that CPython's integers are also 32-bit ones."""
    if depth == 0:
        return draw.choice(["i", "j", str(draw.randint(-9, 9))])
    a, b = integer(draw, depth - 1), integer(draw, depth - 1)
    forms = [f"{a} {sign} {b}" for sign in "+-&|^"] + [f"{a} * {b} % 37", f"{a} // ({b} or 3)", f"{a} % ({b} or -4)"]
    return f"({draw.choice([*forms, f'max({a}, {b})', f'abs({a}) >> 1', f'{a} if {truth(draw, depth - 1)} else {b}'])})"


def real(draw, depth):
    if depth == 0:
        return draw.choice(["x", "y", f"row[{integer(draw, 0)} % 3]", f"np.float32({draw.uniform(-2, 2):.3f})"])
    a, b = real(draw, depth - 1), real(draw, depth - 1)
    forms = [f"{a} + {b}", f"{a} - {b}", f"{a} * {b}", f"{a} / (abs({b}) + 1)", f"min({a}, {b})", f"np.sqrt(abs({a}))"]
    return f"({draw.choice([*forms, f'np.floor({a})', f'{a} if {truth(draw, depth - 1)} else {b}'])})"


def truth(draw, depth):
    first, second = f"{real(draw, depth)} < {real(draw, 0)}", f"{integer(draw, depth)} >= {integer(draw, 0)}"
    return f"({draw.choice([first, second, f'{first} and {second}', f'not {first} or {second}'])})"


def statements(draw, depth, in_loop=False):
    lines = []
    for _ in range(3):
        nested = [f"if {truth(draw, 1)}:", "for j in range(i % 4):", "for i in range(2):"] * bool(depth)
        leaving = [f"if {truth(draw, 0)}: {word}" for word in ("break", "continue")] * in_loop
        assigning = [f"{name} = {integer(draw, 2)} % 41 - 20" for name in "ij"] + ["x, y = y, x", "i, j = j, i"]
        assigning += [f"{name} = min(max({real(draw, 2)}, -LIMIT), LIMIT)" for name in ("x", "y", "row[j % 3]")]
        lines.append(line := draw.choice(nested * 2 + leaving + assigning))
        if line in nested:
            lines += [f"    {each}" for each in statements(draw, depth - 1, in_loop or line.startswith("for"))]
    return lines


def program(seed):
    draw = random.Random(seed)
    lines = ["i, j = state % 31 - 15, state % 7 - 3", "x, y = np.float32(i) / 7, np.float32(state) / 500"]
    lines += ["row = np.array([x, y, x * y])", *statements(draw, 2), *statements(draw, 2)]
    lines += ["return x + y * 3 + row[0] - row[1] * row[2] + np.float32(i * 41 + j) / 64"]
    return "LIMIT = np.float32(9)\ndef program(state):\n" + "\n".join(f"    {line}" for line in lines)


@pytest.mark.parametrize("seed", range(8))
def test_a_generated_program_gives_cpythons_values_on_both_cores(seed, cuda):
    module = load("program(state)", program(seed))
    expected = [module["value"](state, None) for state in range(STATES)]
    assert {type(each) for each in expected} == {np.float32}
    assert values_of(module, CPU).tolist() == values_of(module, cuda).tolist() == expected


@pytest.mark.parametrize(
    ("function", "low", "high"),
    [("exp", -80, 80), ("log", 0.001, 50), ("log2", 0.001, 50), ("log10", 0.001, 50), ("tanh", -5, 5),
     ("log1p", -0.9, 9),
     ("sin", -100, 100), ("cos", -100, 100), ("tan", -1.5, 1.5)],
)  # fmt: skip
def test_a_math_function_is_within_four_units_in_the_last_place(function, low, high):
    module = load(f"np.{function}(POINTS[state])", f"POINTS = np.linspace({low}, {high}, {STATES}, dtype='f4')")
    exact = getattr(np, function)(module["POINTS"].astype(float))
    assert (np.abs(values_of(module) - exact) / np.spacing(np.abs(exact).astype("f4"))).max() <= 4


@pytest.mark.parametrize(
    ("call", "law"),
    [
        ("random()", stats.uniform()),
        ("uniform(-1, 3)", stats.uniform(-1, 4)),
        ("normal(1, 2)", stats.norm(1, 2)),
        ("exponential(3)", stats.expon(scale=3)),
        ("gamma(0.4, 2)", stats.gamma(0.4, scale=2)),
        ("gamma(7)", stats.gamma(7)),
        ("beta(0.5, 3)", stats.beta(0.5, 3)),
        ("integers(-2, 9)", stats.randint(-2, 9)),
        ("poisson(3)", stats.poisson(3)),
        ("poisson(200)", stats.poisson(200)),
        ("binomial(40, 0.8)", stats.binom(40, 0.8)),
        ("choice(3, p=[0.2, 0.3, 0.5])", stats.rv_discrete(values=(range(3), [0.2, 0.3, 0.5]))),
    ],
)
def test_a_distribution_is_scipys(call, law):
    draws = values_of(load(f"generator.{call}"), seeds=50).astype(float)
    if hasattr(law, "pmf") and not hasattr(getattr(law, "dist", law), "pdf"):
        # Spread evenly over each value's share, whole numbers are uniform too.
        shares = law.cdf(draws - 1) + np.random.default_rng(0).random(len(draws)) * law.pmf(draws)
    else:
        shares = law.cdf(draws)
    assert stats.kstest(shares, "uniform").pvalue > 1e-4


LIBRARY = """import math

def last_bits(x):
    return np.fmod(abs(np.float64(x)) * 2.0**36, 1.0)

def of_library(state, generator):
    total = np.float64(0)
    for x in (np.float32(state + 1) / 77, np.float64(state + 1) / 77):
        total += last_bits(np.power(x, 1.7) + np.log(x) + np.log10(x) + np.log1p(x) + np.exp(-x) + np.hypot(x, 3))
        total += last_bits(x**-3 + np.sin(x * 1e6) + math.log(state + 1, 7))
    counts = generator.poisson(state / 20) + generator.binomial(state, 0.96) + generator.integers(-(2**30), 2**30 + 9)
    shares = generator.gamma(state / 300) + generator.beta(0.1, 2) + generator.uniform(1, 2)
    return total + counts % 17 + shares + generator.choice(3, p=[0.2, 0.3, 0.5])
"""


def test_the_functions_and_draws_have_the_same_bits_on_both_cores(cuda):
    module = load("of_library(state, generator)", LIBRARY)
    expected = values_of(module, CPU, seeds=4)
    assert expected.min() > 0
    assert values_of(module, cuda, seeds=4).tolist() == expected.tolist()
