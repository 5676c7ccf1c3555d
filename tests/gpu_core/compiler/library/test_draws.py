"""The compiled generators' draws, at the ends of their ranges and of their parameters."""

from functools import cache

import numpy as np
import pytest
from scipy import stats

from gpu_core.compiler.library.generators import NumpyGenerator, PythonRandom
from gpu_core.compiler.library.random import Generator
from tests.support.compiled_functions import Stopped, compiled

pytestmark = pytest.mark.quick

both_precisions = pytest.mark.parametrize("precision", [32, 64])
compiled_once = cache(compiled)
LEAST, MOST = -(2**31), 2**31 - 1


def call(generator, method, *parameters):
    return method(generator, *parameters)


def draws(method, *parameters, precision=64, count=20_000, family=Generator):
    """With parameters that are known only at run time."""
    kinds = [np.int32 if isinstance(parameter, int) else np.float64 for parameter in parameters]
    run = compiled_once(call, tuple(kinds), precision, (method,), family)
    return run(*(np.full(count, parameter) for parameter in parameters), count=count)


def draws_with_constants(method, *parameters, precision=64, count=20_000, family=Generator, **options):
    return compiled_once(call, (), precision, (method, *parameters), family)(count=count, **options)


def assert_counts_follow(drawn, law):
    # Spread evenly over each value's share, whole numbers are uniform too.
    values, positions = np.unique(drawn, return_inverse=True)
    shares = law.cdf(values)[positions] - np.random.default_rng(0).random(len(drawn)) * law.pmf(values)[positions]
    assert stats.kstest(shares, "uniform").pvalue > 1e-4


def state_that_gives(bits):
    return (bits ^ 12345) << 32 | 12345


@both_precisions
@pytest.mark.parametrize("bits", [0, 2**32 - 1])
@pytest.mark.parametrize(
    ("method", "parameters", "low", "high"),
    [
        (Generator.random, (), 0, 1),
        (Generator.random_single, (), 0, 1),
        (Generator.uniform, (2**22, -(2**22)), -(2**22), 2**22),
        (Generator.uniform, (65535, 65536), 65535, 65536),
        (Generator.uniform, (2**22, 2**22 + 1), 2**22, 2**22 + 1),
        (Generator.exponential, (), 0, 50),
    ],
)
def test_the_most_extreme_bits_give_no_end_point(method, parameters, low, high, bits, precision):
    (drawn,) = draws_with_constants(method, *parameters, precision=precision, count=1, seed=state_that_gives(bits))
    assert low < drawn < high


def test_a_narrow_uniform_gives_neither_end_by_rounding():
    drawn = draws(Generator.uniform, 1e15, 1e15 + 1)
    assert (drawn.min(), drawn.max()) == (1e15 + 0.125, 1e15 + 0.875)


def test_chances_below_one_in_four_billion_can_come_true():
    run = compiled(call, [], 64, (Generator.random,), Generator)
    lowest = [run(count=1, seed=value << 32 | value)[0] for value in range(1, 2**31, 2**21 + 1)]
    assert stats.kstest(np.array(lowest) * 2**32, "uniform").pvalue > 1e-4


@both_precisions
@pytest.mark.parametrize("mean", [0.01, 2.0, 9.99, 10.0, 37.5, 2e4, 2e9])
def test_poisson_takes_any_mean(mean, precision):
    drawn = draws(Generator.poisson, mean, precision=precision, count=50_000 if mean < 1e5 else 2000)
    assert_counts_follow(drawn, stats.poisson(mean))


@pytest.mark.parametrize(
    ("trials", "chance"), [(1, 0.3), (19, 0.5), (20, 0.5), (100, 0.89), (10**6, 1 - 3e-6), (MOST, 1e-9), (MOST, 0.6)]
)
def test_binomial_takes_any_count_of_trials(trials, chance):
    drawn = draws(Generator.binomial, trials, chance, precision=32, count=50_000 if trials < 1e5 else 2000)
    assert_counts_follow(drawn, stats.binom(trials, chance))


@pytest.mark.parametrize("mean", [3, 30])
def test_binomial_takes_more_trials_than_an_integer_holds(mean):
    assert_counts_follow(draws_with_constants(Generator.binomial, 10**18, mean / 10**18), stats.poisson(mean))


def test_certain_counts_are_certain():
    assert set(draws(Generator.binomial, MOST, 1.0)) == {MOST}
    assert set(draws(Generator.binomial, MOST, 0.0)) == set(draws(Generator.binomial, 0, 0.5)) == {0}
    assert set(draws(Generator.poisson, 0.0)) == set(draws(Generator.gamma, 0.0)) == {0}


def test_a_mean_that_float32_would_lose_beside_one_still_gives_an_event():
    seed = state_that_gives(2**32 - 1)
    assert draws_with_constants(Generator.poisson, 1e-8, precision=32, count=1, seed=seed) == 1


@pytest.mark.parametrize("shape", [0.02, 0.5, 1.0, 30.0, 1e7])
def test_gamma_takes_any_shape(shape):
    assert stats.kstest(draws(Generator.gamma, shape), stats.gamma(shape).cdf).pvalue > 1e-4


def test_gamma_of_a_huge_shape_is_normal():
    assert stats.kstest(draws(Generator.gamma, 1e20), stats.norm(1e20, 1e10).cdf).pvalue > 1e-4
    assert set(draws(Generator.gamma, 1e308)) == {1e308}
    assert set(draws(Generator.gamma, np.inf)) == {np.inf}
    assert set(draws(Generator.beta, 1e308, 1e308)) == {0.5}


@pytest.mark.parametrize("shapes", [(0.02, 0.5), (0.3, 4.0), (2.0, 0.7), (3.0, 1e9), (1e7, 2e7)])
def test_beta_takes_any_shapes(shapes):
    assert stats.kstest(draws(Generator.beta, *shapes), stats.beta(*shapes).cdf).pvalue > 1e-4


@both_precisions
def test_small_shapes_give_end_points_no_more_often_than_float64_must(precision):
    assert draws(Generator.gamma, 0.05, precision=precision).min() > 0
    drawn = draws(Generator.beta, 0.05, 0.05, precision=precision)
    assert drawn.min() > 0
    assert np.mean(drawn == 1) == pytest.approx(stats.beta(0.05, 0.05).cdf(2.0**-54), rel=0.1)
    assert draws(Generator.beta, 1e-320, 3e-320, precision=precision).mean() == pytest.approx(0.25, abs=0.01)


@pytest.mark.parametrize("make", [draws, draws_with_constants])
@pytest.mark.parametrize(("low", "high"), [(0, 3 * 2**29), (-3 * 2**29, 3 * 2**29), (LEAST, MOST), (-4, 5)])
def test_integers_have_no_bias_over_a_wide_range(low, high, make):
    drawn = make(Generator.integers, low, high).astype(int)
    assert_counts_follow(drawn, stats.randint(low, high))
    # Scaling 32 bits to three quarters, or three eighths, of their range would favour one remainder.
    assert stats.chisquare(np.bincount(drawn % 3)).pvalue > 1e-4


def test_integers_draw_alike_whether_or_not_their_range_is_constant():
    seed = state_that_gives(0)  # which a test for fairness would draw again
    at_run_time = compiled_once(call, (np.int32,), 64, (Generator.integers,), Generator)([1000] * 9, seed=seed)
    assert at_run_time.tolist() == draws_with_constants(Generator.integers, 1000, count=9, seed=seed).tolist()


def test_integers_reach_both_ends_of_32_bits():
    assert_counts_follow(draws_with_constants(Generator.integers, 2**31), stats.randint(0, 2**31))
    assert_counts_follow(draws(PythonRandom.randint, LEAST, MOST, family=PythonRandom), stats.randint(LEAST, 2**31))
    assert set(draws(PythonRandom.randint, MOST - 1, MOST, family=PythonRandom)) == {MOST - 1, MOST}
    for ends in [(LEAST, MOST, 2**30), (9, 0, -4)]:
        assert set(draws(PythonRandom.randrange, *ends, family=PythonRandom)) == set(range(*ends))


def test_choice_gives_a_tiny_chance_its_share():
    def drawn_from(bits, chances):
        return draws_with_constants(
            Generator.choice, 3, None, chances, precision=32, count=1, seed=state_that_gives(bits)
        )

    assert drawn_from(100, (1e-12, 0.5, 0.5)) == 1
    assert drawn_from(2**31 + 100, (0.5, 1e-8, 0.5)) == 2
    assert drawn_from(2**31, (0.5, 1e-8, 0.5)) == 1


@pytest.mark.parametrize(
    ("method", "parameters", "problem"),
    [
        (Generator.poisson, (-1.0,), "mean of 0 or more"),
        (Generator.poisson, (np.nan,), "mean of 0 or more"),
        (Generator.poisson, (3e9,), "passed 2,147,483,647"),
        (Generator.binomial, (5, 1.5), "chance from 0 to 1"),
        (Generator.binomial, (1e10, 0.5), "passed 2,147,483,647"),
        (Generator.gamma, (np.nan,), "0 or more"),
        (Generator.gamma, (1.0, -1.0), "0 or more"),
        (Generator.beta, (0.0, 1.0), "above 0"),
        (Generator.integers, (3, 3), "empty"),
        (NumpyGenerator.uniform, (2.0, 1.0), "the lower one first"),
    ],
)
def test_a_draw_that_cannot_be_made_stops_the_run(method, parameters, problem):
    with pytest.raises(Stopped, match=problem):
        draws(method, *parameters, count=1, family=NumpyGenerator)
