"""From settings to a winner: `search` narrows the field, `confirm` picks among the finalists, `final` measures."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from analysis import statistics
from analysis.statistics import Interval, mean_interval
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
    requests: list[Request]  # what the outputs hold: no agent twice
    ranked: Settings  # the winner first
    search_scores: Interval  # in the order of `ranked`
    confirm_scores: Interval | None  # the same, and NaN but for the finalists
    headline: Request  # the agents that measure the first of `ranked`
    best: dict[str, Any] | None  # None where no setting can win
    finalists: int  # the winner, and those that it was tested against
    ties: list[str]
    scales: list[statistics.Scale] | None
    groups: list["GroupResult"] = field(default_factory=list)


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
    """Their ids. Survivors must be as sound as the best, or one that diverged could outrank one that did not."""
    return judged.settings.ids[: min(-(-len(judged.rows) // 2), int((judged.faults == judged.faults[0]).sum()))]


def _narrow(sweep: SearchOptions, settings: Settings, judge: Judge, groups: list[Group]) -> Rungs:
    """With groups, a setting goes on if it is in the better half of any."""
    ladder, rungs = counts.rungs(sweep, len(settings)), []
    for rung in ladder:
        judged, survivors = judge(Request("search", settings, rung.seeds)), [np.zeros(0, np.uint64)]
        if rung is not ladder[-1]:
            for group in groups:
                members = settings[group.members(settings)]
                survivors.append(
                    _better_half(judge.in_environment(group.environment)(Request("search", members, rung.seeds)))
                )
            if not groups or "env" in sweep.group_by:
                survivors.append(_better_half(judged))
        goes_on = np.isin(judged.settings.ids, np.concatenate(survivors))
        if not goes_on.all():
            leaving = Judged(*(each[~goes_on] for each in judged))  # type: ignore[arg-type]
            rungs.append((Request("search", settings[np.sort(leaving.rows)], rung.seeds), leaving))
        settings = judged.settings[goes_on]
    return rungs[::-1]


class Field:
    """The settings that compete for one title: the sweep's, or a group's."""

    def __init__(self, judge: Judge, rungs: Rungs, environments: list[str]) -> None:
        self.judge, self.rungs, self.environments = judge, rungs, environments
        settings = Settings.union([judged.settings for _, judged in rungs])
        self.contest = Contest(judge, settings, np.concatenate([judged.faults for _, judged in rungs]))

    def part(self, group: Group) -> "Field":
        judge, rungs = self.judge.in_environment(group.environment), []
        for request, _ in self.rungs:
            if len(members := request.settings[group.members(request.settings)]):
                rungs.append((own := replace(request, settings=members), judge(own)))
        return Field(judge, rungs, self.environments if group.environment is None else [group.label["env"]])

    def finalists(self, top: int) -> Settings:
        return self.contest.settings[self.contest.order[:top]]

    def conclude(self, confirmation: counts.Confirmation | None) -> SearchResult:
        judge, contest, rungs = self.judge, self.contest, [judged for _, judged in self.rungs]
        requests, first = [request for request, _ in self.rungs], self.finalists(1)
        leading = next(each for each in rungs if first.ids[0] in each.settings.ids)
        deciding = leading if can_win(leading) else None
        headline, top = Request("search", first, leading.scores.shape[1]), counts.DEFAULTS["top"]
        if deciding and confirmation:
            deciding, top = contest.hold(confirmation), confirmation.top
            requests += contest.requests(confirmation)
            headline = contest.finals[-1] if deciding else headline

        ranked, defined = contest.settings[contest.order], 1 if judge.has_scale(judge.metric) else np.nan
        intervals = defined * np.hstack([np.array(mean_interval(each.scores)) for each in rungs])[:, contest.order]
        confirmed = Interval(*defined * contest.confirm_scores[:, contest.order]) if contest.confirmed.any() else None
        best: dict[str, Any] | None = None
        finalists, ties = 0, []
        if deciding:
            best = {"setting": ranked[:1].names()[0], "parameters": ranked.parameters(0), "phase": headline.phase}
            best |= ends(defined * judge(headline).scores[0])
            best |= {"seeds": headline.seeds, "search_mean": float(intervals[0, 0])}
            best["environments"] = [
                {"name": name, **ends(agents[judge.metric][0])}
                for name, agents in zip(self.environments, judge.evaluate(headline, (judge.metric,)), strict=True)
            ]
            finalists = int((deciding.faults[:top] == deciding.faults[0]).sum())
            ties = deciding.settings[1:finalists][statistics.tied_with_first(deciding.scores[:finalists])].names()
        scales = judge.scales.get(judge.metric)
        return SearchResult(requests, ranked, Interval(*intervals), confirmed, headline, best, finalists, ties, scales)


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
    settings = _choose_settings(sweep, known, judge, log or SuggestionLog())
    groups = groups_of(sweep, settings, environments)
    whole = Field(judge, _narrow(sweep, settings, judge, groups), environments)
    confirmation = counts.confirmation(sweep, len(settings), [int(each.members(settings).sum()) for each in groups])
    if groups:
        return _conclude_groups(whole, groups, confirmation)
    if preview and confirmation:
        preview(whole.conclude(None))
    return whole.conclude(confirmation)


def _conclude_groups(whole: Field, groups: list[Group], confirmation: counts.Confirmation | None) -> SearchResult:
    """Each group chooses among its own finalists. The sweep's winner is chosen among them all, on the same seeds."""
    fields, by_env = [whole.part(group) for group in groups], groups[0].environment is not None
    if confirmation:
        _train_together([*fields, whole] if by_env else fields, confirmation)
    results = [each.conclude(confirmation) for each in fields]
    if confirmation:
        top = whole.contest.admit([each.contest for each in fields], confirmation.top * by_env)
        confirmation = confirmation._replace(top=top)
    overall = whole.conclude(confirmation)

    requests = [request for request in overall.requests if request.phase == "search"]
    for phase in ("confirm", "final"):
        if later := [each for result in (overall, *results) for each in result.requests if each.phase == phase]:
            requests.append(replace(later[0], settings=Settings.union([each.settings for each in later])))
    # With no fresh seeds, the winner is compared on those that chose it from many, and the intervals allow for that.
    comparisons = 1 if confirmation else max(1, overall.finalists - 1, len(groups) - 1)
    differences = [
        _difference(own.judge, result, overall, comparisons) for own, result in zip(fields, results, strict=True)
    ]
    overall = replace(overall, requests=requests, groups=list(map(GroupResult, groups, results, differences)))
    # In one environment of several, a group's difference is not in the score that the ties are in.
    return overall if by_env and len(whole.environments) > 1 else _with_settled_ties(overall)


def _with_settled_ties(overall: SearchResult) -> SearchResult:
    """Each group's winner is a finalist, and ties with the sweep's winner if its difference says so."""
    if not overall.best:
        return overall
    differences = {
        searched.best["setting"]: difference
        for _, searched, difference in overall.groups
        if searched.best and difference and searched.best["setting"] != overall.best["setting"]
    }
    finalists = {*overall.ranked[: overall.finalists].names(), *differences}
    return replace(overall, finalists=len(finalists), ties=statistics.settle_ties(overall.ties, differences))


def _train_together(fields: list[Field], confirmation: counts.Confirmation) -> None:
    """The agents that each contest is about to ask for, in two rounds and not two for each."""
    evaluate, leaders = fields[-1].judge.evaluate, [each.finalists(confirmation.top) for each in fields]
    if confirmation.seeds:
        evaluate(Request("confirm", Settings.union(leaders), confirmation.seeds), ("flags",))
        leaders = [
            each.judge(Request("confirm", own, confirmation.seeds)).settings
            for each, own in zip(fields, leaders, strict=True)
        ]
    evaluate(Request("final", Settings.union([each[:1] for each in leaders]), confirmation.final_seeds), ("flags",))


def _difference(judge: Judge, group: SearchResult, overall: SearchResult, comparisons: int) -> dict[str, float] | None:
    if not (group.best and overall.best and judge.has_scale(judge.metric)):
        return None
    seeds = min(group.headline.seeds, overall.headline.seeds)
    own, winners = (judge(each.headline).scores[0, :seeds].astype(np.float64) for each in (group, overall))
    differences = own - winners
    if (np.abs(differences) <= statistics.ROUNDING * np.abs(winners)).all():  # as in the test for ties
        differences[:] = 0
    return ends(differences, comparisons)


def ends(scores: Array, comparisons: int = 1) -> dict[str, float]:
    return {name: float(value) for name, value in mean_interval(scores, comparisons)._asdict().items()}
