"""What each kind of environment offers as a part of an agent."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, ClassVar, NamedTuple, Self

from gpu_core.agents.composing import Parts, program_for
from gpu_core.agents.packed_table import PackedTable
from gpu_core.agents.program import Program
from gpu_core.agents.trained_in import training_environment
from gpu_core.agents.view import TabularView, View
from gpu_core.errors import InputError
from gpu_core.metrics import Metric
from gpu_core.parameters import Columns
from gpu_core.protocol import Protocol
from gpu_core.validation import Array


class Workload(NamedTuple):
    """What a step is like, so that a device can size and place its work. Nothing here affects a result."""

    computes: bool  # it is a chain of arithmetic, and not a few look-ups
    searches: bool = False  # for its outcome, among the inputs
    hot_inputs: tuple[str, ...] = ()  # which every step reads, the widest type first
    width: int = 1  # about how many plain agents' room on a device one agent fills


class Host:
    """The part of an environment that runs in Python while agents train. Most have none."""

    callback: Any = None  # which compiled code calls

    def raise_failure(self, site: int) -> None:
        """Raise whatever went wrong in Python. `site` is where compiled code has stopped, or 0."""

    def scoring(self) -> AbstractContextManager[Any]:
        return nullcontext()

    def with_statistics(self, q: Array) -> Array:
        """Return an agent's exported values, with whatever else its policy needs."""
        return q

    def restore(self, state: Mapping[str, Array]) -> None:
        pass


class EnvironmentPart(ABC):
    """An environment as a part of the agents of one task.

    Attributes:
        env: Where they train.
        scored_env: Where they are scored, which as a rule is the same.
    """

    noun: ClassVar[str]  # as a message names the kind
    input_names: ClassVar[tuple[str, ...]] = ()  # of the arrays that its compiled code may read
    # Whether an agent that has diverged stops. It has no score, and might take the longest episodes that there are.
    stops_on_overflow: ClassVar[bool] = True

    def __init__(self, env: Any, protocol: Protocol, columns: Columns) -> None:
        self.env = training_environment(env, columns)
        self.scored_env = env
        self.protocol = protocol
        self.columns = columns

    def check(self) -> None:
        """Refuse the settings that this environment cannot take."""
        self.refuse_encodings()
        self.refuse_players()

    def refuse_encodings(self) -> None:
        for name in ("bins", "tilings"):
            if self._is_given(name):
                raise InputError(
                    f"{name} is given, but env {self.env.name} is {self.noun}, which has a row for each state."
                )

    def refuse_players(self) -> None:
        for name, declaration in self.columns.declared.items():
            if declaration.player or (name in ("q_start", "stable_steps") and self._is_given(name)):
                raise InputError(f"{name} is given, but it is for games, and env {self.env.name} is {self.noun}.")

    def _is_given(self, name: str) -> bool:
        return bool((self.columns[name] != self.columns.declared[name].default).any())

    @property
    def players(self) -> Sequence[Columns]:
        """Return the settings of each of an agent's learners."""
        return [self.columns]

    @property
    def has_episodes(self) -> bool:
        """Tell whether episodes can end. If not, schedules count steps."""
        return True

    @property
    def table(self) -> PackedTable | None:
        """Return every outcome, where they are listed."""
        return None

    @property
    @abstractmethod
    def largest_reward(self) -> float:
        """Return a bound on the size of any reward."""

    @property
    @abstractmethod
    def workload(self) -> Workload:
        pass

    def updates_per_step(self, learners_updates: int, program: Program) -> int:
        """Return about the most that a step costs, given what its learners' rules do."""
        return learners_updates

    @abstractmethod
    def as_states(self) -> TabularView:
        pass

    @abstractmethod
    def as_observations(self) -> View:
        """Return the view for a network, whose one shape is an `ObservedShape`."""

    def with_state_numbers(self) -> Self:
        """Return the part in which a state's row is its own number, for a rule that computes with states."""
        return self

    def input(self, name: str) -> Array:
        """Return one of the arrays in `input_names`, flat."""
        raise KeyError(name)

    def scoring_input(self, name: str) -> Array:
        """Return the same of the environment that scores."""
        return self.input(name)

    def compose(self, players: Sequence[Parts]) -> Program:
        [parts] = players
        return program_for(parts)

    @abstractmethod
    def table_for_checks(self, player: int) -> Any:
        """Return a `Table` on which one player's rule can be stepped twice from one state. Players count from 0."""

    # These are for an environment of which an agent learns statistics, as it does of normalised observations.

    def with_statistics(self, q: Array, memory: Array, program: Program) -> Array:
        """Return agents' exported values, with any statistics that their memory, [agent, word], holds."""
        return q

    def put_statistics(self, memory: Array, program: Program, statistics: Array) -> None:  # noqa: B027
        """Put statistics, [agent, number], back in memory."""

    # These are for an environment that is stepped in Python.

    def host(self) -> Host:
        return Host()

    def run(self, attempt: Callable[[], Iterator[None]], start_again: Callable[[], None]) -> Iterator[None]:
        """Go through the slices of an attempt at training, in whatever surroundings the environment needs."""
        return attempt()

    # And these for one that measures more than training does.

    @classmethod
    def metrics(cls, env: Any) -> list[Metric]:
        """Return the metrics that it adds in that environment."""
        return []

    def results(self, read: Callable[[str], Array], program: Program, has_diverged: Array) -> dict[str, Array]:
        """Return those metrics for each agent, and any other columns. `read` gives an array that training writes."""
        return {}
