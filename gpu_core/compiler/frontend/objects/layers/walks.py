"""Going through a list or a deque that grows, which the loop's body may change."""

from gpu_core.compiler.frontend import arithmetic
from gpu_core.compiler.frontend.objects.functions.growing import NO_ORDER
from gpu_core.compiler.frontend.objects.layers.lookups import GROWS_MEANWHILE
from gpu_core.compiler.frontend.objects.layers.unions import UnionTranslator
from gpu_core.compiler.frontend.objects.memory import wishes
from gpu_core.compiler.frontend.objects.memory.pools import Shelved
from gpu_core.compiler.frontend.objects.memory.storage import Growing
from gpu_core.compiler.frontend.objects.memory.wishes import Wishful
from gpu_core.compiler.frontend.operators import Comparison
from gpu_core.compiler.frontend.values import Integer, Iteration, NeedsLoop, Opaque, Truth, Undroppable, Value
from gpu_core.compiler.library.faults import Problem

DEQUE_CHANGED = Problem("a deque changed its length while it was gone through", RuntimeError)


class Walk:
    """An iterator over a collection in memory. It serves as the `at_end` of its `Iteration`.

    Python's iterator over a list is only a position, so it skips an item after one is removed, and takes in those that
    are added. A `for` that takes its items straight from this one does the same, and sets `follows_changes`. Any other
    use needs the length to stay, and so does a deque, whose iterator raises.
    """

    def __init__(self, translator: UnionTranslator, owner: Value, is_backwards: bool, may_be_unrolled: bool) -> None:
        self.translator = translator
        self.builder = translator.builder
        self.owner = owner
        self.is_backwards = is_backwards
        self.may_be_unrolled = may_be_unrolled
        self.follows_changes = False
        self.wish = wishes.to_follow(self.builder.where)
        self.first = self._as_it_stands()
        self.reshapings = owner.pool.reshapings if isinstance(owner, Shelved) else 0

    def iteration(self) -> Iteration:
        length = self.first.count if self.may_be_unrolled else self.first.length
        return Iteration(length, self.item, at_end=self)

    def _as_it_stands(self) -> Growing:
        now = self.translator.current(self.owner)
        if isinstance(now, Opaque):
            error = Undroppable(now.reason)
            error.where = now.where
            raise error
        if isinstance(now, Shelved):
            return now.copy(self.translator.heap)
        assert isinstance(now, Growing)
        return now

    def __call__(self) -> Growing:
        """Return the collection as it stands, and refuse a change that this use cannot follow."""
        now = self._as_it_stands()
        may_change = self.follows_changes and now.kind is list
        if may_change:
            return now
        if not isinstance(self.owner, Shelved):
            has_changed = now.length is not self.first.length
        elif self.follows_changes:  # a deque, of which it is known only at run time whether it is the one that changed
            is_as_long = arithmetic.compare(self.builder, Comparison.EQ, now.count, self.first.count)
            self.builder.check(is_as_long, DEQUE_CHANGED)
            has_changed = False
        else:
            has_changed = self.owner.pool.reshapings != self.reshapings
        if has_changed:
            raise Undroppable(Wishful(GROWS_MEANWHILE, [self.wish]))
        return now

    def _index(self, position: Integer) -> Integer:
        if not self.is_backwards:
            return position
        last = arithmetic.offset(self.builder, self.first.count, -1, 1)
        return arithmetic.offset(self.builder, last, position, -1)

    def has_item(self, position: Integer) -> Truth:
        builder = self.builder
        is_within = arithmetic.compare(builder, Comparison.LT, self._index(position), self().count)
        if not self.is_backwards:
            return is_within
        has_more = arithmetic.compare(builder, Comparison.LT, position, self.first.count)
        return arithmetic.both(builder, has_more, is_within)

    def item(self, position: Integer) -> Value:
        now = self()
        if now.kind is set:
            raise NeedsLoop(NO_ORDER)
        return self.translator.current(now.storage.column.load(self.translator.heap, self._index(position)))
