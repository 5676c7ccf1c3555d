"""From settings to a winner: `search` narrows the field, `confirm` picks among the finalists, `final` measures."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from analysis import statistics
from analysis.statistics import Interval, defined_mean, mean_interval
from gpu_core.metrics import DIVERGED, METRICS
from gpu_core.validation import Array
from sweeps.search import counts
from sweeps.search.settings import Settings
from sweeps.search.space import SearchOptions
from sweeps.search.tpe import search_by_tpe
from sweeps.search.tune_searcher import SuggestionLog, search_by_searcher

SPEED = "mean_greedy_return"
MOST_CONTESTS = 4  # each but the last was won by a setting that then diverged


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


@dataclass(frozen=True)
class SearchResult:
    requests: list[Request]  # what the outputs hold: no agent twice
    ranked: Settings  # the winner first
    search_scores: Interval  # in the order of `ranked`
    confirm_scores: Interval | None  # the same, and NaN but for the finalists
    headline: Request  # the agents that measure the first of `ranked`
    best: dict[str, Any] | None  # None where no setting can win
    finalists: int  # the winner, and those that it was tested against
    ties: list[str]
    scales: list[statistics.Scale] | None


class Judge:
    """Turns agents into scores. With several environments, the first round fixes the scales."""

    def __init__(self, metric: str, environments: int, evaluate: Evaluate) -> None:
        self.metric, self.evaluate = metric, evaluate
        self.several = environments > 1
        self.scales: dict[str, list[statistics.Scale]] = {}
        # Scaled scores run from worst to best whatever the metric.
        self.sign = 1 if self.several or METRICS[self.metric].more_is_better else -1

    def _combined(self, agents: list[dict[str, Array]], name: str) -> Array:
        values = [each[name] for each in agents]
        if not self.several:
            return values[0]
        if name not in self.scales:
            self.scales[name] = [
                statistics.Scale.of(defined_mean(each), METRICS[name].more_is_better) for each in values
            ]
        # With nothing to tell them apart, all settings are level, and one still wins.
        return statistics.combine(values, self.scales[name]) if self.has_scale(name) else np.zeros(values[0].shape)

    def has_scale(self, name: str) -> bool:
        return not self.several or any(scale.has_weight for scale in self.scales[name])

    def __call__(self, request: Request) -> Judged:
        agents = self.evaluate(request, tuple({self.metric, SPEED, "flags"}))
        scores = self._combined(agents, self.metric)
        faults = statistics.faults_of(scores, np.any([each["flags"] & DIVERGED for each in agents], axis=(0, 2)))
        speeds = defined_mean(self._combined(agents, SPEED))
        order = statistics.order_settings(self.sign * defined_mean(scores), speeds, faults)
        return Judged(request.settings[order], scores[order], faults[order], order)

    def for_searcher(self, settings: Settings, seeds: int) -> Array:
        judged = self(Request("search", settings, seeds))
        means = np.where(judged.faults > 0, -np.inf, self.sign * defined_mean(judged.scores))
        return means[np.argsort(judged.rows)]


def _narrow(sweep: SearchOptions, settings: Settings, judge: Judge, log: SuggestionLog) -> list[tuple[Request, Judged]]:
    """The settings by the rung at which they left, the last rung first."""
    score = partial(judge.for_searcher, seeds=counts.rungs(sweep, 1)[0].seeds)
    if sweep.method == "tpe":
        settings = search_by_tpe(sweep, score)
    elif sweep.method == "searcher":
        settings = search_by_searcher(sweep, score, log)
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


class Contest:
    """Confirmation and the final phase. Arrays stay in the order of `settings`, and `order` ranks them."""

    def __init__(self, judge: Judge, settings: Settings, faults: Array) -> None:
        self.judge, self.settings, self.faults = judge, settings, faults.copy()
        self.order = np.argsort(faults, kind="stable")
        self.confirm_scores, self.confirmed = np.full((3, len(settings)), np.nan), np.zeros(len(settings), bool)
        self.finals: list[Request] = []

    def _judged(self, phase: str, rows: Array, seeds: int) -> Judged:
        """Those that diverge drop below every setting that has not."""
        judged = self.judge(Request(phase, self.settings[rows], seeds))
        self.order[: len(rows)] = rows = rows[judged.rows]
        self.faults[rows[judged.faults == statistics.HAS_DIVERGED]] = statistics.HAS_DIVERGED
        self.order = self.order[np.argsort(self.faults[self.order], kind="stable")]
        if phase == "confirm":
            self.confirm_scores[:, rows], self.confirmed[rows] = mean_interval(judged.scores), True
        return judged

    def hold(self, confirmation: counts.Confirmation) -> Judged | None:
        """The round that picked the winner, who is then first in `order`. None where there is none."""
        for _ in range(MOST_CONTESTS):
            top = self.order[: confirmation.top]
            if self.faults[top[0]] == statistics.HAS_DIVERGED:
                break
            deciding = None
            if confirmation.seeds:
                deciding = self._judged("confirm", top[self.faults[top] == self.faults[top[0]]], confirmation.seeds)
                if not _can_win(deciding):
                    continue
            first = self.order[:1].copy()
            self.finals.append(Request("final", self.settings[first], confirmation.final_seeds))
            final = self._judged("final", first, confirmation.final_seeds)
            if final.faults[0] < statistics.HAS_DIVERGED:
                return deciding or final
        return None

    def requests(self, confirmation: counts.Confirmation) -> list[Request]:
        finalists = self.settings[np.flatnonzero(self.confirmed)]
        return [Request("confirm", finalists, confirmation.seeds)] * bool(len(finalists)) + self.finals


def search(
    sweep: SearchOptions,
    known: Settings,
    environments: list[str],
    evaluate: Evaluate,
    preview: Callable[[SearchResult], None] | None = None,
    log: SuggestionLog | None = None,
) -> SearchResult:
    """`known` are the settings of a method that chooses them before any result.

    `preview` is given the ranking as it stands before confirmation, which as a rule reorders only the finalists.
    """
    judge = Judge(sweep.metric, len(environments), evaluate)
    groups = _narrow(sweep, known, judge, log or SuggestionLog())
    confirmation = counts.confirmation(sweep, sum(len(request.settings) for request, _ in groups))
    if preview and confirmation:
        preview(_conclude(judge, groups, None, environments))
    return _conclude(judge, groups, confirmation, environments)


def _conclude(
    judge: Judge,
    groups: list[tuple[Request, Judged]],
    confirmation: counts.Confirmation | None,
    environments: list[str],
) -> SearchResult:
    requests, rungs = [request for request, _ in groups], [judged for _, judged in groups]
    settings = Settings.union([each.settings for each in rungs])
    contest = Contest(judge, settings, np.concatenate([each.faults for each in rungs]))
    leading = next(each for each in rungs if each.settings.ids[0] == settings.ids[contest.order[0]])
    deciding = leading if _can_win(leading) else None
    headline, top = Request("search", leading.settings[:1], leading.scores.shape[1]), counts.DEFAULTS["top"]
    if deciding and confirmation:
        deciding, top = contest.hold(confirmation), confirmation.top
        requests += contest.requests(confirmation)
        headline = contest.finals[-1] if deciding else headline

    ranked, defined = settings[contest.order], 1 if judge.has_scale(judge.metric) else np.nan
    intervals = defined * np.hstack([np.array(mean_interval(each.scores)) for each in rungs])[:, contest.order]
    confirm_scores = Interval(*defined * contest.confirm_scores[:, contest.order]) if contest.confirmed.any() else None
    best: dict[str, Any] | None = None
    finalists, ties = 0, []
    if deciding:
        best = {"setting": ranked[:1].names()[0], "parameters": ranked.parameters(0), "phase": headline.phase}
        best |= _ends(defined * judge(headline).scores[0])
        best |= {"seeds": headline.seeds, "search_mean": float(intervals[0, 0])}
        best["environments"] = [
            {"name": name, **_ends(agents[judge.metric][0])}
            for name, agents in zip(environments, judge.evaluate(headline, (judge.metric,)), strict=True)
        ]
        finalists = int((deciding.faults[:top] == deciding.faults[0]).sum())
        ties = deciding.settings[1:finalists][statistics.tied_with_first(deciding.scores[:finalists])].names()
    scales = judge.scales.get(judge.metric)
    return SearchResult(requests, ranked, Interval(*intervals), confirm_scores, headline, best, finalists, ties, scales)


def _can_win(judged: Judged) -> bool:
    return bool(judged.faults[0] < statistics.HAS_DIVERGED and not np.isnan(judged.scores[0]).all())


def _ends(scores: Array) -> dict[str, float]:
    return {name: float(value) for name, value in mean_interval(scores)._asdict().items()}
