"""What each kind of experience offers."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

from gpu_core.agents.options import LearnerOptions
from gpu_core.agents.packed_table import PackedTable
from gpu_core.agents.records import CHUNK
from gpu_core.agents.values.base import LaidOut
from gpu_core.compiler.frontend.values import Instance
from gpu_core.compiler.ir import INT, Function, Variable
from gpu_core.learners.algorithms import Algorithm
from gpu_core.parameters import Columns
from gpu_core.protocol import Protocol

STEP = Variable("step", INT)


class Stepper(NamedTuple):
    """The object whose methods `start` and `step` are the program's `start` and `take_step`."""

    instance: Instance
    translate_callees: Callable[[], list[Function]] = list  # the functions that its step calls by their names


class Experience(ABC):
    """Which transitions an agent learns from, and when. Each is a frozen dataclass, for a program's key."""

    allows_summaries = False  # whether every write to Q is the learner's own
    keeps_totals = False  # whether the program counts steps and returns itself: see records.CHUNK_STATE
    width = 1  # about how many plain agents' room on a device one agent fills

    @property
    def chunk_steps(self) -> int:
        """Return how many steps a device takes at least, once it has taken an agent up."""
        return CHUNK

    @property
    def copies(self) -> int:
        """Return how many copies of the environment each step advances."""
        return 1

    def more_bytes(self, options: LearnerOptions) -> int:
        """Return the room that a device may need for one agent, beside what its program declares."""
        return 0

    def check(self, algorithm: Algorithm, options: LearnerOptions) -> None:  # noqa: B027
        """Refuse a learner that cannot learn in this way."""

    def constants(self, table: PackedTable | None, time_limit: int | None, protocol: Protocol) -> dict[str, float]:
        """Return numbers that its registers start at, by column. With a space in its name, none can be a parameter."""
        return {}

    @abstractmethod
    def lay_out(self, laid_out: LaidOut, options: LearnerOptions) -> Stepper:
        """Declare what it keeps."""

    @abstractmethod
    def updates_per_step(self, columns: Columns, online_updates: int) -> int:
        """Return about the most that one copy's step costs, given what it would if learned from at once."""
