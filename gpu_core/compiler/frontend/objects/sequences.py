"""Translating a simulator's use of the lists, deques and sets that grow, and of the lists and objects in pools."""

import ast
import copy
import heapq
import math
from collections import deque
from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np

from gpu_core.compiler.frontend import arithmetic, arrays
from gpu_core.compiler.frontend.builder import Module
from gpu_core.compiler.frontend.calls import Arguments, Keywords
from gpu_core.compiler.frontend.objects import containers, growing, heap, python_types, storage, wishes
from gpu_core.compiler.frontend.objects.draws import Draws
from gpu_core.compiler.frontend.objects.growing import Editor
from gpu_core.compiler.frontend.objects.heap import Content, RunTimeLoop
from gpu_core.compiler.frontend.objects.inner import InnerTranslator
from gpu_core.compiler.frontend.objects.instances import Made, Numbered
from gpu_core.compiler.frontend.objects.owners import Owners
from gpu_core.compiler.frontend.objects.pools import Pooled, Pools
from gpu_core.compiler.frontend.objects.statements import Operation
from gpu_core.compiler.frontend.objects.storage import Growing
from gpu_core.compiler.frontend.objects.walks import Walk
from gpu_core.compiler.frontend.objects.wishes import GROWTH, Grants, Wishful
from gpu_core.compiler.frontend.operators import Comparison, Operator
from gpu_core.compiler.frontend.translator import Loop, Reference
from gpu_core.compiler.frontend.values import (
    Array,
    Entries,
    Items,
    Iteration,
    OneOf,
    OneShot,
    Opaque,
    Scalar,
    Truth,
    Unsupported,
    Value,
    View,
    bounds_of,
    describe,
    is_constant,
    is_number,
)
from gpu_core.compiler.ir import INT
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


def _is_in_memory(value: Value) -> bool:
    return isinstance(value, Growing | Pooled)


def _may_be_in_memory(value: Value) -> bool:
    return any(map(_is_in_memory, heap.options_of(value)))


def _is_numpys(function: Value) -> bool:
    module = getattr(function, "__module__", None) or ""
    return isinstance(function, np.ufunc) or (module.partition(".")[0] == "numpy" and "random" not in module)


class SequenceTranslator(InnerTranslator):
    """Translates one method of a simulator. It is the top layer."""

    def __init__(self, module: Module, owners: Owners, draws: Draws, grants: Grants, pools: Pools) -> None:
        super().__init__(module, owners, draws)
        self.heap.grants = grants
        self.grants = grants
        self.pools = pools
        self.rounds: float = math.inf  # the most that the loop which is about to begin may take

    # Where lists, dicts and objects are made

    def _site(self, *marks: Hashable) -> wishes.Wish:
        """Return the wish to pool what is made here. One function makes different things for its different callers."""
        return wishes.to_pool((*((place.file, place.line) for place in self.builder.places), *marks))

    def evaluate(self, node: ast.expr) -> Value:
        began = self.heap.serials
        value = super().evaluate(node)
        is_read = isinstance(node, ast.Name | ast.Attribute)
        if is_read or not isinstance(value, Items | Entries | Made) or not self.builder.in_users_code:
            return value
        marks = (getattr(node, "lineno", 0), getattr(node, "col_offset", 0), type(node))
        return self.current(value) if self._place(value, marks, began) else value

    def _place(self, value: Value, marks: tuple[Hashable, ...], began: int) -> bool:
        """Tell each new list and dict in a value where it was made. Return whether that has put any in a pool."""
        owner = value.kind if isinstance(value, Made) else None
        content = value.attributes if isinstance(value, Made) else value
        if not isinstance(content, Items | Entries):
            return False
        cell = cast(Content, self.heap.cell_of(content))
        if cell.sites or cell.origins or cell.serial < began:
            return False
        placed = [self._place(part, (*marks, "within"), began) for part in heap.parts_of(content)]
        site = self._site(*marks)
        cell.sites = frozenset({site})
        if site not in self.grants.granted:
            return any(placed)
        self.move_to_pool(content, owner)
        return True

    def move_to_pool(self, content: Value, owner: type | None = None) -> None:
        """Put a list or a dict in a pool. Each name for it then leads there."""
        pooled = self.pools.add(self.heap, self.current(content), owner)
        self.heap.change(content, pooled, self.frame.variables)

    def new_object(self, kind: type) -> Value:
        began = self.heap.serials
        made = super().new_object(kind)
        self._place(made, (kind,), began)
        return self.current(made)

    def new_collection(self, model: Value, items: Value) -> Value:
        """Return a new deque or set like the model, with these items."""
        made = self.heap.track_growing(storage.copied(self.heap, model))
        containers.call(self, made, "update" if isinstance(model, set) else "extend", items)
        return self.current(made)

    def _Set(self, node: ast.Set) -> Value:
        if self.grants.may_grow:
            return self.new_collection(set(), tuple(self._evaluate_items(node.elts)))
        members = super()._Set(node)
        if not isinstance(members, set):
            return members
        return self.grants.sets.setdefault((self._site(node.col_offset), *sorted(map(repr, members))), members)

    # Attributes

    def stored(self, owner: Value, name: str) -> Value:
        attributes = self.current(owner.attributes) if isinstance(owner, Made) else None
        if isinstance(attributes, Pooled):
            return self.current(attributes.load(self.heap, name))
        if isinstance(attributes, OneOf):  # some objects of its class are pooled, and some are not
            return self.each_option(lambda option: self.stored(heap.collection(owner, [option]), name), attributes)
        return super().stored(owner, name)

    def store(self, owner: Value, name: str, value: Value) -> None:
        attributes = self.current(owner.attributes) if isinstance(owner, Made) else None
        if isinstance(attributes, Pooled):
            attributes.store(self.heap, name, self.current(value))
        elif isinstance(attributes, OneOf):
            self.each_option(lambda option: self.store(heap.collection(owner, [option]), name, value), attributes)
        else:
            super().store(owner, name, value)

    def attribute(self, owner: Value, name: str) -> Value:
        if not _is_in_memory(owner):
            return super().attribute(owner, name)
        if name == "maxlen" and isinstance(owner, Growing) and owner.kind is deque:
            return owner.maxlen
        return Operation(owner, name)

    def is_same_object(self, left: Value, right: Value) -> Value:
        if not (isinstance(left, Made) and isinstance(right, Made)) or left.kind is not right.kind:
            return super().is_same_object(left, right)
        return self.each_option(self._is_same_collection, left.attributes, right.attributes)

    def _is_same_collection(self, left: Value, right: Value) -> Value:
        if isinstance(left, Pooled) and isinstance(right, Pooled) and left.pool is right.pool:
            return arithmetic.compare(self.builder, Comparison.EQ, left.index, right.index)
        for side in (left, right):
            if isinstance(side, Opaque):
                raise side.refusal()
        if isinstance(left, Pooled) or isinstance(right, Pooled) or heap.kind_of(left) != heap.kind_of(right):
            return False
        if self.heap.cell_of(left) is self.heap.cell_of(right):
            return True
        reason = "this asks whether one list or object is another. Compare what they hold."
        raise Unsupported(Wishful(reason, self.heap.sites_within([left, right])))

    # Subscripts

    def item(self, container: Value, key: Value) -> Value:
        return super().item(container, self.for_numpy(key) if arrays.is_array(container) else key)

    def _item(self, container: Value, key: Value) -> Value:
        if isinstance(container, Pooled):
            if type(key) in (int, str) and key in container.pool.fields:
                return container.load(self.heap, key)
            return self.item(container.copy(self.heap), key)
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
        reference = super().item_reference(container, self.for_numpy(key))
        return reference._replace(write=lambda value: reference.write(self.for_numpy(value)))

    def bind(self, target: ast.expr, value: Value) -> None:
        is_unpacked = isinstance(target, ast.Tuple | ast.List)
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
        if isinstance(value, OneOf) and _may_be_in_memory(value):
            return self.each_option(self.for_numpy, value, takes_none=True)
        return value

    # Going through one

    def snapshot(self, view: View) -> Items | Opaque:
        owner = self.current(view.owner)
        if isinstance(owner, Pooled):
            return super().snapshot(View(owner.copy(self.heap), view.name))
        return super().snapshot(view)

    def iteration(self, value: Value) -> Iteration:
        if isinstance(value, Pooled):
            keys = list(value.pool.fields)
            if value.kind is dict:
                return super().iteration(tuple(keys))
            return Iteration(len(keys), partial(value.load, self.heap), is_mixed=True)
        walk = self._walk(value, is_backwards=False)
        return walk.iteration() if walk else super().iteration(value)

    def _walk(self, value: Value, is_backwards: bool) -> Walk | None:
        """Return how a collection in memory is gone through. A list that is to change meanwhile is put there first."""
        is_followed = wishes.to_follow(self.builder.where) in self.grants.granted
        if type(value) is deque:
            if not self.grants.may_grow:
                raise Unsupported(Wishful("a deque cannot be gone through. Use a list.", [GROWTH]))
            self.heap.change(value, storage.content_of(self.heap, value), self.frame.variables)
        elif is_followed and type(value) in (Items, list) and self.builder.in_users_code:
            self.heap.change(value, storage.content_of(self.heap, value), self.frame.variables)
        elif not isinstance(value, Growing):
            return None
        return Walk(self, value, is_backwards, may_be_unrolled=not is_followed)

    def _count_through(self, node: ast.For, items: Iteration) -> None:
        self.rounds = bounds_of(items.length)[1]
        walk = items.at_end
        if not isinstance(walk, Walk):
            items.at_end()
            super()._count_through(node, items)
            return
        # Python asks for the list's length before each round.
        walk.follows_changes = True
        counter = f"<position {len(self.frame.loops)}>"
        self.frame.variables[counter] = 0

        def position() -> Scalar:
            number = arithmetic.operand(self.builder, self.frame.variables[counter], INT)
            return Scalar(number, 0, storage.MOST_ITEMS)

        def begin_round() -> None:
            reached = position()
            self.frame.variables[counter] = arithmetic.offset(self.builder, reached, 1, 1)
            self.bind(node.target, items.item(reached))

        self._loop(node, lambda: walk.has_item(position()), begin_round)

    def _loop(self, node: Loop, test: Callable[[], Truth], begin_round: Callable[[], None]) -> None:
        rounds = self.rounds if isinstance(node, ast.For) else math.inf
        self.heap.loops.append(RunTimeLoop(rounds, self.builder.names))
        try:
            super()._loop(node, test, begin_round)
        finally:
            self.heap.loops.pop()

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
            return self.call(np.array, converted) if arrays.stands_for_list(converted) else converted

        return self.unless_needed(as_array, value, makes_new=False)

    def _binary(self, operator: Operator, left: Value, right: Value) -> Value:
        if isinstance(left, Pooled) or isinstance(right, Pooled):
            return self._binary(operator, *(self._read_out(operand) for operand in (left, right)))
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

    def _read_out(self, value: Value) -> Value:
        return value.copy(self.heap) if isinstance(value, Pooled) else value

    def _compare(self, kind: ast.cmpop, left: Value, right: Value) -> Value:
        if isinstance(kind, ast.In | ast.NotIn):
            if isinstance(right, Pooled):
                return self.compare(kind, left, right.copy(self.heap))
            if not isinstance(right, Growing):
                return super()._compare(kind, left, right)
            holds = growing.holds(self, right, left)
        elif isinstance(kind, ast.Is | ast.IsNot) and type(left) is set and type(right) is set:
            raise Unsupported("`is` cannot be compiled between sets. Compare their members.")
        elif not (_is_in_memory(left) or _is_in_memory(right)):
            return super()._compare(kind, left, right)
        elif isinstance(kind, ast.Is | ast.IsNot):
            holds = self._is_same_collection(left, right)
        elif arrays.is_array(left) or arrays.is_array(right):
            return self.compare(kind, self._for_numpy_if_needed(left), self._for_numpy_if_needed(right))
        elif isinstance(left, Pooled) or isinstance(right, Pooled):
            return self.compare(kind, self._read_out(left), self._read_out(right))
        elif isinstance(kind, ast.Eq | ast.NotEq):
            holds = self._are_equal_collections(left, right)
        else:
            raise Unsupported("a list or a set that grows is compared only by == and !=. Use a loop.")
        if isinstance(kind, ast.NotIn | ast.IsNot | ast.NotEq):
            return arithmetic.negation(self.builder, self.condition(holds))
        return holds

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
            walk = self._walk(given[0], is_backwards=True)
            if walk:
                return OneShot(walk.iteration(), self.loop)
        if given and _may_be_in_memory(given[0]) and id(function) in BUILTINS:
            work = partial(self._call_builtin, function, given[1:], keywords)
            return self.each_option(work, given[0], takes_none=True)
        return super().call(function, *arguments, **keywords)

    def _operate(self, name: str, arguments: Arguments, keywords: Keywords, owner: Value) -> Value:
        if _is_in_memory(owner) and name == "sort" and not arguments and keywords.keys() <= {"key", "reverse"}:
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
        if not _is_in_memory(first):
            return super().call(function, first, *others, **keywords)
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
