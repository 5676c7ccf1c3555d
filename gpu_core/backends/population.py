"""What each device offers the training loop."""

from abc import ABC, abstractmethod
from collections.abc import Mapping

import numpy as np

from gpu_core.agents.environment import Host
from gpu_core.agents.scoring import CompiledScoring
from gpu_core.agents.task import Task
from gpu_core.backends.job import first_registers_of
from gpu_core.compiler.ir import Site
from gpu_core.validation import Array


class DevicePopulation(ABC):
    """A task's agents, under way on one device."""

    task: Task
    host: Host
    first_slice_updates: int  # safe for the slowest device of its kind
    chunk_steps: int  # the fewest that an agent takes in a slice, in each copy of its environment
    fault: tuple[int, int] | None  # once a check in the user's code has failed: its site's number, and the agent
    _failed_in_scoring = False

    @abstractmethod
    def advance(self, log_goal: int, allowance: int) -> tuple[int, int]:
        """Train toward a log point, for so many chunks. Return how many agents have further to go, and how far."""

    def score(self, point: int) -> None:
        """Write a point of each agent's greedy curve."""
        if self.task.program.writes_policy:
            self._write_policies()
        if not self.fault:
            self._score(point)
            self._failed_in_scoring = self.fault is not None

    @property
    def failed_check(self) -> Site:
        """Return the site of the fault. Scoring numbers its own, since it may play another environment."""
        assert self.fault
        number, _ = self.fault
        scoring = self.task.scoring
        if self._failed_in_scoring and isinstance(scoring, CompiledScoring):
            return scoring.sites[number - 1]
        return self.task.program.sites[number - 1]

    @abstractmethod
    def _write_policies(self) -> None:
        pass

    @abstractmethod
    def _score(self, point: int) -> None:
        pass

    @abstractmethod
    def greedy_scores(self, point: int) -> Array:
        """Return what `score` wrote, for each agent."""

    @abstractmethod
    def measure(self, points: int) -> tuple[Array, Array, Array]:
        """After so many scorings, return [one of metrics.FORMULAS, agent], [steps or episodes, agent] and the flags."""

    @abstractmethod
    def reduce_curves(self) -> Array:
        """Return [count, mean or standard deviation over the seeds, setting, point]."""

    @abstractmethod
    def written(self, name: str) -> Array:
        """Return one of the job's arrays that training writes, on the host."""

    @abstractmethod
    def overwrite(self, name: str, array: Array) -> None:
        """Replace one of those."""

    @abstractmethod
    def memory(self, agents: int) -> Array:
        """Return the memory of the first agents, on the host."""

    @abstractmethod
    def _read_state(self) -> dict[str, Array]:
        pass

    @abstractmethod
    def _write_state(self, state: Mapping[str, Array]) -> None:
        pass

    def save(self) -> dict[str, Array]:
        """Return a copy of all that training has written."""
        return self._read_state() | {"first_registers": first_registers_of(self.task).view(np.uint64)}

    def restore(self, state: Mapping[str, Array]) -> None:
        """Go on from a saved state. Registers hold the parameters too, so those that have changed since are set."""
        task = self.task
        now = first_registers_of(task)
        before = state["first_registers"].view(now.dtype)
        registers = state["registers"].copy().view(now.dtype).reshape(-1, len(task.streams))
        for name in task.program.columns:
            changed = before[name] != now[name]
            registers[name][changed] = now[name][changed, None]
        self._write_state({**state, "registers": registers.ravel().view(np.uint64)})
        self.host.restore(state)
