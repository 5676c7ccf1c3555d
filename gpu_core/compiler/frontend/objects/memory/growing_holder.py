"""Where paths meet with collections of different lengths."""

from collections.abc import Iterator, Sequence

from gpu_core.compiler.frontend import arithmetic
from gpu_core.compiler.frontend.joins import Aliases, Holder
from gpu_core.compiler.frontend.objects.memory import storage
from gpu_core.compiler.frontend.objects.memory.heap import MOST_PARTS, Heap, family_of
from gpu_core.compiler.frontend.objects.memory.instances import Numbered
from gpu_core.compiler.frontend.objects.memory.storage import Growing, Storage, length_of
from gpu_core.compiler.frontend.objects.room import MOST_FORESEEN, USUAL_CAPACITY
from gpu_core.compiler.frontend.values import Scalar, Value, bounds_of
from gpu_core.compiler.ir import INT, Op, Space


class GrowingHolder(Holder):
    """Holds collections of one family as one that grows.

    Where they are what one collection holds on each path, they go on in its own storage, and as a rule nothing but the
    length is moved. Different collections go on as a copy, whose origins say which it may be.
    """

    def __init__(self, heap: Heap, values: Sequence[Value], in_loop: bool, is_content: bool) -> None:
        self.heap = heap
        self.builder = heap.builder
        self.model = values[0]
        self.is_content = is_content
        self.born = self.builder.names
        self.origins = set() if is_content else set(heap.identities_of_all(values))
        lows, highs = zip(*(bounds_of(length_of(value)) for value in values), strict=True)
        self.low = min(lows)
        self.high = max(highs)
        self.storage = self._own_storage(values, in_loop) or storage.new_storage(heap, values)
        if in_loop:
            self._make_room_for_rounds(values)
        if in_loop and self.low != self.high:
            self.low = 0
            self.high = self.storage.longest
        lengths = {value.length if isinstance(value, Growing) else None for value in values}
        self.same_length = lengths.pop() if len(lengths) == 1 else None
        self.variable = self.builder.variable(INT)

    def _own_storage(self, values: Sequence[Value], in_loop: bool) -> Storage | None:
        """Return a storage that the collection has on one path, and that can hold what it has on all."""
        if not self.is_content:
            return None
        candidates = values[:1] if in_loop else values  # a loop's later values are from trials that were undone
        for candidate in candidates:
            if not isinstance(candidate, Growing):
                continue
            memory = candidate.storage
            has_room = in_loop or memory.capacity >= self.high or memory.can_be_enlarged(self.heap)
            if has_room and all(storage.has_forms_for(self.heap, memory, value) for value in values):
                return memory
        return None

    def _make_room_for_rounds(self, values: Sequence[Value]) -> None:
        """Settle the capacity for a whole loop, by how much its first round has added. To pass it is a fault."""
        *outer_loops, loop = self.heap.loops
        memory = self.storage
        if memory.extent.space != Space.LOCAL or memory.loop in outer_loops:
            return
        memory.loop = loop
        before = bounds_of(length_of(values[0]))[1]
        added = bounds_of(length_of(values[1]))[1] - before if len(values) > 1 else 0
        foreseen = added * loop.rounds if added > 0 else 0
        if not USUAL_CAPACITY < foreseen <= MOST_FORESEEN:
            foreseen = USUAL_CAPACITY
        capacity = self.heap.grants.room.capacity_of(memory.name, int(min(before + foreseen, storage.MOST_ITEMS)))
        maxlen = getattr(self.model, "maxlen", None)
        memory.enlarge(maxlen if maxlen is not None and maxlen <= max(capacity, MOST_PARTS) else capacity)

    def fits(self, value: Value) -> bool:
        if isinstance(value, Numbered) or family_of(value) != family_of(self.model):
            return False
        if storage.obstacle(self.heap, [value]):
            return False
        if self.same_length and not (isinstance(value, Growing) and value.length is self.same_length):
            return False
        if self.low == self.high and bounds_of(length_of(value)) != (self.low, self.high):
            return False
        # A list that the loop makes is a new one at each trial, so only those from before it must be known.
        older = {cell for cell in self.heap.identities(value) if cell.born <= self.born and not cell.origins}
        return (self.is_content or older <= self.origins) and storage.has_forms_for(self.heap, self.storage, value)

    def put(self, value: Value) -> None:
        length = storage.fill(self.heap, self.storage, value)
        self.builder.assign(self.variable, arithmetic.operand(self.builder, length, INT))

    def take(self, copied: bool) -> Value:
        length = self.same_length
        if length is None:
            counted = Scalar(self.builder.emit(Op.COPY, INT, self.variable))
            length = storage.new_length(self.heap, counted, self.low, self.high)
        content = storage.content_like(self.model, self.storage, length)
        if self.is_content:
            return content
        own = storage.copied(self.heap, content) if copied else content
        return self.heap.track_growing(own, frozenset(self.origins))

    def aliases(self) -> Iterator[Aliases]:
        yield self.origins
