"""Looking for what random play misses: going on from wherever a step last gave something new.

This is best-first search by novelty, as in Iterated Width. The compiled code looks one step ahead, for each action,
which is cheap since its memory can be put back. The most novel step so far is then taken on both sides. A place is
returned to by playing its episode again, so the user's object is never copied midway.
"""

import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from gpu_core.environments.simulators.checking.native import Memory
from gpu_core.environments.simulators.checking.side_by_side import Difference, SideBySide

MOST_ACTIONS = 64  # that are tried from one place
RETRIES = 4  # with other draws, from a promising place at which nothing new happened
FRUITLESS_EPISODES = 5  # in a row, after which nothing is taken to be left
# Floats count as the same where their sign, their exponent and seven more bits are.
COARSE = {4: 0xFFFF_0000, 8: 0xFFFF_E000_0000_0000}


class Novelty(IntEnum):
    """What a step may be the first to give, the most promising first."""

    BRANCH = 0
    WHOLE_NUMBER = 1  # of any one number that the class keeps or observes
    FLOAT = 2
    OBSERVATION = 3
    TRANSITION = 4


PROMISING = (Novelty.BRANCH, Novelty.WHOLE_NUMBER)


@dataclass(frozen=True, eq=False)
class Place:
    """A place in an episode, known by the way to it."""

    parent: "Place | None"  # None after a reset
    action: int
    luck: int  # of the reset or the step that leads here
    age: int
    features: tuple[list[int], ...] = ()  # for each kind of novelty

    def way(self) -> list["Place"]:
        places = [self]
        while parent := places[-1].parent:
            places.append(parent)
        return places[::-1]


class Features:
    """Numbers that stand for what a run of the compiled code did."""

    def __init__(self, pair: SideBySide) -> None:
        code = pair.code
        self.words = pair.memory.block.view(np.uint32)
        self.flags = pair.memory[pair.branches.flags]
        kept = Memory(list(pair.memory))
        floats = Memory(list(pair.memory))
        observed = Memory(list(pair.memory))
        for buffer in (*code.state, *code.outputs.buffers()):
            size = buffer.type.itemsize
            if buffer.type.kind == "f":
                kept[buffer].view(f"u{size}")[:] = COARSE[size]
                floats[buffer].view(np.uint8)[:] = 1
            else:
                kept[buffer].view(np.uint8)[:] = 0xFF
        for buffer in code.outputs.observation:
            observed[buffer].view(np.uint8)[:] = 1
        self.used = np.flatnonzero(kept.block.view(np.uint32))
        self.masks = kept.block.view(np.uint32)[self.used]
        self.is_float = floats.block.view(np.uint32)[self.used] > 0
        self.is_observed = observed.block.view(np.uint32)[self.used] > 0
        self.places = self.used.astype(np.int64) << 32

    def state(self) -> np.ndarray:
        return self.words[self.used] & self.masks

    def of_step(self, before: np.ndarray, action: int) -> tuple[list[int], ...]:
        after = self.state()
        values = self.places + after
        is_changed = after != before
        return (
            self.flags.nonzero()[0].tolist(),
            values[is_changed & ~self.is_float].tolist(),
            values[is_changed & self.is_float].tolist(),
            [zlib.crc32(after[self.is_observed].tobytes())],
            [zlib.crc32(before.tobytes() + after.tobytes(), action)],
        )


class BranchSearch:
    def __init__(self, pair: SideBySide, longest_episode: int) -> None:
        self.pair = pair
        self.longest_episode = longest_episode
        self.features = Features(pair)
        self.generator = np.random.default_rng(1)
        # For each kind of novelty: the earliest age at which each feature was met, and a stack of places not yet taken.
        self.ages: list[dict[int, int]] = [{} for _ in Novelty]
        self.waiting: list[list[Place]] = [[] for _ in Novelty]
        self.chancy: list[Place] = []  # promising places at which the class draws. Each is looked on from once more

    def steps(self) -> Iterator[Difference | None]:
        """Gives the outcome of each step that both sides take. It ends when nothing is left to find."""
        here: Place | None = None
        fruitless = 0
        while fruitless < FRUITLESS_EPISODES:
            place = self._most_novel(PROMISING)
            is_promising = place is not None
            is_second_look = place is None and bool(self.chancy)
            if is_second_look:
                place = self.chancy.pop()
            place = place or self._most_novel(Novelty)
            if place is None:
                place = Place(None, 0, self.pair.new_luck(), 0)
                is_promising = True
                fruitless += 1
            elif not is_second_look:
                fruitless = 0
            way = [place] if here and place.parent is here else place.way()
            here = None
            for stage in way:
                if stage.parent and not self.pair.allows(stage.action):
                    break  # what outlives a reset has changed the episode
                yield self._take(stage)
            else:
                here = place
            for ages, features in zip(self.ages, place.features, strict=False):
                for feature in features:
                    ages[feature] = min(place.age, ages.get(feature, place.age))
            if here and not self.pair.is_over and place.age < self.longest_episode:
                has_drawn = self._look_ahead(place, RETRIES if is_promising or is_second_look else 0)
                if has_drawn and is_promising:
                    self.chancy.append(place)

    def _take(self, place: Place) -> Difference | None:
        if place.parent is None:
            return self.pair.reset(place.luck)
        return self.pair.step(place.action, place.luck)

    def _novelty(self, place: Place) -> tuple[Novelty, int] | None:
        """The most promising kind of which it has something new, and how much of that."""
        for kind in Novelty:
            ages = self.ages[kind]
            # To get somewhere sooner is new too, since it leaves more of the episode to go on in.
            age = place.age if kind in (Novelty.WHOLE_NUMBER, Novelty.FLOAT, Novelty.OBSERVATION) else None
            count = 0
            for feature in place.features[kind]:
                count += feature not in ages or (age is not None and age < ages[feature])
            if count:
                return kind, count
        return None

    def _most_novel(self, kinds: Iterable[Novelty]) -> Place | None:
        for kind in kinds:
            while self.waiting[kind]:
                place = self.waiting[kind].pop()
                novelty = self._novelty(place)  # which may have been met since
                if novelty and novelty[0] == kind:
                    return place
                if novelty:
                    self.waiting[novelty[0]].append(place)
        return None

    def _look_ahead(self, here: Place, retries: int) -> bool:
        """Note where each action would lead. Returns whether chance has a part in that."""
        pair = self.pair
        actions = [action for action in range(pair.simulator.actions) if pair.allows(action)]
        actions = self.generator.permutation(actions)[:MOST_ACTIONS].tolist()
        saved = pair.memory.block.copy()
        before = self.features.state()
        found: list[tuple[Novelty, int, Place]] = []
        for _ in range(1 + retries):
            luck = pair.new_luck()
            has_drawn = False
            for action in actions:
                self.features.flags[:] = False
                pair.look_ahead(action, luck)
                has_drawn = has_drawn or pair.draws.has_drawn
                place = Place(here, action, luck, here.age + 1, self.features.of_step(before, action))
                pair.memory.block[:] = saved
                if novelty := self._novelty(place):
                    found.append((*novelty, place))
            if not has_drawn or any(kind in PROMISING for kind, _, _ in found):
                break
        for kind, _, place in sorted(found, key=lambda option: option[1]):
            self.waiting[kind].append(place)
        return has_drawn
