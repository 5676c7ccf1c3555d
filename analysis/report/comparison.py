"""The report that compares sweeps by their winners: in each environment, and in each group that they share."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, cycle
from typing import Any, NamedTuple

from analysis.conditions import without_conditions
from analysis.errors import ResultsError
from analysis.figures import curves
from analysis.figures.panels import COLOURS, Panel
from analysis.report.page import Cells, Section, render
from analysis.results import Results
from analysis.setting_names import group_name, setting_name
from analysis.statistics.comparisons import Measured, measured_difference
from analysis.statistics.intervals import mean_interval
from analysis.statistics.tasks import task_differences, task_of
from analysis.verdict import difference_in_words
from analysis.wording import in_sentences, interval, number, warning, why_incomplete

HEADER = ["env", "sweep", "winner", "budget", "seeds", "score", "95% interval", "minus the best", "95% interval"]
UNRANKED = "No two of these sweeps share an environment and a way of scoring, so they are not ranked."

Winners = Mapping[str, Measured | None]  # by the sweep's name. None where it has no winner


class Ranking(NamedTuple):
    sentences: list[str]
    rows: list[list[str]]  # under HEADER


def _names(sweeps: Sequence[Results]) -> list[str]:
    """Name the sweeps apart: as they name themselves, or by their folders, or by those and their places."""
    own_names = [results.summary["sweep"]["name"] for results in sweeps]
    folders = [results.folder.name for results in sweeps]
    for names in (own_names, folders):
        if len(set(names)) == len(names):
            return names
    return [f"{name} ({place})" for place, name in enumerate(folders, 1)]


def _budget(results: Results) -> str:
    unit = curves.budget_unit(results)
    return f"{results.summary['sweep'][unit]} {unit}"


def _setting_names(winners: Mapping[str, Measured]) -> dict[str, str]:
    """Name each winner by the parameters that its sweep varied, and by those in which the winners differ."""
    settings = [winner.best["parameters"] for winner in winners.values()]
    names = {}
    for sweep, (results, best, _) in winners.items():
        differing = [name for name in results.parameters if len({setting.get(name) for setting in settings}) > 1]
        shown = [name for name in results.parameters if name in differing or name in results.varied]
        names[sweep] = setting_name(results, best["parameters"], shown)
    return names


class Comparison:
    """Several sweeps, compared.

    Attributes:
        sentences: They rank the winners, and say why any sweeps could not be ranked.
        warnings: Of the comparison itself. The page adds each sweep's own.
        sections: The parts of the page.
    """

    def __init__(self, sweeps: Sequence[Results]) -> None:
        for results in sweeps:
            if not results.summary["complete"]:
                raise ResultsError(why_incomplete(results.folder, results.summary))
            if not any(map(results.winner, results.environments)):
                raise ResultsError(f"the sweep in {results.folder} has no winner to compare.")
        self.named = dict(zip(_names(sweeps), sweeps, strict=True))
        metrics = {results.summary["sweep"]["metric"] for results in sweeps}
        self.metric = metrics.pop() if len(metrics) == 1 else "greedy_return"
        self.more_is_better = sweeps[0].declared.metrics[self.metric].more_is_better

        self.tasks = self._tasks()
        sentences = []
        rows = []
        group_rows = []
        panels: list[Panel] = []
        for envs in self.tasks:
            winners = {name: self._measured(name, self.named[name].winner(env), env) for name, env in envs.items()}
            ranking = self._rank(winners, envs)
            sentences += ranking.sentences
            rows += ranking.rows
            panels += self._curves(winners)
            for group, group_winners in self._groups(envs).items():
                ranking = self._rank(group_winners, envs, group)
                sentences += ranking.sentences
                group_rows += [[group, *row] for row in ranking.rows]
        self.sentences = (sentences or [UNRANKED]) + list(self._why_not_compared())
        self.warnings = list(self._warnings())

        measured = f"{self.metric}, on the seeds that measured it. Click a heading to sort."
        groups = [Cells(f"Each group's winner's {measured}", ["group", *HEADER], group_rows)] if group_rows else []
        bands = "Each sweep's winner: the mean over seeds, with a 95% band."
        self.sections = [
            Section("Leaderboard", "", tables=[Cells(f"Each winner's {measured}", HEADER, rows)]),
            Section("Groups", "", tables=groups),
            Section("Learning curves", bands, list(filter(curves.has_points, panels)), 2),
        ]

    def html(self) -> str:
        warnings = list(self.warnings)
        for name, results in self.named.items():
            warnings += [warning(own["code"], f"{name}: {own['message']}") for own in results.summary["warnings"]]
        titles = {"title": " against ".join(self.named), "subtitle": f"The winners of {len(self.named)} sweeps"}
        return render(self.sections, **titles, sentences=self.sentences, warnings=warnings, footer="")

    def _tasks(self) -> list[dict[str, str]]:
        """Give, for each distinct task, the sweeps that have it, with their names for its environment."""
        tasks: dict[tuple[Any, ...], dict[str, str]] = {}
        for name, results in self.named.items():
            for env in results.environments:
                tasks.setdefault(tuple(task_of(results, env, self.metric).values()), {})[name] = env
        return list(tasks.values())

    def _measured(self, name: str, best: Mapping[str, Any] | None, env: str) -> Measured | None:
        return Measured(self.named[name], best, env) if best else None

    def _groups(self, envs: Mapping[str, str]) -> dict[str, Winners]:
        """Give the winners of each group in one task, by the group's name. A group of `env` alone is not among them."""
        by_label: dict[frozenset[Any], dict[str, Measured | None]] = {}
        names: dict[frozenset[Any], str] = {}
        for name, env in envs.items():
            for group in self.named[name].summary.get("groups", ()):
                label = without_conditions(self.named[name].summary, group["group"])
                if label.pop("env", env) == env and label:
                    key = frozenset(label.items())
                    names.setdefault(key, group_name(label))
                    by_label.setdefault(key, {})[name] = self._measured(name, group["best"], env)
        return {names[key]: winners for key, winners in by_label.items()}

    def _rank(self, entrants: Winners, envs: Mapping[str, str], group: str | None = None) -> Ranking:
        """Measure each winner against the best of them."""
        env = next(iter(envs.values()))
        where = in_sentences(env) if group is None else f"{in_sentences(env)}, in the group {group}"
        winners = {name: winner for name, winner in entrants.items() if winner}
        scores = {name: winner.scores(self.metric).dropna() for name, winner in winners.items()}
        scored = [name for name in winners if len(scores[name])]
        order = sorted(scored, key=lambda name: scores[name].mean(), reverse=self.more_is_better)

        settings = _setting_names(winners)
        sentences = []
        rows = []
        for name in order:
            leader = order[0]
            behind = ["-", "-"]
            if name != leader and min(len(scores[name]), len(scores[leader])) < 2:
                sentences.append(f"On {where}, there are too few seeds to tell {leader} from {name}.")
            elif name != leader:
                gap = measured_difference(winners[name], winners[leader], self.metric)
                behind = [number(gap.mean), interval(gap.low, gap.high)]
                lead = {"mean": -gap.mean, "low": -gap.high, "high": -gap.low}
                compared = difference_in_words(lead, name, self.more_is_better)
                sentences.append(f"In {self.metric} on {where}, {leader} {compared}.")
            mean, low, high = mean_interval(scores[name].to_numpy())
            described = [env, name, settings[name], _budget(self.named[name]), str(len(scores[name]))]
            rows.append([*described, number(mean), interval(low, high), *behind])
        for name in entrants:
            if name not in order:
                sentences.append(f"On {where}, {name} has no winner with a score.")
        return Ranking(sentences, rows)

    def _curves(self, entrants: Winners) -> Iterator[Panel]:
        """Draw one task's winners, apart for each unit that their budgets have."""
        colours = dict(zip(self.named, cycle(COLOURS), strict=False))
        by_unit: dict[str, dict[str, Measured]] = {}
        for name, winner in entrants.items():
            if winner:
                by_unit.setdefault(curves.budget_unit(winner.results), {})[name] = winner
        for _, winners in sorted(by_unit.items()):
            lines = []
            for name, (results, best, env) in winners.items():
                latest = curves.latest_curves(results, [best["setting"]], env)
                lines.append(curves.Line(name, curves.curves_in(latest, env, best["setting"]), colours[name]))
            first = next(iter(winners.values()))
            chart = curves.Chart(first.results, first.env, lines, f"{first.env}: ")
            yield chart.panel("greedy")
            yield chart.panel("online")

    def _why_not_compared(self) -> Iterator[str]:
        """Say how two tasks differ, if their sweeps have nothing else in common or give the environments one name."""
        for first_task, second_task in combinations(self.tasks, 2):
            firsts = [name for name in first_task if name not in second_task]
            seconds = [name for name in second_task if name not in first_task]
            if not (firsts and seconds):
                continue
            first, second = firsts[0], seconds[0]
            envs = first_task[first], second_task[second]
            if envs[0] == envs[1] or not self._has_counterpart(first, second):
                differences = task_differences(self.named[first], self.named[second], envs, self.metric)
                where = f" on {in_sentences(envs[0])}" if envs[0] == envs[1] else ""
                listed = ", ".join(differences)
                yield f"{first} and {second} do not compare{where}, since they differ in their {listed}."

    def _has_counterpart(self, first: str, second: str) -> bool:
        """Whether the two sweeps share a task, or the name of an environment."""
        shares_task = any(first in envs and second in envs for envs in self.tasks)
        return shares_task or not set(self.named[first].environments).isdisjoint(self.named[second].environments)

    def _warnings(self) -> Iterator[dict[str, str]]:
        budgets = {name: _budget(results) for name, results in self.named.items()}
        if len(set(budgets.values())) > 1:
            listed = ", ".join(f"{name} for {budget}" for name, budget in budgets.items())
            yield warning("budgets_differ", f"these sweeps trained for different budgets: {listed}.")
        unconfirmed = [name for name, results in self.named.items() if not results.summary["sweep"]["confirm"]]
        if unconfirmed:
            yield warning(
                "not_confirmed",
                f"confirm is false in {' and '.join(unconfirmed)}, so a winner is measured on the seeds that chose it, "
                "which flatters it.",
            )
