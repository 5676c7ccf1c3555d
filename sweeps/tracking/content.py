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
from analysis.mlflow_store import GROUP_TAG, SETTING_TAG
from analysis.report import group_cells, group_name, latest_curves, setting_name, verdict, with_band
from analysis.wording import number
from sweeps.tracking.client import NAME_TAG

DESCRIPTION = "mlflow.note.content"
MOST_DESCRIBED_GROUPS = 16
MOST_POINTS = 250  # a longer curve is thinned
FULL_CHILDREN, THIN_POINTS = 5, 5  # the children that get whole curves, and the points that the others get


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
    """Escaped, so that a name is neither markup nor a link."""
    return re.sub(r"[\\`*_\[\]<>|#!&~@]|:(?=/)|(?<=www)\.", lambda match: f"&#{ord(match[0])};", " ".join(text.split()))


def plain_names(summary: Mapping[str, Any]) -> dict[str, str]:
    """Of the environments. MLflow allows few characters in the names of metrics and models."""
    names = [each["name"] for each in summary["environments"]]
    plain = [re.sub(r"[^A-Za-z0-9_-]+", "_", name)[:60] for name in names]
    return {
        name: each + f"_{at + 1}" * (plain.count(each) > 1)
        for at, (name, each) in enumerate(zip(names, plain, strict=True))
    }


def metric_prefix(summary: Mapping[str, Any], env: str) -> str:
    return f"{plain_names(summary)[env]}/" * (len(summary["environments"]) > 1)


def opening_content(summary: Mapping[str, Any]) -> RunContent:
    sweep = summary["sweep"]
    parameters = {key: str(value) for key, value in sweep.items() if isinstance(value, str | int | float)}
    parameters["env"] = ", ".join(each["name"] for each in summary["environments"])[:500]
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
    content = RunContent("", {DESCRIPTION: _markdown(f"{share:.0%} trained.{so_far}")})
    content.add("progress", share, seconds, seconds)
    content.add("best_so_far", best and best["mean"], seconds, seconds)
    return content


def _add_curves(content: RunContent, summary: Mapping[str, Any], curves: list[dict[str, Any]], in_full: bool) -> None:
    """Each point costs MLflow a third of a millisecond, so only a few runs get whole curves, with their bands."""
    for row in curves:
        key = f"{metric_prefix(summary, row['env'])}curve/{row['curve']}"
        stride = max(1, len(row["x"]) // MOST_POINTS) if in_full else -(-len(row["x"]) // THIN_POINTS)
        x, *lines = (each[::-stride][::-1] for each in (with_band(row) if in_full else (row["x"], row["mean"])))
        for suffix, values in zip(("", "_low", "_high"), lines, strict=False):
            for order, (step, value) in enumerate(zip(x.tolist(), values.tolist(), strict=True)):
                content.add(key + suffix, value, step, order)


def children_note(summary: Mapping[str, Any]) -> str:
    """Empty where every setting has a child run."""
    runs, settings = summary["sweep"]["track"]["runs"], summary["settings"]
    if runs == "all" or runs >= settings:
        return ""
    return f"The child runs are {runs:,} of the {settings:,} settings: the best, and a spread of the rest."


def _add_winner(content: RunContent, results: Results, best: Mapping[str, Any]) -> None:
    """Its means and its curves, on the seeds that measured it."""
    summary, agents = results.summary, results.rows_of("agents", [best["setting"]])
    content.parameters |= {f"best.{name}": str(value) for name, value in best["parameters"].items()}
    content.add("score", best["mean"])
    for name in ("low", "high", "search_mean"):
        content.add(name, best[name])
    for scores in best["environments"]:
        rows = agents[(agents.phase == best["phase"]) & (agents.env == scores["name"])]
        prefix = metric_prefix(summary, scores["name"])
        for name in summary["declarations"]["metrics"]:
            content.add(prefix + name, rows[name].mean())
        for name, gain in scores.get("gains", {}).items():
            key = f"{prefix}gain/{re.sub(r'[^A-Za-z0-9_-]+', '_', name)}"
            for suffix, end in (("", "mean"), ("_low", "low"), ("_high", "high")):
                content.add(key + suffix, gain[end])
    curves = latest_curves(results, [best["setting"]]).reset_index()
    _add_curves(
        content,
        summary,
        curves[curves.env.isin([each["name"] for each in best["environments"]])].to_dict("records"),
        in_full=True,
    )


def _description(results: Results) -> str:
    paragraphs = [f"**{label}:** {_markdown(sentence)}" for label, sentence in verdict(results) if label != "Group"]
    if results.summary.get("groups"):
        header, rows = group_cells(results)
        lines = [
            map(_markdown, header),
            ["---"] * len(header),
            *(map(_markdown, row) for row in rows[:MOST_DESCRIBED_GROUPS]),
        ]
        paragraphs.insert(1, "\n".join(f"| {' | '.join(cells)} |" for cells in lines))
    paragraphs += [
        f"**Warning** `{each['code']}`: {_markdown(each['message'])}" for each in results.summary["warnings"]
    ]
    return "\n\n".join(
        [*paragraphs, f"{children_note(results.summary)} The full report is report.html, under Artifacts.".strip()]
    )[:5000]


def failure_content(failure: str) -> RunContent:
    return RunContent("", {DESCRIPTION: f"**Failed:** {_markdown(failure)}"[:5000]})


def parent_content(results: Results) -> RunContent:
    """Its metrics and curves are the winner's, so that parents compare across sweeps."""
    summary, content = results.summary, opening_content(results.summary)
    content.tags[DESCRIPTION] = _description(results)
    content.tags["mlflow.loggedArtifacts"] = json.dumps([{"path": "leaderboard.json", "type": "table"}])
    if results.best:
        _add_winner(content, results, results.best)
        content.parameters["winner"] = setting_name(results, results.best["parameters"])[:500]
        for environment in summary["environments"]:
            for name in ("optimal_return", "random_return"):
                content.add(metric_prefix(summary, environment["name"]) + name, environment[name])
    return content


def group_contents(results: Results) -> Iterator[RunContent]:
    """A child for each group's winner."""
    for at, group in enumerate(results.summary.get("groups", ())):
        if best := group["best"]:
            name = group_name(group["group"])[:240]
            content = RunContent(
                f"best of {name}", {GROUP_TAG: str(at + 1), NAME_TAG: results.summary["sweep"]["name"]}
            )
            _add_winner(content, results, best)
            content.parameters["winner"] = setting_name(results, best["parameters"])[:500]
            for suffix, end in (("", "mean"), ("_low", "low"), ("_high", "high")):
                content.add(f"minus_winner{suffix}", (group["difference"] or {}).get(end))
            yield content


def choose_children(results: Results, runs: int | str) -> list[str]:
    """Of every three, two are the best left and one is from a spread of all. More runs extend the same choice."""
    settings = results.setting_scores().setting
    if runs == "all" or int(runs) >= len(settings):
        return settings.tolist()
    chosen: set[int] = set()
    best = itertools.count()
    # Steps of the golden ratio, back from the worst, are evenly spread however many are taken.
    spread = (len(settings) - 1 - int(step * 0.6180339887498949 % 1 * len(settings)) for step in itertools.count())
    for turn in range(int(runs)):
        chosen.add(next(rank for rank in (spread if turn % 3 == 2 else best) if rank not in chosen))
    return settings.iloc[sorted(chosen)].tolist()


def _by_setting(frame: pd.DataFrame) -> dict[str, list[dict[str, Any]]]:
    rows = defaultdict(list)
    for row in frame.to_dict("records"):
        rows[row["setting"]].append(row)
    return rows


def child_contents(results: Results, settings: list[str]) -> Iterator[RunContent]:
    """Their metrics and curves are from the search."""
    summary, declared, scores = results.summary, results.summary["declarations"], results.setting_scores()
    parameters = results.parameters
    for first in range(0, len(settings), 1000):
        batch = settings[first : first + 1000]
        curves = _by_setting(results.rows_of("curves", batch).query("phase == 'search'"))
        measured = _by_setting(results.settings[results.settings.setting.isin(batch)])
        for scored in scores[scores.setting.isin(batch)].to_dict("records"):
            setting = scored["setting"]
            content = RunContent(
                setting_name(results, scored)[:250], {SETTING_TAG: setting, NAME_TAG: summary["sweep"]["name"]}
            )
            for name in (name for name in parameters if not pd.isna(scored[name])):
                kind = declared["parameters"][name]["type"]
                content.parameters[name] = str(int(scored[name]) if kind == "integer" else scored[name])
                # MLflow compares parameters only as text, so numbers are metrics too.
                content.add(name, None if kind == "choice" else scored[name])
            for name in ("rank", "seeds", "low", "high", "confirm_mean", "confirm_low", "confirm_high"):
                content.add(name, scored.get(name))
            content.add("score", scored["mean"])
            for row in measured[setting]:
                for name in declared["metrics"]:
                    content.add(metric_prefix(summary, row["env"]) + name, row[name])
            _add_curves(content, summary, curves[setting], in_full=scored["rank"] <= FULL_CHILDREN)
            yield content


def leaderboard_table(results: Results) -> dict[str, Any]:
    return json.loads(results.leaderboard(1000).to_json(orient="split", index=False))
