"""`qsweep solve`: a sweep's tables solved by dynamic programming, kept where its report will find them."""

import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

import analysis
from analysis.format import Folder, write_json, write_solution
from analysis.object_store import is_address
from analysis.report import write_report
from gpu_core import InputError
from gpu_core.engine import METHODS
from gpu_core.validation import Choice, typed_path
from sweeps.environments import Environment
from sweeps.environments.base import Solved
from sweeps.errors import SweepError
from sweeps.spec.plan import Plan
from sweeps.storage.default_folder import chosen_out
from sweeps.storage.lock import locked
from sweeps.tracking.destination import choose_destination
from sweeps.tracking.sync import refresh_report

PROBLEM_KEYS = ("name", "table", "eval_gamma", "eval_horizon")


def _solved(environment: Environment, methods: list[str]) -> Solved:
    """Solve it, and begin its summary with the keys that say which problem that was."""
    described = environment.described()
    summary, states = environment.solve(methods)
    return Solved({key: described[key] for key in PROBLEM_KEYS} | summary, states)


def solve_plan(
    plan: Plan, method: str | None, out: str | None
) -> tuple[Folder, list[tuple[dict[str, Any], pd.DataFrame]]]:
    """Solve each environment, by default with both methods. The folder keeps what was found earlier by the other."""
    methods = list(METHODS) if method is None else [Choice(tuple(METHODS)).check("method", method)]
    for environment in plan.environments:
        if not environment.declared.has_optimum:
            raise InputError(
                f"env {environment.name} is a {environment.declared.noun}, which has no exact values. Only a table can "
                "be solved."
            )
    if is_address(out):  # as a path, it would make a folder with the password in its name
        raise InputError("out is an address, but solve writes only to a local folder.")
    solved = [_solved(environment, methods) for environment in plan.environments]
    with chosen_out(plan, out) as path:
        folder = Folder(typed_path(path))
        _store(folder, solved)
    return folder, list(solved)


def send_solution(folder: Folder, tracking_uri: str | None) -> str | None:
    """Bring the report in MLflow up to date, if the sweep was sent there. Return what went wrong, if anything."""
    summary = folder.read_summary() if folder.summary.exists() else {}
    if not (summary.get("complete") and summary["mlflow_run_id"]):
        return None
    try:
        refresh_report(folder, choose_destination(tracking_uri))
    except (SweepError, InputError) as error:
        return f"the report now has the solution, but {str(error).rstrip('.')}. Give the sweep's --tracking-uri."
    return None


def _store(folder: Folder, solved: list[Solved]) -> None:
    with locked(folder):
        earlier = _earlier(folder.solution_summary)
        folder.remove_solved_policies()
        kept = []
        for index, (summary, states) in enumerate(solved):
            kept.append(summary | {"methods": _methods_for(summary, earlier) | summary["methods"]})
            write_solution(folder, index, len(solved), states)
        write_json(folder.solution_summary, {"environments": kept})
        if folder.summary.exists():
            results = analysis.load(folder.path)
            if results.summary["complete"]:
                write_report(results, pictures=False)


def _methods_for(problem: Mapping[str, Any], earlier: list[dict[str, Any]]) -> dict[str, Any]:
    """Return what each method found of the same problem before."""
    for solution in earlier:
        if all(solution[key] == problem[key] for key in PROBLEM_KEYS):
            return solution["methods"]
    return {}


def _earlier(path: Path) -> list[dict[str, Any]]:
    with suppress(OSError, ValueError, KeyError):
        return json.loads(path.read_bytes())["environments"]
    return []
