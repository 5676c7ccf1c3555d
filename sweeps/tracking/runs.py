"""A sweep's parent run and its children. Every step can be repeated, and adds only what MLflow lacks."""

import getpass
import json
import sqlite3
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Any

from analysis import Results
from analysis.mlflow_store import sqlite_path
from analysis.report.single import PICTURES
from analysis.results import STORE
from sweeps.search.settings import hash_text
from sweeps.storage import policy_files
from sweeps.storage.lock import read_protocol
from sweeps.tracking import bulk
from sweeps.tracking.addresses import children_of
from sweeps.tracking.client import open_client, open_experiment
from sweeps.tracking.content import (
    RunContent,
    child_contents,
    choose_children,
    leaderboard_table,
    opening_content,
    parent_content,
    progress_content,
    table_view,
)

# With these, a run's artifacts are a results folder in all but its packs. The summary goes last: it says all is there.
FILES = (
    "*.parquet",
    "report.html",
    "sweep.yaml",
    *(f"figures/{name}.png" for name in PICTURES),
    *(f"winner/**/{name}" for name in policy_files.FILES),
    f"{STORE}/protocol.json",
    f"{STORE}/*.npz",
    "summary.json",
)


class SweepRuns:
    def __init__(self, uri: str, folder: Path, summary: Mapping[str, Any]) -> None:
        self.uri, self.client = uri, open_client(uri)
        self.experiment = open_experiment(self.client, uri)
        # A run's parameters cannot change, so a widened sweep is a new run.
        sweep = {key: value for key, value in summary["sweep"].items() if key != "track"}
        key = f"{hash_text(read_protocol(folder)['id'] + json.dumps(sweep, sort_keys=True)):016x}"
        content = opening_content(summary)
        started = int(1000 * datetime.fromisoformat(summary["started"]).timestamp())
        found = list(self._search("qsweep.sweep", key))
        for twin in found[:-1]:  # a server may create a run and still answer with an error, and the client retries
            self.client.delete_run(twin.info.run_id)
        self.parent = (
            found[-1].info if found else self._create(RunContent(content.name, {"qsweep.sweep": key}), started)
        )
        self.log(self.parent, content)

    def _search(self, tag: str, value: str) -> Iterator[Any]:
        """Newest first."""
        token = None
        while True:
            page = self.client.search_runs([self.experiment], f"tags.`{tag}` = '{value}'", page_token=token)
            yield from page
            if not (token := page.token):
                return

    def _create(self, content: RunContent, start: int) -> Any:
        tags = dict(content.tags)
        with suppress(KeyError, OSError):  # a container's user may have no name
            tags["mlflow.user"] = getpass.getuser()
        return self.client.create_run(self.experiment, start, tags, content.name).info

    def log(self, run: Any, content: RunContent) -> None:
        from mlflow.entities import Metric, Param, RunTag

        self.client.log_batch(
            run.run_id,
            [Metric(each.name, each.value, run.start_time + 1000 * each.order, each.step) for each in content.points],
            [Param(*each) for each in content.parameters.items()],
            [RunTag(*each) for each in content.tags.items()],
            synchronous=True,
        )

    def show_progress(self, share: float, best: Mapping[str, Any] | None) -> None:
        self.log(self.parent, progress_content(share, best, max(0, int(time.time() - self.parent.start_time / 1000))))

    def send_runs(self, results: Results, runs: int | str) -> None:
        if self.client.get_run(self.parent.run_id).data.metrics.get("progress") != 1:
            self.show_progress(1, None)
        self.log(self.parent, parent_content(results))
        view = table_view(results, children_of(self.parent.run_id))
        self.client.set_experiment_tag(self.experiment, f"mlflow.sharedViewState.{self.parent.run_id}", view)
        done = set()
        for child in list(self._search("mlflow.parentRunId", self.parent.run_id)):
            if child.info.status == "FINISHED":
                done.add(child.data.tags.get("qsweep.setting"))
            elif "qsweep.setting" in child.data.tags:
                self.client.delete_run(child.info.run_id)  # cut off half way
        contents = child_contents(results, [each for each in choose_children(results, runs) if each not in done])
        count = len(done)
        while batch := list(islice(contents, 200)):
            # MLflow lists the newest first, so each child starts a little before the one above it.
            starts = [self.parent.start_time - count - 1 - index for index in range(len(batch))]
            count += len(batch)
            for content in batch:
                content.tags["mlflow.parentRunId"] = self.parent.run_id
            self._send_children(batch, starts)

    def _send_children(self, contents: list[RunContent], starts: list[int]) -> None:
        if path := sqlite_path(self.uri):
            with suppress(sqlite3.Error):
                bulk.insert_runs(path, self.parent, contents, starts)
                return
        for content, start in zip(contents, starts, strict=True):
            run = self._create(content, start)
            self.log(run, content)
            self.client.set_terminated(run.run_id, end_time=start)

    def send_files(self, results: Results) -> None:
        self.client.log_dict(self.parent.run_id, leaderboard_table(results), "leaderboard.json")
        for pattern in FILES:
            for path in sorted(results.folder.glob(pattern)):
                within = path.parent.relative_to(results.folder)
                self.client.log_artifact(self.parent.run_id, str(path), within.as_posix() if within.parts else None)

    def set_status(self, status: str) -> None:
        if status == "RUNNING":
            self.client.update_run(self.parent.run_id, status)
        else:
            self.client.set_terminated(self.parent.run_id, status)
