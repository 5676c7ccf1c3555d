"""Translating a simulator's subscripts and iteration, and the sets, dicts and texts that it makes."""

import ast
import inspect
from collections.abc import Callable, Sequence
from dataclasses import replace
from enum import Enum
from functools import partial
from typing import NamedTuple, cast

import numpy as np

from gpu_core.compiler.frontend import arithmetic, arrays, indexing, purity
from gpu_core.compiler.frontend.builder import MOST_UNROLLED
from gpu_core.compiler.frontend.objects.layers.unions import UnionTranslator, whole
from gpu_core.compiler.frontend.objects.memory import heap, wishes
from gpu_core.compiler.frontend.objects.memory.wishes import GROWTH, Wishful
from gpu_core.compiler.frontend.values import (
    Entries,
    Integer,
    Items,
    Iteration,
    OneOf,
    Opaque,
    Scalar,
    Undroppable,
    Unsupported,
    Value,
    View,
    is_constant,
    is_float,
    is_number,
    tuple_like,
)
from gpu_core.compiler.ir import INT

TOO_LONG = f"a list of anything but numbers may have {heap.MOST_PARTS} items. Use an array."
GROWS_MEANWHILE = "this list changes its length while it is gone through. Go through a copy."
NO_TEXT = "text cannot be made from numbers while training. Keep the numbers themselves, in a tuple."


class Window(NamedTuple):
    """A slice such as [t - 4 : t], whose length may be constant though its ends are not."""

    start: ast.expr
    stop: ast.expr
    length: ast.expr


def _window(key: ast.expr) -> Window | None:
    """Recognise [x - n : x] and [x : x + n]."""
    if not isinstance(key, ast.Slice) or key.step or not (key.lower and key.upper):
        return None
    for moved, still, sign in ((key.lower, key.upper, ast.Sub), (key.upper, key.lower, ast.Add)):
        if not (isinstance(moved, ast.BinOp) and isinstance(moved.op, sign)):
            continue
        # A call may give another value each time, and the length is evaluated once more.
        has_effects = any(isinstance(part, ast.Call | ast.NamedExpr) for part in ast.walk(moved))
        if not has_effects and ast.dump(moved.left) == ast.dump(still):
            return Window(key.lower, key.upper, moved.right)
    return None


def _is_table_of_numbers(rows: Sequence[Value]) -> bool:
    """Tell whether this is a constant list of lists, which is quicker to index as an array."""
    if not is_constant(rows) or not all(isinstance(row, tuple | list) for row in rows):
        return False
    is_rectangle = len({len(heap.parts_of(row)) for row in rows}) == 1
    return is_rectangle and all(is_number(part) for row in rows for part in heap.parts_of(row))


def _are_records(rows: Sequence[Value]) -> bool:
    """Tell whether these are short tuples of numbers, all of one class. One can then be taken a part at a time."""
    if not all(map(heap.is_tuple, rows)) or len({(type(row), len(heap.parts_of(row))) for row in rows}) > 1:
        return False
    is_short = 0 < len(heap.parts_of(rows[0])) <= MOST_UNROLLED
    return is_short and all(is_number(part) for row in rows for part in heap.parts_of(row))


class LookupTranslator(UnionTranslator):
    """Takes items from collections that may change, or that hold values of several kinds."""

    # Subscripts

    def _Slice(self, node: ast.Slice) -> slice:
        part = super()._Slice(node)
        return slice(*map(self._as_end, (part.start, part.stop, part.step)))

    def _as_end(self, end: Value) -> Value:
        """Make integers of several types into one, since they end a slice alike."""
        options = heap.options_of(end)
        if len(options) == 1 or not all(is_number(option) and not is_float(option) for option in options):
            return end
        return self.each_option(lambda option: arithmetic.convert(self.builder, option, INT), end)

    def _Subscript(self, node: ast.Subscript) -> Value:
        window = _window(node.slice)
        if window is None:
            return super()._Subscript(node)
        container = self.evaluate(node.value)
        start, stop, length = map(self.evaluate, window)
        if not (isinstance(start, Scalar) and isinstance(length, int) and arrays.is_array(container)):
            return self.item(container, slice(start, stop))
        work = partial(indexing.window, self.builder, length=length)
        return self.unless_needed(work, container, start, makes_new=False)

    def item(self, container: Value, key: Value) -> Value:
        is_defaultdict = isinstance(container, dict) and hasattr(container, "__missing__")
        if is_defaultdict and not (is_constant(key) and key in cast(dict, container)):
            opaque = self.builder.opaque("a defaultdict grows as it is read, and cannot be compiled. Use an array.")
            content = replace(opaque, has_plain_items=heap.has_plain_items(container))
            self.heap.change(container, content, self.frame.variables)
            return replace(opaque, is_view=not content.has_plain_items)
        getter = inspect.getattr_static(type(container), "__getitem__", None)
        if not purity.is_trusted(getter):
            self.builder.note_read("indexing", container, getter)
            return self.inline(getter, container, key)

        def item_of(option: Value) -> Value:
            # One with no cell may have been given an array since, through another name.
            is_plain = isinstance(option, Opaque) and option.has_plain_items and option.cell is not None
            work = partial(self.unless_needed, self._item, option, makes_new=is_plain)
            return self.each_option(work, key, takes_none=True, within=True)

        return self.each_option(item_of, self.current(container))  # which working out the key may have changed

    def _item(self, container: Value, key: Value) -> Value:
        """Translate container[key], where each is of one kind."""
        if isinstance(container, np.ndarray) and container.dtype.kind in "USO" and not is_constant(key):
            found = container.tolist()  # of texts or objects
            keys = key if type(key) is tuple else (key,)
            for part in keys:
                found = self.item(found, part)
            return found
        if isinstance(container, Entries) and is_constant(key):
            return self.present(super().item(container, key), "a dict has no such key")
        if isinstance(container, dict):
            return super().item(container, self.as_hashed(key))
        if isinstance(container, View):
            raise Unsupported("a view of a dict cannot be indexed. Use list().")
        if isinstance(container, tuple | list) and isinstance(key, slice):
            return self._slice_of_sequence(container, key)
        if isinstance(container, tuple | list | str | bytes) and isinstance(key, Scalar):
            return self._item_of_sequence(container, key)
        return super().item(container, key)

    def _slice_of_sequence(self, sequence: Sequence[Value], part: slice) -> Value:
        if is_constant(part):
            return super().item(Items(sequence) if isinstance(sequence, list) else sequence, part)
        if not all(map(is_number, sequence)):
            raise Unsupported("a list of anything but numbers takes only a constant slice. Use a loop.")
        return super().item(arrays.as_list(self.builder, tuple(sequence)), part)

    def _item_of_sequence(self, sequence: Sequence[Value], key: Scalar) -> Value:
        """Take an item at a position known only at run time. Numbers go in an array, and the rest in a union."""
        builder = self.builder
        if not is_float(key):  # a list takes a truth value for 0 or 1
            key = arithmetic.convert(builder, key, INT)
        are_numbers = all(is_number(part) and not isinstance(part, Enum) for part in sequence)
        if are_numbers and (len(sequence) > heap.MOST_PARTS or len(self.heap.by_kind(sequence)) <= 1):
            return super().item(arrays.as_list(builder, tuple(sequence)), key)
        if len(sequence) > MOST_UNROLLED and _are_records(sequence):
            records = cast(Sequence[tuple[Value, ...]], sequence)
            parts = [self._item_of_sequence(column, key) for column in zip(*records, strict=True)]
            return tuple_like(records[0], parts)
        if len(sequence) > MOST_UNROLLED and _is_table_of_numbers(sequence):
            table = arrays.as_list(builder, sequence)
            self.heap.snapshots[table.buffer] = self.heap.identities_of_all(sequence)
            return super().item(table, key)
        if len(sequence) > heap.MOST_PARTS:
            raise Unsupported(TOO_LONG)
        position = indexing.checked_position(builder, key, len(sequence))
        if isinstance(sequence, str):
            return self._letter(sequence, position)
        return OneOf(Scalar(arithmetic.operand(builder, position, INT), 0, len(sequence) - 1), tuple(sequence))

    def _letter(self, text: str, position: Integer) -> Value:
        """Take a letter as a union of those that differ, which in a map are far fewer than its places."""
        letters = sorted(set(text))
        code = cast(Scalar, super().item([letters.index(letter) for letter in text], position))
        if len(letters) == 1:
            return letters[0]
        return OneOf(Scalar(code.operand, 0, len(letters) - 1), tuple(letters))

    # Iteration

    def unpack(self, value: Value) -> list[Value]:
        if isinstance(value, OneOf):
            value = self.each_option(lambda option: tuple(self.unpack(option)), value)
        return super().unpack(value)

    def long_sequence(self, items: tuple[Value, ...]) -> Value:
        if not all(map(is_number, items)):
            raise Unsupported(TOO_LONG)
        return arrays.as_list(self.builder, items)

    def iteration(self, value: Value) -> Iteration:
        if isinstance(value, OneOf):
            value = self.each_option(lambda option: option, value)  # which leaves out None
        if isinstance(value, OneOf):
            return self._iteration_of_options(value)
        if isinstance(value, View):
            return self._following(partial(self.snapshot, value))
        if isinstance(value, Items | list):
            return self._following(partial(self.current, value))
        return super().iteration(whole(value))

    def _following(self, as_it_stands: Callable[[], Value]) -> Iteration:
        """Go through a list or a view that may change meanwhile."""
        items = super().iteration(as_it_stands())
        wish = wishes.to_follow(self.builder.where)

        def of_one_length() -> Sequence[Value]:
            now = as_it_stands()
            if not isinstance(now, tuple | list) or len(now) != items.length:
                raise Undroppable(Wishful(GROWS_MEANWHILE, [wish]))
            return now

        def item(position: Integer) -> Value:
            now = of_one_length()
            return now[cast(int, position)] if items.is_mixed else items.item(position)

        return items._replace(item=item, at_end=of_one_length)

    def _iteration_of_options(self, value: OneOf) -> Iteration:
        """Go through a union. Each item is taken from whichever of the options it is, as that then stands."""
        length = self.each_option(lambda option: self.iteration(option).length, value)
        if not isinstance(length, int):
            raise Unsupported("this has another length on some paths than on others. Keep it one length.")

        def item(position: Integer) -> Value:
            return self.each_option(lambda option: self.iteration(option).item(position), self.current(value))

        def at_end() -> None:
            if self.iteration(self.current(value)).length != length:
                raise Undroppable(GROWS_MEANWHILE)

        are_arrays = all(map(arrays.is_array, heap.options_of(value)))
        return Iteration(length, item, not are_arrays, at_end)

    # Texts, sets and dicts

    def _JoinedStr(self, node: ast.JoinedStr) -> Value:
        parts = [self.evaluate(part) for part in node.values]
        texts = [part for part in parts if isinstance(part, str)]
        return "".join(texts) if len(texts) == len(parts) else self.builder.opaque(NO_TEXT)

    def _FormattedValue(self, node: ast.FormattedValue) -> Value:
        value = self.evaluate(node.value)
        form = self.evaluate(node.format_spec) if node.format_spec else ""
        has_conversion = node.conversion != -1  # such as !r
        if has_conversion or not isinstance(value, str | int | float) or not is_constant(form):
            return self.builder.opaque(NO_TEXT)
        return self.unless_needed(partial(self.fold, format), value, form)

    def _Set(self, node: ast.Set) -> Value:
        members = tuple(self._evaluate_items(node.elts))
        return self.fold(set, members) if is_constant(members) else self.new_set()

    def new_set(self) -> Opaque:
        reason = Wishful("a set that changes cannot be compiled. Mark its members in an array.", [GROWTH])
        return self.heap.own(self.builder.opaque(reason))
