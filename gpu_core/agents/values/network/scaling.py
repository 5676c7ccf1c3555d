"""Scaling a network's inputs, in the compiler's subset. The shifts and the scales are saved with its weights."""

from typing import Any

import numpy as np

from gpu_core.agents.values.network.architecture import INPUT_LIMITS
from gpu_core.compiler.library.teams import shared_out, sync
from gpu_core.learners.declarations import Component

COUNT, MEAN, SQUARES = range(3)  # of an input so far. The last is the sum of its squared distances from the mean
MOMENTS = 3
LEAST_VARIANCE = 1e-8


class Scaling(Component):
    """This one leaves the inputs as they are."""

    observer: Any
    learns = False  # from the observations of training

    def start(self) -> None:
        pass

    def scaled(self, value: Any, at: int) -> Any:
        return value

    def take_in(self, observation_of: Any, count: int) -> None:
        """Learn from `observation_of(0)` and those after it."""


class ByBounds(Scaling):
    limit = INPUT_LIMITS["bounds"]
    shifts: Any
    scales: Any

    def start(self) -> None:
        for at in shared_out(len(self.shifts)):
            low, high = self.observer.bounds(at)
            self.shifts[at] = low / 2 + high / 2
            self.scales[at] = np.where(high > low, 1 / (high / 2 - low / 2), 1.0)

    def scaled(self, value: Any, at: int) -> Any:
        return np.clip((value - self.shifts[at]) * self.scales[at], -self.limit, self.limit)


class Running(ByBounds):
    """By the mean and the standard deviation of all that the agent has observed. A choice stays one-hot."""

    limit = INPUT_LIMITS["running"]
    learns = True
    moments: Any  # [input, moment], in float64

    def start(self) -> None:
        for at in shared_out(len(self.shifts)):
            self.scales[at] = 1

    def take_in(self, observation_of: Any, count: int) -> None:
        for at in shared_out(len(self.shifts)):
            if not self.observer.is_choice(at):
                self._take_in_one(at, observation_of, count)
        sync()

    def _take_in_one(self, at: int, observation_of: Any, count: int) -> None:
        moments = self.moments[at]
        total = np.float64(0)
        squares = np.float64(0)
        for number in range(count):
            distance = np.float64(self.observer.input(observation_of(number), at)) - moments[MEAN]
            total += distance
            squares += distance * distance
        moments[COUNT] += count
        moments[MEAN] += total / moments[COUNT]
        moments[SQUARES] += max(squares - total * total / moments[COUNT], 0.0)
        self.shifts[at] = moments[MEAN]
        self.scales[at] = 1 / np.sqrt(moments[SQUARES] / moments[COUNT] + LEAST_VARIANCE)


SCALINGS = {"none": Scaling, "bounds": ByBounds, "running": Running}
