"""Translating a simulator's expressions, whose values may be of several kinds, or may not be needed at all."""

import ast
import inspect
import operator
from collections.abc import Callable
from dataclasses import replace
from enum import Enum
from functools import partial
from typing import Any

import numpy as np

from gpu_core.compiler.frontend import arithmetic, arrays, calls, purity
from gpu_core.compiler.frontend.builder import MOST_UNROLLED, Module, constant
from gpu_core.compiler.frontend.expressions import OPERATORS, RESULT, usable
from gpu_core.compiler.frontend.joins import Path, join
from gpu_core.compiler.frontend.objects import heap, python_operators, python_types
from gpu_core.compiler.frontend.objects.heap import MISSING, Missing
from gpu_core.compiler.frontend.translator import Translator
from gpu_core.compiler.frontend.values import (
    Array,
    Axis,
    Entries,
    Items,
    Iteration,
    OneOf,
    Opaque,
    Scalar,
    Undroppable,
    Unsupported,
    View,
    is_constant,
    is_float,
    is_number,
)
from gpu_core.compiler.ir import INT

PLAIN = (tuple, list, dict, str, bytes, type(None), Items, Entries, Missing)  # equal only to their own kind


def _substituted(value: Any, union: OneOf, option: Any) -> Any:
    if value is union:
        return option
    if type(value) not in (tuple, Items) or heap.find(OneOf, value) is None:
        return value
    return type(value)(_substituted(each, union, option) for each in value)


def _is_table_of_numbers(value: Any) -> bool:
    """A constant list of lists, which is quicker to index as an array."""
    if not is_constant(value) or not all(isinstance(row, tuple | list) and len(row) == len(value[0]) for row in value):
        return False
    return all(map(is_number, (each for row in value for each in row)))


def _may_join_lists(operator_kind: type, *operands: Any) -> bool:
    """Tell whether the result may be a list or a dict that holds the very lists and arrays which the operands do."""
    if any(map(arrays.is_array, operands)):
        return False
    if operator_kind is ast.Mult:
        return not any(map(is_float, operands))
    are_collections = all(heap.has_views(operand) or type(operand) is tuple for operand in operands)
    return operator_kind in (ast.Add, ast.BitOr) and are_collections


class UnionTranslator(Translator):
    def __init__(self, module: Module) -> None:
        super().__init__(module)
        self.heap = self.builder.heap = heap.Heap(self.builder)

    def each_option(
        self, work: Callable[..., Any], *values: Any, takes_none: bool = False, within: bool = False
    ) -> Any:
        """work(*values), once for each kind that they may be. `within` looks into their lists and tuples too."""
        union = heap.find(OneOf, values) if within else next((each for each in values if isinstance(each, OneOf)), None)
        if union is None:
            return work(*values)
        builder, before, paths = self.builder, self.frame.variables, list[Path]()
        options = list(enumerate(union.options))
        for at, option in options.copy():
            if option is None and not takes_none and len(options) > 1:
                builder.check(arithmetic.compare(builder, "ne", union.position, at), "a value that is needed is None")
                options = [each for each in options if each[0] != at]
        for at, option in options:
            rest = None
            if at != options[-1][0]:
                is_this = arithmetic.compare(builder, "eq", union.position, at)
                if is_this is False:
                    continue
                builder.block, rest = builder.branch(arithmetic.operand(builder, is_this, np.dtype(bool)))
            self.frame.variables = dict(before)
            chosen = (
                _substituted(each, union, option) if within else option if each is union else each for each in values
            )
            result = self.each_option(work, *chosen, takes_none=takes_none, within=within)
            paths.append(Path(builder.block, self.frame.variables | {RESULT: result}))
            builder.block = rest or builder.block
        self.frame.variables = join(builder, paths) or {}
        return usable("this", self.frame.variables.pop(RESULT))

    def as_arrays(self, value: Any) -> Any:
        """Make a list into the array that NumPy would, where the types of several of its numbers depend on the path.

        `each_option` would branch for every combination of those types. Here the array's type is settled item by item.
        """
        if type(value) not in (tuple, Items) or heap.find(OneOf, value) is None:
            return value
        if not all(is_number(option) for part in value for option in heap.options_of(part)):
            return type(value)(map(self.as_arrays, value))
        builder = self.builder

        def promoted(*numbers: Any) -> Scalar:
            types = python_types.promoted(numbers)
            return python_types.typed(builder, Scalar(constant(0, python_types.storage_for(builder, types))), types)

        sample = self.each_option(promoted, value[0])
        for part in value[1:]:
            sample = self.each_option(promoted, sample, part)
        widen = partial(arithmetic.convert, builder, kind=builder.module.real)
        widened = arrays.as_array(builder, tuple(self.each_option(widen, part) for part in value))

        def like(option: Scalar) -> Any:
            convert = partial(python_types.typed, builder, types=python_types.types_of(option))
            return arrays.elementwise(builder, convert, [widened])

        return self.each_option(like, sample)

    def unless_needed(self, work: Callable[..., Any], *operands: Any, makes_new: bool = True) -> Any:
        """For work that changes nothing. If it cannot be compiled, that is put off until its result is needed."""
        builder = self.builder
        is_view = not makes_new and heap.has_views(operands)
        if opaque := next((each for each in operands if isinstance(each, Opaque)), None):
            purity.refuse_own_code(operands, looks_within=False)
            return replace(opaque, cell=None, is_view=is_view)
        if not builder.in_users_code:
            return work(*operands)
        block, variables, depth, loop = builder.block, self.frame.variables, len(self.frames), self.loop
        sizes = len(builder.blocks), len(block.instructions), len(builder.places)
        try:
            return work(*operands)
        except Undroppable:
            raise
        except Unsupported as error:
            # It has failed within a function of the user's, which may change anything.
            if any(place.is_users for place in builder.places[sizes[2] :]):
                raise
            purity.refuse_own_code(operands, looks_within=False)
            opaque = Opaque(str(error), error.where or builder.where, is_view=is_view)
        del builder.blocks[sizes[0] :], block.instructions[sizes[1] :], builder.places[sizes[2] :], self.frames[depth:]
        builder.block, block.condition, block.targets = block, None, ()
        self.frame.variables, self.is_live, self.loop = variables, True, loop
        return opaque

    def current(self, value: Any) -> Any:
        return self.heap.current(self.heap.track(value), self.frame.variables)

    def evaluate(self, node: ast.expr) -> Any:
        return self.current(super().evaluate(node))

    def condition(self, value: Any) -> Any:
        return self.each_option(self._condition, value, takes_none=True)

    def _condition(self, value: Any) -> Any:
        if isinstance(value, View):
            value = self.current(value.owner)
        self._refuse_long_lists(value)
        if is_constant(value) and not isinstance(value, np.ndarray | bool):
            return calls.fold(self.builder, bool, value)
        return super().condition(self._whole(value))

    def either(self, condition: Any, if_true: Any, if_false: Any) -> Any:
        builder = self.builder
        if not builder.follows_python:
            return super().either(condition, if_true, if_false)
        condition = self.condition(condition)
        if isinstance(condition, Scalar) and python_operators.can_share_a_variable(builder, if_true, if_false):
            return python_operators.select(builder, condition, if_true, if_false)
        return self.choose(condition, lambda: if_true, lambda: if_false)

    def present(self, value: Any, problem: str) -> Any:
        """The value, which on some paths may be MISSING, and is then a fault."""
        if not (isinstance(value, OneOf) and any(each is MISSING for each in value.options)):
            return value
        at = [each is MISSING for each in value.options].index(True)
        self.builder.check(arithmetic.compare(self.builder, "ne", value.position, at), problem)
        stand_in = next(each for each in value.options if each is not MISSING)
        options = tuple(stand_in if each is MISSING else each for each in value.options)
        return OneOf(value.position, options) if len(options) > 2 else stand_in

    def _whole(self, value: Any) -> Any:
        """For a use that depends on which keys a dict has."""
        if isinstance(value, Entries) and heap.GAP in value:
            raise value[heap.GAP].refusal()
        return value

    def unary(self, node: ast.UnaryOp, value: Any) -> Any:
        work = partial(self.unless_needed, partial(super().unary, node))
        return self.each_option(work, value, takes_none=isinstance(node.op, ast.Not))

    def unary_of_number(self, function: Callable[..., Any], number: Scalar) -> Any:
        if not self.builder.follows_python:
            return super().unary_of_number(function, number)
        return python_operators.unary(self.builder, function, number)

    def binary(self, kind: type, left: Any, right: Any) -> Any:
        makes_new = not _may_join_lists(kind, left, right)
        work = partial(self.unless_needed, partial(self._binary, kind), makes_new=makes_new)
        left = self.current(left)  # which working out the right may have changed
        has_arrays = any(map(arrays.is_array, (*heap.options_of(left), *heap.options_of(right))))
        if has_arrays:
            left, right = map(self.as_arrays, (left, right))
        return self.each_option(work, left, right, within=has_arrays)

    def _binary(self, kind: type, left: Any, right: Any) -> Any:
        self._refuse_long_lists(left, right)
        if isinstance(left, dict) and isinstance(right, dict):
            raise Unsupported("an operator cannot be compiled for dicts. Use copy() and update().")
        return super().binary(kind, left, right)

    def binary_of_numbers(self, kind: type, left: Any, right: Any) -> Any:
        if not self.builder.follows_python:
            return super().binary_of_numbers(kind, left, right)
        arithmetic.common_type(self.builder, left, right)  # which refuses what is no number
        return python_operators.binary(self.builder, *OPERATORS[kind], left, right)

    def binary_of_elements(self, kind: type, left: Any, right: Any) -> Any:
        if not self.builder.follows_python:
            return super().binary_of_elements(kind, left, right)
        return self.binary_of_numbers(kind, left, right)

    def compare_numbers(self, name: str, left: Any, right: Any) -> Any:
        if not self.builder.follows_python:
            return super().compare_numbers(name, left, right)
        return python_operators.compare(self.builder, name, left, right)

    def _refuse_long_lists(self, *values: Any) -> None:
        if any(isinstance(each, Array) and python_types.LIST in each.buffer.python_types for each in values):
            raise Unsupported(arrays.ONLY_READ)

    def compare(self, kind: ast.cmpop, left: Any, right: Any) -> Any:
        takes_none = not isinstance(kind, ast.Lt | ast.LtE | ast.Gt | ast.GtE)
        work = partial(self.unless_needed, partial(self._compare, kind))
        if isinstance(right, View) and isinstance(kind, ast.In | ast.NotIn):
            right = self.snapshot(right)
        has_arrays = any(map(arrays.is_array, (*heap.options_of(left), *heap.options_of(right))))
        return self.each_option(work, self.current(left), right, takes_none=takes_none, within=has_arrays)

    def _compare(self, kind: ast.cmpop, left: Any, right: Any) -> Any:
        kinds = heap.kind_of(left), heap.kind_of(right)
        self._refuse_long_lists(*(() if isinstance(kind, ast.In | ast.NotIn) else (left, right)))
        is_collection = isinstance(left, tuple | list | dict) or arrays.is_array(left)
        if isinstance(kind, ast.Is | ast.IsNot) and kinds[0] == kinds[1] and is_collection:
            raise Unsupported("`is` cannot be compiled between lists, tuples or arrays. Compare their values.")
        if isinstance(kind, ast.In | ast.NotIn):
            if isinstance(right, Entries) and heap.GAP in right and is_constant(left):
                return self.compare(
                    ast.IsNot() if isinstance(kind, ast.In) else ast.Is(), right.get(left, MISSING), MISSING
                )
            self._whole(right)
            if isinstance(right, dict | set | frozenset):
                left = self._as_hashed(left)
            if is_constant((left, right)):
                left, right = heap.thawed(left), heap.thawed(right)
        if not isinstance(kind, ast.Eq | ast.NotEq) or np.ndarray in kinds or is_constant((left, right)):
            both = heap.thawed((left, right)) if is_constant((left, right)) else (left, right)
            return super().compare(kind, *both)
        if kinds[0] != kinds[1] and not (is_number(left) and is_number(right)):
            if not all(is_number(each) or type(each) in PLAIN or isinstance(each, Enum) for each in (left, right)):
                raise Unsupported("an object with an == of its own cannot be compared. Compare its numbers.")
            return isinstance(kind, ast.NotEq)
        return super().compare(kind, *(Items(each) if isinstance(each, list) else each for each in (left, right)))

    def _as_hashed(self, key: Any) -> Any:
        """A dict or a set finds a float32 by its exact value, though == would round the other number."""
        if isinstance(key, Scalar) and is_float(key):
            return arithmetic.convert(self.builder, key, self.builder.module.real)
        return tuple(map(self._as_hashed, key)) if type(key) is tuple else key

    def _Slice(self, node: ast.Slice) -> Any:
        part = super()._Slice(node)
        return slice(*map(self._as_end, (part.start, part.stop, part.step)))

    def _as_end(self, end: Any) -> Any:
        """Integers of several types end a slice alike."""
        options = heap.options_of(end)
        if len(options) == 1 or not all(is_number(option) and not is_float(option) for option in options):
            return end
        return self.each_option(lambda option: arithmetic.convert(self.builder, option, INT), end)

    def _Subscript(self, node: ast.Subscript) -> Any:
        """A window such as prices[t - 4 : t] has a constant length, though its ends are not constant."""
        if (window := _window(node.slice)) is None:
            return super()._Subscript(node)
        container, (start, stop) = self.evaluate(node.value), map(self.evaluate, window[:2])
        length = self.evaluate(window[2])
        if not (isinstance(start, Scalar) and isinstance(length, int) and arrays.is_array(container)):
            return self.item(container, slice(start, stop))
        return self.unless_needed(
            partial(arrays.window, self.builder, length=length), container, start, makes_new=False
        )

    def item(self, container: Any, key: Any) -> Any:
        if (
            isinstance(container, dict)
            and hasattr(container, "__missing__")
            and not (is_constant(key) and key in container)
        ):
            opaque = self.builder.opaque("a defaultdict grows as it is read, and cannot be compiled. Use an array.")
            self.heap.change(container, opaque, self.frame.variables)
            return replace(opaque, is_view=heap.has_views(tuple(container.values())))
        getter = inspect.getattr_static(type(container), "__getitem__", None)
        if not purity.is_trusted(getter):
            self.builder.note_read("indexing", container, getter)
            return self.inline(getter, container, key)
        work = partial(self.unless_needed, self._item, makes_new=False)
        return self.each_option(
            lambda whole: self.each_option(partial(work, whole), key, takes_none=True, within=True),
            self.current(container),  # which working out the key may have changed
        )

    def _item(self, container: Any, key: Any) -> Any:
        if isinstance(container, np.ndarray) and container.dtype.kind in "USO" and not is_constant(key):
            found = container.tolist()
            for each in key if type(key) is tuple else (key,):
                found = self.item(found, each)
            return found
        if isinstance(container, Entries) and is_constant(key):
            return self.present(super().item(container, key), "a dict has no such key")
        if isinstance(container, View):
            raise Unsupported("a view of a dict cannot be indexed. Use list().")
        if isinstance(container, tuple | list) and isinstance(key, slice) and not is_constant(key):
            if not all(map(is_number, container)):
                raise Unsupported("a list of anything but numbers takes only a constant slice. Use a loop.")
            return super().item(arrays.as_list(self.builder, tuple(container)), key)
        if isinstance(container, dict):
            key = self._as_hashed(key)
        if isinstance(container, list) and isinstance(key, slice):
            container = Items(container)
        if not (isinstance(container, tuple | list | str | bytes) and isinstance(key, Scalar)):
            return super().item(container, key)
        if not is_float(key):  # a list takes a truth value for 0 or 1
            key = arithmetic.convert(self.builder, key, INT)
        are_numbers = all(is_number(each) and not isinstance(each, Enum) for each in container)
        if are_numbers and (len(container) > heap.MOST_PARTS or len(self.heap.by_kind(container)) <= 1):
            return super().item(arrays.as_list(self.builder, tuple(container)), key)
        if len(container) > MOST_UNROLLED and _is_table_of_numbers(container):
            table = arrays.as_list(self.builder, container)
            self.heap.snapshots[table.buffer] = frozenset().union(*map(self.heap.identities, container))
            return super().item(table, key)
        if len(container) > heap.MOST_PARTS:
            raise Unsupported(f"a list of anything but numbers may have {heap.MOST_PARTS} items. Use an array.")
        position = arrays.checked_position(self.builder, key, Axis(len(container), 0, 1))
        if not isinstance(container, str):
            return OneOf(
                Scalar(arithmetic.operand(self.builder, position, INT), 0, len(container) - 1), tuple(container)
            )
        letters = sorted(set(container))
        code = super().item([letters.index(each) for each in container], position)
        return OneOf(Scalar(code.operand, 0, len(letters) - 1), tuple(letters)) if letters[1:] else letters[0]

    def unpack(self, value: Any) -> list[Any]:
        if isinstance(value, OneOf):
            value = self.each_option(lambda option: tuple(self.unpack(option)), value)
        return super().unpack(value)

    def long_sequence(self, items: tuple[Any, ...]) -> Any:
        if not all(map(is_number, items)):
            raise Unsupported(f"a list of anything but numbers may have {heap.MOST_PARTS} items. Use an array.")
        return arrays.as_list(self.builder, items)

    def snapshot(self, view: View) -> Any:
        """List what a view shows now."""
        owner = self.current(view.owner)
        return owner if isinstance(owner, Opaque) else Items(getattr(self._whole(owner), view.name)())

    def iteration(self, value: Any) -> Iteration:
        if isinstance(value, OneOf):
            value = self.each_option(lambda option: option, value)  # which leaves out None
        if isinstance(value, OneOf):
            return self._iteration_of_options(value)
        if isinstance(value, View):
            return self._following(partial(self.snapshot, value))
        if isinstance(value, Items | list):
            return self._following(partial(self.current, value))
        return super().iteration(self._whole(value))

    def _following(self, as_it_stands: Callable[[], Any]) -> Iteration:
        """Go through a list or a view that may change meanwhile."""
        items = super().iteration(as_it_stands())

        def of_one_length() -> Any:
            now = as_it_stands()
            if isinstance(now, Opaque) or len(now) != items.length:
                raise Undroppable("this list changes its length while it is gone through. Go through a copy.")
            return now

        def item(position: Any) -> Any:
            now = of_one_length()
            return now[position] if items.is_mixed else items.item(position)

        return items._replace(item=item, at_end=of_one_length)

    def _iteration_of_options(self, value: OneOf) -> Iteration:
        """Each item is taken from whichever of the options it is, as that then stands."""
        length = self.each_option(lambda option: self.iteration(option).length, value)
        if not isinstance(length, int):
            raise Unsupported("this has another length on some paths than on others. Keep it one length.")

        def item(position: Any) -> Any:
            return self.each_option(lambda option: self.iteration(option).item(position), self.current(value))

        def at_end() -> None:
            if self.iteration(self.current(value)).length != length:
                raise Undroppable("this list changes its length while it is gone through. Go through a copy.")

        are_arrays = all(map(arrays.is_array, heap.options_of(value)))
        return Iteration(length, item, not are_arrays, at_end)

    def _JoinedStr(self, node: ast.JoinedStr) -> Any:
        parts = [self.evaluate(each) for each in node.values]
        return (
            "".join(parts)
            if is_constant(tuple(parts))
            else self.builder.opaque("text cannot be made from numbers while training.")
        )

    def _FormattedValue(self, node: ast.FormattedValue) -> Any:
        value, form = self.evaluate(node.value), self.evaluate(node.format_spec) if node.format_spec else ""
        if node.conversion != -1 or not isinstance(value, str | int | float) or not is_constant(form):
            return self.builder.opaque("text cannot be made from numbers while training.")
        return self.unless_needed(partial(calls.fold, self.builder, format), value, form)

    def _Set(self, node: ast.Set) -> Any:
        members = tuple(self._items(node.elts))
        return calls.fold(self.builder, set, members) if is_constant(members) else self.new_set()

    def new_set(self) -> Opaque:
        return self.heap.own(
            self.builder.opaque("a set that changes cannot be compiled. Mark its members in an array.")
        )

    def _DictComp(self, node: ast.DictComp) -> Any:
        pairs = self._ListComp(ast.ListComp(ast.Tuple([node.key, node.value], ast.Load()), node.generators))
        if not is_constant(tuple(map(operator.itemgetter(0), pairs))):
            return self.heap.own(self.builder.opaque("a dict's keys must be constants. Use an array."))
        return Entries(pairs)


def _window(key: ast.expr) -> tuple[ast.expr, ast.expr, ast.expr] | None:
    """The start, the stop and the length of [x - n : x] or [x : x + n]."""
    if not isinstance(key, ast.Slice) or key.step or not (key.lower and key.upper):
        return None
    for moved, still, sign in ((key.lower, key.upper, ast.Sub), (key.upper, key.lower, ast.Add)):
        is_plain = not any(isinstance(each, ast.Call | ast.NamedExpr) for each in ast.walk(moved))
        if (
            is_plain
            and isinstance(moved, ast.BinOp)
            and isinstance(moved.op, sign)
            and ast.dump(moved.left) == ast.dump(still)
        ):
            return key.lower, key.upper, moved.right
    return None
