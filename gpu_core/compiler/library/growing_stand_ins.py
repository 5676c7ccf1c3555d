"""What is done with the lists and sets that grow, written out. These are translated as `stand_ins` are."""

from collections.abc import Iterable, Sequence
from typing import Any


def listed(values: Iterable[Any]) -> list[Any]:
    items = []
    for value in values:
        items.append(value)
    return items


def position_of(items: Iterable[Any], wanted: Any) -> int:
    """Return the position of the first item that equals the wanted one, or else -1."""
    for position, item in enumerate(items):
        if item == wanted:
            return position
    return -1


def have_same_items(left: Sequence[Any], right: Sequence[Any]) -> bool:
    if len(left) != len(right):
        return False
    are_same = True
    for position, item in enumerate(left):
        are_same = are_same and bool(item == right[position])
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
