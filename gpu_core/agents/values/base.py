"""What each kind of values offers."""

from abc import ABC, abstractmethod
from collections.abc import Hashable
from typing import NamedTuple

from gpu_core.agents.allocator import Allocator
from gpu_core.agents.options import LearnerOptions
from gpu_core.agents.policies.sources import ScoredPolicy
from gpu_core.agents.program import Program
from gpu_core.agents.scoring import Scoring
from gpu_core.agents.values.network.layout import NetworkLayout
from gpu_core.agents.view import View
from gpu_core.compiler.frontend.values import Instance
from gpu_core.compiler.ir import Function
from gpu_core.learners.algorithms import Algorithm
from gpu_core.protocol import Protocol
from gpu_core.validation import Array


class LaidOut(NamedTuple):
    """An agent whose values and learner have been declared. Its experience adds to it."""

    allocator: Allocator
    agent: Instance  # a `loop.Agent`
    policy: ScoredPolicy


class Values(ABC):
    """What an agent learns, and its view of the environment. It serves the settings of one task."""

    view: View
    network: NetworkLayout | None = None  # for values that a team of threads works on, with a device's own products

    @property
    @abstractmethod
    def key(self) -> Hashable:
        """Return all that its code depends on, beside the learner's options."""

    @abstractmethod
    def lay_out(self, algorithm: Algorithm, options: LearnerOptions, is_summarised: bool) -> LaidOut:
        """Declare the values, the environment and the learner."""

    @abstractmethod
    def functions(self, laid_out: LaidOut) -> list[Function]:
        """Translate the functions of a program that belong to its values: `start_team` and `write_policy`."""

    def gains_by_summaries(self, algorithm: Algorithm, options: LearnerOptions, program: Program) -> bool:
        """Tell whether that program would be faster if it kept each row's best action at hand."""
        return False

    @abstractmethod
    def scoring(self, program: Program, protocol: Protocol) -> Scoring:
        pass

    @property
    @abstractmethod
    def q_shape(self) -> tuple[int, ...]:
        """Return the shape of one agent's exported values."""

    @abstractmethod
    def export_q(self, memory: Array, program: Program, q_init: Array) -> Array:
        """Return what is saved of each agent, as [agent, *q_shape]. `memory` is [agent, word]."""

    @abstractmethod
    def import_q(self, memory: Array, q: Array) -> None:
        """Put exported values back, so that they can be scored."""
