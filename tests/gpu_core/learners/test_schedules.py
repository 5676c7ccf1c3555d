"""The schedules against their formulas. Numba runs their source, so that a billion steps take seconds."""

import math

import numpy as np
import pytest
from numba import float32, njit, uint32
from numba.extending import intrinsic, overload, register_jitable

from gpu_core import table_from_function, train
from gpu_core.backends.cpu.lanes import LANES
from gpu_core.compiler.library.math import polynomial
from gpu_core.compiler.library.primitives import fma
from gpu_core.learners.schedules import SCHEDULES, decayed, exp_of_minus, power, scheduled

FORMULAS = {
    "linear": lambda start, final, decay, t: np.maximum(final, start - decay * t),
    "exponential": lambda start, final, decay, t: final + (start - final) * np.exp(-decay * t),
    "multiplicative": lambda start, final, decay, t: np.maximum(final, start * decay**t),
    "cyclic": lambda start, final, decay, t: final + (start - final) * np.abs(1 - 2 * (decay * t % 1)),
    "visits": lambda start, final, decay, t: np.maximum(final, start * (t + 1.0) ** -decay),
}


@intrinsic
def fused(typing_context, left, right, addend):
    return left(left, left, left), lambda context, builder, signature, values: builder.fma(*values)


@overload(fma)
def fma_for_numba(left, right, addend):
    return lambda left, right, addend: fused(left, right, addend)


for function in (polynomial, scheduled, decayed, power):
    register_jitable(forceinline=True, error_model="numpy")(function)


@njit(_nrt=False)
def follow(kind, inputs, times, values):
    start, final, rate, factor = inputs[0], inputs[1], inputs[2], inputs[3]
    now = 0
    for index, time in enumerate(times):
        if kind in (2, 3):
            for _ in range(time - now):
                for lane in range(LANES):
                    factor[lane] = decayed(2, factor[lane], rate[lane])
        now = time
        for lane in range(LANES):
            values[index, lane] = scheduled(kind, start[lane], final[lane], rate[lane], float(time), factor[lane])


@pytest.mark.parametrize("kind", ["linear", "exponential", "multiplicative", "cyclic"])
def test_a_schedule_follows_its_formula_for_a_billion_steps(kind):
    decay = np.array([0, *np.geomspace(1e-10, 0.3, LANES - 2), 1e-8])
    decay = 1 - decay if kind == "multiplicative" else decay  # 0.99999999 is 1 in float32
    start, final = np.full(LANES, 0.9), np.resize([0.01, 0, 1], LANES)
    times = np.unique(np.geomspace(1, 1e9 + 1, 300).astype(np.int64) - 1)
    inputs = np.array([start, final, exp_of_minus(decay) if kind == "exponential" else decay, np.ones(LANES)])
    values = np.empty((len(times), LANES))
    follow(SCHEDULES.index(kind), inputs, times, values)
    expected = FORMULAS[kind](start, final, decay, times[:, None])
    assert values.astype(np.float32) == pytest.approx(expected, rel=1e-4, abs=1e-9)


@njit(_nrt=False)
def inverse_powers(counts, decays, values):
    for row in range(len(counts)):
        for lane in range(LANES):
            values[row, lane] = power(np.float32(counts[row, lane]), -decays[lane])


def test_visits_follow_their_formula_for_a_billion_updates():
    counts = np.repeat(np.geomspace(1, 1e9, 5000).astype(uint32.name)[:, None], LANES, axis=1)
    decays, values = np.array([0, 1, *np.geomspace(0.01, 1000, LANES - 2)], float32.name), np.empty(counts.shape, "f4")
    inverse_powers(counts, decays, values)
    np.testing.assert_array_less(np.abs(values - counts ** -decays.astype(float)), np.maximum(1e-4 * values, 1e-9))
    assert (values[0] == 1).all()


def test_exp_of_minus():
    values = np.array([0, 1e-12, 0.005, 0.34, 0.35, 7, 700, 1000])
    assert exp_of_minus(values) == pytest.approx([math.exp(-each) for each in values], rel=1e-13)


@pytest.mark.parametrize("unit", ["step", "episode"])
@pytest.mark.parametrize(("kind", "decay"), list(zip(FORMULAS, (1e-5, 0.01, 0.99, 0.003, 0.3), strict=True)))
def test_training_uses_the_scheduled_alpha_from_time_zero(kind, decay, unit, device):
    """With gamma 0 and reward 1, Q is 1 − the product of every (1 − alpha)."""
    table = table_from_function(lambda state, action: [(1, 0, 1, False)], start=0, actions=1, time_limit=3)
    parameters = {"gamma": 0, "alpha": 0.003, "alpha_schedule": kind, "alpha_decay": decay, "alpha_final": 0.0005}
    timed = kind != "visits"
    result = train(
        table, parameters | ({"schedule_unit": unit} if timed else {}), seeds=1, steps=700, q_tables=True, device=device
    )
    times = np.arange(700) // (3 if timed and unit == "episode" else 1)
    assert result.q.item() == pytest.approx(1 - np.prod(1 - FORMULAS[kind](0.003, 0.0005, decay, times)), rel=1e-5)
