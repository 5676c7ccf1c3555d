"""What is done with the lists and sets that grow, written out. These are translated as `stand_ins` are."""

from collections.abc import Iterable, Sequence
from typing import Any

from gpu_core.compiler.library.primitives import is_match


def listed(values: Iterable[Any]) -> list[Any]:
    items = []
    for value in values:
        items.append(value)
    return items


def position_of(items: Iterable[Any], wanted: Any) -> int:
    """Return the position of the first item that equals the wanted one, or else -1."""
    for position, item in enumerate(items):
        if is_match(item, wanted):
            return position
    return -1


def have_same_items(left: Sequence[Any], right: Sequence[Any]) -> bool:
    if len(left) != len(right):
        return False
    are_same = True
    for position, item in enumerate(left):
        are_same = are_same and is_match(item, right[position])
    return are_same


def have_same_members(left: set[Any], right: set[Any], members: Sequence[Any]) -> bool:
    """Compare two sets. `members` are those of the left, in any order."""
    are_same = len(left) == len(right)
    for member in members:
        are_same = are_same & (member in right)
    return are_same


def add_all(members: set[Any], values: Iterable[Any]) -> None:
    for value in values:
        members.add(value)


def chosen_members(members: Iterable[Any], others: set[Any], keeps_shared: bool) -> set[Any]:
    """Return a set of the members that are among the others, or of those that are not."""
    chosen = set()
    for member in members:
        if (member in others) == keeps_shared:
            chosen.add(member)
    return chosen


def _lift(heap: list[Any], position: int, highest: int) -> None:
    """Move an item up past each parent that is larger, as far as the position `highest`."""
    item = heap[position]
    while position > highest and item < heap[(position - 1) // 2]:
        heap[position] = heap[(position - 1) // 2]
        position = (position - 1) // 2
    heap[position] = item


def _sink(heap: list[Any], top: int) -> None:
    """Move an item down to a leaf along the smaller children, and then up again. So ties fall as `heapq` has them."""
    item = heap[top]
    position = top
    while 2 * position + 1 < len(heap):
        child = 2 * position + 1
        if child + 1 < len(heap) and not heap[child] < heap[child + 1]:
            child += 1
        heap[position] = heap[child]
        position = child
    heap[position] = item
    _lift(heap, position, top)


def heappush(heap: list[Any], item: Any, /) -> None:
    heap.append(item)
    _lift(heap, len(heap) - 1, 0)


def heappop(heap: list[Any], /) -> Any:
    least = heap.pop()
    if heap:
        least, heap[0] = heap[0], least
        _sink(heap, 0)
    return least


def heapify(heap: list[Any], /) -> None:
    for top in reversed(range(len(heap) // 2)):
        _sink(heap, top)
