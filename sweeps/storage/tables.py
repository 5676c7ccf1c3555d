"""The three Parquet files of a results folder."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from analysis.statistics.intervals import defined_mean, mean_interval
from gpu_core.metrics import CURVES, DIVERGED, EPISODE_CUT, STOPPED, metric_names
from gpu_core.parameters import PARAMETERS
from gpu_core.validation import Array
from sweeps.execution.packing import Pack
from sweeps.paths import replacing
from sweeps.search.phases import SearchResult
from sweeps.spec.plan import Plan
from sweeps.storage.pack_store import PackStore

ROWS_PER_GROUP = 2**19
FLAGS = {"diverged": DIVERGED, "episode_cut": EPISODE_CUT, "stopped": STOPPED}
LABELS = ("env", "setting", "phase", "curve")


@dataclass
class Tally:
    """What is learned of the agents while they are written."""

    agents: int = 0
    steps: int = 0
    diverged: int = 0
    cut: int = 0
    settings: list[pd.DataFrame] = field(default_factory=list)


def _labels(names: list[str], rows: Array) -> pa.Array:
    return pa.DictionaryArray.from_arrays(pa.array(rows.astype(np.int32), mask=rows < 0), pa.array(names, pa.string()))


def _nullable(values: Array) -> pa.Array:
    return pa.array(values.astype(np.float64).ravel(), from_pandas=True)


def _write(path: Path, tables: Iterator[pa.Table]) -> None:
    first = next(tables)
    # Without Arrow's own schema, the labels read back as plain text and not as categories.
    labels = [name for name in LABELS if name in first.schema.names]
    with (
        replacing(path) as file,
        pq.ParquetWriter(
            file, first.schema, store_schema=False, use_dictionary=labels, write_statistics=labels
        ) as writer,
    ):
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)


def _parts(plan: Plan, searched: SearchResult) -> Iterable[tuple[str, Pack]]:
    for index, environment in enumerate(plan.environments):
        for request in searched.requests:
            yield environment.table.name, Pack(index, request.phase, request.settings, range(request.seeds))


def write_agents(path: Path, plan: Plan, searched: SearchResult, store: PackStore) -> Tally:
    tally, metrics = Tally(), metric_names(plan.sweep.target is not None)
    has_networks = "dqn" in searched.ranked.columns["algorithm"]

    def tables() -> Iterator[pa.Table]:
        for env, whole in _parts(plan, searched):
            seeds, everything = len(whole.seeds), store.agents(whole, ["steps", "episodes", "flags", *metrics])
            if has_networks:
                # Only a network's result depends on its device.
                is_network = (whole.settings.columns["algorithm"] == "dqn")[:, None]
                everything["device"] = np.where(is_network, store.on_gpu(whole), -1)
            step = max(1, ROWS_PER_GROUP // seeds)
            for first in range(0, len(whole.settings), step):
                names = whole.settings[first : first + step].names()
                agents = {name: values[first : first + step] for name, values in everything.items()}
                rows = np.repeat(np.arange(len(names)), seeds)
                tally.agents += len(rows)
                tally.steps += int(agents["steps"].sum())
                flags = {name: agents["flags"].ravel() & bit > 0 for name, bit in FLAGS.items()}
                tally.diverged += int(flags["diverged"].sum())
                tally.cut += int(flags["episode_cut"].sum())
                if whole.phase == "search":
                    tally.settings.append(_summarise(env, names, agents, metrics, plan.sweep.metric))
                yield pa.table(
                    {
                        "env": _labels([env], 0 * rows),
                        "setting": _labels(names, rows),
                        "phase": _labels([whole.phase], 0 * rows),
                        "seed": np.tile(np.arange(seeds), len(names)),
                        "steps": agents["steps"].ravel(),
                        "episodes": agents["episodes"].ravel(),
                        **{name: _nullable(agents[name]) for name in metrics},
                        **flags,
                        **({"device": _labels(["cpu", "cuda"], agents["device"].ravel())} if has_networks else {}),
                    }
                )

    _write(path, tables())
    return tally


def _summarise(env: str, names: list[str], agents: dict[str, Array], metrics: list[str], metric: str) -> pd.DataFrame:
    interval = mean_interval(agents[metric])
    return pd.DataFrame(
        {
            "env": env,
            "setting": names,
            "seeds": agents[metric].shape[1],
            **{name: defined_mean(agents[name]) for name in metrics},
            "low": interval.low,
            "high": interval.high,
            "undefined": np.isnan(agents[metric]).sum(axis=1),
        }
    )


def write_settings(path: Path, searched: SearchResult, tally: Tally) -> None:
    ranked = searched.ranked
    described = pd.DataFrame({"setting": ranked.names(), "rank": np.arange(1, len(ranked) + 1)})
    for name, parameter in PARAMETERS.items():
        used = parameter.used(ranked.columns)
        if used.any():
            described[name] = pd.Series(ranked.columns[name]).where(used)
    scores = {"score": searched.search_scores} if searched.scales else {}
    scores |= {"confirm": searched.confirm_scores} if searched.confirm_scores else {}
    for prefix, interval in scores.items():
        for end, values in interval._asdict().items():
            described[f"{prefix}_{end}"] = pd.Series(values)
    measured = pd.concat(tally.settings, ignore_index=True)
    frame = measured[["env", "setting"]].merge(described, on="setting").join(measured.drop(columns=["env", "setting"]))
    frame = frame.sort_values("rank", kind="stable", ignore_index=True)
    frame = frame[
        [
            *(name for name in frame if not name.startswith(("score_", "confirm_"))),
            *frame.filter(regex="^(score|confirm)_"),
        ]
    ]
    with replacing(path) as file:
        frame.to_parquet(file, index=False)


def write_curves(path: Path, plan: Plan, searched: SearchResult, store: PackStore) -> None:
    def lists(values: pa.Array, points: int) -> pa.Array:
        return pa.ListArray.from_arrays(np.arange(0, len(values) + 1, points, dtype=np.int32), values)

    def tables() -> Iterator[pa.Table]:
        for env, whole in _parts(plan, searched):
            for name in CURVES:
                curve = store.curve(whole, name)
                points = len(curve.x)
                step = max(1, 4 * ROWS_PER_GROUP // points)
                for first in range(0, len(whole.settings), step):
                    names, part = whole.settings[first : first + step].names(), slice(first, first + step)
                    rows = np.arange(len(names))
                    yield pa.table(
                        {
                            "env": _labels([env], 0 * rows),
                            "setting": _labels(names, rows),
                            "phase": _labels([whole.phase], 0 * rows),
                            "curve": _labels([name], 0 * rows),
                            "x": lists(pa.array(np.tile(curve.x, len(rows))), points),
                            "mean": lists(pa.array(curve.mean[part].ravel(), from_pandas=True), points),
                            "std": lists(pa.array(curve.std[part].ravel(), from_pandas=True), points),
                            "count": lists(pa.array(curve.count[part].ravel()), points),
                        }
                    )

    _write(path, tables())
