"""The answer of a sweep with conditions, as a table: each one's winner, beside what is known of its problem."""

from collections.abc import Mapping
from typing import Any

from analysis.conditions import condition_value, listed_environment
from analysis.constraint_sentences import BREAKS, KEEPS, UNSURE, as_metrics, constraints_of, standing, worst_standing
from analysis.info_sentences import gain_headings, ranking_info
from analysis.place_sentences import metric_of_test
from analysis.results import Results
from analysis.setting_names import setting_name
from analysis.statistics.constraints import Limits
from analysis.winners import scores_in
from analysis.wording import interval, number

GREEDY_RETURN = "greedy_return"
REMARKS = {KEEPS: "", UNSURE: " (not sure)", BREAKS: " (breaks)"}


def _naming_cells(results: Results, environment: Mapping[str, Any]) -> dict[str, str]:
    cells = {}
    if listed_environment(results.summary, len(results.environments) - 1) > 0:
        cells["env"] = environment["name"]
    for name, value in environment["conditions"].items():
        cells[name] = "-" if value is None else condition_value(value)
    return cells


def _players_cells(results: Results, winners: Mapping[str, Any]) -> dict[str, list[tuple[str, str]]]:
    """Give each player's reward in each game, since their mean may rise while one's falls."""
    if not results.declared.studies_play or not winners:
        return {}
    agents = results.rows_of("agents", sorted({best["setting"] for best in winners.values()}))
    by_winner = agents.groupby(["env", "setting", "phase"], observed=True)
    players = range(1, 1 + max(environment["players"] for environment in results.summary["environments"]))
    cells = {}
    for env, best in winners.items():
        own = by_winner.get_group((env, best["setting"], best["phase"]))
        cells[env] = [(f"player {player} earns", number(own[f"long_run_reward_{player}"].mean())) for player in players]
    return cells


def _gain_cells(results: Results, scores: Mapping[str, Any], baseline: str, prefix: str = "") -> list[tuple[str, str]]:
    cells = []
    for key, heading in gain_headings(results.summary).items():
        if gain := scores.get(key, {}).get(baseline):
            cells.append((f"{prefix}{heading} over {baseline}", number(gain["mean"])))
            cells.append(("95% interval", interval(gain["low"], gain["high"])))
    return cells


def _study_cells(results: Results, scores: Mapping[str, Any], best: Mapping[str, Any]) -> list[tuple[str, str]]:
    """Give the winner's score in `test_env`, and how it keeps each constraint."""
    cells = []
    if test := best.get("test"):
        cells.append((f"test {metric_of_test(results.summary, scores['test'])}", number(test["mean"])))
        cells.append(("95% interval", interval(test["low"], test["high"])))
        for name in scores["test"]["gains"]:
            cells += _gain_cells(results, scores["test"], name, "test ")
    for name, limits in constraints_of(results.summary).items():
        cells.append((name, _against(limits, scores["constraints"][name])))
        if name in scores.get("test", {}).get("metrics", {}):
            cells.append((f"test {name}", _against(limits, scores["test"]["metrics"][name])))
    return cells


def _against(limits: Limits, measured: Mapping[str, Any]) -> str:
    return number(measured["mean"]) + REMARKS[standing(limits, measured)]


def _policy_cell(results: Results, measured: Mapping[str, Any] | None) -> str:
    """Give a saved policy's return in one place, and mark it unless it keeps every constraint there."""
    if not measured:
        return "-"
    return number(measured["mean"]) + REMARKS[worst_standing(constraints_of(results.summary), as_metrics(measured))]


def _score_cells(
    results: Results, best: Mapping[str, Any], env: str, of_players: list[tuple[str, str]]
) -> list[tuple[str, str]]:
    metric = results.summary["sweep"]["metric"]
    cells = []
    if results.varied:
        cells.append(("its winner", setting_name(results, best["parameters"])))
        cells.append(("ties", str(len(results.ties_in(env)))))
    cells.append((metric, number(best["mean"])))
    cells.append(("95% interval", interval(best["low"], best["high"])))
    cells += _study_cells(results, scores_in(best, env), best)
    cells += of_players
    # The optimum and the baselines are greedy returns, so the winner's stands beside them whatever ranked it.
    if metric != GREEDY_RETURN and "random" in results.declared.environments[env].references:
        returns = results.scores(best["phase"], metric=GREEDY_RETURN, env=env, settings=[best["setting"]])
        cells.append((GREEDY_RETURN, number(returns.mean(axis=None))))
    return cells


def _reference_cells(
    results: Results, best: Mapping[str, Any], environment: Mapping[str, Any]
) -> list[tuple[str, str]]:
    saved = scores_in(best, environment["name"]).get("policy", {})
    cells = [
        ("saved policy", _policy_cell(results, saved)),
        ("test saved policy", _policy_cell(results, saved.get("test"))),
        ("optimum", number(environment["optimal_return"])),
    ]
    for name in scores_in(best, environment["name"]).get("gains", {}):
        baseline = environment["baselines"][name]
        cells.append((f"{name} returns", number(baseline["mean"])))
        cells += [(f"its {key}", condition_value(value)) for key, value in baseline.get("parameters", {}).items()]
        ranking = ranking_info(results.summary)
        if ranking and ranking not in constraints_of(results.summary):
            cells.append((f"its {ranking}", number(baseline[ranking]["mean"])))
        for metric, limits in constraints_of(results.summary).items():
            if metric in baseline:
                cells.append((f"its {metric}", _against(limits, baseline[metric])))
        cells += _gain_cells(results, scores_in(best, environment["name"]), name)
    cells.append(("random", number(environment["random_return"])))
    return cells


def condition_cells(results: Results) -> tuple[list[str], list[list[str]]]:
    """Return the header and the rows of a table of the conditions. It has no rows in a sweep that has none."""
    if not results.conditions:
        return [], []
    winners = {env: best for env in results.environments if (best := results.winner(env))}
    of_players = _players_cells(results, winners)
    naming = []
    answers = []
    for environment in results.summary["environments"]:
        env = environment["name"]
        naming.append(_naming_cells(results, environment))
        if best := winners.get(env):
            answers.append(
                _score_cells(results, best, env, of_players.get(env, [])) + _reference_cells(results, best, environment)
            )
        else:
            answers.append([("its winner", "none")])

    headings = [heading for heading, _ in max(answers, key=len)]
    texts = [[text for _, text in cells] + ["-"] * (len(headings) - len(cells)) for cells in answers]
    shown = [place for place in range(len(headings)) if any(row[place] != "-" for row in texts)]
    header = [*naming[0], *(headings[place] for place in shown)]
    rows = [[*names.values(), *(row[place] for place in shown)] for names, row in zip(naming, texts, strict=True)]
    return header, rows
