"""The schemas of the three Parquet files: agents, curves and settings."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from analysis.arrays import Array
from analysis.files import replacing

CURVE_FIELDS = ("x", "mean", "std", "count")
LABELS = ("env", "setting", "phase", "curve")


def _labels(names: list[str], rows: Array) -> pa.Array:
    return pa.DictionaryArray.from_arrays(pa.array(rows.astype(np.int32), mask=rows < 0), pa.array(names, pa.string()))


def _one_label(name: str, rows: Array) -> pa.Array:
    return _labels([name], np.zeros_like(rows))


def _keys(env: str, settings: list[str], phase: str, rows: Array) -> dict[str, pa.Array]:
    return {"env": _one_label(env, rows), "setting": _labels(settings, rows), "phase": _one_label(phase, rows)}


def agent_rows(
    env: str,
    settings: list[str],
    phase: str,
    counts: Mapping[str, Array],
    metrics: Mapping[str, Array],
    flags: Mapping[str, Array],
    on_gpu: Array | None,
) -> pa.Table:
    """Return a row for each agent, from columns that are [setting, seed].

    `on_gpu` is 1 or 0 for a network and -1 for other agents. It is None where there are no networks.
    """
    seeds = counts["steps"].shape[1]
    columns = _keys(env, settings, phase, np.repeat(np.arange(len(settings)), seeds))
    columns["seed"] = np.tile(np.arange(seeds), len(settings))
    for name in ("steps", "episodes"):
        columns[name] = counts[name].ravel()
    for name, scores in metrics.items():
        columns[name] = pa.array(scores.astype(np.float64).ravel(), from_pandas=True)
    for name, is_set in flags.items():
        columns[name] = is_set.ravel()
    if on_gpu is not None:
        columns["device"] = _labels(["cpu", "cuda"], on_gpu.ravel())
    table = pa.table(columns)
    # A column that cannot be null is faster to write.
    fields = [field.with_nullable(field.name in (*metrics, "device")) for field in table.schema]
    return pa.table(table.columns, schema=pa.schema(fields))


def curve_rows(env: str, settings: list[str], phase: str, name: str, x: Array, **moments: Array) -> pa.Table:
    """Return a row for each setting's curve. `moments` are the other CURVE_FIELDS, each [setting, point]."""
    rows = np.arange(len(settings))
    offsets = np.arange(len(settings) + 1, dtype=np.int32) * len(x)
    points = {"x": np.tile(x, len(rows)), **moments}
    lists = {
        field: pa.ListArray.from_arrays(offsets, pa.array(points[field].ravel(), from_pandas=True))
        for field in CURVE_FIELDS
    }
    return pa.table({**_keys(env, settings, phase, rows), "curve": _one_label(name, rows), **lists})


def write_rows(path: Path, tables: Iterator[pa.Table]) -> None:
    first = next(tables)
    # Without Arrow's own schema, the labels read back as plain text and not as categories.
    labels = [name for name in LABELS if name in first.schema.names]
    options = {"store_schema": False, "use_dictionary": labels, "write_statistics": False, "write_batch_size": 2**16}
    with replacing(path) as file, pq.ParquetWriter(file, first.schema, **options) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)


def measured_rows(
    env: str, settings: list[str], seeds: int, means: Mapping[str, Array], low: Array, high: Array, undefined: Array
) -> pd.DataFrame:
    """Return what the search measured of some settings in one environment."""
    return pd.DataFrame(
        {"env": env, "setting": settings, "seeds": seeds, **means, "low": low, "high": high, "undefined": undefined}
    )


def setting_rows(
    ranked: list[str],
    parameters: Mapping[str, pd.Series],
    measured: list[pd.DataFrame],
    scaled: Any,
    confirmed: Any,
) -> pa.Table:
    """Return one search's settings. `parameters`, and any of the two intervals, are in the order of `ranked`."""
    described = pd.DataFrame({"rank": np.arange(1, len(ranked) + 1), **parameters})
    intervals = pd.DataFrame(index=described.index)
    for prefix, interval in (("score", scaled), ("confirm", confirmed)):
        if interval is None:
            continue
        for end, values in zip(("mean", "low", "high"), interval, strict=True):
            intervals[f"{prefix}_{end}"] = values
    rows = pd.concat(measured, ignore_index=True)
    places = pd.Index(ranked).get_indexer(rows.setting)
    order = np.argsort(places, kind="stable")
    rows = rows.iloc[order]
    places = places[order]
    keys = ["env", "setting"]
    parts = rows[keys], described.iloc[places], rows.drop(columns=keys), intervals.iloc[places]
    frame = pd.concat([part.reset_index(drop=True) for part in parts], axis=1)
    return pa.Table.from_pandas(frame, preserve_index=False)


def write_settings(path: Path, searches: list[pa.Table]) -> None:
    # One condition's settings may use a parameter that another's do not.
    table = pa.concat_tables(searches, promote_options="permissive")
    with replacing(path) as file:
        pq.write_table(table, file, use_dictionary=["env"])
