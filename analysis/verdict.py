"""The answer in words, and the leaderboard as text. The terminal, the report and MLflow all show these."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from analysis.results import Results
from analysis.wording import counted, has_no_width, interval, number, parameter_value


def setting_name(results: Results, values: Mapping[str, Any]) -> str:
    """What sets a setting apart, as in alpha=0.12 gamma=0.99."""
    used = [name for name in results.varied or ("alpha", "gamma", "epsilon") if not pd.isna(values.get(name))]
    return " ".join(values[name] if name == "algorithm" else f"{name}={parameter_value(values[name])}" for name in used)


def _score(scores: Mapping[str, Any]) -> str:
    if scores["low"] is None:
        return number(scores["mean"])
    if has_no_width(scores["low"], scores["high"]):
        return f"{number(scores['mean'])} (all seeds scored alike)"
    return f"{number(scores['mean'])} (95% interval {interval(scores['low'], scores['high'])})"


def _against_the_optimum(results: Results, best: Mapping[str, Any], environment: Mapping[str, Any]) -> str:
    """Only the final greedy policy's return is of a kind with the optimum."""
    optimum, chance = environment["optimal_return"], environment["random_return"]
    ceiling = f"the best possible return is {number(optimum)}, and a random policy gets {number(chance)}"
    if optimum is None:
        ceiling = f"the best possible return is not known, and a random policy gets about {number(chance, 3)}"
    if results.summary["sweep"]["metric"] == "greedy_return":
        return ceiling
    final = results.scores(best["phase"], metric="greedy_return", env=environment["name"], settings=[best["setting"]])
    return f"the winner's final greedy policy returns {number(final.mean(axis=None))}; {ceiling}"


def verdict(results: Results) -> list[tuple[str, str]]:
    """Sentences, each with a label. The first is the answer."""
    best, summary = results.best, results.summary
    if best is None:
        return [("Winner", "There is no winner: the best settings have agents that diverged, or no score.")]
    seeds = counted(best["seeds"], "seed")
    name, is_fresh = setting_name(results, best["parameters"]), best["phase"] == "final"
    seeds = seeds.replace(" ", " fresh ") if is_fresh else f"the {seeds} that chose it, which flatters it"
    answer = f"{name} scores {results.score_name()} {_score(best)} on {seeds}"
    answer += f"; its search score was {number(best['search_mean'])}." if is_fresh else "."
    if best["mean"] is None and len(results.environments) > 1:
        answer = f"{name} has no scaled score, as no environment tells settings apart. Below it is measured on {seeds}."
    lines = [("Winner", answer)]
    for scores, environment in zip(best["environments"], summary["environments"], strict=True):
        ceiling = _against_the_optimum(results, best, environment)
        if len(results.environments) == 1:
            lines.append(("Optimum", f"On {environment['name']} {ceiling}."))
        else:
            why = "No setting has a score" if scores["mean"] is None else "All settings score alike"
            weight = f" {why} here, so it carries no weight." * (len(set(environment["scale"])) == 1)
            lines.append(("Env", f"On {environment['name']} it scores {_score(scores)}; {ceiling}.{weight}"))
    if episodes := max(each.get("eval_episodes") or 0 for each in summary["environments"]):
        sampled = f"Greedy returns are sampled, each from {counted(episodes, 'fresh episode')}."
        lines.append(("Scores", f"{sampled} The intervals take in that noise."))
    if summary["finalists"] > 1:
        ties = summary["ties"]
        ranks = ", ".join(map(str, results.settings["rank"][results.settings.setting.isin(ties)].unique()))
        some = f"{counted(len(ties), 'setting')} cannot be told from the winner: rank {ranks}."
        lines.append(
            ("Ties", some if ties else f"The winner beats the {counted(summary['finalists'] - 1, 'other finalist')}.")
        )
    return lines


def leaderboard_cells(results: Results, top: int) -> tuple[list[str], list[list[str]]]:
    """The header and the rows. A tie with the winner is marked with =."""
    board = results.leaderboard(top)
    phases = {results.score_name(): ""}
    if "confirm_mean" in board:
        phases = {"search": "", "confirm": "confirm_"}
    header = ["rank", "setting", *results.varied, "seeds"] + [
        cell for name in phases for cell in (name, "95% interval")
    ]
    rows = []
    for row in board.to_dict("records"):
        cells = [
            "=" * row["tie"] + str(row["rank"]),
            row["setting"][:8],
            *(parameter_value(row[name], 4) for name in results.varied),
        ]
        cells.append(str(row["seeds"]))
        for prefix in phases.values():
            cells += [number(row[f"{prefix}mean"]), interval(row[f"{prefix}low"], row[f"{prefix}high"])]
        rows.append(cells)
    return header, rows
