"""Shuffles, draws without replacement and SciPy's draws: they ask what Python asks, and have its distribution."""

import importlib.util
import random
import sys
import textwrap

import numpy as np
import pytest
from scipy import stats

from gpu_core import InputError, VectorEnv, load_environment
from gpu_core.compiler.library import scipy_stats
from gpu_core.compiler.library.generators import InNumpy, NumpyGenerator
from tests.support.compiled_functions import compiled
from tests.support.differential import Stopped, both_sides

pytestmark = pytest.mark.quick

SOURCE = """
import random
import numpy as np
from scipy import stats

class Draws:
    action_space = 2

    def __init__(self):
        self.rng = np.random.default_rng(0)
        self.frozen = stats.norm(3, scale=2)
        self.deck = list(range(20))

    def reset(self):
        return 0

    def drawn(self, a):
{body}

    def step(self, action):
        return 0, self.drawn(action), False, False, {{}}
"""
DRAWN = 20_000


def simulator_of(body, folder, monkeypatch):
    """Load the class, which holds its compiled code to it with the same draws."""
    path = folder / "drawing_class.py"
    path.write_text(SOURCE.format(body=textwrap.indent(body, " " * 8)))
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    monkeypatch.setitem(sys.modules, path.stem, module)
    spec.loader.exec_module(module)
    return load_environment({"python": module.Draws, "compile": True, "time_limit": 9}), module.Draws


@pytest.mark.parametrize(
    "body",
    [
        "g = np.arange(6.0).reshape(3, 2); self.rng.shuffle(g); p = np.random.permutation(3 + a)\n"
        "return g[0, 1] * 20 + p[0] * 4 + p[-1] + np.random.sample()",
        "q = [(0, 1), (2, 3), (4, 5)]; random.shuffle(q); np.random.shuffle(self.deck)\n"
        "return q[0][1] + 7 * self.deck[3] + sum(random.sample([1, 2, 4, 8], 2)) * 200 + random.sample(range(9), 2)[1]",
        "x = self.rng.choice(4, 2, replace=False, p=[0.6, 0.3, 0.1, 0]); y = self.rng.choice(70, 1 + a, False)\n"
        "y += self.rng.integers(5000) // 4999\n"
        "return x[0] * 300 + x[1] * 100 + y[-1] + np.random.choice([0.1, 0.2, 0.4], (1, 2), replace=False).sum()",
        "x = self.frozen.rvs() + stats.poisson(2 + a).rvs(random_state=self.rng) + stats.expon.rvs(0, 2, size=2)[1]\n"
        "return x + isinstance(self.frozen.rvs(), np.float64) + isinstance(stats.binom.rvs(3, 0.5), int)",
        "return self.rng.multinomial(9, [0.2, 0.5, 0.3])[1:].prod() + 9 * self.rng.dirichlet([0.5, 2, a + 1])[1 - a]",
    ],
)
def test_the_draws_are_pythons(body, tmp_path, monkeypatch):
    simulator, kind = simulator_of(body, tmp_path, monkeypatch)
    envs = VectorEnv(simulator, DRAWN, device="cpu")
    envs.reset(seed=0)
    ours = envs.step(np.ones(DRAWN, int))[1]
    np.random.seed(0)
    random.seed(0)
    real = kind()
    theirs = np.array([real.drawn(1) for _ in range(1000)], np.float32)
    assert stats.ks_2samp(ours, theirs).pvalue > 1e-4


def test_a_seed_for_each_draw_is_declined(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="would repeat"):
        simulator_of("return stats.norm.rvs(random_state=3)", tmp_path, monkeypatch)


def call(generator, method, *parameters):
    return method(generator, *parameters)


SHAPES = {"p": 0.3, "n": 5, "low": -2, "high": 7, "c": 0.7}


@pytest.mark.parametrize("name", scipy_stats.DRAWS)
def test_each_of_scipys_distributions_is_followed(name):
    law = getattr(stats, name)
    parameters = [SHAPES.get(shape, 1.7) for shape in (law.shapes or "").replace(",", " ").split()]
    parameters += [3] if isinstance(law, stats.rv_discrete) else [3, 0.5]
    ours = compiled(call, (), 64, (scipy_stats.DRAWS[name], *parameters), NumpyGenerator)(count=DRAWN)
    assert stats.ks_2samp(ours, law.rvs(*parameters, size=DRAWN, random_state=0)).pvalue > 1e-4


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        *((name, (1.5, 2.0)) for name in ("gumbel", "laplace", "logistic")),
        *((name, (2.5,)) for name in ("rayleigh", "standard_gamma")),
        ("standard_exponential", ()),
        ("triangular", (-1, 2, 3)),
        ("geometric", (1.0,)),
    ],
)
def test_numpys_parameters_mean_the_same(name, parameters):
    ours = compiled(call, (), 64, (getattr(InNumpy, name), *parameters), NumpyGenerator)(count=DRAWN)
    theirs = getattr(np.random.default_rng(0), name)(*parameters, size=DRAWN)
    assert stats.ks_2samp(ours, theirs).pvalue > 1e-4


def test_randrange_with_a_step_does_not_wrap_round():
    with pytest.raises(Stopped, match="ends that fit in 32 bits"):
        both_sides("return random.randrange(0, 2_147_600_000, 1000) / 1e9")
