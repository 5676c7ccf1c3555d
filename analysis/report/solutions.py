"""What `qsweep solve` found, beside what the sweep learned."""

import json
from typing import Any

import numpy as np

from analysis.figures.panels import COLOURS, Panel, axis, line, panel
from analysis.format import Folder
from analysis.report.page import Cells, Section
from analysis.results import Results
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


def solution_section(results: Results) -> Section:
    """Empty unless the folder has a solution of the same problem."""
    path, several = Folder(results.folder).solution_summary, len(results.environments) > 1
    solved = json.loads(path.read_bytes())["environments"] if path.exists() else []
    rows, panels = [], []
    for environment in results.summary["environments"]:
        name = environment["name"]
        for each in [each for each in solved if all(each[key] == environment[key] for key in SAME_PROBLEM)][:1]:
            panels.append(_residuals(f"{name}: " * several + "Convergence", each["methods"]))
            for method, found in each["methods"].items():
                work = [f"{found['iterations']:,} iterations", number(found["seconds"], 2)]
                rows.append([name, method.replace("_", " "), number(found["optimal_return"]), *work])
            if best := results.winner(name):
                returns, steps = (
                    results.scores(best["phase"], metric=metric, env=name, settings=[best["setting"]]).mean(axis=None)
                    for metric in ("greedy_return", "steps")
                )
                learner = f"{best['parameters']['algorithm']}, at its best"
                rows.append([name, learner, number(returns), f"{steps:,.0f} steps", "-"])
    note = (
        "Value iteration and policy iteration are given the table, and the learner only samples it. Its agents train "
        f"together, so one has no time of its own: the whole sweep's took "
        f"{number(results.summary['train_seconds'], 2)} s."
    )
    tables = [Cells(note, ["env", "method", "return", "work", "seconds"], rows)] if rows else []
    return Section("Dynamic programming", "", panels, 2, tables=tables)
