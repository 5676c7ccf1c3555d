"""What each core offers the training loop."""

from abc import ABC, abstractmethod
from collections.abc import Mapping

from gpu_core.validation import Array


class CorePopulation(ABC):
    """Agents under way on one core."""

    first_slice_steps: int  # safe for the slowest device of its kind
    fault: tuple[int, int] | None = None  # once a check in the user's code has failed: its site, and the agent
    statistics: Array | None = None  # of a stepped agent's NormalizeObservation, when it was last scored

    @abstractmethod
    def advance(self, log_goal: int, allowance: int) -> tuple[int, int]:
        """Train toward a log point. Returns how many agents have further to go, and how far in all."""

    @abstractmethod
    def score(self, point: int) -> None:
        """Write a point of each agent's greedy curve."""

    @abstractmethod
    def greedy_scores(self, point: int) -> Array:
        """[agent]: what `score` wrote."""

    @abstractmethod
    def measure(self, points: int) -> tuple[Array, Array, Array]:
        """After so many scorings: [metric, agent] in the order of MEASURES, [steps or episodes, agent], the flags."""

    @abstractmethod
    def reduce_curves(self) -> Array:
        """[count, mean or standard deviation over the seeds, setting, point]."""

    @abstractmethod
    def written(self, name: str) -> Array:
        """One of the job's arrays that training writes, on the host."""

    @abstractmethod
    def memory(self, agents: int) -> Array:
        """The tables of the first agents, on the host."""

    @abstractmethod
    def save(self) -> dict[str, Array]:
        """A copy of all that training has written."""

    @abstractmethod
    def restore(self, state: Mapping[str, Array]) -> None:
        pass
