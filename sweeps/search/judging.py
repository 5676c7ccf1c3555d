"""Asking for agents, and turning them into settings' scores."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from analysis import statistics
from analysis.statistics import References, defined_mean
from gpu_core.metrics import DIVERGED
from gpu_core.validation import Array
from sweeps.search.settings import Settings
from sweeps.search.space import SearchOptions

SPEED = "mean_greedy_return"


@dataclass(frozen=True)
class Request:
    """Seeds 0 to `seeds` − 1 of a phase, for these settings, in every environment."""

    phase: str
    settings: Settings
    seeds: int


# Trains what the folder lacks. Gives, for each environment, the named columns shaped [setting, seed].
Evaluate = Callable[[Request, tuple[str, ...]], list[dict[str, Array]]]


class Judged(NamedTuple):
    """A round's settings, best first."""

    settings: Settings
    scores: Array  # [setting, seed]: the metric, or its scaled mean over several environments
    faults: Array  # see statistics.faults_of
    rows: Array  # where each stood in the request

    def only(self, is_kept: Array) -> "Judged":
        return Judged(self.settings[is_kept], self.scores[is_kept], self.faults[is_kept], self.rows[is_kept])


class Judge:
    """Turns agents into scores. With several environments, the first round fixes the scales.

    `references` has each environment's, where the scales are to go by those and not by percentiles.
    """

    def __init__(
        self,
        sweep: SearchOptions,
        environments: int,
        evaluate: Evaluate,
        references: Sequence[References] | None = None,
    ) -> None:
        self.references: Sequence[References | None] = references or [None] * environments
        self.sweep = sweep
        self.metric = sweep.metric
        self.evaluate = evaluate
        self.several = environments > 1
        self.scales: dict[str, list[statistics.Scale]] = {}
        # Scaled scores run from worst to best whatever the metric.
        self.sign = 1 if self.several or sweep.more_is_better else -1

    def _combined(self, agents: list[dict[str, Array]], name: str) -> Array:
        values = [columns[name] for columns in agents]
        if not self.several:
            return values[0]
        if name not in self.scales:
            more_is_better = name == SPEED or self.sweep.more_is_better
            self.scales[name] = [
                statistics.Scale.chosen(defined_mean(scores), more_is_better, references)
                for scores, references in zip(values, self.references, strict=True)
            ]
        # With nothing to tell them apart, all settings are level, and one still wins.
        return statistics.combine(values, self.scales[name]) if self.has_scale(name) else np.zeros(values[0].shape)

    def has_scale(self, name: str) -> bool:
        return not self.several or any(scale.has_weight for scale in self.scales[name])

    def _violations(self, agents: dict[str, Array]) -> Array | float:
        """Return how far each setting's means in one environment are from keeping the constraints."""
        constraints = self.sweep.constraints
        if not constraints:
            return 0.0
        return statistics.violations(constraints, {name: defined_mean(agents[name]) for name in constraints})

    def __call__(self, request: Request) -> Judged:
        agents = self.evaluate(request, tuple({self.metric, SPEED, "flags", *self.sweep.constraints}))
        scores = self._combined(agents, self.metric)
        diverged = np.any([columns["flags"] & DIVERGED for columns in agents], axis=(0, 2))
        violations = sum(self._violations(columns) for columns in agents)
        faults = statistics.faults_of(scores, diverged, violations)
        speeds = defined_mean(self._combined(agents, SPEED))
        order = statistics.order_settings(self.sign * defined_mean(scores), speeds, faults, violations)
        return Judged(request.settings[order], scores[order], faults[order], order)

    def for_searcher(self, settings: Settings, seeds: int) -> Array:
        judged = self(Request("search", settings, seeds))
        means = np.where(judged.faults > 0, -np.inf, self.sign * defined_mean(judged.scores))
        return means[np.argsort(judged.rows)]

    def in_environment(self, index: int | None) -> "Judge":
        """Return a judge who goes by the unscaled score in one environment. For None, that is this judge."""
        if index is None:
            return self
        return Judge(self.sweep, 1, lambda request, names: [self.evaluate(request, names)[index]])
