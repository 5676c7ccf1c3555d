"""The questions that each kind of environment answers in its own way.

Each kind answers them in the `traits.py` of its folder, and `kinds.traits_of` picks among those. Nothing here can reach
a device, so a method that needs one is handed a callable.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from gpu_core.agents.environment import EnvironmentPart
from gpu_core.environments.tables.exact.solving import Solution
from gpu_core.environments.vector import VectorCopies, VectorDevice
from gpu_core.errors import InputError
from gpu_core.parameters import Columns
from gpu_core.protocol import Protocol
from gpu_core.validation import Array


class ScoringOptions(NamedTuple):
    """What the user said that bears on scoring. Each is None where it was not given."""

    episodes: int | None  # the budget, if it is in episodes
    eval_gamma: float | None
    eval_horizon: int | None
    eval_episodes: int | None


class ScoredOver(NamedTuple):
    """The discount of a score, the steps that it covers, and the episodes that are played for it."""

    gamma: float
    horizon: int
    episodes: int | None  # None where the score is exact


class Scoring(ABC):
    """Gives a protocol the defaults that depend on the environment."""

    @abstractmethod
    def resolve(self, options: ScoringOptions) -> ScoredOver:
        """Check the discount and the horizon, and fill in what was not given."""

    def adjust(self, protocol: Protocol, options: ScoringOptions) -> Protocol:
        """Return the protocol with whatever can be found only once the rest of it is known."""
        return protocol


class CutAgents(NamedTuple):
    """Some agents of one setting, whose last scores had episodes that the horizon cut.

    Attributes:
        q: Their tables, by agent.
        share: The share of all that setting's agents that had an episode cut.
        score: Scores tables by playing. It is given a protocol, the tables, and for each the number of the episodes
            that it meets. It returns a record for each, with `total`, `cut` and `longest_episode`.
    """

    q: Array
    share: float
    score: Callable[[Protocol, Array, Sequence[int]], Array]


class Horizons:
    """Says whether a default horizon is long enough for the episodes. As it stands, the default is never changed."""

    may_lengthen = False  # whether what agents learn can call for a longer horizon than the default

    @property
    def has_episodes(self) -> bool:
        """Whether there are episodes for a horizon to cut."""
        return True

    def needed_by(self, agents: CutAgents, protocol: Protocol) -> int | None:
        """Return the horizon that these agents need; None where 1% or fewer episodes are cut, or they do not end."""
        return None

    def who_never_ends(self, is_best_setting_cut: bool) -> str | None:
        """Name the policy, if any, whose episodes are still cut after training, so that the user is warned of it."""
        return "the best setting" if is_best_setting_cut else None


class Learning:
    """Says what agents may do in the environment, and what they keep of it. As it stands, there is nothing special."""

    def check_parameters(self, given: Mapping[str, Any], columns: Columns) -> None:
        """Refuse parameters that would do nothing here. `columns` are those that were `given`, with the defaults."""

    def check_can_be_saved(self) -> None:
        """Refuse a `Population`, if agents cannot be stopped and saved here."""

    def check_can_train_in_python(self) -> None:
        """Refuse `train_in_python`, if its agent cannot act here."""

    def running(self) -> AbstractContextManager[Any]:
        """Return the context in which the user's own class may be stepped."""
        return nullcontext()

    def with_more_room(self, error: InputError) -> Any:
        """Return the environment with more room for its integers or lists, if that would avoid the error; or None."""
        return None

    def split_statistics(self, q: Array) -> tuple[Array, Array]:
        """Return trained tables alone, and then what their agents learned of the observations, as [..., number]."""
        return q, np.zeros((*q.shape[:-2], 0))


class Pairing:
    """Says whether this environment's agents can be scored in another of its kind. As it stands, they cannot.

    The words of a refusal follow the other's name.
    """

    def as_seen(self, other: Any) -> Any:
        """Return the other as this one's agents see it, or refuse it."""
        raise InputError("cannot be used, since a game's players are scored by the play that they have settled into.")

    def refuse_other_spaces(self, other: Any) -> None:
        """Refuse one whose observations have other bounds, as well as one that `as_seen` would."""
        self.as_seen(other)


@dataclass(frozen=True)
class PolicyRequest:
    """How `evaluate` was asked to score a policy.

    Attributes:
        protocol_for: Makes the protocol for a horizon, or for the default one if it is given None.
        eval_horizon, eval_episodes: As the user gave them, or None.
        time_limit: The environment's.
    """

    protocol_for: Callable[[int | None], Protocol]
    eval_horizon: int | None
    eval_episodes: int | None
    time_limit: int | None

    @cached_property
    def protocol(self) -> Protocol:
        return self.protocol_for(self.eval_horizon)

    @property
    def plays_to_the_end(self) -> bool:
        """Whether nothing but the end of an episode limits its return."""
        return self.eval_horizon is None and self.time_limit is None and self.protocol.eval_gamma == 1


class PolicyScore(NamedTuple):
    score: float
    cut_at: int | None = None  # the horizon, where it cut episodes that were not found to end


class Evaluation(ABC):
    """Finds returns without training. A method that has no meaning here raises an `InputError` that says why."""

    @abstractmethod
    def evaluate(self, policy: Any, request: PolicyRequest) -> PolicyScore:
        """Score a policy that the user gives."""

    @abstractmethod
    def solve(self, eval_gamma: float | None, eval_horizon: int | None) -> Solution:
        """Find the optimal policy and its exact values."""


class Traits(NamedTuple):
    """One environment's answers.

    Attributes:
        part: What it is to an agent that trains in it.
        vector: Makes so many copies on a device, for a `VectorEnv`, or raises an `InputError` that says why not.
    """

    part: type[EnvironmentPart]
    scoring: Scoring
    horizons: Horizons
    learning: Learning
    evaluation: Evaluation
    vector: Callable[[int, VectorDevice], VectorCopies]
    pairing: Pairing = Pairing()


def no_exact_values(name: str, noun: str) -> str:
    """Word the refusal to solve an environment."""
    return f"env {name} is {noun}, which has no exact values. Only a table can be solved."
