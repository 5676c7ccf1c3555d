"""Gathering what is measured of `info` over the episodes of one scoring."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gpu_core.agents.allocator import Allocator
from gpu_core.agents.records import offset_of
from gpu_core.compiler.frontend.values import Array, Instance
from gpu_core.compiler.ir import FLOAT32, FLOAT64, Buffer, Site, Space
from gpu_core.environments.info import InfoKey, gathered, of_episode
from gpu_core.learners.declarations import Register

REGISTER = "measured_info"


class SiteInEnvironment(Site):
    """A fault that no one line is to blame for. Its `file` holds the name of the user's environment."""

    def __str__(self) -> str:
        return f"env {self.file}: {self.problem}"


def absence_sites(name: str, keys: tuple[InfoKey, ...]) -> list[Site]:
    """Return the faults of an episode that ends without a key. They are found after the user's `step` has returned."""
    return [SiteInEnvironment(name, 0, measured.absence) for measured in keys if measured.summary == "last"]


class InfoTotal:
    """Follows one key. It is in the compiler's subset."""

    summary: str
    absence: int  # the number by which it reports an episode that ends without the key
    fault: Any
    given: Any  # by the last step
    kept: Any  # of the episode so far
    total: Any  # of the episodes before
    mean: Any  # the register that takes the result

    def add_step(self, age: int) -> None:
        self.kept[()] = gathered(self.summary, self.kept[()], self.given[()], age)

    def episode_value(self, length: int) -> Any:
        value = of_episode(self.summary, self.kept[()], length)
        if self.summary == "last" and value != value:
            self.fault[()] = self.absence
        return value

    def add_episode(self, number: int, length: int) -> None:
        self.total[()] = np.where(number == 0, 0.0, self.total[()]) + self.episode_value(length)

    def leave_mean(self, episodes: int) -> None:
        self.mean[()] = np.float32(self.total[()] / episodes)


def make_room(allocator: Allocator, keys: tuple[InfoKey, ...]) -> None:
    """Give an agent a register for each key, in which scoring will leave its mean."""
    for _ in keys:
        allocator.register(REGISTER, Register(np.float32, np.nan))


def register_names(registers: np.dtype) -> list[str]:
    """Return the names of those registers, in the order of their keys."""
    return [name for name in registers.names or () if name.partition("_")[2] == REGISTER]


def _absence_number(measured: InfoKey, sites: Sequence[Site]) -> int:
    if measured.summary != "last":
        return 0
    return 1 + [site.problem for site in sites].index(measured.absence)


def info_total(
    measured: InfoKey, given: Array, place: int, fault: Buffer, sites: Sequence[Site], **more: Array
) -> Instance:
    """Lay out the following of one key. `place` is its place among the keys, and `sites` include `absence_sites`."""
    attributes = {
        "summary": measured.summary,
        "absence": _absence_number(measured, sites),
        "fault": Array(fault, ()),
        "given": given,
        "kept": Array(Buffer(f"info_kept_{place}", FLOAT64, Space.LOCAL), ()),
    }
    return Instance(InfoTotal, attributes | more)


def info_totals(
    keys: tuple[InfoKey, ...], given: Buffer, registers: np.dtype, fault: Buffer, sites: Sequence[Site]
) -> tuple[Instance, ...]:
    """Lay out the scoring of each key, for an agent that has these registers."""
    totals = []
    for place, (measured, name) in enumerate(zip(keys, register_names(registers), strict=True)):
        total = Array(Buffer(f"info_total_{place}", FLOAT64, Space.LOCAL), ())
        mean = Array(Buffer(name, FLOAT32, Space.REGISTERS, offset_of(registers, name)), ())
        totals.append(info_total(measured, Array(given, (), column=place), place, fault, sites, total=total, mean=mean))
    return tuple(totals)
