"""What the MLflow runs of a sweep hold."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pandas as pd

from analysis import Results
from analysis.wording import number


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


def opening_content(summary: Mapping[str, Any]) -> RunContent:
    sweep = summary["sweep"]
    parameters = {key: str(value) for key, value in sweep.items() if isinstance(value, str | int | float)}
    parameters["env"] = ", ".join(each["name"] for each in summary["environments"])[:500]
    del parameters["name"]
    return RunContent(sweep["name"], {}, parameters)


def parent_content(results: Results) -> RunContent:
    content = opening_content(results.summary)
    content.add(results.summary["sweep"]["metric"], results.best["mean"])
    return content


def choose_children(results: Results, runs: int | str) -> list[str]:
    return results.settings.setting.iloc[: None if runs == "all" else int(runs)].tolist()


def child_contents(results: Results, settings: list[str]) -> Iterator[RunContent]:
    declared = results.summary["declarations"]
    curves = results.curves[results.curves.setting.isin(settings)].groupby("setting")
    for row in results.settings[results.settings.setting.isin(settings)].to_dict("records"):
        used = {name: row[name] for name in declared["parameters"] if not pd.isna(row.get(name))}
        name = " ".join(f"{key}={number(used[key], 3)}" for key in results.varied if key in used)
        content = RunContent(name or "the one setting", {"qsweep.setting": row["setting"]})
        content.parameters = {key: str(value) for key, value in used.items()}
        for metric in declared["metrics"]:
            content.add(metric, row[metric])
        for curve in curves.get_group(row["setting"]).to_dict("records"):
            for order, (x, mean) in enumerate(zip(curve["x"], curve["mean"], strict=True)):
                content.add(f"curve/{curve['curve']}", mean, x, order)
        yield content
