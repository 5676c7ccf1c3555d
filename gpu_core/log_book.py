"""The means of what a task's learners log, gathered while they train."""

from collections.abc import Mapping

import numpy as np

from gpu_core.agents.logs import count_register, sum_register
from gpu_core.agents.task import Task
from gpu_core.backends.job import log_points_of
from gpu_core.backends.population import DevicePopulation
from gpu_core.metrics import log_metric
from gpu_core.training_result import Curve, curve_over_seeds
from gpu_core.validation import Array

SAVED = ("passed", "since_point", "tail", "latest", "means")


class LogBook:
    """Agents that log stop at each log point, where this takes their sums and counts. Others never pay for that.

    Attributes:
        passed: The log points so far.
        since_point, tail: Totals since the last curve point and in the last tenth, as [sum or count, name, agent].
        latest: The last totals in which anything was logged.
        means: [name, curve point, agent].
    """

    def __init__(self, task: Task, state: Mapping[str, Array] | None) -> None:
        self.task = task
        self.log_points = log_points_of(task.protocol)
        names = len(task.program.logs)
        self.passed = np.array(0)
        self.since_point = np.zeros((2, names, task.agent_count))
        self.tail = np.zeros((2, names, task.agent_count))
        self.latest = np.zeros((2, names, task.agent_count))
        self.means = np.full((names, task.protocol.curve_points, task.agent_count), np.nan, np.float32)
        if state is not None:
            for name in SAVED:
                getattr(self, name)[...] = state[f"log_{name}"]

    def save(self) -> dict[str, Array]:
        return {f"log_{name}": getattr(self, name).copy() for name in SAVED}

    def take_from(self, population: DevicePopulation) -> None:
        """Note the next log point, which all agents have reached."""
        totals = self._empty_registers(population)
        log_point = self.log_points[self.passed]
        self.since_point += totals
        self.latest = np.where(totals[1].any(axis=0), totals, self.latest)
        if log_point["position"] > self.task.protocol.tail_start:
            self.tail += totals
        if log_point["point"] >= 0:
            self.means[:, log_point["point"]] = _means(self.since_point)
            self.since_point[:] = 0
        self.passed += 1

    def _empty_registers(self, population: DevicePopulation) -> Array:
        """Return their totals. Left to run on, an early error or NaN would swamp all that came after it."""
        program = self.task.program
        words = population.written("registers").copy()
        registers = words.view(program.registers.dtype)
        totals = np.empty_like(self.tail)
        for place in range(len(program.logs)):
            for row, name in enumerate((sum_register(place), count_register(place))):
                totals[row, place] = registers[name]
                registers[name] = 0
        population.overwrite("registers", words)
        return totals

    @property
    def names(self) -> list[str]:
        return [log_metric(name).name for name in self.task.program.logs]

    def metrics(self, has_diverged: Array) -> dict[str, Array]:
        totals = self.tail
        if self.task.values.network:  # whose updates may be so far apart that the last tenth has none
            totals = np.where(self.tail[1].any(axis=0), self.tail, self.latest)
        means = np.where(has_diverged, np.float32(np.nan), _means(totals))
        return dict(zip(self.names, means, strict=True))

    def curves(self, has_diverged: Array) -> dict[str, Curve]:
        x = self.task.protocol.curve_x("online")
        means = np.where(has_diverged, np.float32(np.nan), self.means)
        curves = {}
        for name, values in zip(self.names, means, strict=True):
            curves[name] = curve_over_seeds(x, values.T.reshape(-1, len(self.task.streams), len(x)))
        return curves


def _means(totals: Array) -> Array:
    """Return sums over counts, which are NaN where there was no call, or the mean is not finite."""
    sums, counts = totals
    with np.errstate(all="ignore"):
        means = (sums / counts).astype(np.float32)
    return np.where(np.isfinite(means), means, np.float32(np.nan))
