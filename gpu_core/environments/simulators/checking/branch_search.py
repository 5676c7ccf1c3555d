"""Looking for what random play misses: going on from wherever a step last gave something new.

This is best-first search by novelty, as in Iterated Width. The compiled code looks one step ahead, for each action,
which is cheap since its memory can be put back. The most novel step so far is then taken on both sides. A place is
returned to by playing its episode again, so the user's object is never copied midway.
"""

import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from gpu_core.environments.simulators.checking.native import Memory
from gpu_core.environments.simulators.checking.side_by_side import Difference, SideBySide
from gpu_core.validation import Array

MOST_ACTIONS = 64  # that are tried from one place
RETRIES = 4  # with other draws, from a promising place at which nothing new happened
FRUITLESS_EPISODES = 5  # in a row, after which nothing is taken to be left
# Floats count as the same where their sign, their exponent and seven more bits are. These are by a float's bytes.
COARSE_BITS = {4: 0xFFFF_0000, 8: 0xFFFF_E000_0000_0000}


class Novelty(IntEnum):
    """What a step may be the first to give, the most promising first."""

    BRANCH = 0
    WHOLE_NUMBER = 1  # of any one number that the class keeps or observes
    FLOAT = 2
    OBSERVATION = 3
    TRANSITION = 4


PROMISING = (Novelty.BRANCH, Novelty.WHOLE_NUMBER)
# To get somewhere sooner is new too, since it leaves more of the episode to go on in.
NEW_IF_SOONER = (Novelty.WHOLE_NUMBER, Novelty.FLOAT, Novelty.OBSERVATION)


@dataclass(frozen=True, eq=False)
class Place:
    """A place in an episode, known by the way to it."""

    parent: "Place | None"  # None after a reset
    action: int
    luck: int  # of the reset or the step that leads here
    age: int
    features: tuple[list[int], ...] = ()  # for each kind of novelty

    def way(self) -> list["Place"]:
        """Return the places from the reset to this one."""
        places = [self]
        while parent := places[-1].parent:
            places.append(parent)
        return places[::-1]


class Option(NamedTuple):
    """A place that has something new."""

    place: Place
    kind: Novelty  # the most promising of which it has any
    amount: int  # how many of its features of that kind are new


def _words(memory: Memory) -> Array:
    return memory.block.view(np.uint32)


class Features:
    """Numbers that stand for what a run of the compiled code did. They are read from its memory, in 32-bit words."""

    def __init__(self, pair: SideBySide) -> None:
        self.branch_flags = pair.memory[pair.branches.flags]
        self._words = _words(pair.memory)
        # Each of these is laid out as the pair's memory is, and marks a part of it.
        compared_bits = Memory(list(pair.memory))
        floats = Memory(list(pair.memory))
        observed = Memory(list(pair.memory))
        for buffer in (*pair.code.state, *pair.code.outputs.buffers()):
            size = buffer.type.itemsize
            if buffer.type.kind == "f":
                compared_bits[buffer].view(f"u{size}")[:] = COARSE_BITS[size]
                floats[buffer].view(np.uint8)[:] = 1
            else:
                compared_bits[buffer].view(np.uint8)[:] = 0xFF
        for buffer in pair.code.outputs.observation:
            observed[buffer].view(np.uint8)[:] = 1
        self._compared = np.flatnonzero(_words(compared_bits))
        self._masks = _words(compared_bits)[self._compared]
        self._is_float = _words(floats)[self._compared] > 0
        self._is_observed = _words(observed)[self._compared] > 0
        # A word's feature has its index above its value, so that equal values of two words differ.
        self._tags = self._compared.astype(np.int64) << 32

    def state(self) -> Array:
        """Return the words that count, as they are now."""
        return self._words[self._compared] & self._masks

    def of_step(self, before: Array, action: int) -> tuple[list[int], ...]:
        """Return the features of the step that has just run from this state, for each kind of novelty in turn."""
        after = self.state()
        tagged = self._tags + after
        is_changed = after != before
        branches = self.branch_flags.nonzero()[0].tolist()
        whole_numbers = tagged[is_changed & ~self._is_float].tolist()
        floats = tagged[is_changed & self._is_float].tolist()
        observation = zlib.crc32(after[self._is_observed].tobytes())
        transition = zlib.crc32(before.tobytes() + after.tobytes(), action)
        return branches, whole_numbers, floats, [observation], [transition]


class BranchSearch:
    """One search, with a pair whose episodes it cuts at `longest_episode` steps."""

    def __init__(self, pair: SideBySide, longest_episode: int) -> None:
        self.pair = pair
        self.longest_episode = longest_episode
        self.features = Features(pair)
        self.generator = np.random.default_rng(1)
        # For each kind of novelty: the earliest age at which each feature was met, and a stack of places not yet taken.
        self.ages: list[dict[int, int]] = [{} for _ in Novelty]
        self.waiting: list[list[Place]] = [[] for _ in Novelty]
        self.chancy: list[Place] = []  # promising places at which the class draws. Each is looked on from once more
        self.here: Place | None = None  # where the pair is, if that is known

    def steps(self) -> Iterator[Difference | None]:
        """Yield the outcome of each step that both sides take, until nothing is left to find."""
        fruitless_episodes = 0
        while fruitless_episodes < FRUITLESS_EPISODES:
            if place := self._most_novel(PROMISING):
                fruitless_episodes = 0
                yield from self._visit(place, RETRIES, may_return=True)
            elif self.chancy:
                yield from self._visit(self.chancy.pop(), RETRIES, may_return=False)
            elif place := self._most_novel(Novelty):
                fruitless_episodes = 0
                yield from self._visit(place, retries=0, may_return=False)
            else:
                fruitless_episodes += 1
                start = Place(parent=None, action=0, luck=self.pair.new_luck(), age=0)
                yield from self._visit(start, RETRIES, may_return=True)

    def _visit(self, place: Place, retries: int, may_return: bool) -> Iterator[Difference | None]:
        """Take both sides to a place, and look ahead from it. With `may_return`, it is noted if it is chancy."""
        yield from self._go_to(place)
        for ages, features in zip(self.ages, place.features, strict=False):  # a reset has no features
            for feature in features:
                ages[feature] = min(place.age, ages.get(feature, place.age))
        if self.here is None or self.pair.is_over or place.age >= self.longest_episode:
            return
        has_drawn = self._look_ahead(place, retries)
        if has_drawn and may_return:
            self.chancy.append(place)

    def _go_to(self, place: Place) -> Iterator[Difference | None]:
        """Take the steps that lead to a place. If they cannot all be taken, `here` is left as None."""
        is_next = self.here is not None and place.parent is self.here
        way = [place] if is_next else place.way()
        self.here = None
        for stage in way:
            if stage.parent is None:
                yield self.pair.reset(stage.luck)
            elif self.pair.allows(stage.action):
                yield self.pair.step(stage.action, stage.luck)
            else:  # what outlives a reset has changed the episode
                return
        self.here = place

    def _as_option(self, place: Place) -> Option | None:
        """Return what is new about a place, or None if nothing is."""
        for kind in Novelty:
            ages = self.ages[kind]
            is_sooner_new = kind in NEW_IF_SOONER
            amount = 0
            for feature in place.features[kind]:
                if feature not in ages or (is_sooner_new and place.age < ages[feature]):
                    amount += 1
            if amount:
                return Option(place, kind, amount)
        return None

    def _most_novel(self, kinds: Iterable[Novelty]) -> Place | None:
        """Take a waiting place that is still new, in the first of these kinds that has one."""
        for kind in kinds:
            while self.waiting[kind]:
                # What was new about it may have been met since.
                option = self._as_option(self.waiting[kind].pop())
                if option is None:
                    continue
                if option.kind == kind:
                    return option.place
                self.waiting[option.kind].append(option.place)
        return None

    def _look_ahead(self, here: Place, retries: int) -> bool:
        """Note where each action would lead, and return whether chance has a part in that."""
        pair = self.pair
        actions = [action for action in range(pair.simulator.actions) if pair.allows(action)]
        actions = self.generator.permutation(actions)[:MOST_ACTIONS].tolist()
        saved = pair.memory.block.copy()
        before = self.features.state()
        options: list[Option] = []
        for _ in range(1 + retries):
            luck = pair.new_luck()
            has_drawn = False
            for action in actions:
                self.features.branch_flags[:] = False
                pair.look_ahead(action, luck)
                if pair.draws.has_drawn:
                    has_drawn = True
                place = Place(here, action, luck, here.age + 1, self.features.of_step(before, action))
                pair.memory.block[:] = saved
                if option := self._as_option(place):
                    options.append(option)
            if not has_drawn or any(option.kind in PROMISING for option in options):
                break
        # The one with the most that is new goes on top of its stack.
        for option in sorted(options, key=lambda option: option.amount):
            self.waiting[option.kind].append(option.place)
        return has_drawn
