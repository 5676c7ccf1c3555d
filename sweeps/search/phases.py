"""From settings to a winner: `search` narrows the field, `confirm` picks among the finalists, `final` measures."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from analysis import statistics
from analysis.statistics import Interval, References, mean_interval
from gpu_core.validation import Array
from sweeps.search import counts
from sweeps.search.contest import Contest, can_win
from sweeps.search.groups import Group, groups_of, searches
from sweeps.search.judging import Evaluate, Judge, Judged, Request
from sweeps.search.settings import Settings
from sweeps.search.space import SearchOptions
from sweeps.search.tpe import search_by_tpe
from sweeps.search.tune_searcher import SuggestionLog, search_by_searcher

Rungs = list[tuple[Request, Judged]]  # the settings by the rung at which they left, the last rung first


@dataclass(frozen=True)
class SearchResult:
    environments: list[str]  # the names of those that it was judged in
    requests: list[Request]  # what the outputs hold: no agent twice
    ranked: Settings  # the winner first
    search_scores: Interval  # in the order of `ranked`
    confirm_scores: Interval | None  # the same, and NaN but for the finalists
    headline: Request  # the agents that measure the first of `ranked`
    best: dict[str, Any] | None  # None where no setting can win
    finalists: int  # the winner, and those that it was tested against
    ties: list[str]
    scales: list[statistics.Scale] | None
    breaks_constraints: bool = False  # whether the winner did, in the search or in confirmation
    groups: list["GroupResult"] = field(default_factory=list)

    @property
    def fields(self) -> list["SearchResult"]:
        """Each result that names a winner: this one, and its groups'."""
        return [self, *(group.searched for group in self.groups)]


class GroupResult(NamedTuple):
    group: Group
    searched: SearchResult
    difference: dict[str, float] | None  # its winner minus the sweep's, on the seeds that measure both


def _choose_settings(sweep: SearchOptions, known: Settings, judge: Judge, log: SuggestionLog) -> Settings:
    score = partial(judge.for_searcher, seeds=counts.rungs(sweep, 1)[0].seeds)
    if sweep.method == "tpe":
        return Settings.union([search_by_tpe(part, score) for part in searches(sweep)])
    return search_by_searcher(sweep, score, log) if sweep.method == "searcher" else known


def _better_half(judged: Judged) -> Array:
    """Return the survivors' ids. They must be as sound as the best, or one that diverged could outrank a sound one."""
    # On so few seeds, one that only breaks a constraint may well keep it.
    is_sound = (judged.faults == judged.faults[0]) | (judged.faults == statistics.BREAKS_CONSTRAINT)
    sound = np.flatnonzero(is_sound)
    return judged.settings.ids[sound[: math.ceil(len(judged.rows) / 2)]]


def _narrow(sweep: SearchOptions, settings: Settings, judge: Judge, groups: list[Group]) -> Rungs:
    """Run the search's rungs. With groups, a setting goes on if it is in the better half of any."""
    ladder = counts.rungs(sweep, len(settings))
    rungs = []
    for rung in ladder:
        judged = judge(Request("search", settings, rung.seeds))
        survivors = [np.zeros(0, np.uint64)]
        if rung is not ladder[-1]:
            for group in groups:
                members = Request("search", settings[group.members(settings)], rung.seeds)
                survivors.append(_better_half(judge.in_environment(group.environment)(members)))
            if not groups or "env" in sweep.group_by:
                survivors.append(_better_half(judged))
        goes_on = np.isin(judged.settings.ids, np.concatenate(survivors))
        if not goes_on.all():
            leaving = judged.only(~goes_on)
            rungs.append((Request("search", settings[np.sort(leaving.rows)], rung.seeds), leaving))
        settings = judged.settings[goes_on]
    return rungs[::-1]


class Field:
    """The settings that compete for one title: the sweep's, or a group's."""

    def __init__(self, judge: Judge, rungs: Rungs, environments: list[str]) -> None:
        self.judge = judge
        self.rungs = rungs
        self.environments = environments
        settings = Settings.union([judged.settings for _, judged in rungs])
        self.contest = Contest(judge, settings, np.concatenate([judged.faults for _, judged in rungs]))

    def part(self, group: Group) -> "Field":
        """Return the field of one group's settings, ranked as that group ranks them."""
        judge = self.judge.in_environment(group.environment)
        rungs = []
        for request, _ in self.rungs:
            members = request.settings[group.members(request.settings)]
            if len(members):
                own = replace(request, settings=members)
                rungs.append((own, judge(own)))
        return Field(judge, rungs, self.environments if group.environment is None else [group.label["env"]])

    def finalists(self, top: int) -> Settings:
        return self.contest.settings[self.contest.order[:top]]

    def conclude(self, confirmation: counts.Confirmation | None) -> SearchResult:
        """Choose the winner, by confirmation if there is any and otherwise by the search, and measure it."""
        contest = self.contest
        rungs = [judged for _, judged in self.rungs]
        requests = [request for request, _ in self.rungs]
        first = self.finalists(1)
        leading = next(judged for judged in rungs if first.ids[0] in judged.settings.ids)
        deciding = leading if can_win(leading) else None  # the round that picks the winner
        headline = Request("search", first, leading.scores.shape[1])
        top = counts.DEFAULTS["top"]
        if deciding and confirmation:
            deciding = contest.hold(confirmation)
            top = confirmation.top
            requests += contest.requests(confirmation)
            if deciding:
                headline = contest.finals[-1]

        ranked = contest.settings[contest.order]
        in_search = np.hstack([np.array(mean_interval(judged.scores)) for judged in rungs])
        searched = Interval(*self._shown(in_search[:, contest.order]))
        confirmed = None
        if contest.confirmed.any():
            confirmed = Interval(*self._shown(contest.confirm_scores[:, contest.order]))
        best = None
        finalists = 0
        ties = []
        breaks = False
        if deciding:
            faults = [contest.faults[contest.order[0]]]
            if confirmation and confirmation.seeds:  # or else the deciding round may be the final one
                faults.append(deciding.faults[0])
            breaks = statistics.BREAKS_CONSTRAINT in faults
            best = self._describe_winner(ranked, headline, float(searched.mean[0]))
            finalists = int((deciding.faults[:top] == deciding.faults[0]).sum())
            ties = deciding.settings[1:finalists][statistics.tied_with_first(deciding.scores[:finalists])].names()
        scales = self.judge.scales.get(self.judge.metric)
        return SearchResult(
            self.environments, requests, ranked, searched, confirmed, headline, best, finalists, ties, scales, breaks
        )

    def _shown(self, scores: Array) -> Array:
        """Return the scores, or NaN where no environment tells the settings apart: those zeros only keep them level."""
        return scores if self.judge.has_scale(self.judge.metric) else np.full(scores.shape, np.nan)

    def _describe_winner(self, ranked: Settings, headline: Request, search_mean: float) -> dict[str, Any]:
        """Return the summary's `best`, for the first of `ranked`."""
        metric = self.judge.metric
        overall = ends(self._shown(self.judge(headline).scores[0]))
        environments = []
        for name, agents in zip(self.environments, self.judge.evaluate(headline, (metric,)), strict=True):
            environments.append({"name": name, **ends(agents[metric][0])})
        return {
            "setting": ranked[:1].names()[0],
            "parameters": ranked.parameters(0),
            "phase": headline.phase,
            **overall,
            "seeds": headline.seeds,
            "search_mean": search_mean,
            "environments": environments,
        }


def search(
    sweep: SearchOptions,
    known: Settings,
    environments: list[str],
    evaluate: Evaluate,
    preview: Callable[[SearchResult], None] | None = None,
    log: SuggestionLog | None = None,
    references: Sequence[References] | None = None,
) -> SearchResult:
    """Run a whole sweep's phases, asking `evaluate` for the agents.

    `known` are the settings of a method that chooses them before any result.

    `preview` is given the ranking as it stands before confirmation, which as a rule reorders only the finalists.
    """
    judge = Judge(sweep, len(environments), evaluate, references)
    settings = _choose_settings(sweep, known, judge, log or SuggestionLog())
    groups = groups_of(sweep, settings, environments)
    whole = Field(judge, _narrow(sweep, settings, judge, groups), environments)
    confirmation = counts.confirmation(sweep, len(settings), [int(group.members(settings).sum()) for group in groups])
    if groups:
        return _conclude_groups(whole, groups, confirmation)
    if preview and confirmation:
        preview(whole.conclude(None))
    return whole.conclude(confirmation)


def _conclude_groups(whole: Field, groups: list[Group], confirmation: counts.Confirmation | None) -> SearchResult:
    """Choose each group's winner among its own finalists, and the sweep's among them all, on the same seeds."""
    fields = [whole.part(group) for group in groups]
    by_env = groups[0].environment is not None
    if confirmation:
        _train_together([*fields, whole] if by_env else fields, confirmation)
    results = [own.conclude(confirmation) for own in fields]
    if confirmation:
        top = whole.contest.admit([own.contest for own in fields], confirmation.top if by_env else 0)
        confirmation = confirmation._replace(top=top)
    overall = whole.conclude(confirmation)

    requests = [request for request in overall.requests if request.phase == "search"]
    every_request = [request for result in (overall, *results) for request in result.requests]
    for phase in ("confirm", "final"):
        in_phase = [request for request in every_request if request.phase == phase]
        if in_phase:
            requests.append(replace(in_phase[0], settings=Settings.union([request.settings for request in in_phase])))
    # With no fresh seeds, the winner is compared on those that chose it from many, and the intervals allow for that.
    comparisons = 1 if confirmation else max(1, overall.finalists - 1, len(groups) - 1)
    differences = [
        _difference(own.judge, result, overall, comparisons) for own, result in zip(fields, results, strict=True)
    ]
    overall = replace(overall, requests=requests, groups=list(map(GroupResult, groups, results, differences)))
    # In one environment of several, a group's difference is not in the score that the ties are in.
    return overall if by_env and len(whole.environments) > 1 else _with_settled_ties(overall)


def _with_settled_ties(overall: SearchResult) -> SearchResult:
    """Make each group's winner a finalist, which ties with the sweep's winner if its difference says so.

    One that broke a constraint was not judged by its score, and is left as it is.
    """
    if not overall.best:
        return overall
    differences = {
        searched.best["setting"]: difference
        for _, searched, difference in overall.groups
        if searched.best and difference and searched.best["setting"] != overall.best["setting"]
        if not searched.breaks_constraints
    }
    finalists = {*overall.ranked[: overall.finalists].names(), *differences}
    return replace(overall, finalists=len(finalists), ties=statistics.settle_ties(overall.ties, differences))


def _train_together(fields: list[Field], confirmation: counts.Confirmation) -> None:
    """Train the agents that each contest is about to ask for, in two rounds and not two for each."""
    evaluate = fields[-1].judge.evaluate
    leaders = [own.finalists(confirmation.top) for own in fields]
    if confirmation.seeds:
        evaluate(Request("confirm", Settings.union(leaders), confirmation.seeds), ("flags",))
        leaders = [
            own.judge(Request("confirm", finalists, confirmation.seeds)).settings
            for own, finalists in zip(fields, leaders, strict=True)
        ]
    winners = Settings.union([finalists[:1] for finalists in leaders])
    evaluate(Request("final", winners, confirmation.final_seeds), ("flags",))


def _difference(judge: Judge, group: SearchResult, overall: SearchResult, comparisons: int) -> dict[str, float] | None:
    if not (group.best and overall.best and judge.has_scale(judge.metric)):
        return None
    seeds = min(group.headline.seeds, overall.headline.seeds)
    own = judge(group.headline).scores[0, :seeds].astype(np.float64)
    winners = judge(overall.headline).scores[0, :seeds].astype(np.float64)
    differences = own - winners
    if (np.abs(differences) <= statistics.ROUNDING * np.abs(winners)).all():  # as in the test for ties
        differences[:] = 0
    return ends(differences, comparisons)


def ends(scores: Array, comparisons: int = 1) -> dict[str, float]:
    return {name: float(value) for name, value in mean_interval(scores, comparisons)._asdict().items()}
