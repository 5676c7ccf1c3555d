"""One environment of a sweep, with how it is trained and scored."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from analysis.format import Folder
from analysis.policy import Policy
from analysis.statistics import Estimate
from analysis.wording import counted, in_sentences, warning
from gpu_core.engine import Protocol, Task, make_task, may_lengthen
from gpu_core.parameters import Columns, count_settings
from gpu_core.validation import Array

Warnings = Iterator[dict[str, str]]
COSTLY_SCORING = 10**9  # sampled steps in a whole sweep: seconds, where they are compiled
MOST_KEPT_TABLES, MOST_KEPT_NUMBERS = 64, 2**22


class Review(NamedTuple):
    """Of the winner's agents."""

    warnings: list[dict[str, str]]
    picture: dict[str, Array]  # what the report needs beside their Q-tables
    facts: Mapping[str, Any] = {}  # for the summary


class Baseline(NamedTuple):
    score: Estimate
    behaviour: Any  # what its kind of environment needs to compare it with another policy
    share_cut: float = 0  # of its sampled episodes, by the horizon


class Chosen(NamedTuple):
    """The best of a winner's agents."""

    policy: Policy | None  # None where none that acts rightly can be saved
    seed: int
    score: Estimate
    warnings: Sequence[dict[str, str]] = ()


class Comparison(NamedTuple):
    """Of the chosen policy with the optimal one, where that is known, and with each baseline."""

    facts: dict[str, Any]  # for the summary
    states: pd.DataFrame  # a row for each state or observation, the most telling first


class Agent(NamedTuple):
    """The one whose policy is saved for a winner."""

    parameters: Mapping[str, Any]
    q: Array


@dataclass(frozen=True)
class Environment(ABC):
    loaded: Any  # a Table, a Simulator or a Game
    protocol: Protocol
    baselines: dict[str, Baseline] = field(default_factory=dict)
    has_own_horizon: bool = True
    default_protocol: Protocol | None = None  # where `protocol` has a longer horizon than the default

    @property
    def name(self) -> str:
        return self.loaded.name

    @property
    def players(self) -> int:
        return 1

    @property
    def title(self) -> str:
        return in_sentences(self.name)

    @property
    @abstractmethod
    def random_length(self) -> float:
        """Of the random policy's episodes."""

    @property
    def agent_seconds(self) -> tuple[float, float]:
        """The least and the most that one agent should take in Python; 0 where its steps are compiled."""
        return 0, 0

    def described(self) -> dict[str, Any]:
        loaded, protocol = self.loaded, self.protocol
        return {
            **{name: getattr(loaded, name) for name in ("name", "kind", "actions", "time_limit")},
            "table": loaded.digest,
            **{name: getattr(protocol, name) for name in ("eval_gamma", "eval_horizon", "eval_episodes")},
            "baselines": {name: each.score.interval()._asdict() for name, each in self.baselines.items()},
        }

    @abstractmethod
    def lines(self, columns: Columns) -> list[str]:
        """For the plan."""

    @abstractmethod
    def plan_warnings(self, columns: Columns, agents: int, has_own_horizon: bool) -> Warnings:
        """Before training, for what a sweep can get wrong without being invalid."""

    @abstractmethod
    def review(
        self, parameters: Mapping[str, Any], agents: Callable[[str], Array], q_tables: Array, has_own_horizon: bool
    ) -> Review:
        """`agents` gives a column of the winner's agents, [1, seed]."""

    @abstractmethod
    def table_size(self, columns: Columns) -> int:
        """The numbers in a Q-table of the first setting, or more where reviewing one costs more."""

    def kept_tables(self, columns: Columns) -> int:
        """How many of the winner's Q-tables are kept, if it has so many seeds."""
        return max(1, min(MOST_KEPT_TABLES, MOST_KEPT_NUMBERS // self.table_size(columns)))

    @abstractmethod
    def save(self, folder: Folder, index: int) -> None:
        pass

    @abstractmethod
    def save_policy(self, place: Path, q: Array, parameters: Mapping[str, Any]) -> None:
        pass

    @abstractmethod
    def score_baseline(self, policy: Any, name: str) -> Baseline:
        """Raises InputError where it is no policy for this environment."""

    def choose_policy(self, parameters: Mapping[str, Any], q_tables: Array, scores: Array) -> Chosen | None:
        """`scores` are the agents' greedy returns in the sweep. None where there is no policy to deploy."""
        return None

    def compare(self, parameters: Mapping[str, Any], q: Array) -> Comparison:
        """`q` is the chosen agent's."""
        raise NotImplementedError

    def in_own_copy(self, parameters: Mapping[str, Any], columns: Columns, phase: str, seed: int) -> dict[str, Any]:
        """Facts for the summary, where that agent scores otherwise in the copy that it trained in."""
        return {}

    @property
    def has_class_to_compare(self) -> bool:
        """Whether agents train on something that was derived from a Python class, and not on the class itself."""
        return False

    def audit(self, agents: Sequence[Agent], steps: int, seconds: float) -> dict[str, Any] | None:
        """Play their policies in that class for about so many steps. Raises Disagreement where it does otherwise.

        Returns the `audit` of the environment's summary, which is None where there is no class to compare with.
        """
        return None

    @property
    def longest_episode(self) -> int:
        """That is trained on to its end, or scored."""
        return max(self.protocol.eval_horizon, self.loaded.time_limit or 0)

    def save_other_policies(self, place: Path) -> None:  # noqa: B027
        """Those that are known without training."""

    def may_be_cut(self, has_own_horizon: bool) -> bool:
        """Whether only a horizon that the user did not choose ends the scoring of a long episode."""
        return not has_own_horizon and self.loaded.time_limit is None and self.protocol.eval_gamma == 1

    @property
    def may_lengthen(self) -> bool:
        """Whether the episodes of a baseline or a winner can make its horizon longer."""
        return not self.has_own_horizon and may_lengthen(self.loaded, self.protocol, None)

    def horizon_warning(self, share: float, whose: str) -> dict[str, str]:
        return warning(
            "horizon_cuts",
            f"{share:.0%} of the episodes of {whose} on {self.title} were not found to end. The score of a policy that "
            f"never ends depends on the {self.protocol.eval_horizon:,} steps at which it is cut. Give env.time_limit, "
            "eval_horizon, or eval_gamma below 1.",
        )

    def task(self, columns: Columns, seeds: int) -> Task:
        """For sizing only: the streams are blank."""
        return make_task(self.loaded, self.protocol, columns, np.zeros(seeds))

    def span(self, unit: str) -> float:
        """The budget in a schedule's unit, if episodes last as long as the random policy's."""
        protocol = self.protocol
        if protocol.unit == f"{unit}s":
            return protocol.budget
        return protocol.budget * self.random_length if unit == "step" else protocol.budget / self.random_length

    def scoring_words(self) -> str:
        limit, protocol = self.loaded.time_limit, self.protocol
        words = f"time limit {limit:,}" if limit else "no time limit"
        words += f", scored over {protocol.eval_horizon:,} steps" * (protocol.eval_horizon != limit)
        words += " or more if the winner needs them" * self.may_lengthen
        words += f", discounted by {protocol.eval_gamma:.12g}" * (protocol.eval_gamma < 1)
        return words + (
            f", each score sampled from {counted(episodes, 'episode')}" if (episodes := protocol.eval_episodes) else ""
        )

    def packing_order(self, columns: Columns) -> Array:
        """An order of the settings in which those that train for about as long are together."""
        return np.arange(count_settings(columns))

    def sampling_cost(self, agents: int, episode_length: float) -> Warnings:
        """`episode_length` is about the most that a scored episode should take."""
        protocol = self.protocol
        length = min(episode_length, protocol.eval_horizon)
        steps = protocol.eval_points * (protocol.eval_episodes or 0) * length
        share = steps / self.span("step")
        is_slow = steps * agents > COSTLY_SCORING or self.agent_seconds[1] * agents > 60
        if share >= 10 or (share > 1 and is_slow):
            yield warning(
                "scoring_cost",
                f"scoring on {self.name} may cost {share:,.1f} times as much as training, if episodes last "
                f"{length:,.0f} steps. Lower eval_points ({protocol.eval_points}) or eval_episodes "
                f"({protocol.eval_episodes:,}).",
            )
