"""Every function that is compiled gives CPython's value and type, and every one that is dropped has no effect."""

import inspect
import itertools
import math
import warnings

import numpy as np
import pytest

from gpu_core.compiler.frontend import calls, purity
from gpu_core.compiler.frontend.objects.methods import Declined
from tests.support.differential import assert_agrees, both_sides
from tests.support.thorough import alternating

# x and y are numbers, and u and v arrays, of each of these types in turn.
OPERANDS = {
    "float": "x = 0.1 * t + a; y = 2.7 - 0.3 * a; u = np.arange(4) * 0.1 * t + a + 0.1; v = u[::-1] * 0.7",
    "float32": "u = (np.arange(4) * 0.1 * t + a + 0.1).astype('f4'); v = u[::-1] * 0.7; x = u[1]; y = 2.7 - 0.3 * a",
    "int": "x = t + a; y = 4 - a; u = (np.arange(4) * t + a) % 5 + 1; v = u[::-1] % 3 + 1",
    "uint8": "u = ((np.arange(4) * t * 7 + a) % 200 + 1).astype('u1'); v = u[::-1] % 3 + 1; x = u[3]; y = 4 - a",
    "bool": "u = (np.arange(4) * t + a) % 3 > 0; v = u[::-1]; x = u[1]; y = a < 9",
    "int or float": "x = t if a % 2 else t + 0.1; y = 2 if a < 2 else 1.5; u = np.array([x, y, 3]); v = u[::-1]",
}
HALVES = (("float", "uint8", "int or float"), ("float32", "int", "bool"))
OF_ONE = "isnan isinf isfinite radians degrees fabs sqrt floor ceil"
INEXACT = "exp log log2 log10 log1p expm1 sin cos tan tanh"
OF_AN_ARRAY = """abs all amax amin any argmax argmin around array asarray copy count_nonzero cumsum deg2rad
    logical_not max mean min ones_like rad2deg rint round sign sort square std sum var zeros_like"""
EXACT_CALLS = [
    *(f"math.{name}(x)" for name in OF_ONE.split()),
    *(f"np.{name}(u)" for name in (*OF_ONE.split(), *OF_AN_ARRAY.split())),
    *(f"np.{name}(u, y)" for name in ("maximum", "minimum", "fmod", "logical_and", "logical_or", "append", "isclose")),
    *(f"np.{name}(x)" for name in "bool_ int8 int16 int32 int64 uint8 uint16 uint32 uint64 float32 float64".split()),  # noqa: SIM905
    *(f"{name}(x)" for name in ("abs", "bool", "float", "int", "round")),
    *(f"{name}(u)" for name in ("all", "any", "len", "list", "max", "min", "sum", "tuple")),
    *("np.prod(u[:3])", "np.dot(u, v)", "np.linalg.norm(u - y, 1)", "np.clip(u, 1, y + 1)", "np.roll(u, a)"),
    *("np.where(u > 2, u, y)", "np.concatenate([u[:2], [y]])", "np.array_equal(u, v)", "np.round(u * 1.37, 1)"),
    *("np.full(2, x)", "np.zeros(2, u.dtype) + x", "np.ones(2) * x", "np.empty(2).size + x", "np.empty_like(u).size"),
    *("np.ndarray.astype(u, int)", "np.ndarray.flatten(u)", "np.ndarray.tolist(u)", "np.ndarray.item(u[:1])"),
    *("(np.ndarray.fill(u, y), u)[1]", "math.isclose(x, y, rel_tol=0.3)", "divmod(x, y)", "max(x, y)", "min(x, y)"),
    *("sum([x, y, x, 0.1, 0.7])", "isinstance(x, (int, np.float32))", "list(map(float, u))", "list(reversed(u))"),
    *("[p * q for p, q in zip(u, v)]", "[p * q for p, q in enumerate(u, a)]", "len(range(a, t, 2))"),
    "np.flatnonzero(u > 1).sum()",
]
INEXACT_CALLS = [
    *(f"math.{name}(x + 1)" for name in INEXACT.split()),
    *(f"np.{name}(u + 1)" for name in INEXACT.split()),
    *("math.hypot(x, y)", "np.hypot(u, y)", "math.pow(x, y)", "np.power(v, y)", "pow(x, y)", "np.linalg.norm(u)"),
    *("math.atan(x)", "math.atan2(y - 2, 3.0 - x)", "math.asin(y / 5)", "math.acos(y / 5)", "np.arctan(u * 1.0)"),
    *("np.arctan2(u - 2.0, y - 2)", "np.arcsin(v / 300)", "np.arccos(v / -300)"),
    *("math.sinh(x / 50)", "math.cosh(x / 50)", "np.sinh(u / 50)", "np.cosh(u / 50)", "math.erf(x / 50)"),
    "np.logaddexp(u / 50, y)",
]
# The last number tells the result's type: whether it is whole, and whether it is rounded to float32.
BODY = """
{operands}
result = np.array({call})
return np.append(result.astype(float), (result.dtype.kind == "f") + 2 * result.dtype.itemsize)
"""


def results_of(call, types):
    """Compile the call for each of these types of operand that Python takes it for."""
    for name in types:
        try:
            yield name, *both_sides(BODY.format(operands=OPERANDS[name], call=call))
        except Declined as declined:  # as where NumPy computes in float16
            assert name not in ("float", "float32", "int"), declined


@pytest.mark.parametrize(("call", "types"), alternating([call for call in EXACT_CALLS if "int8(" not in call], HALVES))
def test_a_function_has_cpythons_bits_and_type(call, types):
    for name, expected, compiled in results_of(call, types):
        np.testing.assert_array_equal(compiled, expected, err_msg=name)


@pytest.mark.parametrize("kind", ["int8", "uint8"])
def test_a_conversion_to_eight_bits_keeps_a_number_that_fits(kind):
    assert_agrees(f"x = np.{kind}(t * 13.7); return x, x + x, x * 3, -x, ~x, x >> 1, x // 2")


@pytest.mark.parametrize(("call", "types"), alternating(INEXACT_CALLS, HALVES))
def test_an_elementary_function_has_cpythons_type_and_all_but_its_last_digit(call, types):
    for name, expected, compiled in results_of(call, types):
        np.testing.assert_allclose(compiled, expected, rtol=5e-7 if name == "float32" else 1e-15, err_msg=name)


def test_no_function_that_is_compiled_goes_untested():
    tested = {call.lstrip("(").partition("(")[0] for call in (*EXACT_CALLS, *INEXACT_CALLS) if call[0] != "["}
    functions = {eval(name, {"np": np, "math": math}) for name in tested} | {zip, enumerate, map, reversed, range}
    public = {function for function in calls.FUNCTIONS if "gpu_core" not in (getattr(function, "__module__", "") or "")}
    assert public - functions == {np.ndarray.view}  # which only our own code may call


def arguments_to_try():
    return [np.array([3.0, np.nan, 1.0, 2.0]), np.array([[2.0, 1.0], [0.5, 3.0]]), np.array([1, 0]), 0, None, True]


@pytest.mark.parametrize("function", purity.FUNCTIONS, ids=lambda function: function.__name__)
def test_a_function_that_may_be_dropped_changes_none_of_its_arguments(function):
    most = min(purity.FUNCTIONS[function] + inspect.ismethoddescriptor(function) * hasattr(function, "__objclass__"), 4)
    for count in range(1, most + 1):
        for picks in itertools.product(range(len(arguments_to_try())), repeat=count):
            arguments = [arguments_to_try()[pick] for pick in picks]
            with warnings.catch_warnings(action="ignore"):
                try:
                    function(*arguments)
                except Exception:
                    continue
            for pick, argument in zip(picks, arguments, strict=True):
                assert pick > 2 or argument.tobytes() == arguments_to_try()[pick].tobytes(), picks


def test_no_argument_that_may_be_dropped_is_a_place_for_the_result():
    writing = {"out", "overwrite_input", "copy", "key", "where"}
    assert not purity.KEYWORDS & writing
    for function, most in purity.FUNCTIONS.items():
        try:
            parameters = inspect.signature(function).parameters.values()
        except ValueError:  # it is written in C, and the test above has tried it
            continue
        by_position = [
            each.name for each in parameters if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD)
        ]
        assert not writing & set(by_position[: most + hasattr(function, "__objclass__")]), function


def test_every_function_that_may_be_dropped_leaves_the_state_as_python_does():
    lines = []
    for function in purity.FUNCTIONS:
        for module, prefix in ((np, "np."), (np.linalg, "np.linalg."), (math, "math."), (np.ndarray, "np.ndarray.")):
            if getattr(module, function.__name__, None) is function:
                lines += working_call(prefix + function.__name__)
    assert len(lines) > 150
    start = "self.g = self.g * 0.5 + a + 1; m = np.array([[2.0, a], [1.0, 9.0]]); i = np.array([1, a % 2])"
    assert_agrees("\n".join([start, *lines, "return [*self.g, *m.flatten(), *i]"]))


def working_call(name):
    """Find a dead statement that calls the function, and that Python takes."""
    names = {"np": np, "math": math, "g": np.arange(1.0, 5), "m": np.array([[2.0, 1], [1, 9]]), "i": np.array([1, 0])}
    for given in ("g", "m", "a + 1", "g, g", "g, 2", "m, i", "a + 1, 2", "g, 1, 2", "g, i", "g, g, g", "0.5"):
        try:
            with warnings.catch_warnings(action="error"):
                for action in range(4):
                    eval(f"{name}({given})", names | {"a": action})
        except Exception:
            continue
        return [f"unused = {name}({given.replace('g', 'self.g')})"]
    return []
