"""Cutting a round's agents into packs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from gpu_core.engine import Task, shape_of
from gpu_core.parameters import variant_groups
from sweeps.environments import Environment
from sweeps.search.settings import Settings

# A pack is what an interruption loses, so it should take seconds. Steps a pack, and the agents that fill the device.
STEPS_PER_PACK = {"cuda": 2**39, "cpu": 2**29}
FILLING_AGENTS = {"cuda": 2**18, "cpu": 2**7}
STEPPED_SECONDS_PER_PACK = 3
STEPS_PER_EPISODE = 50  # a guess, for episode budgets
LARGEST_PACK = 2**20
LARGEST_RESULT_BYTES = 2**27


@dataclass(frozen=True)
class Pack:
    """Settings × seeds, in one environment."""

    environment: int
    phase: str
    settings: Settings
    seeds: range
    q_tables: bool = False  # wanted back

    @property
    def agents(self) -> int:
        return len(self.settings) * len(self.seeds)

    def task(self, environments: Sequence[Environment]) -> Task:
        return environments[self.environment].task(self.settings.columns, len(self.seeds))


def filling_size(environments: Sequence[Environment], device: str) -> int:
    """The fewest agents that keep a device busy."""
    return 1 if any(each.agent_seconds[0] for each in environments) else FILLING_AGENTS[device]


def usual_size(pack: Pack, environments: Sequence[Environment], device: str) -> int:
    """Agents a pack, before free memory is considered."""
    if seconds := environments[pack.environment].agent_seconds[0]:
        return max(1, int(STEPPED_SECONDS_PER_PACK / seconds))
    task = pack.task(environments)
    steps = task.protocol.budget * (STEPS_PER_EPISODE if task.protocol.unit == "episodes" else 1)
    by_time = max(
        STEPS_PER_PACK[device] // (steps * task.updates_per_step),
        FILLING_AGENTS[device] // (32 if shape_of(task) else 1),
    )
    return min(by_time, LARGEST_PACK, LARGEST_RESULT_BYTES // (12 * task.points) * len(task.streams))


def by_variant(wanted: Sequence[Pack]) -> list[Pack]:
    return [
        replace(each, settings=each.settings[rows]) for each in wanted for rows in variant_groups(each.settings.columns)
    ]


def cut(wanted: Sequence[Pack], sizes: Sequence[int], workers: int, filling: int) -> Iterator[Pack]:
    """Packs of at most `sizes` agents. With several workers they shrink toward the end, so that all finish together."""
    remaining = sum(each.agents for each in wanted)
    smallest = min(filling, -(-remaining // workers))
    for whole, largest in zip(wanted, sizes, strict=True):
        setting, seed, seeds = 0, 0, len(whole.seeds)
        while setting < len(whole.settings):
            size = min(largest, max(smallest, remaining // (2 * workers))) if workers > 1 else largest
            if seed == 0 and size >= seeds:
                left = len(whole.settings) - setting
                count = -(-left // -(-left // (size // seeds)))  # equal parts, so the last is no sliver
                pack = replace(whole, settings=whole.settings[setting : setting + count])
                setting += count
            else:
                pack = replace(
                    whole, settings=whole.settings[setting : setting + 1], seeds=whole.seeds[seed : seed + size]
                )
                setting, seed = (setting + 1, 0) if seed + size >= seeds else (setting, seed + size)
            remaining -= pack.agents
            yield pack
