"""What `qsweep solve` found, beside what the sweep learned."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from analysis.figures.panels import COLOURS, Panel, axis, line, panel
from analysis.format import Folder
from analysis.report.page import Cells, Section
from analysis.results import Results
from analysis.verdict import title_prefix
from analysis.wording import number

SAME_PROBLEM = ("table", "eval_gamma", "eval_horizon")
MOST_POINTS = 500


def _residuals(title: str, methods: dict[str, Any]) -> Panel:
    traces = []
    for (name, method), colour in zip(methods.items(), COLOURS, strict=False):
        residuals = np.array(method["residuals"])
        at = np.flatnonzero(residuals > 1e-13 * residuals.max())[:: len(residuals) // MOST_POINTS + 1]
        mode = {"mode": "lines+markers" if len(at) < 40 else "lines"}
        traces.append(line(name.replace("_", " "), at + 1, residuals[at], colour) | mode)
    return panel(title, traces, axis("iteration"), axis("residual", type="log", exponentformat="power"))


def _winners_row(results: Results, env: str, best: Mapping[str, Any]) -> list[str]:
    def mean_of(metric: str) -> float:
        return results.scores(best["phase"], metric=metric, env=env, settings=[best["setting"]]).mean(axis=None)

    learner = f"{best['parameters']['algorithm']}, at its best"
    return [env, learner, number(mean_of("greedy_return")), f"{mean_of('steps'):,.0f} steps", "-"]


def solution_section(results: Results) -> Section:
    """Return the section, which is empty unless the folder has a solution of the same problem."""
    path = Folder(results.folder).solution_summary
    solved = json.loads(path.read_bytes())["environments"] if path.exists() else []
    rows = []
    panels = []
    for environment in results.summary["environments"]:
        name = environment["name"]
        same = [solution for solution in solved if all(solution[key] == environment[key] for key in SAME_PROBLEM)]
        if not same:
            continue
        methods = same[0]["methods"]
        panels.append(_residuals(f"{title_prefix(results, name)}Convergence", methods))
        for method, found in methods.items():
            work = [f"{found['iterations']:,} iterations", number(found["seconds"], 2)]
            rows.append([name, method.replace("_", " "), number(found["optimal_return"]), *work])
        if best := results.winner(name):
            rows.append(_winners_row(results, name, best))
    note = (
        "Value iteration and policy iteration are given the table, and the learner only samples it. Its agents train "
        f"together, so one has no time of its own: the whole sweep's took "
        f"{number(results.summary['train_seconds'], 2)} s."
    )
    tables = [Cells(note, ["env", "method", "return", "work", "seconds"], rows)] if rows else []
    return Section("Dynamic programming", "", panels, 2, tables=tables)
