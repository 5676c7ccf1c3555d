"""Finding a rule's best candidate in a simulator. All are tried on common episodes, and the best few on more."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from gpu_core.environments.simulators.given_policies import MEASURING
from gpu_core.environments.simulators.rules.player import RulePlayer, Tried
from gpu_core.validation import Array

FIRST_ROUND = MEASURING + 1  # the luck of each round
SECOND_ROUND = MEASURING + 2
SPARE = 1.1  # so that a round whose episodes vary in length is seldom played a third time


# From each metric's mean for some candidates, to how far each is from keeping the sweep's constraints.
Violations = Callable[[Mapping[str, Array]], Array]


def unconstrained(means: Mapping[str, Array]) -> Array:
    return np.zeros(len(means["greedy_return"]))


class Objective(NamedTuple):
    """The metric of scored episodes by which one of several policies is chosen."""

    metric: str = "greedy_return"
    more_is_better: bool = True

    def scores(self, means: Mapping[str, Array]) -> Array:
        """Return the policies' means of the metric, with the sign that makes more better."""
        return means[self.metric] if self.more_is_better else -means[self.metric]

    def best_first(self, means: Mapping[str, Array], violations: Array) -> Array:
        """Order policies by their violations, and then by the metric. Many may lose no sale, so return breaks a tie."""
        return np.lexsort((-means["greedy_return"], -self.scores(means), violations))


BY_RETURN = Objective()


class Tuning(NamedTuple):
    best: int
    scores: Array  # of every candidate in the first round, by the objective
    violations: Array  # of the same


def tune(player: RulePlayer, violations: Violations = unconstrained, objective: Objective = BY_RETURN) -> Tuning:
    """Choose the candidate of the least violation, and then the best by the objective. Of ties, it is the first."""
    count = player.rule.count
    if count == 1:
        return Tuning(0, np.zeros(1), np.zeros(1))
    effort = player.effort
    steps_each = min(effort.steps_each, effort.most_steps // count)

    def best_first(tried: Tried) -> Array:
        return objective.best_first(tried.means, violations(tried.means))

    def first_shortfall(tried: Tried) -> float:
        return steps_each / tried.steps.mean()

    def second_shortfall(tried: Tried) -> float:
        leader = best_first(tried)[0]
        return max(effort.finalist_steps / tried.steps.mean(), effort.leader_steps / tried.steps[leader])

    first = _play_round(player, range(count), FIRST_ROUND, steps_each, first_shortfall)
    finalists = sorted(best_first(first)[: effort.finalists].tolist())
    second = _play_round(player, finalists, SECOND_ROUND, effort.finalist_steps, second_shortfall)
    return Tuning(finalists[best_first(second)[0]], objective.scores(first.means), violations(first.means))


def _play_round(
    player: RulePlayer, candidates: Sequence[int], luck: int, steps: int, shortfall: Callable[[Tried], float]
) -> Tried:
    """Return how the candidates did. Where episodes end before the horizon, they are played again with more.

    `shortfall` gives how many times more steps are wanted than were taken.
    """
    playing = player.playing
    scorings = max(1, math.ceil(steps / (playing.episodes * playing.horizon)))
    while True:
        tried = player.compare(candidates, luck, scorings)
        factor = shortfall(tried)
        if factor <= 1:
            return tried
        scorings = math.ceil(SPARE * factor * scorings)
