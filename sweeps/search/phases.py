"""From the plan to a winner: `search` narrows the field, `confirm` picks among the finalists, `final` measures."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from analysis import ranking
from analysis.intervals import Interval, defined_mean, mean_interval
from gpu_core.domains import Array
from gpu_core.metrics import DIVERGED, METRICS
from sweeps.plan import Plan
from sweeps.search import counts
from sweeps.search.tpe import search_by_tpe
from sweeps.settings import Settings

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
    faults: Array  # see ranking.faults_of
    rows: Array  # where each stood in the request


@dataclass(frozen=True)
class Outcome:
    requests: list[Request]  # what the outputs hold: no agent twice
    ranked: Settings  # the winner first
    search_scores: Interval  # in the order of `ranked`
    confirm_scores: Interval | None  # of its first few
    headline: Request  # the agents that measure the first of `ranked`
    best: dict[str, Any] | None  # None where no setting can win
    ties: list[str]
    scales: list[ranking.Scale] | None


class Judge:
    """Turns agents into scores. With several environments, the first round fixes the scales."""

    def __init__(self, plan: Plan, evaluate: Evaluate) -> None:
        self.metric, self.evaluate = plan.sweep.metric, evaluate
        self.several = len(plan.environments) > 1
        self.scales: dict[str, list[ranking.Scale]] = {}
        # Scaled scores run from worst to best whatever the metric.
        self.sign = 1 if self.several or METRICS[self.metric].more_is_better else -1

    def _combined(self, agents: list[dict[str, Array]], name: str) -> Array:
        values = [each[name] for each in agents]
        if not self.several:
            return values[0]
        if name not in self.scales:
            self.scales[name] = [ranking.Scale.of(defined_mean(each), METRICS[name].more_is_better) for each in values]
        return ranking.combine(values, self.scales[name])

    def __call__(self, request: Request) -> Judged:
        agents = self.evaluate(request, tuple({self.metric, SPEED, "flags"}))
        scores = self._combined(agents, self.metric)
        faults = ranking.faults_of(scores, np.any([each["flags"] & DIVERGED for each in agents], axis=(0, 2)))
        speeds = defined_mean(self._combined(agents, SPEED))
        order = ranking.order_settings(self.sign * defined_mean(scores), speeds, faults)
        return Judged(request.settings[order], scores[order], faults[order], order)

    def for_tpe(self, settings: Settings, seeds: int) -> Array:
        judged = self(Request("search", settings, seeds))
        means = np.where(judged.faults > 0, -np.inf, self.sign * defined_mean(judged.scores))
        return means[np.argsort(judged.rows)]


def _narrow(plan: Plan, judge: Judge) -> list[tuple[Request, Judged]]:
    """The settings by the rung at which they left, the last rung first."""
    sweep, settings = plan.sweep, plan.settings
    if sweep.method == "tpe":
        settings = search_by_tpe(sweep, lambda new: judge.for_tpe(new, counts.rungs(sweep, 1)[0].seeds))
    ladder, groups = counts.rungs(sweep, len(settings)), []
    for rung, above in zip(ladder, [*ladder[1:], counts.Rung(0, 0)], strict=True):
        judged = judge(Request("search", settings, rung.seeds))
        # Survivors must be as sound as the best, or one that diverged could outrank one that did not.
        kept = min(above.settings, int((judged.faults == judged.faults[0]).sum()))
        if kept < len(settings):
            leaving = Judged(*(each[kept:] for each in judged))  # type: ignore[arg-type]
            groups.append((Request("search", settings[np.sort(leaving.rows)], rung.seeds), leaving))
        settings = judged.settings[:kept]
    return groups[::-1]


def search(plan: Plan, evaluate: Evaluate) -> Outcome:
    judge = Judge(plan, evaluate)
    groups = _narrow(plan, judge)
    requests = [request for request, _ in groups]
    faults = np.concatenate([judged.faults for _, judged in groups])
    order = np.argsort(faults, kind="stable")
    ranked, faults = Settings.union([judged.settings for _, judged in groups])[order], faults[order]
    intervals = np.hstack([np.array(mean_interval(judged.scores)) for _, judged in groups])[:, order]
    deciding = next(judged for _, judged in groups if judged.settings.ids[0] == ranked.ids[0])
    headline = Request("search", ranked[:1], deciding.scores.shape[1])

    confirmation, confirm_scores = counts.confirmation(plan.sweep, plan.setting_count), None
    top = confirmation.top if confirmation else counts.DEFAULTS["top"]
    if confirmation and confirmation.seeds and _can_win(deciding):
        finalists = ranked[: min(top, int((faults == faults[0]).sum()))]
        requests.append(Request("confirm", finalists, confirmation.seeds))
        deciding = judge(requests[-1])
        order = np.arange(len(ranked))
        order[: len(finalists)] = deciding.rows
        ranked, intervals, confirm_scores = ranked[order], intervals[:, order], mean_interval(deciding.scores)
        headline = Request("confirm", ranked[:1], confirmation.seeds)

    best: dict[str, Any] | None = None
    ties = []
    if _can_win(deciding):
        if confirmation:
            requests.append(headline := Request("final", ranked[:1], confirmation.final_seeds))
        best = {"setting": ranked[:1].names()[0], "parameters": ranked.parameters(0), "phase": headline.phase}
        best |= _ends(judge(headline).scores[0]) | {"seeds": headline.seeds, "search_mean": float(intervals[0, 0])}
        best["environments"] = [
            {"name": environment.table.name, **_ends(agents[judge.metric][0])}
            for environment, agents in zip(plan.environments, evaluate(headline, (judge.metric,)), strict=True)
        ]
        tied = ranking.tied_with_first(deciding.scores[:top]) & (deciding.faults[1:top] == deciding.faults[0])
        ties = deciding.settings[1:top][tied].names()
    scales = judge.scales.get(judge.metric)
    return Outcome(requests, ranked, Interval(*intervals), confirm_scores, headline, best, ties, scales)


def _can_win(judged: Judged) -> bool:
    return bool(judged.faults[0] < ranking.HAS_DIVERGED and not np.isnan(judged.scores[0]).all())


def _ends(scores: Array) -> dict[str, float]:
    return {name: float(value) for name, value in mean_interval(scores)._asdict().items()}
