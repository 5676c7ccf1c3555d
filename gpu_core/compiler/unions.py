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
from gpu_core.compiler.ir import INT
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
        work = partial(self.unless_needed, partial(super().unary, node))
        return self.each_option(work, value, takes_none=isinstance(node.op, ast.Not))

    def binary(self, kind: type, left: Any, right: Any) -> Any:
        work = partial(self.unless_needed, partial(super().binary, kind))
        return self.each_option(work, left, right, within=arrays.is_array(left) or arrays.is_array(right))

    def compare(self, kind: ast.cmpop, left: Any, right: Any) -> Any:
        takes_none = not isinstance(kind, ast.Lt | ast.LtE | ast.Gt | ast.GtE)
        work = partial(self.unless_needed, partial(self._compare, kind))
        return self.each_option(work, left, right, takes_none=takes_none)

    def _compare(self, kind: ast.cmpop, left: Any, right: Any) -> Any:
        kinds = heap.kind_of(left), heap.kind_of(right)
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

    def item(self, container: Any, key: Any) -> Any:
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
        if isinstance(container, dict) and not is_constant(key) and hasattr(self._whole(container), "__missing__"):
            raise Unsupported("a defaultdict or a Counter grows as it is read. Use an array.")
        if isinstance(container, Entries) and is_constant(key):
            return self.present(super().item(container, key), "a dict has no such key")
        if isinstance(container, list) and isinstance(key, slice):
            container = Items(container)
        if not (isinstance(container, tuple | list | str | bytes) and isinstance(key, Scalar)):
            return super().item(container, key)
        if all(is_number(each) and not isinstance(each, Enum) for each in container):
            return super().item(tuple(container) if isinstance(container, bytes) else container, key)
        if len(container) > MOST_UNROLLED and _is_table_of_numbers(container):
            return super().item(list(container), key)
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


def _is_long(array: Array | np.ndarray) -> bool:
    return not isinstance(array.shape[0], int) or array.shape[0] > MOST_UNROLLED
