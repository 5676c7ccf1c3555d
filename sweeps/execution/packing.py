"""Cutting a round's agents into packs."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from gpu_core.engine import State, Task, make_task, seed_split, stream_starts
from gpu_core.parameters import variant_groups
from sweeps.environments import Environment
from sweeps.search.settings import Settings

PACK_SECONDS = 5  # long enough that storing it costs little. A pack that must take longer is saved as it goes
FILLING_AGENTS = {"cuda": 2**18, "cpu": 2**7}  # the fewest that keep a GPU, or two cores, busy
# Guesses, which serve until a pack has been timed.
STEPS_PER_PACK = {"cuda": 2**39, "cpu": 2**29}
STEPS_PER_EPISODE = 50
LARGEST_PACK = 2**20
LARGEST_RESULT_BYTES = 2**27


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

    @property
    def kernel(self) -> tuple[Any, ...]:
        """The same for packs of one variant in one environment."""
        columns = self.settings.columns
        return self.environment, *(columns[name][0] for name, each in columns.declared.items() if each.structural)

    def task(self, loaded: Any, protocol: Any) -> Task:
        streams = stream_starts(protocol.random_seed, self.phase, self.seeds)
        return make_task(loaded, protocol, self.settings.columns, streams)


def by_variant(wanted: Pack) -> list[Pack]:
    return [replace(wanted, settings=wanted.settings[rows]) for rows in variant_groups(wanted.settings.columns)]


def seed_halves(seeds: range) -> tuple[range, range]:
    """Seeds are only ever cut here, so that curves have the same bits whatever the packs."""
    return seeds[: seed_split(len(seeds))], seeds[seed_split(len(seeds)) :]


def seed_blocks(gap: range, seeds: range) -> Iterator[range]:
    """The fewest blocks, of those that halving `seeds` again and again gives, that make up the gap."""
    if gap.start <= seeds.start and seeds.stop <= gap.stop:
        yield seeds
    elif gap.start < seeds.stop and seeds.start < gap.stop:
        for half in seed_halves(seeds):
            yield from seed_blocks(gap, half)


@dataclass
class Sizes:
    """Agents a pack, for one kernel."""

    filling: int  # the fewest that keep the device busy
    usual: int
    largest: int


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
        self.environments, self.device, self.pack_size = environments, device, pack_size
        self.threads, self.capacity = threads, capacity
        self.waiting: deque[Pack] = deque()
        self.sizes: dict[tuple[Any, ...], Sizes] = {}
        self.agents = self.round_agents = 0  # those waiting, and those that the round began with

    def begin(self, wanted: Sequence[Pack]) -> None:
        """Each of them holds one variant."""
        for pack in wanted:
            if pack.kernel not in self.sizes:
                self.sizes[pack.kernel] = self._first_sizes(pack)
        self.waiting = deque(wanted)
        self.agents = self.round_agents = sum(pack.agents for pack in wanted)

    def _first_sizes(self, pack: Pack) -> Sizes:
        environment = self.environments[pack.environment]
        task = environment.task(pack.settings.columns, len(pack.seeds))
        largest = min(self.capacity(task), LARGEST_PACK, LARGEST_RESULT_BYTES // (12 * task.points) * len(pack.seeds))
        if seconds := environment.agent_seconds[0]:
            return Sizes(1, int(PACK_SECONDS / seconds), largest)
        steps = task.protocol.budget * (STEPS_PER_EPISODE if task.protocol.unit == "episodes" else 1)
        filling = FILLING_AGENTS[self.device] * max(1, self.threads // 2) // task.width
        return Sizes(filling, STEPS_PER_PACK[self.device] // (steps * task.updates_per_step), largest)

    def note(self, pack: Pack, seconds: float) -> None:
        """How long it took. One that was too small to fill the device says little."""
        sizes = self.sizes[pack.kernel]
        if pack.state is None and 2 * pack.agents >= sizes.filling:
            sizes.usual = int(pack.agents * PACK_SECONDS / seconds)

    def _size(self, pack: Pack, workers: int) -> int:
        """With several workers, packs shrink toward the end, so that all finish together."""
        sizes = self.sizes[pack.kernel]
        size = self.pack_size or min(max(sizes.usual, sizes.filling), sizes.largest)
        smallest = min(sizes.filling, -(-self.round_agents // workers))
        return min(size, max(smallest, self.agents // (2 * workers))) if workers > 1 else size

    def next(self, workers: int) -> Pack:
        pack = self.waiting.popleft()
        size = pack.agents if pack.state is not None else self._size(pack, workers)
        if pack.agents > size and (settings := len(pack.settings)) > 1:
            parts = -(-settings // max(1, size // len(pack.seeds)))
            count = -(-settings // parts)  # equal parts, so the last is no sliver
            self.waiting.appendleft(replace(pack, settings=pack.settings[count:]))
            pack = replace(pack, settings=pack.settings[:count])
        while pack.agents > size:
            first, second = seed_halves(pack.seeds)
            self.waiting.appendleft(replace(pack, seeds=second))
            pack = replace(pack, seeds=first)
        self.agents -= pack.agents
        return pack
