"""The answer in words, and the leaderboard as text. The terminal, the report and MLflow all show these."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from analysis.results import Results
from analysis.scored_states import scored_states
from analysis.wording import counted, has_no_width, in_sentences, interval, number, parameter_value

CLEARLY_BETTER = 1e-4  # relatively: a smaller gap from the optimal policy is not worth a sentence
MOST_LISTED_LINES = 10


def _is_telling(results: Results, name: str, values: Mapping[str, Any]) -> bool:
    """A value at its default says nothing, unless it is one of several that the sweep lists for such a setting."""
    declared, blocks = results.summary["declarations"]["parameters"][name], results.summary["sweep"]["parameters"]
    own = declared["dqn_default"] if values.get("algorithm") in ("dqn", "double_dqn") else None
    if name == "algorithm" or values[name] != (declared["default"] if own is None else own):
        return True
    given = [block[name] for block in (blocks if isinstance(blocks, list) else [blocks]) if name in block]
    return name in results.varied and not (given and all(not _may_be(each, values[name]) for each in given))


def _may_be(written: Any, value: Any) -> bool:
    if isinstance(written, Mapping):
        return "grid_search" not in written or value in written["grid_search"]
    return value in written if isinstance(written, list) else written in (value, "<sample_from>")


def setting_name(results: Results, values: Mapping[str, Any], names: Sequence[str] | None = None) -> str:
    """What sets a setting apart, as in alpha=0.12 gamma=0.99. `names` are shown whatever their values."""
    used = [name for name in names or results.varied or results.parameters if not pd.isna(values.get(name))]
    shown = used if names else [name for name in used if _is_telling(results, name, values)]
    words = (values[name] if name == "algorithm" else f"{name}={parameter_value(values[name])}" for name in shown)
    return " ".join(words) or "the default setting"


def group_name(label: Mapping[str, Any]) -> str:
    words = (
        f"no {name}" if value is None else value if name in ("algorithm", "env") else f"{name}={parameter_value(value)}"
        for name, value in label.items()
    )
    return " ".join(words)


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


def equilibrium_words(time_limit: int | None, games: int, in_equilibrium: float, resists_deviation: float) -> str:
    words = (
        f"Of {counted(games, 'game')}, {in_equilibrium:.0%} are in equilibrium on their path, by exact best responses. "
        f"In {resists_deviation:.0%}, no player gains by deviating once and then keeping to its policy."
    )
    if time_limit:
        words += " Both are judged as if play went on past the time limit, since the players cannot see it coming."
    return words


def _play(results: Results, best: Mapping[str, Any], scores: Mapping[str, Any], environment: Mapping[str, Any]) -> str:
    final = results.scores(best["phase"], metric="long_run_reward", env=environment["name"], settings=[best["setting"]])
    sentence = (
        f"In {in_sentences(environment['name'])} the winner's players earn {number(final.to_numpy().mean())} a step"
    )
    if benchmarks := environment["benchmarks"]:
        sentence += f", where competition gives {number(benchmarks[0])} and cooperation {number(benchmarks[1])}"
    if len(results.environments) > 1:
        sentence += f", and it scores {_score(scores)}"
    return f"{sentence}. {equilibrium_words(environment['time_limit'], **environment['play'])}"


def _stability(summary: Mapping[str, Any]) -> list[tuple[str, str]]:
    if not (watched := summary.get("agents_to_stabilise")):
        return []
    if unstable := summary["agents_unstable"]:
        return [
            ("Stable", f"{unstable:,} of {counted(watched, 'game')} never became stable, and are scored as they ended.")
        ]
    return [("Stable", f"Every game became stable, of {watched:,}.")]


def difference_in_words(gap: Mapping[str, Any], other: str, more_is_better: bool = True) -> str:
    """For "it ... the other": whether it beats it, and by how much."""
    mean, low, high = gap["mean"], gap["low"], gap["high"]
    if None in (mean, low):
        return f"has too few scores to be told from {other}"
    spread = "" if has_no_width(low, high) else " (95% interval {})"
    if low <= 0 <= high:
        return (
            f"cannot be told from {other}: the difference is {number(mean + 0.0)}{spread.format(interval(low, high))}"
        )
    size = f"by {number(abs(mean))}{spread.format(interval(*sorted((abs(low), abs(high)))))}"
    return f"{'beats' if (mean > 0) == more_is_better else 'falls short of'} {other} {size}"


def _gains(results: Results, scores: Mapping[str, Any], environment: Mapping[str, Any]) -> list[tuple[str, str]]:
    lines, where = [], f"On {in_sentences(environment['name'])} the" if len(results.environments) > 1 else "The"
    for name, gain in scores.get("gains", {}).items():
        baseline = environment["baselines"][name]
        theirs = number(baseline["mean"]) if baseline["low"] == baseline["high"] else _score(baseline)
        compared = difference_in_words(gain, name)
        lines.append(("Baseline", f"{where} winner's greedy return {compared}. That baseline returns {theirs}."))
    return lines


def _policy(results: Results, policy: Mapping[str, Any], environment: Mapping[str, Any]) -> str:
    where = f"On {in_sentences(environment['name'])} the" if len(results.environments) > 1 else "The"
    score = number(policy["mean"]) if policy["low"] == policy["high"] else _score(policy)
    sentence = f"{where} best of {counted(policy['agents'], 'agent')} of the winner "
    sentence += "has no score" if policy["mean"] is None else f"returns {score}"
    sentence += f", and is saved in {policy['folder']}/."
    optimum = environment["policy"].get("optimal_policy_return")
    if optimum is not None and optimum - policy["mean"] > CLEARLY_BETTER * abs(optimum):
        sentence += (
            f" The table is known, so it is simply better to use its optimal policy, which returns {number(optimum)} "
            "and is saved there too."
        )
    return sentence


def _audit(results: Results, environment: Mapping[str, Any]) -> str:
    audit = environment["audit"]
    where = f"On {in_sentences(environment['name'])} the" if len(results.environments) > 1 else "The"
    trained_on = "table" if environment["kind"] == "table" else "compiled code"
    sentence = (
        f"{where} {trained_on} agreed with the Python class over {counted(audit['steps'], 'step')} of trained play."
    )
    if flips := audit.get("flips"):
        sentence += f" Rounding tipped a comparison {counted(flips, 'time')}."
    if lines := audit["unreached_lines"]:
        listed = ", ".join(map(str, lines[:MOST_LISTED_LINES]))
        if len(lines) > MOST_LISTED_LINES:
            listed += f" and {len(lines) - MOST_LISTED_LINES:,} more"
        sentence += f" No check reached {'line' if len(lines) == 1 else 'lines'} {listed} of the class's file."
    return sentence


def _group_score_name(results: Results, group: Mapping[str, Any]) -> str:
    return results.score_name(group["group"].get("env"))


def _groups(results: Results) -> list[tuple[str, str]]:
    lines = []
    for group in results.summary.get("groups", ()):
        name, best = group_name(group["group"]), group["best"]
        if best is None:
            lines.append(("Group", f"{name} has no winner: its best settings diverged, or have no score."))
            continue
        sentence = f"{name} at its best, {_within_group(results, group)}, scores {_score(best)}"
        if results.best and best["setting"] == results.best["setting"]:
            sentence += ", and is the winner"
        elif group["difference"]:
            better = results.more_is_better(group["group"].get("env"))
            sentence += ". It " + difference_in_words(group["difference"], "the winner", better)
        lines.append(("Group", f"{sentence}."))
    return lines


def _within_group(results: Results, group: Mapping[str, Any]) -> str:
    others = {name: value for name, value in group["best"]["parameters"].items() if name not in group["group"]}
    return setting_name(results, others)


def group_cells(results: Results) -> tuple[list[str], list[list[str]]]:
    """The groups side by side: the header and the rows."""
    groups, rows = results.summary.get("groups", ()), []
    for group in groups:
        name, best, gap = group_name(group["group"]), group["best"], group["difference"]
        if best is None:
            rows.append([name, f"{group['settings']:,}", "none", *"-----"])
            continue
        is_winner = results.best and best["setting"] == results.best["setting"]
        cells = [name, f"{group['settings']:,}", _within_group(results, group), f"{best['seeds']:,}"]
        cells += [number(best["mean"]), interval(best["low"], best["high"])]
        rows.append(
            cells + (["-", "-"] if is_winner or not gap else [number(gap["mean"]), interval(gap["low"], gap["high"])])
        )
    score = _group_score_name(results, groups[0]) if groups else ""
    return ["group", "settings", "its winner", "seeds", score, "95% interval", "minus the winner", "95% interval"], rows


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
    lines, pairs = [("Winner", answer)], list(zip(best["environments"], summary["environments"], strict=True))
    lines += [line for pair in pairs for line in _gains(results, *pair)]
    lines += [("Play", _play(results, best, *pair)) for pair in pairs if results.is_game] + _stability(summary)
    for scores, environment in [] if results.is_game else pairs:
        ceiling = _against_the_optimum(results, best, environment)
        if len(results.environments) == 1:
            lines.append(("Optimum", f"On {in_sentences(environment['name'])} {ceiling}."))
        else:
            why = "No setting has a score" if scores["mean"] is None else "All settings score alike"
            weight = f" {why} here, so it carries no weight." * (len(set(environment["scale"])) == 1)
            lines.append(
                ("Env", f"On {in_sentences(environment['name'])} it scores {_score(scores)}; {ceiling}.{weight}")
            )
    if episodes := max(each.get("eval_episodes") or 0 for each in summary["environments"]):
        sampled = f"Greedy returns are sampled, each from {counted(episodes, 'fresh episode')}."
        lines.append(("Scores", f"{sampled} The intervals take in that noise."))
    lines += scored_states(summary["environments"])
    if summary["finalists"] > 1:
        ties = summary["ties"]
        ranks = ", ".join(map(str, results.settings["rank"][results.settings.setting.isin(ties)].unique()))
        some = f"{counted(len(ties), 'setting')} cannot be told from the winner: rank {ranks}."
        lines.append(
            ("Ties", some if ties else f"The winner beats the {counted(summary['finalists'] - 1, 'other finalist')}.")
        )
    lines += _groups(results)
    # A folder from before there were audits has no such key.
    lines += [("Audit", _audit(results, audited)) for audited in summary["environments"] if audited.get("audit")]
    return lines + [
        ("Policy", _policy(results, scores["policy"], each)) for scores, each in pairs if "policy" in scores
    ]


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
