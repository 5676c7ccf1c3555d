"""Translating operators on a simulator's values, which may be of several kinds, or may not be needed at all."""

import ast
import operator as python_operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from enum import Enum
from functools import partial
from types import ModuleType
from typing import cast

import numpy as np

from gpu_core.compiler.frontend import arithmetic, arrays, purity
from gpu_core.compiler.frontend.builder import Module
from gpu_core.compiler.frontend.joins import Path
from gpu_core.compiler.frontend.objects import python_operators, python_types
from gpu_core.compiler.frontend.objects.memory import heap
from gpu_core.compiler.frontend.objects.memory.heap import MISSING, PLAIN_COLLECTIONS, Missing
from gpu_core.compiler.frontend.objects.memory.joins import ObjectJoins
from gpu_core.compiler.frontend.operators import Comparison, Operator
from gpu_core.compiler.frontend.translator import Translator
from gpu_core.compiler.frontend.values import (
    Ambiguous,
    Entries,
    Items,
    OneOf,
    Opaque,
    Scalar,
    Truth,
    Undroppable,
    Unsupported,
    Value,
    View,
    as_number,
    is_constant,
    is_float,
    is_named_tuple,
    is_number,
    tuple_like,
)
from gpu_core.compiler.ir import BOOL, constant
from gpu_core.compiler.library.faults import NEEDED_IS_NONE

EQUAL_ONLY_TO_OWN_KIND = (*PLAIN_COLLECTIONS, str, bytes, type(None), Missing)
LOOK_NO_DEEPER = (python_operator.getitem, len, tuple, bool, hasattr, type)  # than the collection that they are given


def _first_union(values: tuple[Value, ...], within: bool) -> OneOf | None:
    if within:
        return next(heap.find_all(OneOf, values), None)
    for value in values:
        if isinstance(value, OneOf):
            return value
    return None


def _substituted(value: Value, union: OneOf, option: Value, within: bool) -> Value:
    """Return the value with an option in place of the union. `within` looks into its lists and tuples too."""
    if value is union:
        return option
    if not within or not heap.holds(OneOf, value):
        return value
    parts = [_substituted(part, union, option, within) for part in heap.parts_of(value)]
    if is_named_tuple(value):
        return tuple_like(value, parts)
    return heap.collection(value, parts) if type(value) in (tuple, Items) else value


def as_plain_tuple(value: Value) -> Value:
    """Return a named tuple as the plain one that it compares and indexes as. Any other value stays as it is."""
    if not is_named_tuple(value):
        return value
    purity.refuse_own_code([value], looks_within=False)
    return tuple(value)


def _may_be_arrays(left: Value, right: Value) -> bool:
    return any(map(arrays.is_array, (*heap.options_of(left), *heap.options_of(right))))


def _may_join_lists(operator: Operator, *operands: Value) -> bool:
    """Tell whether the result may be a list or a dict that holds the very lists and arrays which the operands do."""
    if any(map(arrays.is_array, operands)):
        return False
    if operator == Operator.MUL:
        return not any(map(is_float, operands))
    are_collections = all(heap.has_views(operand) or type(operand) is tuple for operand in operands)
    return operator in (Operator.ADD, Operator.OR) and are_collections


def _refuse_long_lists(*values: Value) -> None:
    if any(map(arrays.stands_for_list, values)):
        raise Unsupported(arrays.ONLY_READ)


def whole(value: Value) -> Value:
    """Return a value for a use that depends on which keys a dict has. It is refused if they depend on the path."""
    if isinstance(value, Entries) and heap.GAP in value:
        raise cast(Opaque, value[heap.GAP]).refusal()
    return value


class UnionTranslator(Translator):
    """Does each operation for every kind that its operands may be, and puts off refusing one that changes nothing."""

    def __init__(self, module: Module) -> None:
        super().__init__(module)
        self.builder.has_objects = True
        self.heap = heap.Heap(self.builder)
        self.joins = ObjectJoins(self.heap)

    def each_option(
        self, work: Callable[..., Value], *values: Value, takes_none: bool = False, within: bool = False
    ) -> Value:
        """Translate work(*values) in a branch for each kind that they may be, and join the results.

        Args:
            takes_none: The work has a meaning for None. Otherwise, to meet None is a fault at run time.
            within: Look for values of several kinds within their lists and tuples too.
        """
        union = _first_union(values, within)
        if union is None:
            return work(*values)
        builder = self.builder
        before = self.frame.variables
        paths: list[Path] = []
        options = dict(enumerate(union.options)) if takes_none else self._without_none(union)
        last = max(options)
        for position, option in options.items():
            otherwise = None
            if position != last:  # which needs no test
                is_this = arithmetic.compare(builder, Comparison.EQ, union.position, position)
                if is_this is False:
                    continue
                builder.block, otherwise = builder.branch(arithmetic.operand(builder, is_this, BOOL))
            self.frame.variables = dict(before)
            chosen = [_substituted(value, union, option, within) for value in values]
            paths.append(self.path_with(self.each_option(work, *chosen, takes_none=takes_none, within=within)))
            if otherwise:
                builder.block = otherwise
        return self.meet_with_result(paths)

    def _without_none(self, union: OneOf) -> dict[int, Value]:
        """Check at run time that a union is not None, and return its other options by their positions."""
        options = dict(enumerate(union.options))
        for position, option in enumerate(union.options):
            if option is None and len(options) > 1:
                is_another = arithmetic.compare(self.builder, Comparison.NE, union.position, position)
                self.builder.check(is_another, NEEDED_IS_NONE)
                del options[position]
        return options

    def present(self, value: Value, problem: str) -> Value:
        """Return a value that on some paths may be MISSING, which is then a fault."""
        if not isinstance(value, OneOf):
            return value
        is_missing = [option is MISSING for option in value.options]
        if not any(is_missing):
            return value
        is_present = arithmetic.compare(self.builder, Comparison.NE, value.position, is_missing.index(True))
        self.builder.check(is_present, problem)
        # The options must keep their positions, so another takes the place of the one that can no longer be.
        stand_in = value.options[is_missing.index(False)]
        if len(value.options) == 2:
            return stand_in
        return OneOf(value.position, tuple(stand_in if option is MISSING else option for option in value.options))

    def as_arrays(self, value: Value) -> Value:
        """Make a list into the array that NumPy would, where the types of several of its numbers depend on the path.

        `each_option` would branch for every combination of those types. Here the array's type is settled item by item.
        """
        if type(value) not in (tuple, Items) or not heap.holds(OneOf, value):
            return value
        parts = list(heap.parts_of(value))
        if not all(is_number(option) for part in parts for option in heap.options_of(part)):
            return heap.collection(value, map(self.as_arrays, parts))
        builder = self.builder

        def promoted(*numbers: Value) -> Value:
            types = python_types.promoted(numbers)
            return python_types.typed(builder, Scalar(constant(0, python_types.storage_for(builder, types))), types)

        sample = self.each_option(promoted, parts[0])
        for part in parts[1:]:
            sample = self.each_option(promoted, sample, part)
        widen = partial(arithmetic.convert, builder, kind=builder.module.real)
        widened = arrays.as_array(builder, tuple(self.each_option(widen, part) for part in parts))

        def like(option: Scalar) -> Value:
            convert = partial(python_types.typed, builder, types=python_types.types_of(option))
            return arrays.elementwise(builder, convert, [widened])

        return self.each_option(like, sample)

    def unless_needed(self, work: Callable[..., Value], *operands: Value, makes_new: bool = True) -> Value:
        """Translate work that changes nothing. If it cannot be compiled, its result is opaque, and refused if needed.

        Args:
            makes_new: The result shares no list or array with the operands, so a write to it could not matter.
        """
        builder = self.builder
        is_view = not makes_new and heap.has_views(operands)
        unknown = [operand for operand in operands if isinstance(operand, Opaque)]
        if unknown:
            purity.refuse_own_code(operands, looks_within=False)
            others = (*unknown[0].others, *unknown[1:])
            return replace(unknown[0].derived(is_view), others=others)
        if not builder.in_users_code:
            return work(*operands)
        checkpoint = self.checkpoint()
        try:
            return work(*operands)
        except Undroppable:
            raise
        except Unsupported as error:
            # If it has failed within a function of the user's, the rest of that function may change anything.
            if any(place.is_users for place in builder.places[checkpoint.places :]):
                raise
            purity.refuse_own_code(operands, looks_within=False)
            opaque = Opaque(str(error), error.where or builder.where, is_view=is_view, others=error.others)
        self.roll_back(checkpoint)
        return opaque

    def unless_ambiguous(self, work: Callable[[], Value], is_view: bool = False) -> Value:
        """Translate work that changes nothing. To keep types apart costs branches, so it waits until that is needed."""
        checkpoint = self.checkpoint()
        where = self.builder.where
        try:
            return work()
        except Ambiguous as error:
            opaque = Opaque(str(error), where, is_view=is_view, ambiguous_types=error.types)
        self.roll_back(checkpoint)
        return opaque

    def own_list(self, items: Value) -> Value:
        return self.current(items)

    def current(self, value: Value) -> Value:
        """Return a value with what its lists and dicts hold on the path in hand."""
        if type(value) in heap.NEVER_CHANGING:  # as most are
            return value
        return self.heap.current(self.heap.track(value), self.frame.variables)

    def evaluate(self, node: ast.expr) -> Value:
        return self.current(super().evaluate(node))

    def snapshot(self, view: View) -> Items | Opaque:
        """List what a view of a dict shows now."""
        owner = self.current(view.owner)
        if isinstance(owner, Opaque):
            return owner
        return Items(getattr(whole(owner), view.name)())

    def work_out(
        self, function: Callable[..., Value], arguments: Sequence[Value], keywords: Mapping[str, Value] | None = None
    ) -> Value:
        if self.builder.follows_python and function is not getattr:
            self._refuse_what_is_not_constant(function, (*arguments, *(keywords or {}).values()))
        return super().work_out(function, arguments, keywords)

    def _refuse_what_is_not_constant(self, function: Value, arguments: tuple[Value, ...]) -> None:
        """Python sees each object as it was before training. So refuse one that has changed, or has code that may."""
        owner = getattr(function, "__self__", None)
        operands = arguments if isinstance(owner, ModuleType) else (owner, *arguments)
        looks_within = function not in LOOK_NO_DEEPER
        purity.refuse_own_code(operands, looks_within)
        if not looks_within:
            # A list or a dict is up to date itself, and an object with no length is only asked if it is there.
            operands = tuple(
                operand
                for operand in operands
                if hasattr(operand, "__len__") and type(operand) not in PLAIN_COLLECTIONS
            )
        if (owner is not None and self.heap.may_have_changed(owner)) or any(map(self.heap.is_stale, operands)):
            raise Unsupported(
                "this reads a list, a dict or an array that changes, through another object. Read it directly."
            )

    # Truth and choice

    def condition(self, value: Value) -> Truth:
        return cast(Truth, self.each_option(self._condition, value, takes_none=True))

    def _condition(self, value: Value) -> Value:
        if isinstance(value, View):
            value = self.current(value.owner)
        _refuse_long_lists(value)
        if is_constant(value) and not isinstance(value, np.ndarray | bool):
            return self.fold(bool, value)
        return super().condition(whole(value))

    def either(self, condition: Value, if_true: Value, if_false: Value) -> Value:
        builder = self.builder
        if not builder.follows_python:
            return super().either(condition, if_true, if_false)
        holds = self.condition(condition)
        if isinstance(holds, Scalar) and is_number(if_true) and is_number(if_false):
            can_share_a_variable = self.heap.room_of(if_true) == self.heap.room_of(if_false)
            if can_share_a_variable:
                return python_operators.select(builder, holds, if_true, if_false)
        return self.choose(holds, lambda: if_true, lambda: if_false)

    # Operators

    def unary(self, kind: ast.unaryop, value: Value) -> Value:
        work = partial(self.unless_needed, partial(super().unary, kind))
        return self.each_option(work, value, takes_none=isinstance(kind, ast.Not))

    def unary_of_number(self, function: Callable[..., Value], number: Scalar) -> Value:
        if not self.builder.follows_python:
            return super().unary_of_number(function, number)
        return python_operators.unary(self.builder, function, number)

    def binary(self, operator: Operator, left: Value, right: Value) -> Value:
        makes_new = not _may_join_lists(operator, left, right)
        work = partial(self.unless_needed, partial(self._binary, operator), makes_new=makes_new)
        left = self.current(left)  # which working out the right may have changed
        has_arrays = _may_be_arrays(left, right)
        if has_arrays:
            left = self.as_arrays(left)
            right = self.as_arrays(right)
        return self.each_option(work, left, right, within=has_arrays)

    def _binary(self, operator: Operator, left: Value, right: Value) -> Value:
        _refuse_long_lists(left, right)
        if isinstance(left, dict) and isinstance(right, dict):
            raise Unsupported("an operator cannot be compiled for dicts. Use copy() and update().")
        return super().binary(operator, left, right)

    def binary_of_numbers(self, operator: Operator, left: Value, right: Value) -> Value:
        if not self.builder.follows_python:
            return super().binary_of_numbers(operator, left, right)
        arithmetic.common_type(self.builder, left, right)  # which refuses what cannot be computed with
        return python_operators.binary(self.builder, operator, as_number(left), as_number(right))

    def binary_of_elements(self, operator: Operator, left: Value, right: Value) -> Value:
        if not self.builder.follows_python:
            return super().binary_of_elements(operator, left, right)
        return self.binary_of_numbers(operator, left, right)

    # Comparisons

    def compare_numbers(self, comparison: Comparison, left: Value, right: Value) -> Value:
        if not self.builder.follows_python:
            return super().compare_numbers(comparison, left, right)
        arithmetic.common_type(self.builder, left, right)  # which refuses what cannot be computed with
        return python_operators.compare(self.builder, comparison, as_number(left), as_number(right))

    def compare(self, kind: ast.cmpop, left: Value, right: Value) -> Value:
        takes_none = not isinstance(kind, ast.Lt | ast.LtE | ast.Gt | ast.GtE)
        work = partial(self.unless_needed, partial(self._compare, kind))
        if isinstance(right, View) and isinstance(kind, ast.In | ast.NotIn):
            right = self.snapshot(right)
        has_arrays = _may_be_arrays(left, right)
        return self.each_option(work, self.current(left), right, takes_none=takes_none, within=has_arrays)

    def _compare(self, kind: ast.cmpop, left: Value, right: Value) -> Value:
        if isinstance(kind, ast.In | ast.NotIn):
            return self._membership(kind, left, right)
        _refuse_long_lists(left, right)
        if not is_constant((left, right)):
            left = as_plain_tuple(left)
            right = as_plain_tuple(right)
        kinds = heap.kind_of(left), heap.kind_of(right)
        is_collection = isinstance(left, tuple | list | dict) or arrays.is_array(left)
        if isinstance(kind, ast.Is | ast.IsNot) and kinds[0] == kinds[1] and is_collection:
            raise Unsupported("`is` cannot be compiled between lists, tuples or arrays. Compare their values.")
        if is_constant((left, right)):
            return super().compare(kind, heap.thawed(left), heap.thawed(right))
        if np.ndarray in kinds or isinstance(kind, ast.Is | ast.IsNot):
            return super().compare(kind, left, right)
        if isinstance(kind, ast.Eq | ast.NotEq) and kinds[0] != kinds[1] and not (is_number(left) and is_number(right)):
            for value in (left, right):
                if not (is_number(value) or type(value) in EQUAL_ONLY_TO_OWN_KIND or isinstance(value, Enum)):
                    raise Unsupported("an object with an == of its own cannot be compared. Compare its numbers.")
            return isinstance(kind, ast.NotEq)
        return super().compare(kind, *(Items(value) if isinstance(value, list) else value for value in (left, right)))

    def _membership(self, kind: ast.In | ast.NotIn, member: Value, collection: Value) -> Value:
        if isinstance(collection, Entries) and heap.GAP in collection and is_constant(member):
            # On the paths where the dict lacks this key, it has MISSING there.
            question = ast.IsNot() if isinstance(kind, ast.In) else ast.Is()
            return self.compare(question, collection.get(member, MISSING), MISSING)
        collection = whole(collection)
        if isinstance(collection, dict | set | frozenset):
            member = self.as_hashed(member)
        if is_constant((member, collection)):
            return super().compare(kind, heap.thawed(member), heap.thawed(collection))
        return super().compare(kind, member, collection)

    def as_hashed(self, key: Value) -> Value:
        """Widen a key: a dict or a set finds a float32 by its exact value, though == would round the other number."""
        if isinstance(key, Scalar) and is_float(key):
            return arithmetic.convert(self.builder, key, self.builder.module.real)
        if type(key) is tuple or (is_named_tuple(key) and not is_constant(key)):
            return tuple(map(self.as_hashed, cast(tuple[Value, ...], as_plain_tuple(key))))
        return key
