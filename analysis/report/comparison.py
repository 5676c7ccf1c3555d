"""The report that compares sweeps by their winners."""

from collections.abc import Sequence
from typing import Any

from analysis.errors import ResultsError
from analysis.figures import curves
from analysis.report.page import Section, render
from analysis.results import Results
from analysis.statistics.comparisons import compare_sweeps, task_of
from analysis.statistics.intervals import mean_interval
from analysis.verdict import setting_name
from analysis.wording import has_no_width, interval, number, warning

HEADER = ["env", "sweep", "winner", "budget", "seeds", "score", "95% interval", "minus the best", "95% interval"]


def _names(sweeps: Sequence[Results]) -> list[str]:
    for names in ([each.summary["sweep"]["name"] for each in sweeps], [each.folder.name for each in sweeps]):
        if len(set(names)) == len(names):
            return names
    return [f"{name} ({index + 1})" for index, name in enumerate(names)]


def comparison_html(sweeps: Sequence[Results]) -> str:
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

    sentences, rows, panels = [], [], []
    for task in tasks.values():
        environment = next(iter(task.values()))
        winners = {name: Winner(named[name], each["name"], metric) for name, each in task.items()}
        order = sorted(winners, key=lambda name: sign * winners[name].score.mean)
        for place, name in enumerate(order):
            winner, behind = winners[name], ["-", "-"]
            if place and min(winner.seeds, winners[order[0]].seeds) > 1:
                gap = compare_sweeps(
                    named[name], named[order[0]], metric=metric, env=(winner.env, winners[order[0]].env)
                )
                behind = [number(gap.mean), interval(gap.low, gap.high)]
                verb = "cannot be told from" if gap.low <= 0 <= gap.high else "beats"
                spread = "all seeds alike" if has_no_width(gap.low, gap.high) else f"95% interval {behind[1]}"
                detail = f"{name} minus {order[0]} is {behind[0]} in {metric} ({spread})"
                sentences += [f"On {environment['name']}, {order[0]} {verb} {name}: {detail}."]
            elif place:
                sentences += [f"On {environment['name']}, there are too few seeds to tell {order[0]} from {name}."]
            scores = [number(winner.score.mean), interval(*winner.score[1:])]
            rows.append([environment["name"], name, winner.setting, winner.budget, str(winner.seeds), *scores, *behind])
        for unit in sorted({winner.unit for winner in winners.values()}):
            for kind in ("greedy", "online"):
                lines = [(name, winner.curves.loc[kind]) for name, winner in winners.items() if winner.unit == unit]
                panels.append(curves.curve_panel(kind, lines, environment, unit, f"{environment['name']}: "))

    warnings = [
        warning(each["code"], f"{name}: {each['message']}")
        for name in named
        for each in named[name].summary["warnings"]
    ]
    if len({row[3] for row in rows}) > 1:
        warnings.insert(0, warning("budgets_differ", "these sweeps trained for different budgets."))
    return render(
        [Section("Learning curves", "Each sweep's winner: the mean over seeds, with a 95% band.", panels, 2)],
        title=" against ".join(named),
        subtitle=f"The winners of {len(named)} sweeps",
        sentences=sentences
        or ["No two of these sweeps share an environment and a way of scoring, so they are not ranked."],
        warnings=warnings,
        table_note=f"Each winner's {metric}, on the seeds that measured it.",
        header=HEADER,
        rows=rows,
        footer="",
    )


class Winner:
    def __init__(self, results: Results, env: str, metric: str) -> None:
        best = results.setting_scores().iloc[0]
        self.env, self.setting, self.unit = env, setting_name(results, best), curves.budget_unit(results)
        self.budget = f"{results.summary['sweep'][self.unit]} {self.unit}"
        scores = results.scores(results.summary["best"]["phase"], metric=metric, env=env, settings=[best.setting])
        self.seeds, self.score = int(scores.count().sum()), mean_interval(scores.to_numpy()[0])
        self.curves = curves.latest_curves(results, [best.setting]).loc[env, best.setting]
