"""In a sweep that seeks one setting for several environments: what "scaled" means, and what each would have chosen."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from analysis.results import Results
from analysis.setting_names import setting_name
from analysis.winners import scores_in
from analysis.wording import interval, number

MEANINGS = {
    "percentile": "0 is the 5th percentile of the settings, from the worst in the search, and 1 is the 95th",
    "optimum": "0 is the random policy's return, and 1 is the optimum, or where that is not known the best setting's",
}


def scaled_name(results: Results) -> str:
    return f"scaled {results.summary['sweep']['metric']}"


def scale_ends(results: Results) -> str:
    """Say what 0 and 1 are on an environment's scale."""
    return MEANINGS[results.summary["sweep"].get("scale", "percentile")]


def own_best(results: Results, env: str) -> pd.Series | None:
    """Return the row of `setting_scores` that did best in the search of one environment, if any has a whole score."""
    rows = results.setting_scores(env)
    rows = rows[rows.undefined == 0]
    if "constraints" in results.summary["sweep"]:
        rows = rows[rows.violation == rows.violation.min()]
    if rows.empty:
        return None
    # Rows are by rank, so the sweep's winner leads any that score the same.
    return rows.loc[rows["mean"].idxmax() if results.more_is_better(env) else rows["mean"].idxmin()]


def _search_score(results: Results, best: Mapping[str, Any], env: str) -> float:
    rows = results.setting_scores(env)
    return rows["mean"][rows.setting == best["setting"]].iloc[0]


def own_best_sentence(results: Results, best: Mapping[str, Any], env: str) -> str:
    """Say which setting did best in one environment. It is empty where no setting has a score there."""
    own = own_best(results, env)
    if own is None:
        return ""
    if own.setting == best["setting"]:
        return "No setting did better there in the search."
    return (
        f"In the search it scored {number(_search_score(results, best, env))} there, and "
        f"{setting_name(results, own)} did best, with {number(own['mean'])}."
    )


def environment_cells(results: Results) -> tuple[list[str], list[list[str]]]:
    """Return the header and the rows of a table of the winner's raw scores, beside each environment's own best."""
    header = ["env", "the winner", "95% interval", "in the search", "its own best", "in the search", "scaled 0", "1"]
    best = results.best
    if best is None:
        return header, []
    rows = []
    for environment in results.summary["environments"]:
        env = environment["name"]
        scores = scores_in(best, env)
        own = own_best(results, env)
        zero, one = environment["scale"]
        cells = [env, number(scores["mean"]), interval(scores["low"], scores["high"])]
        cells.append(number(_search_score(results, best, env)))
        cells += ["-", "-"] if own is None else [setting_name(results, own), number(own["mean"])]
        cells += ["-", "-"] if zero == one else [number(zero), number(one)]
        rows.append(cells)
    return header, rows
