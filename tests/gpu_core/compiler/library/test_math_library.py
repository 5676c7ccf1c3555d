"""The compiler's elementary functions, against Python's, NumPy's and exact arithmetic."""

import itertools
import math
import operator
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
import scipy.special

from gpu_core.compiler.library import math as ours
from gpu_core.compiler.library import special
from tests.support.compiled_functions import Stopped, compiled

pytestmark = pytest.mark.quick

REALS = {32: np.float32, 64: np.float64}
both_precisions = pytest.mark.parametrize("precision", REALS)


def edges(real):
    limits = np.finfo(real)
    sizes = [0, limits.smallest_subnormal, limits.smallest_normal, 0.5, 1, 2, 2.5, 3, 1000, limits.max, np.inf]
    return np.array([*sizes, *(-size for size in np.array(sizes, real)), np.nan], real)


def of_floats(function, precision, count=1):
    return compiled(function, [REALS[precision]] * count, precision)


def assert_close(got, expected, units=1):
    """NaN, infinities and signed zeros must be the same, and the rest within some units in the last place."""
    got = got.astype(expected.dtype)
    is_special = ~np.isfinite(expected) | (expected == 0)
    assert list(map(repr, got[is_special])) == list(map(repr, expected[is_special]))
    np.testing.assert_array_max_ulp(got[~is_special], expected[~is_special], units)


def with_exponent(exponent, base):
    return ours.power(base, exponent)


def with_python_exponent(exponent, base):
    return ours.python_power(base, exponent)


@both_precisions
def test_a_power_that_a_float_can_hold_is_exact(precision):
    real = REALS[precision]
    cases = [(base**2, half / 2, Fraction(base) ** half) for base in range(1, 40) for half in range(-12, 24)]
    cases += [(0.5, k, Fraction(1, 2) ** k) for k in range(-127, 150)]
    cases += [(-3, k, Fraction(-3) ** k) for k in range(34)]
    held = [case for case in cases if case[2] < 1e38 and Fraction(float(real(case[2]))) == case[2]]
    bases, exponents, exact = zip(*held, strict=True)
    assert of_floats(ours.power, precision, 2)(bases, exponents).tolist() == list(exact)


def test_roots_and_powers_of_ten_are_pythons():
    cases = [(float(root**degree), 1 / degree) for root in range(1, 101) for degree in (2, 3, 4, 5)]
    cases += [(10.0, k) for k in range(-30, 23)]
    assert of_floats(ours.checked_pow, 64, 2)(*zip(*cases, strict=True)).tolist() == [x**y for x, y in cases]


@both_precisions
def test_a_logarithm_of_a_power_of_its_base_is_whole(precision):
    limits = np.finfo(REALS[precision])
    twos = range(limits.minexp - limits.nmant, limits.maxexp)
    tens = range(-37, 39) if precision == 32 else range(-307, 309)
    assert of_floats(ours.log2, precision)([2.0**k for k in twos]).tolist() == list(twos)
    assert of_floats(ours.log10, precision)([float(f"1e{k}") for k in tens]).tolist() == list(tens)


@both_precisions
def test_a_logarithm_to_a_base_falls_on_pythons_side_of_a_whole_number(precision):
    cases = [(base**k, base) for base in range(2, 200) for k in range(31) if base**k < 2**31]
    expected = np.array([math.log(*case) for case in cases])
    got = compiled(ours.checked_log, [np.int32] * 2, precision)(*zip(*cases, strict=True))
    assert (np.floor(got) == np.floor(expected)).all() and (np.ceil(got) == np.ceil(expected)).all()
    assert precision == 32 or (got == expected).all()


EXACT = {
    "exp": Decimal.exp,
    "log": Decimal.ln,
    "log2": lambda x: x.ln() / Decimal(2).ln(),
    "log10": Decimal.log10,
    "power": operator.pow,
    "hypot": lambda x, y: (x * x + y * y).sqrt(),
}


@pytest.mark.parametrize(
    ("name", "precision"), [case for case in itertools.product(EXACT, REALS) if case != ("exp", 32)]
)
def test_a_function_nearly_always_rounds_correctly(name, precision):
    random = np.random.default_rng(0)
    columns = [np.exp(random.uniform(-4, 4, 1000)), random.uniform(-20, 20, 1000)]
    columns = np.array(columns if name in ("power", "hypot") else columns[:1], REALS[precision])
    exact = np.array([float(EXACT[name](*map(Decimal, row))) for row in columns.T.tolist()], REALS[precision])
    got = of_floats(getattr(ours, name), precision, len(columns))(*columns)
    assert_close(got, exact)
    assert np.count_nonzero(got != exact) <= 1


@both_precisions
@pytest.mark.parametrize("exponent", [3, 4.0, -2, -7])
def test_a_small_constant_power_rounds_correctly(exponent, precision):
    real = REALS[precision]
    run = compiled(with_exponent, [real], precision, constants=(exponent,))
    bases = np.random.default_rng(0).uniform(-9, 9, 500).astype(real)
    assert run(bases).tolist() == [real(Fraction(base) ** int(exponent)) for base in bases.tolist()]
    with np.errstate(all="ignore"):
        assert_close(run(edges(real)), edges(real) ** exponent)


@both_precisions
@pytest.mark.parametrize(
    "name", ["exp", "log", "log2", "log10", "log1p", "tanh", "sin", "cos", "tan", "power", "hypot"]
)
def test_the_edge_cases_are_numpys(name, precision):
    function = getattr(np, name)
    values = edges(REALS[precision])
    if name in ("sin", "cos", "tan"):
        values = np.append(values[abs(values) != np.finfo(values.dtype).max], values.dtype.type([2e6, -3e9, 7e14]))
    columns = np.array(list(itertools.product(values, repeat=function.nin))).T
    with np.errstate(all="ignore"):
        expected = function(*columns.astype(float)).astype(values.dtype)
    assert_close(of_floats(getattr(ours, name), precision, function.nin)(*columns), expected, units=2)


@both_precisions
@pytest.mark.parametrize("name", ["expm1", "sinh", "cosh", "logaddexp", "erf"])
def test_a_special_function_is_close_to_numpys(name, precision):
    function = getattr(np, name, scipy.special.erf)
    real = REALS[precision]
    values = np.append(edges(real), np.random.default_rng(0).normal(0, 4, 60).astype(real))
    columns = np.array(list(itertools.product(values, repeat=function.nin))).T
    with np.errstate(all="ignore"):
        expected = function(*columns.astype(float)).astype(real)
    got = of_floats(getattr(special, name), precision, function.nin)(*columns)
    limits = np.finfo(real)
    # logaddexp adds two numbers, which may cancel.
    np.testing.assert_allclose(got, expected, 16 * limits.eps, limits.eps if name == "logaddexp" else limits.tiny)


@both_precisions
def test_an_angle_too_large_to_reduce_stops_the_run(precision):
    with pytest.raises(Stopped, match="angles up to 8e14"):
        of_floats(ours.sin, precision)([1e15])


def assert_same_or_both_stop(run, function, cases):
    for case in cases:
        try:
            expected = np.array([function(*case)], float)
        except (ArithmeticError, ValueError, TypeError):  # the last is for a complex result
            with pytest.raises(Stopped):
                run(*zip(case))
        else:
            assert_close(run(*zip(case)), expected, units=2)


@pytest.mark.parametrize(
    ("name", "count"),
    [*((name, 1) for name in ("exp", "sqrt", "log", "log2", "log10", "log1p", "sin", "cos", "tan", "tanh")),
     ("log", 2), ("pow", 2), ("hypot", 2)],
)  # fmt: skip
def test_a_function_of_math_stops_just_where_python_raises(name, count):
    values = edges(np.float64).tolist()
    if name in ("sin", "cos", "tan"):
        values = [value for value in values if not 1e15 < abs(value) < math.inf]
    run = of_floats(getattr(ours, f"checked_{name}"), 64, count)
    assert_same_or_both_stop(run, getattr(math, name), itertools.product(values, repeat=count))


def test_pythons_power_stops_just_where_python_raises_or_leaves_the_reals():
    values = edges(np.float64).tolist()
    assert_same_or_both_stop(of_floats(ours.python_power, 64, 2), operator.pow, itertools.product(values, repeat=2))
    for exponent in (0, 0.5, 2, -1, -2, 1.5):
        run = compiled(with_python_exponent, [np.float64], constants=(exponent,))
        assert_same_or_both_stop(run, lambda base, exponent=exponent: base**exponent, zip(values))


@both_precisions
def test_a_power_of_integers_is_exact_up_to_the_last_that_fits(precision):
    run = compiled(ours.python_power, [np.int32] * 2, precision)
    assert run([-2, 46340, 2**31 - 1, -1, 0], [31, 2, 1, 1001, 0]).tolist() == [-(2**31), 46340**2, 2**31 - 1, -1, 1]
    for base, exponent in [(2, 31), (46341, 2), (-2, 1000)]:
        with pytest.raises(Stopped, match="passed 2,147,483,647"):
            run([base], [exponent])
