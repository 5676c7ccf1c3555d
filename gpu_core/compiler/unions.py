"""Translating a simulator's expressions, whose values may be of several kinds, or may not be needed at all."""

import ast
import operator
from collections.abc import Callable
from dataclasses import replace
from enum import Enum
from functools import partial
from typing import Any

import numpy as np

from gpu_core.compiler import arithmetic, arrays, calls, heap
from gpu_core.compiler.builder import MOST_UNROLLED, Module
from gpu_core.compiler.expressions import RESULT, usable
from gpu_core.compiler.heap import MISSING, Missing
from gpu_core.compiler.ir import INT, Buffer
from gpu_core.compiler.joins import Path, join
from gpu_core.compiler.translator import Translator
from gpu_core.compiler.values import (
    Array,
    Axis,
    Entries,
    Items,
    Iteration,
    OneOf,
    Opaque,
    Scalar,
    Unsupported,
    WritesConstant,
    is_boolean,
    is_constant,
    is_number,
)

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


class UnionTranslator(Translator):
    def __init__(self, module: Module) -> None:
        super().__init__(module)
        self.heap = self.builder.heap = heap.Heap(self.builder)
        self.long_lists: set[Buffer] = set()  # that are held as arrays, and would add and compare as arrays do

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

    def unless_needed(self, work: Callable[..., Any], *operands: Any, makes_new: bool = True) -> Any:
        """For work that changes nothing. If it cannot be compiled, that is put off until its result is needed."""
        builder, is_view = self.builder, not makes_new and heap.has_views(operands)
        if opaque := next((each for each in operands if isinstance(each, Opaque)), None):
            return replace(opaque, cell=None, is_view=is_view)
        if not builder.in_users_code:
            return work(*operands)
        block, variables, depth = builder.block, self.frame.variables, len(self.frames)
        sizes = len(builder.blocks), len(block.instructions), len(builder.places)
        try:
            return work(*operands)
        except WritesConstant:
            raise
        except Unsupported as error:
            opaque = Opaque(str(error), error.where or builder.where, is_view=is_view)
        del builder.blocks[sizes[0] :], block.instructions[sizes[1] :], builder.places[sizes[2] :], self.frames[depth:]
        builder.block, block.condition, block.targets = block, None, ()
        self.frame.variables, self.is_live = variables, True
        return opaque

    def current(self, value: Any) -> Any:
        return self.heap.current(self.heap.track(value), self.frame.variables)

    def evaluate(self, node: ast.expr) -> Any:
        return self.current(super().evaluate(node))

    def condition(self, value: Any) -> Any:
        return self.each_option(lambda each: Translator.condition(self, self._whole(each)), value, takes_none=True)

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
        if isinstance(node.op, ast.Invert) and self._is_either_truth(value):
            return self.builder.opaque("~ means one thing for NumPy's truth values and another for Python's. Use not.")
        work = partial(self.unless_needed, partial(super().unary, node))
        return self.each_option(work, value, takes_none=isinstance(node.op, ast.Not))

    def binary(self, kind: type, left: Any, right: Any) -> Any:
        work = partial(self.unless_needed, partial(self._binary, kind))
        return self.each_option(work, left, right, within=arrays.is_array(left) or arrays.is_array(right))

    def _binary(self, kind: type, left: Any, right: Any) -> Any:
        if (
            kind is ast.Add
            and is_boolean(left)
            and is_boolean(right)
            and any(map(self._is_either_truth, (left, right)))
        ):
            raise Unsupported("two truth values add to 2 in Python, and to True in NumPy. Convert one with int().")
        self._refuse_long_lists(left, right)
        return super().binary(kind, left, right)

    def _is_either_truth(self, value: Any) -> bool:
        return isinstance(value, Scalar) and is_boolean(value) and self.builder.in_users_code

    def _refuse_long_lists(self, *values: Any) -> None:
        if any(isinstance(each, Array) and each.buffer in self.long_lists for each in values):
            raise Unsupported("a row of a long list of lists can only be indexed. Make the whole an array.")

    def compare(self, kind: ast.cmpop, left: Any, right: Any) -> Any:
        takes_none = not isinstance(kind, ast.Lt | ast.LtE | ast.Gt | ast.GtE)
        work = partial(self.unless_needed, partial(self._compare, kind))
        return self.each_option(work, left, right, takes_none=takes_none)

    def _compare(self, kind: ast.cmpop, left: Any, right: Any) -> Any:
        kinds = heap.kind_of(left), heap.kind_of(right)
        self._refuse_long_lists(*(() if isinstance(kind, ast.In | ast.NotIn) else (left, right)))
        if isinstance(kind, ast.Is | ast.IsNot) and kinds[0] == kinds[1] and kinds[0] in (list, dict, np.ndarray):
            raise Unsupported("`is` cannot be compiled between lists or arrays. Compare their values.")
        if isinstance(kind, ast.In | ast.NotIn):
            if isinstance(right, Entries) and heap.GAP in right and is_constant(left):
                return self.compare(
                    ast.IsNot() if isinstance(kind, ast.In) else ast.Is(), right.get(left, MISSING), MISSING
                )
            self._whole(right)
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
        work = partial(self.unless_needed, self._item, makes_new=False)
        return self.each_option(
            lambda whole: self.each_option(partial(work, whole), key, takes_none=True, within=True), container
        )

    def _item(self, container: Any, key: Any) -> Any:
        if isinstance(container, np.ndarray) and container.dtype.kind in "USO" and not is_constant(key):
            found = container.tolist()
            for each in key if type(key) is tuple else (key,):
                found = self.item(found, each)
            return found
        if isinstance(container, Entries) and is_constant(key):
            return self.present(super().item(container, key), "a dict has no such key")
        if isinstance(container, list) and isinstance(key, slice):
            container = Items(container)
        if not (isinstance(container, tuple | list | str | bytes) and isinstance(key, Scalar)):
            return super().item(container, key)
        if all(is_number(each) and not isinstance(each, Enum) for each in container):
            return super().item(tuple(container) if isinstance(container, bytes) else container, key)
        if len(container) > MOST_UNROLLED and _is_table_of_numbers(container):
            row = super().item(list(container), key)
            self.long_lists.add(row.buffer)
            return row
        if len(container) > heap.MOST_PARTS:
            raise Unsupported(f"a list of anything but numbers may have {heap.MOST_PARTS} items. Use an array.")
        position = arrays.checked_position(self.builder, key, Axis(len(container), 0, 1))
        if not isinstance(container, str):
            return OneOf(
                Scalar(arithmetic.operand(self.builder, position, INT), 0, len(container) - 1), tuple(container)
            )
        letters = sorted(set(container))
        code = super().item([letters.index(each) for each in container], position)
        return OneOf(replace(code, low=0, high=len(letters) - 1), tuple(letters)) if letters[1:] else letters[0]

    def iteration(self, value: Any) -> Iteration:
        if isinstance(value, OneOf):
            value = self.each_option(
                lambda each: each if arrays.is_array(each) and _is_long(each) else tuple(self.unpack(each)), value
            )
        if isinstance(value, OneOf):
            raise Unsupported("this has another length on some paths than on others. Keep it one length.")
        if isinstance(value, tuple | list) and len(value) > heap.MOST_PARTS and not all(map(is_number, value)):
            raise Unsupported(f"a list of anything but numbers may have {heap.MOST_PARTS} items. Use an array.")
        length, item, is_mixed = super().iteration(self._whole(value))
        cell = self.heap.cell_of(value) if isinstance(value, Items | list) and is_mixed else None
        if cell is None:
            return Iteration(length, item, is_mixed)

        def latest(position: int) -> Any:
            """The loop's body may have changed the list."""
            now = self.current(value)
            if isinstance(now, Opaque) or len(now) != length:
                raise Unsupported("this loop changes the length of the list that it goes through. Go through a copy.")
            return now[position]

        return Iteration(length, latest, is_mixed)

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
        return frozenset(members) if is_constant(members) else self.new_set()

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


def _is_long(array: Array | np.ndarray) -> bool:
    return not isinstance(array.shape[0], int) or array.shape[0] > MOST_UNROLLED
