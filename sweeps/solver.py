"""`qsweep solve`: a sweep's tables solved by dynamic programming, kept where its report will find them."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

import analysis
from analysis.format import Folder, policy_rows, write_json, write_solution
from analysis.object_store import is_address
from analysis.report import write_report
from gpu_core import InputError
from gpu_core.engine import METHODS, iterate, kind_of
from gpu_core.validation import Choice, typed_path
from sweeps.environments.table_policies import as_matrix
from sweeps.environments.tables import TableEnvironment
from sweeps.spec.plan import Plan
from sweeps.storage.default_folder import chosen_out
from sweeps.storage.lock import locked

PROBLEM_KEYS = ("name", "table", "eval_gamma", "eval_horizon")


def _solved(environment: TableEnvironment, methods: list[str]) -> tuple[dict[str, Any], Any]:
    """What the summary says of it, and its values and policy by name. Those are the last method's."""
    table, protocol, described = environment.loaded, environment.protocol, environment.described()
    model, found = environment.dynamics, dict[str, Any]()
    for method in methods:
        last = iterate(model, method, protocol.eval_gamma, protocol.eval_horizon)
        found[method] = {"optimal_return": last.optimal_return, "iterations": len(last.residuals)}
        found[method] |= {"seconds": last.seconds, "residuals": last.residuals}
    names = (
        table.state_names or map(str, range(table.states)),
        table.action_names or list(map(str, range(table.actions))),
    )
    summary = {key: described[key] for key in PROBLEM_KEYS} | {"optimal_return": last.optimal_return, "methods": found}
    policy_return = environment.score(as_matrix(table, last.policy))
    summary |= {"policy_return": policy_return, "warnings": environment.deadline_warnings(policy_return)}
    return summary, policy_rows(last.policy, last.values, *names)


def solve_plan(plan: Plan, method: str | None, out: str | None) -> tuple[Folder, list[tuple[dict[str, Any], Any]]]:
    """By default with both methods. The folder keeps what an earlier call found by the other."""
    methods = list(METHODS) if method is None else [Choice(tuple(METHODS)).check("method", method)]
    for each in plan.environments:
        if not isinstance(each, TableEnvironment):
            raise InputError(
                f"env {each.name} is {kind_of(each.loaded)}, which has no exact values. Only a table can be solved."
            )
    if is_address(out):  # as a path, it would make a folder with the password in its name
        raise InputError("out is an address, but solve writes only to a local folder.")
    solved = [_solved(each, methods) for each in plan.environments if isinstance(each, TableEnvironment)]
    with chosen_out(plan, out) as path:
        folder = Folder(typed_path(path))
        _store(folder, solved)
    return folder, solved


def _store(folder: Folder, solved: list[tuple[dict[str, Any], Any]]) -> None:
    with locked(folder):
        earlier, kept = _earlier(folder.solution_summary), []
        folder.remove_solved_policies()
        for index, (summary, rows) in enumerate(solved):
            same = [each for each in earlier if all(each[key] == summary[key] for key in PROBLEM_KEYS)]
            kept.append(summary | {"methods": (same[0]["methods"] if same else {}) | summary["methods"]})
            write_solution(folder, index, len(solved), rows)
        write_json(folder.solution_summary, {"environments": kept})
        if folder.summary.exists() and (results := analysis.load(folder.path)).summary["complete"]:
            write_report(results, pictures=False)


def _earlier(path: Path) -> list[dict[str, Any]]:
    with suppress(OSError, ValueError, KeyError):
        return json.loads(path.read_bytes())["environments"]
    return []
