"""Cutting a round's agents into packs."""

import math
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from gpu_core.engine import Piece, Protocol, State, Task, make_task, seed_halves, stream_starts
from gpu_core.parameters import variant_groups
from sweeps.environments import Environment, Loaded
from sweeps.search.settings import Settings

PACK_SECONDS = 5  # long enough that storing it costs little. A pack that must take longer is saved as it goes
FILLING_AGENTS = {"cuda": 2**18, "cpu": 2**7}  # the fewest that keep a GPU, or two cores, busy
# How many times that many train at once, in several packs. On a CPU they cover each other's waits between slices.
FILLINGS_AT_ONCE = {"cuda": 1, "cpu": 8}
# Guesses, which serve until a pack has been timed.
STEPS_PER_PACK = {"cuda": 2**39, "cpu": 2**29}
STEPS_PER_EPISODE = 50
LARGEST_PACK = 2**20
LARGEST_RESULT_BYTES = 2**27
BYTES_PER_CURVE_POINT = 12  # a count, a mean and a deviation


@dataclass(frozen=True, eq=False)
class Pack:
    """Settings × seeds, in one environment."""

    environment: int
    phase: str
    settings: Settings
    seeds: range
    tables: int = 0  # the Q-tables of the seeds below this are wanted back
    state: State | None = None  # where it has been saved part of the way

    @property
    def agents(self) -> int:
        return len(self.settings) * len(self.seeds)

    @cached_property
    def kernel(self) -> tuple[Any, ...]:
        """A key that is the same for packs of one variant in one environment."""
        columns = self.settings.columns
        structure = [columns[name][0] for name, parameter in columns.declared.items() if parameter.selects_program]
        return self.environment, *structure

    def part(self, piece: Piece) -> "Pack":
        """Return the pack that holds only this piece of it."""
        settings = self.settings[piece.rows.start : piece.rows.stop]
        return replace(self, settings=settings, seeds=piece.seeds, state=piece.state)

    def task(self, loaded: Loaded, protocol: Protocol) -> Task:
        streams = stream_starts(protocol.random_seed, self.phase, self.seeds)
        return make_task(loaded, protocol, self.settings.columns, streams)


def by_variant(wanted: Pack) -> list[Pack]:
    return [replace(wanted, settings=wanted.settings[rows]) for rows in variant_groups(wanted.settings.columns)]


def seed_blocks(gap: range, seeds: range) -> Iterator[range]:
    """Yield the fewest blocks, of those that halving `seeds` again and again gives, that make up the gap."""
    if gap.start <= seeds.start and seeds.stop <= gap.stop:
        yield seeds
    elif gap.start < seeds.stop and seeds.start < gap.stop:
        for half in seed_halves(seeds):
            yield from seed_blocks(gap, half)


@dataclass
class Sizes:
    """How many agents go in a pack, for one kernel."""

    filling: int  # the fewest that keep the device busy
    usual: int
    largest: int
    agent_bytes: int
    agent_updates: int  # about how many one agent's training takes


class Demand(NamedTuple):
    """What a pack takes of a device. Packs train side by side while their shares add up to no more than 1."""

    share: float
    bytes: int


class Packer:
    """Cuts each pack when it is asked for, so that the time that the last one took can size it."""

    def __init__(
        self,
        environments: Sequence[Environment],
        device: str,
        pack_size: int | None,
        threads: int = 1,
        capacity: Callable[[Task], int] = lambda task: LARGEST_PACK,
    ) -> None:
        self.environments = environments
        self.device = device
        self.pack_size = pack_size
        self.threads = threads
        self.capacity = capacity
        self.waiting: deque[Pack] = deque()
        self.sizes: dict[tuple[Any, ...], Sizes] = {}
        self.agents = 0  # that are waiting
        self.round_agents = 0  # that the round began with
        self.round_share = 0.0  # and their share of one device

    def begin(self, wanted: Sequence[Pack]) -> None:
        """Begin a round. Each of the wanted packs holds one variant."""
        self.round_share = sum(self.demand(pack).share for pack in wanted)
        self.waiting = deque(wanted)
        self.agents = self.round_agents = sum(pack.agents for pack in wanted)

    def _sizes(self, pack: Pack) -> Sizes:
        kernel = pack.kernel
        if kernel not in self.sizes:
            self.sizes[kernel] = self._first_sizes(pack)
        return self.sizes[kernel]

    def demand(self, pack: Pack) -> Demand:
        sizes = self._sizes(pack)
        at_once = self.pack_size or max(1, sizes.filling) * FILLINGS_AT_ONCE[self.device]
        return Demand(pack.agents / at_once, pack.agents * sizes.agent_bytes)

    def _first_sizes(self, pack: Pack) -> Sizes:
        environment = self.environments[pack.environment]
        task = environment.task(pack.settings.columns, len(pack.seeds))
        most_settings = LARGEST_RESULT_BYTES // (BYTES_PER_CURVE_POINT * task.points)
        largest = min(self.capacity(task), LARGEST_PACK, most_settings * len(pack.seeds))
        steps = task.protocol.budget * (STEPS_PER_EPISODE if task.protocol.unit == "episodes" else 1)
        updates = steps * task.updates_per_step
        if environment.is_stepped:
            least_seconds, _ = environment.agent_seconds
            return Sizes(1, int(PACK_SECONDS / least_seconds), largest, task.bytes_per_agent, updates)
        filling = FILLING_AGENTS[self.device] * max(1, self.threads // 2) // task.width
        return Sizes(filling, STEPS_PER_PACK[self.device] // updates, largest, task.bytes_per_agent, updates)

    def note(self, pack: Pack, seconds: float) -> None:
        """Note how long a pack took. One that was too small to fill the device says little."""
        sizes = self._sizes(pack)
        if pack.state is None and 2 * pack.agents >= sizes.filling:
            sizes.usual = int(pack.agents * PACK_SECONDS / seconds)

    def _size(self, pack: Pack, workers: int) -> int:
        """Return the most agents for the next pack. With several workers packs shrink, so that all finish together."""
        sizes = self._sizes(pack)
        size = self.pack_size or min(max(sizes.usual, sizes.filling), sizes.largest)
        smallest = min(sizes.filling, math.ceil(self.round_agents / workers))
        return min(size, max(smallest, self.agents // (2 * workers))) if workers > 1 else size

    def next(self, workers: int) -> Pack:
        pack = self.waiting.popleft()
        size = pack.agents if pack.state is not None else self._size(pack, workers)
        settings = len(pack.settings)
        if pack.agents > size and settings > 1:
            parts = math.ceil(settings / max(1, size // len(pack.seeds)))
            count = math.ceil(settings / parts)  # equal parts, so the last is no sliver
            self.waiting.appendleft(replace(pack, settings=pack.settings[count:]))
            pack = replace(pack, settings=pack.settings[:count])
        while pack.agents > size:
            first, second = seed_halves(pack.seeds)
            self.waiting.appendleft(replace(pack, seeds=second))
            pack = replace(pack, seeds=first)
        self.agents -= pack.agents
        return pack

    def next_together(self, workers: int) -> list[Pack]:
        """Return the next pack, with enough others to fill its device or to make a fair part of the round.

        The others are dealt out in the order of their cost, so that each device gets slow kernels and fast ones.
        """
        fair_share = min(1, self.round_share / workers)
        parts_left = max(1, round(sum(self.demand(pack).share for pack in self.waiting) / fair_share))
        self.waiting = deque(sorted(self.waiting, key=self._slowest_first))
        candidates = list(self.waiting)[parts_left::parts_left]
        together = [self.next(workers)]
        share = self.demand(together[0]).share
        for pack in candidates:
            its_share = self.demand(pack).share
            is_fair = share + its_share / 2 <= fair_share
            if is_fair and share + its_share <= 1 and pack.agents <= self._size(pack, 1):
                self.waiting.remove(pack)
                self.agents -= pack.agents
                together.append(pack)
                share += its_share
        return together

    def _slowest_first(self, pack: Pack) -> int:
        return -self._sizes(pack).agent_updates
