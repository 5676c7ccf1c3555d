"""Playing one copy of a simulator to learn what it keeps between episodes.

A *plan* fixes an episode's seed and its actions. Two episodes of one plan differ only if something outlived `reset`.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from gpu_core.environments.simulators.observations import MOST_SEPARATE
from gpu_core.environments.simulators.simulator import Simulator
from gpu_core.validation import Array

PASS_OVER = -1  # in place of a plan: a reset, and no step
UNLIMITED = 2**31 - 1
# An episode's row has these, and then a number for each dimension of the observation. A wide one's go round the
# MOST_SEPARATE numbers that there is room for, with another weight on each lap.
LENGTH, REWARDS, MASKS, OBSERVATIONS = range(4)
# Successive weights go round a prime number of values, by about the golden section, so that none are near each other.
WEIGHT_COUNT = 1021
WEIGHT_STRIDE = 632

Kept = TypeVar("Kept")  # the form in which a kind of player keeps a copy's state


def weight_of_step(age: int) -> float:
    """Return a weight from 1 to 2. A row sums each number over the episode with these, so their order shows too."""
    turn = age % WEIGHT_COUNT * WEIGHT_STRIDE % WEIGHT_COUNT
    return 1.0 + turn / WEIGHT_COUNT


def row_width(simulator: Simulator) -> int:
    return OBSERVATIONS + min(len(simulator.observations.dimensions), MOST_SEPARATE)


class Limits(NamedTuple):
    """What a kind of player can afford. The limits count work and not time, so that every machine finds the same."""

    survey_steps: int  # with which two copies are compared
    warm_up_steps: int
    warm_up_episodes: int
    least_scanned_steps: int  # in looking for a cycle, however little data there is
    least_scanned_episodes: int
    most_scanned_steps: int
    most_scanned_episodes: int
    scored_steps: int  # that a whole cycle may take by default


class Player(ABC, Generic[Kept]):
    """Plays one copy at a time. Use it while it is `running`, and `restart` it first.

    Attributes:
        steps, episodes: Those of `wander` since the restart.
    """

    limits: Limits
    steps: int
    episodes: int

    def __init__(self, simulator: Simulator) -> None:
        self.simulator = simulator

    @property
    @abstractmethod
    def has_failed(self) -> bool:
        """Whether the simulator has raised an error. The copy then plays no more.

        Agents may never do what the plans do, and training reports any error that they meet.
        """

    def running(self) -> AbstractContextManager[None]:
        return nullcontext()

    @abstractmethod
    def restart(self, kept: Kept | None = None) -> None:
        """Take a fresh copy, or one in the state that `keep` returned."""

    @abstractmethod
    def keep(self) -> Kept:
        """Return the state that the copy has wandered to. The player must then be restarted."""

    @abstractmethod
    def wander(self, steps: int, episodes: int = UNLIMITED, overrun: int = 0) -> None:
        """Play at random until either count is reached. The last episode may go on for `overrun` more steps."""

    @abstractmethod
    def _trace(self, plans: Array, horizon: int, steps: int, rows: Array) -> int:
        """Fill in the rows, and return how many episodes it played."""

    def trace(self, plans: Sequence[int] | Array, horizon: int, steps: int = UNLIMITED) -> Array:
        """Play an episode of each plan until so many steps are spent, and return a row for each that it played.

        An even plan acts at random. An odd one repeats one action, which may show what the others hide.
        """
        rows = np.zeros((len(plans), row_width(self.simulator)))
        if self.has_failed or not len(plans):
            return rows[:0]
        played = self._trace(np.array(plans, np.int32), horizon, steps, rows)
        return rows[:played]

    @abstractmethod
    def lengths_of_data(self) -> set[int]:
        """Return the lengths of what a fresh copy holds. A cycle of recorded episodes is no longer than its data."""
