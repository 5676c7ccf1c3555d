"""The front end's numbers: what is folded, which checks the bounds spare, and what counts as a use of a label."""

from itertools import product

import numpy as np
import pytest

from gpu_core.compiler.frontend import arithmetic
from gpu_core.compiler.frontend.builder import Builder, Module
from gpu_core.compiler.frontend.operators import BINARY, Comparison, Operator
from gpu_core.compiler.frontend.translator import translate
from gpu_core.compiler.frontend.values import Scalar, Unsupported
from gpu_core.compiler.ir import BOOL, FLOAT32, FLOAT64, INT, Buffer, Op, Space, Variable
from gpu_core.compiler.library.primitives import within

pytestmark = pytest.mark.quick

RANGES = [(0, 0), (0, 3), (2, 5), (-4, 3), (-5, -2)]


def new_module():
    return Module(Buffer("fault", INT, Space.OUTER))


def between(low, high):
    return Scalar(Variable("x", INT), low, high)


def numbers_in(bounds):
    return range(bounds[0], bounds[1] + 1)


def problems_of(function, *kinds):
    module = new_module()
    translate(module, function, *(Variable(f"p{position}", kind) for position, kind in enumerate(kinds)))
    return [site.problem for site in module.sites]


@pytest.mark.parametrize("operator", sorted(set(Operator) - {Operator.TRUEDIV, Operator.POW, Operator.MATMUL}))
def test_the_bounds_of_a_result_hold_all_that_python_gives(operator):
    builder = Builder(new_module(), call=None)
    rights = [(1, 1), (2, 5)] if operator in (*arithmetic.SHIFTS, *arithmetic.FLOOR_DIVISIONS) else RANGES
    for left, right in product(RANGES, rights):
        result = arithmetic.binary(builder, operator, between(*left), between(*right))
        values = [BINARY[operator](*pair) for pair in product(numbers_in(left), numbers_in(right))]
        assert result.low <= min(values) and max(values) <= result.high


@pytest.mark.parametrize("comparison", Comparison)
def test_a_comparison_that_bounds_settle_has_pythons_answer(comparison):
    builder = Builder(new_module(), call=None)
    settled = 0
    for left, right in product(RANGES, RANGES):
        answer = arithmetic.compare(builder, comparison, between(*left), between(*right))
        if not isinstance(answer, Scalar):
            settled += 1
            assert {BINARY[comparison](*pair) for pair in product(numbers_in(left), numbers_in(right))} == {answer}
    assert settled > 0


def test_a_constant_takes_the_type_of_what_it_meets():
    builder = Builder(Module(real=FLOAT64), call=None)
    assert arithmetic.common_type(builder, Scalar(Variable("x", FLOAT32)), 0.5) == FLOAT32
    assert arithmetic.common_type(builder, between(0, 1), 0.5) == FLOAT64
    assert arithmetic.common_type(builder, True, np.False_) == BOOL
    assert arithmetic.common_type(builder, True, 2) == INT
    with pytest.raises(Unsupported, match="a number is needed here, and this is None"):
        arithmetic.common_type(builder, 1, None)


def mostly_constant(x):
    return x + np.float32(sum(range(5)) * len("abc"))


def test_what_is_constant_leaves_no_instructions():
    function = translate(new_module(), mostly_constant, Variable("x", FLOAT32))
    (addition,) = [instruction for instruction in function.instructions() if instruction.operation != Op.COPY]
    assert addition.operation == Op.ADD
    assert addition.operands[1].value == 30


def square(x):
    return x * x


def square_of_small(x):
    return square(x & 255)


def test_bounds_spare_the_check_for_overflow():
    assert problems_of(square, INT) == [arithmetic.OVERFLOW]
    assert problems_of(square_of_small, INT) == []


def look_up(x):
    return np.arange(4)[x]


def look_up_in_range(x):
    return look_up(x % 4)


def test_bounds_spare_the_check_of_an_index():
    assert problems_of(look_up, INT) == ["an index into 4 values is out of range"]
    assert "an index into 4 values is out of range" not in problems_of(look_up_in_range, INT)


def compares(first, second):
    return first == second


def chooses(first, second):
    return np.where(first != second, first, second) == first


def joins(first, second):
    chosen = first if first == second else second
    return chosen == first


def orders(first, second):
    return first < second


def compares_with_a_number(first, second):
    return first == 100  # which its bounds would settle


def adds(first, second):
    return first + 1


def given_labels(function, x, y):
    return function(within(x, 10, True), within(y, 10, True))


@pytest.mark.parametrize(
    ("function", "computes"),
    [(compares, False), (chooses, False), (joins, False), (orders, True), (compares_with_a_number, True), (adds, True)],
)
def test_only_a_use_that_depends_on_the_numbering_of_labels_is_noted(function, computes):
    module = new_module()
    translate(module, given_labels, function, Variable("x", INT), Variable("y", INT))
    assert module.computes_with_labels is computes
