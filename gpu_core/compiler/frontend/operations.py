"""What Python's operations do to values: truth, operators, comparisons, attributes, subscripts and iteration.

What is constant, Python works out. The rest becomes instructions.
"""

import ast
import difflib
import inspect
import operator as python_operator
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from types import FunctionType
from typing import cast

import numpy as np

from gpu_core.compiler.frontend import arithmetic, arrays, calls, folding, indexing
from gpu_core.compiler.frontend.evaluator import Evaluator
from gpu_core.compiler.frontend.functions import array_attributes, array_making, iterators
from gpu_core.compiler.frontend.operators import BINARY, COMPARISONS, UNARY, Comparison, Operator
from gpu_core.compiler.frontend.values import (
    Array,
    Field,
    Instance,
    Integer,
    Items,
    Iteration,
    Method,
    OneShot,
    RunTimeValue,
    Scalar,
    Truth,
    Undroppable,
    Unsupported,
    Value,
    as_number,
    describe,
    is_boolean,
    is_constant,
    is_float,
    is_number,
    usable,
)
from gpu_core.compiler.library import math as math_library
from gpu_core.compiler.library import numbers as number_library
from gpu_core.compiler.library import stand_ins
from gpu_core.compiler.library.faults import NAN_MEETS_NAN

MOST_ITEMS = 256  # of a comprehension, or a tuple that a loop goes through
NEEDS_CONSTANT_LENGTH = f"this needs a constant length, of at most {MOST_ITEMS}. Use a for loop."


class Operations(Evaluator):
    """The layer of the translator that knows values, and not the syntax that they came from."""

    def call(self, function: Value, /, *arguments: Value, **keywords: Value) -> Value:
        return calls.call(self, function, arguments, keywords)

    def fold(self, function: Callable[..., Value], /, *arguments: Value, **keywords: Value) -> Value:
        return folding.as_own(self.builder, self.work_out(function, arguments, keywords), function, arguments)

    def work_out(
        self, function: Callable[..., Value], arguments: Sequence[Value], keywords: Mapping[str, Value] | None = None
    ) -> Value:
        """Have Python work out a call on constants. Unlike `fold`, this leaves an array or a list a constant."""
        return folding.work_out(self.builder, function, arguments, keywords or {})

    # Truth and choice

    def condition(self, value: Value) -> Truth:
        if arrays.is_array(value):
            if not all(length == 1 for length in value.shape):
                raise Unsupported("an array is neither true nor false. Use np.any, np.all or len.")
            value = array_making.item(self, value)
        if isinstance(value, Iteration) or (isinstance(value, Instance) and hasattr(value.kind, "__len__")):
            value = self.iteration(value).length
        if isinstance(value, Instance) and hasattr(value.kind, "__bool__"):
            return self.condition(self.call(self.attribute(value, "__bool__")))
        return arithmetic.truth(self.builder, value)

    def either(self, condition: Value, if_true: Value, if_false: Value) -> Value:
        holds = self.condition(condition)
        if is_number(if_true) and is_number(if_false):
            return arithmetic.select(self.builder, holds, if_true, if_false)
        return self.choose(holds, lambda: if_true, lambda: if_false)

    def choose(self, condition: Value, if_true: Callable[[], Value], if_false: Callable[[], Value]) -> Value:
        """Translate a choice between two sides, of which only the one that is taken is run."""
        if not isinstance(condition, Scalar):
            return if_true() if condition else if_false()
        before = self.frame.variables
        paths = []
        for block, side in zip(self.builder.branch(condition.operand), (if_true, if_false), strict=True):
            self.builder.block = block
            self.frame.variables = dict(before)
            paths.append(self.path_with(side()))
        return self.meet_with_result(paths)

    # Operators

    def unary(self, kind: ast.unaryop, value: Value) -> Value:
        if isinstance(kind, ast.Not):
            return arithmetic.negation(self.builder, self.condition(value))
        function = UNARY[type(kind)]
        if is_constant(value):
            return self.fold(function, value)
        if not arrays.is_array(value):
            value = as_number(value)
        return arrays.elementwise(self.builder, partial(self.unary_of_number, function), [value])

    def unary_of_number(self, function: Callable[..., Value], number: Scalar) -> Value:
        builder = self.builder
        if function is python_operator.neg:
            return arithmetic.negative(builder, number)
        if function is python_operator.pos:
            return arithmetic.binary(builder, Operator.MUL, number, 1)  # which makes a truth value an integer
        if is_boolean(number):
            return arithmetic.negation(builder, number)
        return arithmetic.binary(builder, Operator.XOR, number, -1)

    def binary(self, operator: Operator, left: Value, right: Value) -> Value:
        has_arrays = arrays.is_array(left) or arrays.is_array(right)
        if not has_arrays and (_is_sequence(left) or _is_sequence(right)):
            return self._of_sequences(operator, left, right)
        if is_constant(left) and is_constant(right):
            return self.fold(BINARY[operator], left, right)
        if operator == Operator.MATMUL:
            return self.call(np.dot, left, right)
        if has_arrays:
            return arrays.elementwise(self.builder, partial(self.binary_of_elements, operator), [left, right])
        arithmetic.common_type(self.builder, left, right)  # which refuses what cannot be computed with
        return self.binary_of_numbers(operator, left, right)

    def _of_sequences(self, operator: Operator, left: Value, right: Value) -> Value:
        """Join or repeat lists and tuples, whatever they hold."""
        if isinstance(left, str) and is_constant(right):
            return self.fold(BINARY[operator], left, right)
        sequence, other = (left, right) if _is_sequence(left) else (right, left)
        is_list = isinstance(sequence, Items | list)
        made = Items if is_list else tuple
        if operator == Operator.ADD and _is_sequence(other) and isinstance(other, Items | list) == is_list:
            return made((*cast(Sequence[Value], left), *cast(Sequence[Value], right)))
        if operator == Operator.MUL and isinstance(other, int | np.integer):
            return made(tuple(cast(Sequence[Value], sequence)) * int(other))
        raise Unsupported(f"this operator cannot be compiled for {describe(left)} and {describe(right)}. Use an array.")

    def binary_of_numbers(self, operator: Operator, left: Value, right: Value) -> Value:
        if operator == Operator.POW:
            return self.inline(math_library.power, left, right)
        if operator in arithmetic.FLOOR_DIVISIONS and (is_float(left) or is_float(right)):
            quotient, rest = cast(tuple[Value, Value], self.inline(number_library.divide_down, left, right))
            return rest if operator == Operator.MOD else quotient
        return arithmetic.binary(self.builder, operator, left, right)

    def binary_of_elements(self, operator: Operator, left: Value, right: Value) -> Value:
        """Apply an operator as NumPy does, which adds truth values as `or`, and divides an integer by 0."""
        if operator == Operator.ADD and is_boolean(left) and is_boolean(right):
            operator = Operator.OR
        if operator == Operator.MUL and is_boolean(left) and is_boolean(right):
            operator = Operator.AND
        if operator == Operator.TRUEDIV:
            left = arithmetic.convert(self.builder, left, arithmetic.common_type(self.builder, left, 0.0))
        return self.binary_of_numbers(operator, left, right)

    # Comparisons

    def compare(self, kind: ast.cmpop, left: Value, right: Value) -> Value:
        builder = self.builder
        if isinstance(kind, ast.Is | ast.IsNot):
            if is_number(left) and is_number(right) and not is_constant((left, right)):
                raise Unsupported("`is` compares objects, and these are numbers. Use ==.")
            return left is right if isinstance(kind, ast.Is) else left is not right
        if isinstance(kind, ast.In):
            return self._contains(right, left)
        if isinstance(kind, ast.NotIn):
            return arithmetic.negation(builder, self._contains(right, left))
        comparison = COMPARISONS[type(kind)]
        if is_constant(left) and is_constant(right):
            return self.fold(BINARY[comparison], _as_in_python(left), _as_in_python(right))
        if arrays.is_array(left) or arrays.is_array(right):
            return arrays.elementwise(builder, partial(self.compare_numbers, comparison), [left, right])
        are_tuples = isinstance(left, tuple) and type(left) is type(right)
        if are_tuples and comparison in arithmetic.EQUALITIES:
            are_equal = self._tuples_equal(cast(tuple[Value, ...], left), cast(tuple[Value, ...], right))
            return are_equal if comparison == Comparison.EQ else arithmetic.negation(builder, are_equal)
        if are_tuples:
            return self._tuples_ordered(kind, cast(tuple[Value, ...], left), cast(tuple[Value, ...], right))
        return self.compare_numbers(comparison, left, right)

    def _contains(self, collection: Value, member: Value) -> Value:
        if is_constant(member) and (is_constant(collection) or isinstance(collection, dict)):
            return self.fold(python_operator.contains, collection, member)
        if isinstance(collection, str | OneShot):
            raise Undroppable(f"`in` cannot be compiled here for {describe(collection)}. Use a tuple.")
        if isinstance(collection, dict):
            collection = tuple(collection)
        elif isinstance(collection, set | frozenset):  # whose own order changes from run to run
            collection = tuple(sorted(collection, key=repr))
        return self.inline(stand_ins.contains, collection, member)

    def _tuples_equal(self, left: tuple[Value, ...], right: tuple[Value, ...]) -> Truth:
        return arithmetic.both(self.builder, len(left) == len(right), self.all_match(zip(left, right, strict=False)))

    def all_match(self, pairs: Iterable[tuple[Value, Value]]) -> Truth:
        """In a collection, one NaN equals itself but no other NaN. Compiled code cannot tell which, and so stops."""
        builder = self.builder
        are_equal: Truth = True
        may_be_equal: Truth = True
        for pair in pairs:
            is_equal = self.condition(self.compare(ast.Eq(), *pair))
            are_nans = self._are_both_nan(*pair)
            may_match = is_equal if are_nans is False else arithmetic.select(builder, are_nans, True, is_equal)
            is_certain = may_be_equal is are_equal and are_nans is False
            are_equal = arithmetic.both(builder, are_equal, is_equal)
            may_be_equal = are_equal if is_certain else arithmetic.both(builder, may_be_equal, may_match)
        if may_be_equal is not are_equal:
            builder.check(arithmetic.select(builder, may_be_equal, are_equal, True), NAN_MEETS_NAN)
        return are_equal

    def _are_both_nan(self, left: Value, right: Value) -> Truth:
        if not (self.builder.has_objects and is_float(left) and is_float(right)):
            return False
        are_nans = [arithmetic.compare(self.builder, Comparison.NE, number, number) for number in (left, right)]
        return arithmetic.both(self.builder, *are_nans)

    def _tuples_ordered(self, kind: ast.cmpop, left: tuple[Value, ...], right: tuple[Value, ...]) -> Value:
        """Translate < and the like, which the first items that differ settle, or else the lengths."""
        if not left or not right:
            return self.compare(kind, len(left), len(right))
        are_equal = self.all_match([(left[0], right[0])])
        by_the_rest = partial(self._tuples_ordered, kind, left[1:], right[1:])
        return self.choose(are_equal, by_the_rest, partial(self.compare, kind, left[0], right[0]))

    def compare_numbers(self, comparison: Comparison, left: Value, right: Value) -> Value:
        return arithmetic.compare(self.builder, comparison, left, right)

    # Attributes and subscripts

    def attribute(self, owner: Value, name: str) -> Value:
        if isinstance(owner, Instance):
            return self._attribute_of_instance(owner, name)
        if isinstance(owner, Array | Scalar):
            return array_attributes.attribute(self, owner, name)
        if isinstance(owner, np.ndarray) and name in array_attributes.METHODS:
            return Method(array_attributes.METHODS[name], owner)
        if isinstance(owner, Items):
            advice = self.builder.module.advice.for_list_method
            raise Unsupported(f"a list cannot change while training, so it has no {name}. {advice}")
        if isinstance(owner, Iteration | OneShot | Method | RunTimeValue):
            raise Unsupported(f"{describe(owner)} has no {name} here.")
        return self.work_out(getattr, (owner, name))

    def _attribute_of_instance(self, owner: Instance, name: str) -> Value:
        if name in owner.attributes and owner.after is None:
            value = owner.attributes[name]
            if isinstance(value, Field):
                return Scalar(self.builder.load(value.buffer), value.low, value.high)
            return usable(f"self.{name}", value)
        classes = owner.kind.__mro__
        itself = owner
        if owner.after:
            classes = classes[classes.index(owner.after) + 1 :]
            itself = replace(owner, after=None)
        holder = next((kind for kind in classes if name in vars(kind)), None)
        if holder is None:
            raise Unsupported(f"{owner.kind.__name__} has no {name}. {_suggest_attribute(owner, name)}")
        found = vars(holder)[name]
        self.builder.note_read("class attribute", owner.after, sys.intern(name), found)
        if isinstance(found, property) and isinstance(found.fget, FunctionType):
            return self.inline(found.fget, itself)
        if inspect.isfunction(found):
            return Method(found, itself)
        if isinstance(found, staticmethod | classmethod):
            return getattr(owner.kind, name)
        return found

    def item(self, container: Value, key: Value) -> Value:
        """Translate container[key]."""
        builder = self.builder
        if isinstance(container, Instance):
            return self.call(self.attribute(container, "__getitem__"), key)
        if isinstance(container, OneShot):
            raise Unsupported("an iterator cannot be indexed. Use list().")
        if isinstance(container, RunTimeValue):
            raise Unsupported(f"{describe(container)} cannot be indexed so. Use an array.")
        if is_constant(key) and not isinstance(container, Array | Scalar | Iteration):
            found = self.work_out(python_operator.getitem, (container, _as_in_python(key)))
            is_new_list = isinstance(container, Items) and isinstance(key, slice)
            return Items(cast(Sequence[Value], found)) if is_new_list else found
        if isinstance(container, dict):
            return self.inline(stand_ins.look_up, tuple(container.items()), key)
        return self.item_of_array(arrays.as_array(builder, container), key)

    def item_of_array(self, array: Array, key: Value) -> Value:
        builder = self.builder
        if arrays.is_array(key) or isinstance(key, Items | list):
            return array_making.take(self, array, arrays.as_array(builder, key))
        return arrays.value_of(builder, indexing.view(builder, array, key))

    # Iteration

    def iteration(self, value: Value) -> Iteration:
        builder = self.builder
        if isinstance(value, Iteration):
            return value
        if isinstance(value, OneShot):
            if value.is_used or value.loop is not self.loop:
                raise Undroppable("an iterator is empty once it has been used, so it cannot be kept. Use list().")
            value.is_used = True
            return value.items
        if isinstance(value, range):
            return iterators.range_of(self, value.start, value.stop, value.step)
        if arrays.is_array(value):
            array = arrays.as_array(builder, value)
            return Iteration(arrays.length_of(array), partial(arrays.item, builder, array))
        if isinstance(value, Instance):
            length = cast(Integer, self.call(self.attribute(value, "__len__")))
            return Iteration(length, lambda position: self.call(self.attribute(value, "_item"), position))
        if isinstance(value, set | frozenset):
            raise Unsupported("a set's order changes from run to run. Use a tuple, or sorted().")
        # A class may be an enum, and a view of a dict is known by its `mapping`.
        has_items = isinstance(value, tuple | list | dict | str | type) or hasattr(value, "mapping")
        if is_number(value) or not has_items:
            raise Unsupported(f"{describe(value)} cannot be gone through. Use a range, an array or a tuple.")
        items = cast(tuple[Value, ...], self.fold(tuple, value))
        if len(items) > MOST_ITEMS:
            return self.iteration(self.long_sequence(items))
        return Iteration(len(items), partial(_unrolled_item, items), is_mixed=True)

    def long_sequence(self, items: tuple[Value, ...]) -> Value:
        """Hold more items than a loop is unrolled for."""
        return self.work_out(np.asarray, (items,))

    def one_by_one(self, value: Value) -> Iterator[Value]:
        """Work out each item only when it is asked for, since what is done with one may change the next."""
        items = self.iteration(value)
        if not isinstance(items.length, int) or items.length > MOST_ITEMS:
            raise Unsupported(NEEDS_CONSTANT_LENGTH)
        for position in range(items.length):
            yield items.item(position)
        items.at_end()

    def unpack(self, value: Value) -> list[Value]:
        return list(self.one_by_one(value))


def _unrolled_item(items: tuple[Value, ...], position: Integer) -> Value:
    return items[cast(int, position)]  # a loop over items of mixed kinds is always unrolled


def _is_sequence(value: Value) -> bool:
    return isinstance(value, (tuple, list)) and not isinstance(value, (Iteration, Method))


def _as_in_python(value: Value) -> Value:
    """Return a list as Python's own. Ours is a tuple, which compares otherwise, and which NumPy indexes otherwise."""
    return list(value) if isinstance(value, Items) else value


def _suggest_attribute(owner: Instance, name: str) -> str:
    known = [other for other in (*owner.attributes, *dir(owner.kind)) if not other.startswith("_")]
    close = difflib.get_close_matches(name, known, 1)
    if close:
        return f"Did you mean {close[0]}?"
    return f"It has {', '.join(sorted(set(known)))}."
