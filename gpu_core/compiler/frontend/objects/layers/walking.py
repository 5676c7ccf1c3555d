"""Translating the loops that go through a collection in memory, or through a set."""

import ast
import copy
import math
from collections import deque
from collections.abc import Callable
from functools import partial
from types import FunctionType

from gpu_core.compiler.frontend import arithmetic, arrays
from gpu_core.compiler.frontend.builder import Module, Place
from gpu_core.compiler.frontend.joins import Path, Variables
from gpu_core.compiler.frontend.objects import python_types
from gpu_core.compiler.frontend.objects.functions import growing
from gpu_core.compiler.frontend.objects.functions.draws import Draws
from gpu_core.compiler.frontend.objects.functions.growing import NO_ORDER
from gpu_core.compiler.frontend.objects.layers import any_order
from gpu_core.compiler.frontend.objects.layers.comprehensions import SO_FAR, known
from gpu_core.compiler.frontend.objects.layers.placing import PlacingTranslator, may_be_in_memory
from gpu_core.compiler.frontend.objects.layers.walks import Walk
from gpu_core.compiler.frontend.objects.memory import heap, storage, wishes
from gpu_core.compiler.frontend.objects.memory.heap import RunTimeLoop
from gpu_core.compiler.frontend.objects.memory.owners import Owners
from gpu_core.compiler.frontend.objects.memory.pools import Pooled, Pools, Shelved
from gpu_core.compiler.frontend.objects.memory.storage import Growing
from gpu_core.compiler.frontend.objects.memory.wishes import GROWTH, ROLLED_LOOPS, Grants, Wishful
from gpu_core.compiler.frontend.operators import Comparison
from gpu_core.compiler.frontend.translator import Loop
from gpu_core.compiler.frontend.values import (
    Items,
    Iteration,
    NeedsLoop,
    OneOf,
    Opaque,
    Scalar,
    Truth,
    Undroppable,
    Unsupported,
    Unusable,
    Value,
    View,
    bounds_of,
    is_number,
)
from gpu_core.compiler.ir import BOOL, INT

MOST_WRITTEN_OUT = 2_000  # instructions for all the rounds of one loop, in code that was too long
IGNORE_ORDER = (min, max, sorted, set, frozenset)  # where they are given no key


def _over(node: ast.For, values: Value) -> ast.For:
    """Return the loop, with what it goes through worked out."""
    loop = copy.copy(node)
    loop.iter = known(values)
    return loop


class WalkTranslator(PlacingTranslator):
    """Follows a list that changes while it is gone through, and goes through a set where the order cannot matter."""

    def __init__(self, module: Module, owners: Owners, draws: Draws, grants: Grants, pools: Pools) -> None:
        super().__init__(module, owners, draws, grants, pools)
        self.rounds: float = math.inf  # the most that the loop which is about to begin may take
        self.unordered: list[ast.expr] = []  # see `any_order.Effects`
        self.users_calls = 0  # that have been inlined

    def enter(self, function: FunctionType, tree: ast.FunctionDef, names: Variables, place: Place) -> None:
        self.users_calls += place.is_users
        super().enter(function, tree, names, place)

    def call_written(self, function: Value, node: ast.Call) -> Value:
        first = node.args[0] if len(node.args) == 1 else None
        has_key = any(keyword.arg in ("key", None) for keyword in node.keywords)
        ignores_order = any(function is builtin for builtin in IGNORE_ORDER) and not has_key
        if ignores_order and isinstance(first, ast.GeneratorExp | ast.ListComp):
            self.unordered.append(first.elt)
        return super().call_written(function, node)

    def _For(self, node: ast.For) -> None:
        values = self.evaluate(node.iter)
        if isinstance(values, OneOf) and self.grants.may_grow:
            values = self.each_option(lambda option: option, values)  # which joins those that can be joined
        if isinstance(values, OneOf) and self.grants.may_grow:
            self._go_through_each(node, values)
        else:
            self._go_through(node, values)

    def _go_through_each(self, node: ast.For, union: OneOf) -> None:
        """Translate the loop once for each collection that it may be given."""
        builder = self.builder
        before = self.frame.variables
        paths: list[Path] = []
        for position, option in enumerate(union.options):
            otherwise = None
            if position + 1 < len(union.options):
                is_this = arithmetic.compare(builder, Comparison.EQ, union.position, position)
                builder.block, otherwise = builder.branch(arithmetic.operand(builder, is_this, BOOL))
            self.frame.variables = dict(before)
            self.is_live = True
            self._go_through(node, option)
            self._leave(paths)
            if otherwise:
                builder.block = otherwise
        self._meet(paths)

    def _go_through(self, node: ast.For, values: Value) -> None:
        if heap.family_of(values) is not set or not self.builder.in_users_code:
            super()._For(_over(node, values))
            return
        effects = any_order.Effects(self.unordered)
        users_calls = self.users_calls
        if self.catchers:  # since an error would end the loop after some of the members
            raise Unsupported(NO_ORDER)
        if not (effects.note_loop(node) and effects.may_be_in_any_order() and self._marks_are_unseen(effects)):
            raise Unsupported(NO_ORDER)
        members = storage.content_of(self.heap, self.read_out(values))
        where = self.builder.where
        super()._For(_over(node, growing.in_any_order(members)))
        if self.users_calls != users_calls or (self.is_live and not self._are_exact(effects.totals)):
            error = Undroppable(NO_ORDER)
            error.where = where
            raise error
        for name in effects.targets:
            self.frame.variables[name] = Unusable("is the last member of a set, whose order changes. Use sorted()")

    def _marks_are_unseen(self, effects: any_order.Effects) -> bool:
        """Tell whether a loop writes only to arrays and lists, and reads nothing that may be one of them."""
        if not effects.marked:
            return True
        checkpoint = self.checkpoint(keeps_variables=True)
        marked = tuple(map(self.evaluate, effects.marked))
        leaves = [leaf for read in effects.reads for leaf in any_order.leaves_of(read)]
        read = [self.evaluate(leaf) for leaf in leaves if not any_order.names_in(leaf) & effects.targets]
        self.roll_back(checkpoint)
        are_plain = all(arrays.is_array(value) or type(value) in (list, Items) for value in marked)
        parts = [part for value in read for part in (value.values() if isinstance(value, dict) else [value])]
        return are_plain and not heap.holds((dict, Pooled), marked) and not any(map(heap.has_views, parts))

    def _are_exact(self, totals: dict[str, list[ast.expr]]) -> bool:
        """Tell whether sums are the same in any order: they are of integers, or of one constant again and again."""
        for name, terms in totals.items():
            total = self.frame.variables[name]
            if name == SO_FAR and type(total) is tuple:  # of a sum(), with its error
                total = total[0]
            is_whole = is_number(total) and all(map(python_types.is_integer, python_types.types_of(total)))
            if not is_whole and not (is_number(total) and len(terms) == 1 and isinstance(terms[0], ast.Constant)):
                return False
        return True

    def snapshot(self, view: View) -> Items | Opaque:
        owner = self.current(view.owner)
        if isinstance(owner, Pooled):
            return super().snapshot(View(owner.copy(self.heap), view.name))
        return super().snapshot(view)

    def iteration(self, value: Value) -> Iteration:
        if isinstance(value, OneOf) and self.grants.may_grow:
            value = self.each_option(lambda option: option, value)
        if isinstance(value, OneOf) and may_be_in_memory(value):
            raise NeedsLoop("this may be one of several lists, which only `for` can go through. Use a loop.")
        if type(value) in (set, frozenset) and self.builder.in_users_code:
            raise NeedsLoop(NO_ORDER)
        if isinstance(value, Pooled) and not isinstance(value, Shelved):
            keys = list(value.pool.fields)
            if value.kind is dict:
                return super().iteration(tuple(keys))
            return Iteration(len(keys), partial(value.load, self.heap), is_mixed=True)
        walk = self.walk(value, is_backwards=False)
        return walk.iteration() if walk else super().iteration(value)

    def walk(self, value: Value, is_backwards: bool) -> Walk | None:
        """Return how a collection in memory is gone through. A list that is to change meanwhile is put there first."""
        is_followed = wishes.to_follow(self.builder.where) in self.grants.granted
        if type(value) is deque:
            if not self.grants.may_grow:
                raise Unsupported(Wishful("a deque cannot be gone through. Use a list.", [GROWTH]))
            self.heap.change(value, storage.content_of(self.heap, value), self.frame.variables)
        elif is_followed and type(value) in (Items, list) and self.builder.in_users_code:
            self.heap.change(value, storage.content_of(self.heap, value), self.frame.variables)
        elif not isinstance(value, Growing | Shelved):
            return None
        return Walk(self, value, is_backwards, may_be_unrolled=not is_followed)

    def go_through_few(self, node: ast.For, items: Iteration, length: int) -> None:
        may_stay_a_loop = ROLLED_LOOPS in self.grants.granted and length > 2 and not items.is_mixed
        if may_stay_a_loop and length * self._size_of_first_round(node, items) > MOST_WRITTEN_OUT:
            self._count_through(node, items)
        else:
            super().go_through_few(node, items, length)

    def _size_of_first_round(self, node: ast.For, items: Iteration) -> int:
        """Count its instructions, on trial. That is done once, since it costs as much as to translate the round."""
        place = self._site(getattr(node, "col_offset", 0))
        if place in self.grants.round_sizes:
            return self.grants.round_sizes[place]
        checkpoint = self.checkpoint(keeps_variables=True)
        before = self.builder.count_instructions()
        self.bind(node.target, items.item(0))
        self._run_body(node, breaks=[])
        size = self.builder.count_instructions() - before
        self.roll_back(checkpoint)
        self.grants.round_sizes[place] = size
        return size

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
