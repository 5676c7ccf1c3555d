"""Translating the subscripts, operators and builtins of the collections that a simulator has in memory."""

import ast
import copy
import heapq
from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, cast

import numpy as np

from gpu_core.compiler.frontend import arithmetic, arrays
from gpu_core.compiler.frontend.calls import Arguments, Keywords
from gpu_core.compiler.frontend.objects import empty_lists, python_types
from gpu_core.compiler.frontend.objects.functions import containers, growing
from gpu_core.compiler.frontend.objects.functions.growing import Editor
from gpu_core.compiler.frontend.objects.layers.placing import is_in_memory, may_be_in_memory
from gpu_core.compiler.frontend.objects.layers.unions import whole
from gpu_core.compiler.frontend.objects.layers.walking import WalkTranslator
from gpu_core.compiler.frontend.objects.memory import heap, storage
from gpu_core.compiler.frontend.objects.memory.instances import Made, Numbered
from gpu_core.compiler.frontend.objects.memory.pools import Pooled, Shelved
from gpu_core.compiler.frontend.objects.memory.storage import Growing
from gpu_core.compiler.frontend.objects.memory.wishes import GROWTH, Wishful
from gpu_core.compiler.frontend.operators import Comparison, Operator
from gpu_core.compiler.frontend.translator import Reference
from gpu_core.compiler.frontend.values import (
    Array,
    Entries,
    Items,
    Iteration,
    OneOf,
    OneShot,
    Opaque,
    Scalar,
    Unsupported,
    Value,
    describe,
    is_constant,
    is_number,
)
from gpu_core.compiler.ir import ZERO
from gpu_core.compiler.library import growing_stand_ins, stand_ins
from gpu_core.compiler.library.faults import Problem

# These are given more than the plain translator knows how to go through. By id, since what is called may have no hash.
BUILTINS = {id(function) for function in (min, max, sorted, sum, any, all, list, type, copy.copy, copy.deepcopy)}
HEAP_FUNCTIONS = {
    id(heapq.heappush): growing_stand_ins.heappush,
    id(heapq.heappop): growing_stand_ins.heappop,
    id(heapq.heapify): growing_stand_ins.heapify,
}
UNPACKS_OTHER_LENGTH = Problem("a list was unpacked into another number of names", ValueError)


def _is_numbered(value: Value) -> bool:
    """Tell whether a value is None or in a pool, on every path."""
    options = heap.options_of(value)
    held = [option.attributes if isinstance(option, Made) else option for option in options]
    return all(option is None or isinstance(option, Pooled) for option in held)


def _is_numpys(function: Value) -> bool:
    module = getattr(function, "__module__", None) or ""
    return isinstance(function, np.ufunc) or (module.partition(".")[0] == "numpy" and "random" not in module)


def _has_only_numbered(container: Value) -> bool:
    if type(container) not in (tuple, Items):
        return False
    items = cast(Sequence[Value], container)
    return len(items) > 0 and all(map(_is_numbered, items))


class SequenceTranslator(WalkTranslator):
    """Translates one method of a simulator. It is the top layer."""

    # Subscripts

    def item(self, container: Value, key: Value) -> Value:
        return super().item(container, self._as_array_operand(key) if arrays.is_array(container) else key)

    def _item(self, container: Value, key: Value) -> Value:
        if isinstance(container, Pooled):
            if type(key) in (int, str) and key in container.pool.fields:
                return container.load(self.heap, key)
            return self.item(container.copy(self.heap), key)
        if isinstance(key, Scalar) and _has_only_numbered(container):
            picked = super()._item(container, key)
            return self.each_option(lambda option: option, picked, takes_none=True)  # which joins them as one number
        if not isinstance(container, Growing) and not self._must_be_in_memory(container, key):
            return super()._item(container, key)
        editor = Editor(self, container)
        if editor.content.kind is set:
            raise Unsupported("a set has no positions. Use a list.")
        if isinstance(key, slice):
            return self.heap.track_growing(editor.sliced(key))
        return editor.content.storage.column.load(self.heap, editor.position(key))

    def _must_be_in_memory(self, container: Value, key: Value) -> bool:
        """Tell whether a list with a variable for each item cannot serve this subscript, and one that grows may."""
        if type(container) is deque:
            is_needed = not is_constant(key)
        elif type(container) in (Items, list):
            # A list that is empty so far may be found to grow, in a later round.
            is_needed = not is_constant(key) if isinstance(key, slice) else not container
        else:
            return False
        if is_needed:
            self.grants.hinted.add(GROWTH)
        return is_needed and self.grants.may_grow

    def item_reference(self, container: Value, key: Value) -> Reference:
        if not arrays.is_array(container):
            return super().item_reference(container, key)
        reference = super().item_reference(container, self._as_array_operand(key))
        return reference._replace(write=lambda value: reference.write(self._as_array_operand(value)))

    def _as_array_operand(self, value: Value) -> Value:
        """Return what an array is indexed by or given. A list that is empty so far may be found to grow."""
        listed = self.for_numpy(value)
        if type(listed) not in (Items, list) or listed:
            return listed
        empty = arrays.new_array(self.builder, (Scalar(ZERO, 0, 1),), self.builder.whole)
        empty.buffer.python_types = frozenset({np.int64})
        return empty

    def bind(self, target: ast.expr, value: Value) -> None:
        is_unpacked = isinstance(target, ast.Tuple | ast.List)
        if is_unpacked and isinstance(value, OneOf) and may_be_in_memory(value):
            value = self.each_option(self.read_out, value)
        if is_unpacked and isinstance(value, Shelved):
            value = value.copy(self.heap)
        if is_unpacked and isinstance(value, Growing) and not isinstance(value.count, int):
            names = cast(ast.Tuple, target).elts
            if value.kind is not set and not any(isinstance(name, ast.Starred) for name in names):
                value = self.exactly(value, len(names))
        super().bind(target, value)

    def exactly(self, source: Growing, count: int) -> tuple[Value, ...]:
        """Check that a list has so many items, and return them."""
        has_so_many = arithmetic.compare(self.builder, Comparison.EQ, source.count, count)
        self.builder.check(has_so_many, UNPACKS_OTHER_LENGTH)
        last = max(0, source.storage.capacity - 1)
        return tuple(source.storage.column.load(self.heap, min(position, last)) for position in range(count))

    def for_numpy(self, value: Value) -> Value:
        """Return a value with lists and arrays in place of what it has in memory, for a use that only reads it."""
        if isinstance(value, Pooled):
            return self.for_numpy(value.copy(self.heap))
        if isinstance(value, Growing):
            return self.for_numpy(growing.for_numpy(self, value))
        if type(value) in (tuple, Items) and heap.holds((Growing, Pooled), value):
            return heap.collection(value, map(self.for_numpy, heap.parts_of(value)))
        if isinstance(value, OneOf) and may_be_in_memory(value):
            return self.each_option(self.for_numpy, value, takes_none=True)
        return value

    # Operators

    def binary(self, operator: Operator, left: Value, right: Value) -> Value:
        if any(map(arrays.is_array, (*heap.options_of(left), *heap.options_of(right)))):
            operands = [self._for_numpy_if_needed(self.current(operand)) for operand in (left, right)]
            return super().binary(operator, *operands)
        return super().binary(operator, left, right)

    def _for_numpy_if_needed(self, value: Value) -> Value:
        """Do as `for_numpy` does. What NumPy cannot be given is opaque, and gives what an array would."""
        if not heap.holds((Growing, Pooled), value):
            return value

        def as_array(source: Value) -> Value:
            converted = self.for_numpy(source)
            for array in filter(arrays.stands_for_list, heap.find_all(Array, converted)):
                empty_lists.note(self.builder, array)
            return self.call(np.array, converted) if arrays.stands_for_list(converted) else converted

        return self.unless_needed(as_array, value, makes_new=False)

    def _binary(self, operator: Operator, left: Value, right: Value) -> Value:
        if isinstance(left, Pooled) or isinstance(right, Pooled):
            return self._binary(operator, *(self.read_out(operand) for operand in (left, right)))
        if operator == Operator.MUL:
            for items, times in ((left, right), (right, left)):
                if heap.family_of(items) is list and (isinstance(times, Scalar) or isinstance(items, Growing)):
                    return self._repeated(items, times)
        if not (isinstance(left, Growing) or isinstance(right, Growing)):
            return super()._binary(operator, left, right)
        families = {heap.family_of(operand) for operand in (left, right)}
        if operator == Operator.ADD and families == {list}:
            editor = Editor(self, storage.copied(self.heap, left, [right]))
            editor.extend(right)
            return self.heap.track_growing(editor.content)
        if operator in (Operator.OR, Operator.AND, Operator.SUB) and families == {set}:
            if type(left) is frozenset:  # the result would be taken for a set, and `|=` would change it in place
                raise Unsupported("an operator cannot be compiled for a frozenset and a set that changes. Use a set.")
            return self._of_sets(operator, *(storage.content_of(self.heap, operand) for operand in (left, right)))
        raise Unsupported(f"this operator cannot be compiled for {describe(left)} and {describe(right)}. Use a loop.")

    def _repeated(self, items: Value, times: Value) -> Value:
        if not self.grants.may_grow:
            raise Unsupported(Wishful("a list cannot be repeated so many times as vary. Use an array.", [GROWTH]))
        return self.heap.track_growing(Editor(self, items).repeated(times))

    def _of_sets(self, operator: Operator, left: Growing, right: Growing) -> Value:
        if operator == Operator.OR:
            union = self.heap.track_growing(storage.copied(self.heap, left))
            containers.call(self, union, "update", right)
            return self.current(union)
        keeps_shared = operator == Operator.AND
        return self.inline(growing_stand_ins.chosen_members, growing.in_any_order(left), right, keeps_shared)

    def _compare(self, kind: ast.cmpop, left: Value, right: Value) -> Value:
        if isinstance(kind, ast.In | ast.NotIn):
            if isinstance(right, Pooled):
                return self.compare(kind, left, right.copy(self.heap))
            if not isinstance(right, Growing):
                return super()._compare(kind, left, right)
            holds = growing.holds(self, right, left)
        elif (
            isinstance(kind, ast.Eq | ast.NotEq)
            and {type(left), type(right)} <= {dict, Entries}
            and not is_constant((left, right))
        ):
            holds = self._are_equal_dicts(whole(left), whole(right))
        elif isinstance(kind, ast.Is | ast.IsNot) and type(left) is set and type(right) is set:
            raise Unsupported("`is` cannot be compiled between sets. Compare their members.")
        elif not (is_in_memory(left) or is_in_memory(right)):
            return super()._compare(kind, left, right)
        elif isinstance(kind, ast.Is | ast.IsNot):
            holds = self.is_same_collection(left, right)
        elif arrays.is_array(left) or arrays.is_array(right):
            return self.compare(kind, self._for_numpy_if_needed(left), self._for_numpy_if_needed(right))
        elif isinstance(left, Pooled) or isinstance(right, Pooled):
            return self.compare(kind, self.read_out(left), self.read_out(right))
        elif isinstance(kind, ast.Eq | ast.NotEq):
            holds = self._are_equal_collections(left, right)
        else:
            raise Unsupported("a list or a set that grows is compared only by == and !=. Use a loop.")
        if isinstance(kind, ast.NotIn | ast.IsNot | ast.NotEq):
            return arithmetic.negation(self.builder, self.condition(holds))
        return holds

    def _are_equal_dicts(self, left: Any, right: Any) -> Value:
        if left.keys() != right.keys():
            return False
        return self.compare(ast.Eq(), tuple(left.values()), tuple(right[key] for key in left))

    def _are_equal_collections(self, left: Value, right: Value) -> Value:
        families = [heap.family_of(operand) for operand in (left, right)]
        kinds = {family[0] if isinstance(family, tuple) else family for family in families}
        if len(kinds) == 1:
            return growing.are_equal(self, left, right)
        other = right if isinstance(left, Growing) else left
        if None in kinds and not (other is None or type(other) in (tuple, str)):
            raise Unsupported(f"a list that grows cannot be compared with {describe(other)}. Compare their items.")
        return False

    # Calls

    def call(self, function: Value, /, *arguments: Value, **keywords: Value) -> Value:
        if self.grants.may_grow and (function is deque or function is set):
            return self._new_deque_or_set(function, *arguments, **keywords)
        given = tuple(map(self.current, arguments))
        if _is_numpys(function) and heap.holds((Growing, Pooled), (*given, *keywords.values())):
            given = tuple(map(self._for_numpy_if_needed, given))
            keywords = {name: self._for_numpy_if_needed(value) for name, value in keywords.items()}
            return super().call(function, *given, **keywords)
        if id(function) in HEAP_FUNCTIONS and given:
            return self.each_option(partial(self._call_on_heap, function, given[1:], keywords), given[0])
        if function is list and len(given) == 1 and isinstance(given[0], OneShot | Iteration):
            return self._list_of(given[0])
        if function is reversed and len(given) == 1:
            walk = self.walk(given[0], is_backwards=True)
            if walk:
                return OneShot(walk.iteration(), self.loop)
        if given and may_be_in_memory(given[0]) and id(function) in BUILTINS:
            work = partial(self._call_builtin, function, given[1:], keywords)
            return self.each_option(work, given[0], takes_none=True)
        return super().call(function, *arguments, **keywords)

    def _operate(self, name: str, arguments: Arguments, keywords: Keywords, owner: Value) -> Value:
        if is_in_memory(owner) and name == "sort" and not arguments and keywords.keys() <= {"key", "reverse"}:
            self._sort(owner, keywords)
            return None
        return super()._operate(name, arguments, keywords, owner)

    def _call_on_heap(self, function: Value, others: Arguments, keywords: Keywords, items: Value) -> Value:
        if isinstance(items, Opaque):
            raise items.refusal()
        if heap.family_of(items) is not list:
            raise Unsupported(f"heapq is compiled for a list, and this is {describe(items)}.")
        if not self.grants.may_grow:
            raise Unsupported(Wishful("heapq cannot be compiled here. Use min() and remove().", [GROWTH]))
        if not isinstance(items, Shelved):
            self.heap.change(items, storage.content_of(self.heap, items), self.frame.variables)
        return self.inline(HEAP_FUNCTIONS[id(function)], self.current(items), *others, **keywords)

    def _new_deque_or_set(self, kind: Value, iterable: Value = (), maxlen: Value = None) -> Value:
        if kind is set:
            return self.new_collection(set(), iterable)
        if maxlen is not None and not (isinstance(maxlen, int | np.integer) and maxlen > 0):
            containers.gone_through(self, iterable)
            return self.heap.own(self.builder.opaque("a deque's maxlen must be a constant above 0. Use a list."))
        return self.new_collection(deque(maxlen=None if maxlen is None else int(maxlen)), iterable)

    def _list_of(self, values: OneShot | Iteration) -> Value:
        """Translate list() of an iterator or a range, whose length may vary."""
        items = values.items if isinstance(values, OneShot) else values
        if isinstance(items.length, int):
            return super().call(list, values)
        self.grants.hinted.add(GROWTH)
        return self.inline(growing_stand_ins.listed, values) if self.grants.may_grow else super().call(list, values)

    def _call_builtin(self, function: Value, others: Arguments, keywords: Keywords, first: Value) -> Value:
        """Translate a builtin whose first argument is of one kind."""
        if not is_in_memory(first):
            return super().call(function, first, *others, **keywords)
        if isinstance(first, Shelved) and not (function in (min, max) and others):
            first = first.copy(self.heap)
        assert isinstance(first, Growing | Pooled)
        if function is type and not others:
            return first.kind
        if function is copy.copy or function is copy.deepcopy:
            return self.unless_needed(partial(self._copy, is_deep=function is copy.deepcopy), first, makes_new=False)
        if isinstance(first, Pooled) or (function in (min, max) and others):
            return super().call(function, first, *others, **keywords)
        if first.kind is set and self._ignores_order(function, first, others, keywords):
            first = growing.in_any_order(first)
        if first.kind is set or isinstance(first.count, int):
            return super().call(function, first, *others, **keywords)
        if function is list:
            return self.heap.track_growing(replace(storage.copied(self.heap, first), kind=list, maxlen=None))
        if function in (min, max) and not keywords:
            stand_in = stand_ins.builtin_min if function is min else stand_ins.builtin_max
            return self.unless_needed(partial(self.inline, stand_in), first, makes_new=False)
        return super().call(function, first, *others, **keywords)

    def _ignores_order(self, function: Value, members: Growing, others: Arguments, keywords: Keywords) -> bool:
        """Tell whether a builtin gives the same for a set's members in any order."""
        samples = storage.samples_of(self.heap, members)
        if function is sum:
            numbers = (*samples, *others, *keywords.values())
            return all(is_number(number) and python_types.types_of(number) <= {int, bool} for number in numbers)
        return function in (min, max, sorted, any, all) and "key" not in keywords

    def _copy(self, source: Growing | Pooled, is_deep: bool) -> Value:
        columns = [source.storage.column] if isinstance(source, Growing) else source.pool.fields.values()
        may_change = (Numbered, Array, np.ndarray, list, dict, set, deque)
        has_inner_objects = any(self.is_followed(sample) for column in columns for sample in column.models())
        if is_deep and (has_inner_objects or any(column.holds(may_change) for column in columns)):
            raise Unsupported("deepcopy() is not compiled for a list that grows and holds lists or objects.")
        return containers.call(self, source, "copy")
