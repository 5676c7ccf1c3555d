"""What the MLflow runs of a sweep hold."""

import itertools
import json
import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pandas as pd

from analysis import Results
from analysis.conditions import condition_value, without_conditions
from analysis.mlflow_store import GROUP_TAG, SETTING_TAG
from analysis.report import (
    MANY_COLOURS,
    condition_cells,
    group_cells,
    group_name,
    latest_curves,
    setting_name,
    verdict,
    with_band,
)
from analysis.wording import number, shown_warnings
from sweeps.search.settings import hash_text
from sweeps.tracking.client import NAME_TAG

DESCRIPTION = "mlflow.note.content"
COLOUR_TAG = "mlflow.runColor"  # without it, two of five runs in a chart often have one colour
TRAINED_TAG, WINNER_TAG, SCORE_TAG = "trained", "winner", "score"
# The first screen of a run's page ends with the tags that were made first. Its description is further down.
FIRST_TAGS = {WINNER_TAG: "none yet", SCORE_TAG: "none yet", TRAINED_TAG: "0%"}
MOST_DESCRIBED_GROUPS = 16
MOST_POINTS = 250  # a longer curve is thinned
FULL_CHILDREN, THIN_POINTS = 5, 5  # the children that get whole curves, and the points that the others get
CHILDREN_PER_BATCH = 1000  # whose curves are read at once
MOST_TABLE_ROWS = 1000
GOLDEN_RATIO = 0.6180339887498949  # less one
# What MLflow takes, in characters.
LONGEST_DESCRIPTION, LONGEST_PARAMETER, LONGEST_NAME = 5000, 500, 250
LONGEST_PLAIN_NAME = 60
ENDS = {"": "mean", "_low": "low", "_high": "high"}  # of an interval, by the suffix of a metric's name
# The keys of a run that no column of a table is named.
RUN_KEYS = ("score", "winner", "search_mean", "optimal_return", "random_return", "test")


class Point(NamedTuple):
    name: str
    value: float
    step: int = 0
    order: int = 0  # seconds after the run's start. Fixed, so that sending a point again adds no duplicate


@dataclass
class RunContent:
    name: str
    tags: dict[str, str] = field(default_factory=dict)
    parameters: dict[str, str] = field(default_factory=dict)
    points: list[Point] = field(default_factory=list)

    def add(self, name: str, value: Any, step: int = 0, order: int = 0) -> None:
        # MLflow stores a NumPy integer as bytes, and infinity as a finite number.
        if value is not None and math.isfinite(value):
            self.points.append(Point(name, float(value), int(step), order))


def _markdown(text: str) -> str:
    """Escape a text, so that a name in it is neither markup nor a link."""
    return re.sub(r"[\\`*_\[\]<>|#!&~@]|:(?=/)|(?<=www)\.", lambda match: f"&#{ord(match[0])};", " ".join(text.split()))


def plain_names(summary: Mapping[str, Any]) -> dict[str, str]:
    """Return each environment's name in the few characters that MLflow allows for metrics and models."""
    names = [environment["name"] for environment in summary["environments"]]
    spellings = [re.sub(r"[^A-Za-z0-9_-]+", "_", name)[:LONGEST_PLAIN_NAME] for name in names]
    plain = {}
    for place, (name, spelling) in enumerate(zip(names, spellings, strict=True), 1):
        is_shared = spellings.count(spelling) > 1
        if "conditions" in summary["sweep"] and (is_shared or len(spelling) == LONGEST_PLAIN_NAME):
            # Its place changes as conditions are added, and a registered model's name must stay with its condition.
            spelling += f"_{hash_text(name):016x}"[:9]
        elif is_shared:
            spelling += f"_{place}"
        plain[name] = spelling
    return plain


def metric_prefix(summary: Mapping[str, Any], env: str) -> str:
    """Return what tells an environment's metrics from the others' in a run. A condition has runs of its own."""
    if len(summary["environments"]) == 1 or "conditions" in summary["sweep"]:
        return ""
    return f"{plain_names(summary)[env]}/"


def opening_content(summary: Mapping[str, Any]) -> RunContent:
    sweep = summary["sweep"]
    parameters = {key: str(value) for key, value in sweep.items() if isinstance(value, str | int | float)}
    parameters["env"] = ", ".join(environment["name"] for environment in summary["environments"])[:LONGEST_PARAMETER]
    del parameters["name"], parameters["halving"]
    parameters.pop("confirm", None)
    tags = {f"version.{name}": str(version) for name, version in summary["versions"].items()}
    tags |= {f"hardware.{name}": str(value) for name, value in summary["hardware"].items()}
    tags |= {NAME_TAG: sweep["name"], "mlflow.source.name": "qsweep", "qsweep.executor": summary["executor"]}
    if summary["git_commit"]:
        tags["mlflow.source.git.commit"] = summary["git_commit"]
    return RunContent(sweep["name"], tags, parameters)


def progress_content(share: float, best: Mapping[str, Any] | None, seconds: int) -> RunContent:
    so_far = f" Best so far: {best['name']}, at {number(best['mean'])} in the search." if best else ""
    content = RunContent("", {DESCRIPTION: _markdown(f"{share:.0%} trained.{so_far}"), TRAINED_TAG: f"{share:.0%}"})
    # MLflow's page that compares runs opens on the metric that was logged first, which must therefore be a score.
    if best:
        content.add("best_so_far", best["mean"], seconds, seconds)
        content.add("progress", share, seconds, seconds)
    return content


def closing_content(results: Results, seconds: int) -> RunContent:
    """Return the last point of the progress, which is the winner's score."""
    content = RunContent("", {TRAINED_TAG: "100%"})
    if results.best:
        content.add("best_so_far", results.best["mean"], seconds, seconds)
    content.add("progress", 1, seconds, seconds)
    return content


def _add_curves(content: RunContent, summary: Mapping[str, Any], curves: list[dict[str, Any]], in_full: bool) -> None:
    """Add the curves: whole and with their bands, or thinly, since each point costs MLflow a third of a millisecond."""
    for row in curves:
        key = f"{metric_prefix(summary, row['env'])}curve/{row['curve']}"
        if in_full:
            x, mean, low, high = with_band(row)
            lines = {key: mean, f"{key}_low": low, f"{key}_high": high}
            stride = max(1, len(x) // MOST_POINTS)
        else:
            x = row["x"]
            lines = {key: row["mean"]}
            stride = math.ceil(len(x) / THIN_POINTS)
        kept = range(len(x) - 1, -1, -stride)  # counted back from the last point, which is always kept
        for name, values in lines.items():
            for order, point in enumerate(reversed(kept)):
                content.add(name, values[point], x[point], order)


def children_note(summary: Mapping[str, Any]) -> str:
    """Say which settings have a child run, or say nothing if all do."""
    runs = summary["sweep"]["track"]["runs"]
    settings = summary["settings"]
    if runs == "all" or runs >= settings or "conditions" in summary["sweep"]:
        return ""
    return f"The child runs are {runs:,} of the {settings:,} settings: the best, and a spread of the rest."


def _add_interval(content: RunContent, key: str, measured: Mapping[str, Any] | None) -> None:
    for suffix, end in ENDS.items():
        content.add(key + suffix, (measured or {}).get(end))


def _add_gains(content: RunContent, folder: str, gains: Mapping[str, Any]) -> None:
    for name, gain in gains.items():
        _add_interval(content, f"{folder}/{re.sub(r'[^A-Za-z0-9_-]+', '_', name)}", gain)


def _add_winner(content: RunContent, results: Results, best: Mapping[str, Any]) -> None:
    """Add a winner's means and its curves, on the seeds that measured it."""
    summary = results.summary
    content.parameters |= {f"best.{name}": str(value) for name, value in best["parameters"].items()}
    content.add("score", best["mean"])
    for name in ("low", "high", "search_mean"):
        content.add(name, best[name])
    _add_interval(content, "test", best.get("test"))
    for scores in best["environments"]:
        agents = results.rows_of("agents", [best["setting"]], scores["name"])
        rows = agents[agents.phase == best["phase"]]
        prefix = metric_prefix(summary, scores["name"])
        for name in results.declared.metrics:
            content.add(prefix + name, rows[name].mean())
        _add_gains(content, f"{prefix}gain", scores.get("gains", {}))
        _add_gains(content, f"{prefix}metric_gain", scores.get("metric_gains", {}))
        if tested := scores.get("test"):
            _add_gains(content, f"{prefix}test_metric_gain", tested.get("metric_gains", {}))
            _add_gains(content, f"{prefix}test_gain", tested["gains"])
            for name, measured in tested["metrics"].items():
                content.add(f"{prefix}test_{name}", measured["mean"])
        curves = latest_curves(results, [best["setting"]], scores["name"]).reset_index()
        _add_curves(content, summary, curves.to_dict("records"), in_full=True)


def _description(results: Results) -> str:
    paragraphs = [f"**{label}:** {_markdown(sentence)}" for label, sentence in verdict(results) if label != "Group"]
    header, rows = condition_cells(results) if results.conditions else group_cells(results)
    if rows:
        lines = [
            map(_markdown, header),
            ["---"] * len(header),
            *(map(_markdown, row) for row in rows[:MOST_DESCRIBED_GROUPS]),
        ]
        paragraphs.insert(1, "\n".join(f"| {' | '.join(cells)} |" for cells in lines))
    for warning in shown_warnings(results.summary["warnings"], bool(results.conditions)):
        paragraphs.append(f"**Warning** `{warning['code']}`: {_markdown(warning['message'])}")
    paragraphs.append(f"{children_note(results.summary)} The full report is report.html, under Artifacts.".strip())
    return "\n\n".join(paragraphs)[:LONGEST_DESCRIPTION]


def described_with(results: Results, links: Mapping[str, str]) -> RunContent:
    """Return the description with links to the sweep's other pages. They name no host, which may change."""
    within_ui = {label: link.partition("/#")[2] for label, link in links.items() if label not in ("Run", "Answer")}
    listed = " · ".join(f"[{label}](#{place})" for label, place in within_ui.items() if place)
    last = f"\n\n{listed}" if 0 < len(listed) < LONGEST_DESCRIPTION // 2 else ""
    return RunContent("", {DESCRIPTION: _description(results)[: LONGEST_DESCRIPTION - len(last)] + last})


def failure_content(failure: str) -> RunContent:
    description = f"**Failed:** {_markdown(failure)}"[:LONGEST_DESCRIPTION]
    return RunContent("", {DESCRIPTION: description, WINNER_TAG: "none", SCORE_TAG: "none"})


def parent_content(results: Results) -> RunContent:
    """Return the parent run. Its metrics and curves are the winner's, so that parents compare across sweeps."""
    summary = results.summary
    content = opening_content(summary)
    content.tags[DESCRIPTION] = _description(results)
    content.tags["mlflow.loggedArtifacts"] = json.dumps([{"path": "leaderboard.json", "type": "table"}])
    no_winner = "one for each condition" if results.conditions else "none"
    content.tags |= {WINNER_TAG: no_winner, SCORE_TAG: no_winner}
    if results.best:
        _add_winner(content, results, results.best)
        content.parameters["winner"] = setting_name(results, results.best["parameters"])[:LONGEST_PARAMETER]
        content.tags[WINNER_TAG] = content.parameters["winner"]
        content.tags[SCORE_TAG] = number(results.best["mean"])
        for environment in summary["environments"]:
            for name in ("optimal_return", "random_return"):
                content.add(metric_prefix(summary, environment["name"]) + name, environment[name])
    return content


def group_contents(results: Results) -> Iterator[RunContent]:
    """Yield a child run for each group's winner."""
    for at, group in enumerate(results.summary.get("groups", ())):
        if best := group["best"]:
            name = group_name(without_conditions(results.summary, group["group"]))[:240]
            content = RunContent(
                f"best of {name}", {GROUP_TAG: str(at + 1), NAME_TAG: results.summary["sweep"]["name"]}
            )
            content.tags[COLOUR_TAG] = MANY_COLOURS[at % len(MANY_COLOURS)]
            _add_winner(content, results, best)
            content.parameters["winner"] = setting_name(results, best["parameters"])[:LONGEST_PARAMETER]
            _add_interval(content, "minus_winner", group["difference"])
            if results.conditions:
                _add_condition(content, results, group["group"]["env"])
            yield content


def _add_condition(content: RunContent, results: Results, env: str) -> None:
    """Add a condition's values, under the names of their columns, and the returns that are known in it."""
    environment = results.summary["environments"][results.environments.index(env)]
    for name, column in results.summary["declarations"]["conditions"].items():
        value = environment["conditions"][name]
        key = f"condition_{column}" if column in RUN_KEYS else column
        content.parameters[key] = condition_value(value)[:LONGEST_PARAMETER]
        if type(value) in (int, float):  # MLflow compares parameters only as text
            content.add(key, value)
    for name in ("optimal_return", "random_return"):
        content.add(name, environment[name])


def choose_children(results: Results, runs: int | str) -> list[str]:
    """Choose the settings that get a run. More runs extend the same choice.

    Of every three, two are the best that are left, and one is from a spread of all.
    """
    settings = results.setting_scores().setting
    if runs == "all" or int(runs) >= len(settings):
        return settings.tolist()
    chosen: set[int] = set()
    best = itertools.count()
    # Steps of the golden ratio, back from the worst, are evenly spread however many are taken.
    spread = (len(settings) - 1 - int(step * GOLDEN_RATIO % 1 * len(settings)) for step in itertools.count())
    for turn in range(int(runs)):
        ranks = spread if turn % 3 == 2 else best
        chosen.add(next(rank for rank in ranks if rank not in chosen))
    return settings.iloc[sorted(chosen)].tolist()


def _by_setting(frame: pd.DataFrame) -> dict[str, list[dict[str, Any]]]:
    rows = defaultdict(list)
    for row in frame.to_dict("records"):
        rows[row["setting"]].append(row)
    return rows


def child_contents(results: Results, settings: list[str]) -> Iterator[RunContent]:
    """Yield a child run for each of these settings, with its metrics and curves from the search."""
    summary = results.summary
    declared = summary["declarations"]
    scores = results.setting_scores()
    parameters = results.parameters
    for first in range(0, len(settings), CHILDREN_PER_BATCH):
        batch = settings[first : first + CHILDREN_PER_BATCH]
        curves = _by_setting(results.rows_of("curves", batch).query("phase == 'search'"))
        measured = _by_setting(results.settings[results.settings.setting.isin(batch)])
        for scored in scores[scores.setting.isin(batch)].to_dict("records"):
            setting = scored["setting"]
            content = RunContent(
                setting_name(results, scored)[:LONGEST_NAME], {SETTING_TAG: setting, NAME_TAG: summary["sweep"]["name"]}
            )
            for name in parameters:
                if pd.isna(scored[name]):
                    continue
                kind = declared["parameters"][name]["type"]
                content.parameters[name] = str(int(scored[name]) if kind == "integer" else scored[name])
                if kind != "choice":  # MLflow compares parameters only as text, so numbers are metrics too
                    content.add(name, scored[name])
            for name in ("rank", "seeds", "low", "high", "confirm_mean", "confirm_low", "confirm_high"):
                content.add(name, scored.get(name))
            content.add("score", scored["mean"])
            for row in measured[setting]:
                for name in results.declared.metrics:
                    content.add(metric_prefix(summary, row["env"]) + name, row[name])
            is_leader = scored["rank"] <= FULL_CHILDREN
            _add_curves(content, summary, curves[setting], in_full=is_leader)
            if is_leader:
                content.tags[COLOUR_TAG] = MANY_COLOURS[int(scored["rank"]) - 1]
            yield content


def leaderboard_table(results: Results) -> dict[str, Any]:
    return json.loads(results.leaderboard(MOST_TABLE_ROWS).to_json(orient="split", index=False))
