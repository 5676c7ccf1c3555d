"""What is put in memory, and so can grow or be shared at run time. That is found by asking only for what is needed.

As a rule a list has a variable for each item, which is fastest, and one that cannot be held so is opaque. That costs
nothing where the list is only a history. But its refusal carries *wishes*: what would let it be held. If the refusal is
ever raised, they are granted, and the object is translated again.
"""

import re
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from gpu_core.compiler.frontend.objects.memory.instances import Alias
from gpu_core.compiler.frontend.objects.room import Room
from gpu_core.compiler.frontend.values import Unsupported


class Wish(NamedTuple):
    purpose: str
    target: Hashable = None


Wishes = frozenset[Wish]

GROWTH = Wish("let lists, deques and sets grow within a call")
ALIASES = Wish("let attributes share what is the very same as each call ends")
POOL_BUILT = "pool a collection that was made before training"
WIDE_INTEGERS = Wish("give integers 64 bits")
ROLLED_LOOPS = Wish("keep a short loop a loop, where its body is long")


def to_keep(slot_name: str) -> Wish:
    """Wish to keep a list that grows in a slot. One wish serves all the items of a list, which are used alike."""
    return Wish("keep a list that grows from call to call", re.sub(r"\[\d+\]", "[]", slot_name))


def to_follow(where: str) -> Wish:
    return Wish("let a list grow or shrink while this line goes through it", where)


def to_pool(site: Hashable) -> Wish:
    """Wish that the lists, dicts or objects which are made at one place in the code be in a pool."""
    return Wish("pool", site)


def to_shelve(site: Wish) -> Wish:
    return Wish("let the pooled lists from one place change their lengths", site)


def to_pool_built(constant: object) -> Wish:
    return Wish(POOL_BUILT, id(constant))


class Wishful(str):
    """The text of a refusal, with the wishes that would lift it. It stays itself as it is raised, caught and kept."""

    wishes: Wishes

    def __new__(cls, text: str, wishes: Iterable[Wish] = ()) -> Self:
        wishful = super().__new__(cls, text)
        wishful.wishes = frozenset(wishes)
        return wishful

    def __str__(self) -> str:
        return self


def wishes_of(reason: str) -> Wishes:
    return reason.wishes if isinstance(reason, Wishful) else frozenset()


def wishes_in(error: Unsupported) -> Wishes:
    return wishes_of(str(error)).union(*(wishes_of(other.reason) for other in error.others))


@dataclass
class Grants:
    """What all the methods of one object share about its memory.

    Attributes:
        granted: The wishes that have been granted.
        hinted: Those that may lift a refusal which carries none.
        likely: Those that do little harm, and are granted with any other, since to find each out takes a round.
        sets: Each set of constants that the code writes out, by its place and members. It is the same in each round.
        round_sizes: The instructions of one round of each short loop, by its place, where that has been measured.
        aliases: Each that a slot has been given, by what it stands for.
        more_room: For the text of each fault that means too little room, the room to try next.
    """

    room: Room = field(default_factory=Room)
    granted: set[Wish] = field(default_factory=set)
    hinted: set[Wish] = field(default_factory=set)
    likely: set[Wish] = field(default_factory=set)
    sets: dict[Hashable, object] = field(default_factory=dict)
    round_sizes: dict[Hashable, int] = field(default_factory=dict)
    aliases: dict[Hashable, Alias] = field(default_factory=dict)
    more_room: dict[str, Room] = field(default_factory=dict)

    @property
    def may_grow(self) -> bool:
        return GROWTH in self.granted

    def lasting(self) -> Wishes:
        """Return the granted wishes that mean the same for another copy of the object."""
        return frozenset(wish for wish in self.granted if wish.purpose != POOL_BUILT and wish != WIDE_INTEGERS)

    def may_lift(self, error: Unsupported) -> bool:
        """Tell whether a wish that has not been granted may lift a refusal."""
        return not (wishes_in(error) | self.hinted) <= self.granted

    def grant(self, error: Unsupported) -> None:
        wanted = (wishes_in(error) | self.hinted) - self.granted
        if ALIASES in wanted:  # which costs nothing as the code runs, and so is tried alone
            wanted = frozenset({ALIASES})
        self.granted |= wanted
        if not wanted <= {WIDE_INTEGERS, ALIASES, ROLLED_LOOPS}:
            self.granted |= self.likely | {GROWTH}
