"""What a network needs of an environment."""

from abc import ABC, abstractmethod
from typing import Any

from gpu_core.agents.allocator import Allocator, EnvironmentShape
from gpu_core.agents.values.network.architecture import Inputs
from gpu_core.compiler.frontend.values import Array, Instance
from gpu_core.learners.declarations import Component


class Observer(Component):
    """Turns states into inputs. An observation is a few words of 32 bits, as a replay buffer keeps it."""

    def observation(self, state: int) -> Any:
        """Return the observation of the state that the environment is in."""
        raise NotImplementedError

    def input(self, observation: Any, at: int) -> Any:
        raise NotImplementedError

    def is_choice(self, at: int) -> Any:
        """Tell whether an input is one of a choice's, which are one-hot."""
        return False

    def bounds(self, at: int) -> tuple[Any, Any]:
        """Return the ends of an input's range. One that is not to be scaled has -1 and 1."""
        raise NotImplementedError

    def is_legal(self, observation: Any, action: int) -> Any:
        raise NotImplementedError


class ObservedShape(EnvironmentShape, ABC):
    """The shape of an environment that a network observes."""

    @property
    @abstractmethod
    def inputs(self) -> Inputs:
        pass

    @property
    @abstractmethod
    def observation_words(self) -> int:
        pass

    @property
    def q_words(self) -> int:
        """Return the size of the table that the network's values are written into for scoring, or 0 for none."""
        return 0

    @abstractmethod
    def observer(self, allocator: Allocator, observations: Array) -> tuple[Instance, Array | None]:
        """Lay out the environment. Return its `Observer`, and that table."""
