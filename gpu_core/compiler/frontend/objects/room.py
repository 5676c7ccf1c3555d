"""How much room a simulator's lists and integers are given. Where they pass it, it is compiled again with more."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace

USUAL_CAPACITY = 16  # of a list that grows, until it has passed that
SPARE_ITEMS = 4  # beyond the length that one is known to have, which it may pass for a moment
MOST_FORESEEN = 1024  # items that a bound on a length is believed for. A larger one is unlikely to be reached


@dataclass(frozen=True)
class Room:
    """An input of a translation. More room changes no result, and only puts off the fault at which the code stops.

    Attributes:
        capacities: The least capacity of each list or pool that has passed an earlier one, by its name.
        has_wide_integers: Whether integers have 64 bits, and not 32.
        granted: The `wishes` that an earlier translation found out, which spares the next one its rounds.
    """

    capacities: tuple[tuple[str, int], ...] = ()
    has_wide_integers: bool = False
    granted: frozenset[Hashable] = field(default=frozenset(), compare=False, repr=False)

    def capacity_of(self, name: str, usual: int = USUAL_CAPACITY) -> int:
        return max(usual, dict(self.capacities).get(name, 0))

    def with_capacity(self, name: str, capacity: int) -> "Room":
        capacities = dict(self.capacities)
        capacities[name] = self.capacity_of(name, capacity)
        return replace(self, capacities=tuple(sorted(capacities.items())))

    def __or__(self, other: "Room") -> "Room":
        """Return the least room that is as large as both."""
        room = replace(self, has_wide_integers=self.has_wide_integers or other.has_wide_integers)
        room = replace(room, granted=self.granted | other.granted)
        for name, capacity in other.capacities:
            room = room.with_capacity(name, capacity)
        return room
