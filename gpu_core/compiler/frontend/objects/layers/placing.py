"""Putting the lists, dicts and objects that a simulator makes in pools, where that has been wished for."""

import ast
from collections import deque
from collections.abc import Hashable
from typing import cast

from gpu_core.compiler.frontend import arithmetic
from gpu_core.compiler.frontend.builder import Module
from gpu_core.compiler.frontend.objects.functions import containers
from gpu_core.compiler.frontend.objects.functions.draws import Draws
from gpu_core.compiler.frontend.objects.layers.inner import InnerTranslator
from gpu_core.compiler.frontend.objects.layers.statements import Operation
from gpu_core.compiler.frontend.objects.memory import heap, storage, wishes
from gpu_core.compiler.frontend.objects.memory.heap import Content
from gpu_core.compiler.frontend.objects.memory.instances import Made
from gpu_core.compiler.frontend.objects.memory.owners import Owners
from gpu_core.compiler.frontend.objects.memory.pools import Pooled, Pools, Shelved
from gpu_core.compiler.frontend.objects.memory.storage import Growing
from gpu_core.compiler.frontend.objects.memory.wishes import Grants, Wishful
from gpu_core.compiler.frontend.operators import Comparison
from gpu_core.compiler.frontend.values import (
    Entries,
    Items,
    OneOf,
    Opaque,
    Unsupported,
    Value,
)


def is_in_memory(value: Value) -> bool:
    return isinstance(value, Growing | Pooled)


def may_be_in_memory(value: Value) -> bool:
    return any(map(is_in_memory, heap.options_of(value)))


class PlacingTranslator(InnerTranslator):
    """Knows where in the code each collection was made, and follows the attributes of pooled objects."""

    def __init__(self, module: Module, owners: Owners, draws: Draws, grants: Grants, pools: Pools) -> None:
        super().__init__(module, owners, draws)
        self.heap.grants = grants
        self.grants = grants
        self.pools = pools

    # Where lists, dicts and objects are made

    def _site(self, *marks: Hashable) -> wishes.Wish:
        """Return the wish to pool what is made here. One function makes different things for its different callers."""
        return wishes.to_pool((*((place.file, place.line) for place in self.builder.places), *marks))

    def evaluate(self, node: ast.expr) -> Value:
        began = self.heap.serials
        value = super().evaluate(node)
        is_read = isinstance(node, ast.Name | ast.Attribute)
        if is_read or not isinstance(value, Items | Entries | Made | Growing) or not self.builder.in_users_code:
            return value
        marks = (getattr(node, "lineno", 0), getattr(node, "col_offset", 0), type(node).__name__)
        return self.current(value) if self._place(value, marks, began) else value

    def _place(self, value: Value, marks: tuple[Hashable, ...], began: int) -> bool:
        """Tell each new list and dict in a value where it was made. Return whether that has put any in a pool."""
        owner = value.kind if isinstance(value, Made) else None
        content = value.attributes if isinstance(value, Made) else value
        if not isinstance(content, Items | Entries | Growing):
            return False
        cell = self.heap.cell_of(content)
        if not isinstance(cell, Content):  # it is only what a collection holds
            return False
        if self.heap.sites_of(content) or any(cast(Content, old).serial < began for old in (cell, *cell.origins)):
            return False
        placed = [self._place(part, (*marks, "within"), began) for part in heap.parts_of(content)]
        site = self._site(*marks)
        cell.sites = frozenset({site})
        if site not in self.grants.granted:
            return any(placed)
        self.move_to_pool(content, site, owner)
        return True

    def move_to_pool(self, content: Value, site: wishes.Wish, owner: type | None = None) -> None:
        """Put a collection in a pool. Each name for it then leads there."""
        pooled = self.pools.add(self.heap, self.current(content), site, owner)
        self.heap.change(content, pooled, self.frame.variables)

    def new_object(self, kind: type) -> Value:
        began = self.heap.serials
        made = super().new_object(kind)
        # The class is named by texts, since wishes travel with the code, to processes that cannot import it.
        self._place(made, (kind.__module__, kind.__qualname__), began)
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
        attributes = self.attributes_in(owner) if isinstance(owner, Made) else None
        if isinstance(attributes, Pooled):
            return self.current(attributes.load(self.heap, name))
        if isinstance(attributes, OneOf):  # some objects of its class are pooled, and some are not
            return self.each_option(lambda option: self.stored(heap.collection(owner, [option]), name), attributes)
        return super().stored(owner, name)

    def store(self, owner: Value, name: str, value: Value) -> None:
        attributes = self.attributes_in(owner) if isinstance(owner, Made) else None
        if isinstance(attributes, Pooled):
            attributes.store(self.heap, name, self.current(value))
        elif isinstance(attributes, OneOf):
            self.each_option(lambda option: self.store(heap.collection(owner, [option]), name, value), attributes)
        else:
            super().store(owner, name, value)

    def attribute(self, owner: Value, name: str) -> Value:
        if not is_in_memory(owner):
            return super().attribute(owner, name)
        if name == "maxlen" and isinstance(owner, Growing | Shelved) and owner.kind is deque:
            return owner.maxlen
        return Operation(owner, name)

    def is_same_object(self, left: Value, right: Value) -> Value:
        if not (isinstance(left, Made) and isinstance(right, Made)) or left.kind is not right.kind:
            return super().is_same_object(left, right)
        return self.each_option(self.is_same_collection, self.current(left.attributes), self.current(right.attributes))

    def is_same_collection(self, left: Value, right: Value) -> Value:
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

    def read_out(self, value: Value) -> Value:
        """Return what a pooled collection holds now, for a use that only reads it. Any other value stays as it is."""
        return value.copy(self.heap) if isinstance(value, Pooled) else value
