"""Finished runs, written straight into an SQLite store in one transaction.

MLflow's client takes a tenth of a second for each run's curves. The tables used here are the five that hold a run.
"""

import sqlite3
import uuid
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from sweeps.tracking.content import RunContent


def _insert(database: sqlite3.Connection, table: str, columns: str, rows: Any) -> None:
    database.executemany(f"INSERT INTO {table} ({columns}) VALUES ({', '.join('?' * len(columns.split()))})", rows)


def insert_runs(path: Path, parent: Any, contents: Sequence[RunContent], starts: Sequence[int]) -> None:
    """`parent` is the parent's RunInfo. Raises sqlite3.Error, with nothing written, if the tables have changed."""
    run_columns = "run_uuid, name, start_time, end_time, artifact_uri, experiment_id, user_id, status, lifecycle_stage"
    metric_columns = "run_uuid, key, value, timestamp, step, is_nan"
    with closing(sqlite3.connect(path, timeout=60)) as database, database:
        for content, start in zip(contents, starts, strict=True):
            run = uuid.uuid4().hex
            artifacts = parent.artifact_uri.replace(parent.run_id, run)
            row = (run, content.name, start, start, artifacts, int(parent.experiment_id), parent.user_id)
            _insert(database, "runs", f"{run_columns}, source_type", [(*row, "FINISHED", "active", "UNKNOWN")])
            tags = content.tags | {"mlflow.runName": content.name}
            for table, values in (("tags", tags), ("params", content.parameters)):
                _insert(database, table, "run_uuid, key, value", [(run, *each) for each in values.items()])
            points = [(run, each.name, each.value, start + 1000 * each.order, each.step, 0) for each in content.points]
            _insert(database, "metrics", metric_columns, points)
            _insert(database, "latest_metrics", metric_columns, {point[1]: point for point in points}.values())
