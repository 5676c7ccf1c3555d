"""What tuning and scoring need of a way to play a rule, and the way that Python plays it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from gpu_core.environments.rules import Rule
from gpu_core.environments.simulators.following import long_episodes_of
from gpu_core.environments.simulators.given_policies import Played, Playing, default_scorings, play_given
from gpu_core.environments.simulators.simulator import Simulator
from gpu_core.validation import Array


class NotCompiled(Exception):
    """The rule must be played in Python. The message says why."""


class Tried(NamedTuple):
    """How some candidates did on the same episodes."""

    means: dict[str, Array]  # each one's, of each metric
    steps: Array  # that each took

    @classmethod
    def of(cls, metrics: Sequence[Mapping[str, float]], steps: Sequence[int]) -> "Tried":
        """Join the means of each candidate."""
        means = {name: np.array([own[name] for own in metrics]) for name in metrics[0]}
        return cls(means, np.array(steps))


def means_of(metrics: Mapping[str, Array]) -> dict[str, float]:
    return {name: values.mean() for name, values in metrics.items()}


class Effort(NamedTuple):
    """The steps that tuning takes. They count work and not time, so that every machine finds the same."""

    steps_each: int  # on average, of all the candidates,
    most_steps: int  # unless together they would take more
    finalists: int
    finalist_steps: int  # on average
    leader_steps: int  # the fewest of the one that is chosen


@dataclass
class RulePlayer(ABC):
    """Plays a rule's candidates as agents are scored. `name` is what messages call the rule."""

    simulator: Simulator
    rule: Rule
    name: str
    playing: Playing

    effort: ClassVar[Effort]

    @abstractmethod
    def compare(self, candidates: Sequence[int], luck: int, scorings: int) -> Tried:
        """Score each candidate on the same episodes, which `luck` chooses."""

    @abstractmethod
    def measure(self, candidate: int, seeds: int) -> Played:
        """Score one on episodes that no comparison has, for setting beside the mean of so many agents."""

    @abstractmethod
    def long_lengths(self, candidate: int, scorings: int) -> list[int]:
        """Return the lengths of some of the measured episodes that end, but only after the horizon."""

    def play_in_python(self, candidate: int, playing: Playing, scorings: int) -> Played:
        name = self.rule.name_of(candidate, self.name)
        return play_given(self.simulator, self.rule.policy_of(candidate), name, playing, scorings)


class PythonRulePlayer(RulePlayer):
    effort = Effort(steps_each=20_000, most_steps=1_000_000, finalists=4, finalist_steps=50_000, leader_steps=0)

    def compare(self, candidates: Sequence[int], luck: int, scorings: int) -> Tried:
        means = []
        steps = []
        for candidate in candidates:
            played = self.play_in_python(candidate, self.playing._replace(luck=luck), scorings)
            means.append(means_of(played.metrics(self.simulator)))
            steps.append(played.step_count)
        return Tried.of(means, steps)

    def measure(self, candidate: int, seeds: int) -> Played:
        return self.play_in_python(candidate, self.playing, default_scorings(self.simulator, self.playing))

    def long_lengths(self, candidate: int, scorings: int) -> list[int]:
        return long_episodes_of(self.simulator, self.rule.policy_of(candidate), self.name, self.playing, scorings)
