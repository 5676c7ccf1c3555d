"""The report that compares sweeps by their winners."""

from collections.abc import Sequence
from typing import Any

from analysis.errors import ResultsError
from analysis.figures import curves
from analysis.figures.panels import COLOURS
from analysis.report.page import Cells, Section, render
from analysis.results import Results
from analysis.statistics.comparisons import compare_sweeps, task_of
from analysis.statistics.intervals import mean_interval
from analysis.verdict import difference_in_words, setting_name
from analysis.wording import in_sentences, interval, number, warning

HEADER = ["env", "sweep", "winner", "budget", "seeds", "score", "95% interval", "minus the best", "95% interval"]


def _names(sweeps: Sequence[Results]) -> list[str]:
    for names in ([each.summary["sweep"]["name"] for each in sweeps], [each.folder.name for each in sweeps]):
        if len(set(names)) == len(names):
            return names
    return [f"{name} ({index + 1})" for index, name in enumerate(names)]


def _telling_parameters(sweeps: Sequence[Results]) -> list[str]:
    """Those in which the winners differ."""
    winners = [each.best["parameters"] for each in sweeps if each.best]
    names = dict.fromkeys(name for parameters in winners for name in parameters)
    return [name for name in names if len({parameters.get(name) for parameters in winners}) > 1]


def comparison_sections(sweeps: Sequence[Results]) -> tuple[list[str], list[Section]]:
    """The sentences that rank the winners, and the parts of the page."""
    named = dict(zip(_names(sweeps), sweeps, strict=True))
    for results in sweeps:
        if results.summary["complete"] and not results.best:
            raise ResultsError(f"the sweep in {results.folder} has no winner to compare.")
    metrics = {each.summary["sweep"]["metric"] for each in sweeps}
    metric = metrics.pop() if len(metrics) == 1 else "greedy_return"
    sign = -1 if sweeps[0].summary["declarations"]["metrics"][metric]["more_is_better"] else 1
    tasks: dict[tuple[Any, ...], dict[str, dict[str, Any]]] = {}
    for name, results in named.items():
        for each in results.summary["environments"]:
            tasks.setdefault(tuple(task_of(results, each["name"], metric).values()), {})[name] = each

    sentences, rows, panels, differing = [], [], [], _telling_parameters(sweeps)
    colours = {name: COLOURS[at % len(COLOURS)] for at, name in enumerate(named)}
    for task in tasks.values():
        environment = next(iter(task.values()))
        winners = {name: Winner(named[name], each["name"], metric, differing) for name, each in task.items()}
        where = in_sentences(environment["name"])
        order = sorted(winners, key=lambda name: sign * winners[name].score.mean)
        for place, name in enumerate(order):
            winner, behind = winners[name], ["-", "-"]
            if place and min(winner.seeds, winners[order[0]].seeds) > 1:
                gap = compare_sweeps(
                    named[name], named[order[0]], metric=metric, env=(winner.env, winners[order[0]].env)
                )
                behind = [number(gap.mean), interval(gap.low, gap.high)]
                lead = {"mean": -gap.mean, "low": -gap.high, "high": -gap.low}
                compared = difference_in_words(lead, name, sign < 0)
                sentences += [f"In {metric} on {where}, {order[0]} {compared}."]
            elif place:
                sentences += [f"On {where}, there are too few seeds to tell {order[0]} from {name}."]
            scores = [number(winner.score.mean), interval(*winner.score[1:])]
            rows.append([environment["name"], name, winner.setting, winner.budget, str(winner.seeds), *scores, *behind])
        for unit in sorted({winner.unit for winner in winners.values()}):
            for kind in ("greedy", "online"):
                lines = [
                    curves.Line(name, winner.curves.loc[kind], colours[name])
                    for name, winner in winners.items()
                    if winner.unit == unit
                ]
                panels.append(curves.curve_panel(kind, lines, environment, unit, f"{environment['name']}: "))

    unranked = "No two of these sweeps share an environment and a way of scoring, so they are not ranked."
    board = Cells(f"Each winner's {metric}, on the seeds that measured it. Click a heading to sort.", HEADER, rows)
    note, drawn = "Each sweep's winner: the mean over seeds, with a 95% band.", list(filter(curves.has_points, panels))
    return sentences or [unranked], [
        Section("Leaderboard", "", tables=[board]),
        Section("Learning curves", note, drawn, 2),
    ]


def comparison(sweeps: Sequence[Results]) -> tuple[list[str], str]:
    """The sentences that rank the winners, and the page."""
    named, (sentences, sections) = dict(zip(_names(sweeps), sweeps, strict=True)), comparison_sections(sweeps)
    warnings = [
        warning(each["code"], f"{name}: {each['message']}")
        for name in named
        for each in named[name].summary["warnings"]
    ]
    if len({row[HEADER.index("budget")] for row in sections[0].tables[0].rows}) > 1:
        warnings.insert(0, warning("budgets_differ", "these sweeps trained for different budgets."))
    titles = {"title": " against ".join(named), "subtitle": f"The winners of {len(named)} sweeps"}
    return sentences, render(sections, **titles, sentences=sentences, warnings=warnings, footer="")


class Winner:
    def __init__(self, results: Results, env: str, metric: str, differing: list[str]) -> None:
        best = results.setting_scores().iloc[0]
        names = [name for name in results.parameters if name in differing or name in results.varied]
        self.env, self.setting, self.unit = env, setting_name(results, best, names), curves.budget_unit(results)
        self.budget = f"{results.summary['sweep'][self.unit]} {self.unit}"
        scores = results.scores(results.summary["best"]["phase"], metric=metric, env=env, settings=[best.setting])
        self.seeds, self.score = int(scores.count().sum()), mean_interval(scores.to_numpy()[0])
        self.curves = curves.latest_curves(results, [best.setting]).sort_index().loc[env, best.setting]
