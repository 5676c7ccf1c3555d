"""A sweep's parent run and its children. Every step can be repeated, and adds only what MLflow lacks."""

import getpass
import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import Any

from analysis import Results
from analysis.format import Folder
from analysis.mlflow_store import (
    FOR_CALLS,
    FOR_FILES,
    GROUP_TAG,
    PARENT_TAG,
    SETTING_TAG,
    mlflow_defaults,
)
from analysis.redaction import KNOWN, without_password
from sweeps.paths import portable_json
from sweeps.search.settings import hash_text
from sweeps.tracking.client import SWEEP_TAG, open_client, open_experiment
from sweeps.tracking.content import (
    FIRST_TAGS,
    RunContent,
    child_contents,
    choose_children,
    closing_content,
    described_with,
    failure_content,
    group_contents,
    leaderboard_table,
    opening_content,
    parent_content,
    progress_content,
)
from sweeps.tracking.destination import Destination
from sweeps.tracking.links import links
from sweeps.tracking.model import MODEL_NAME, model_suffixes, register_model, remove_models
from sweeps.tracking.names import search_all, take_name
from sweeps.tracking.public_files import public_files
from sweeps.tracking.views import VIEW_TAG, views
from sweeps.tracking.winner_models import log_winners_model

LAST_RUN_TAG = "qsweep.last_run"  # on an experiment: when a sweep last ran, and its parent
LONGEST_TAG = 5000  # characters, in the oldest MLflow that is supported
JOB_TAG, FIRST_JOB_TAG = "ray.job_id", "ray.first_job_id"  # on a parent: the Ray jobs that ran it last, and first


def _sweep_key(protocol_id: str, summary: Mapping[str, Any]) -> str:
    # A run's parameters cannot change, so a widened sweep is a new run.
    sweep = {key: value for key, value in summary["sweep"].items() if key != "track"}
    if learners := summary.get("learners"):  # an edited rule makes another sweep, under the same name
        sweep["learners"] = {name: learner["digest"] for name, learner in learners.items()}
    if "baselines" in sweep:  # and so does an edited baseline
        sweep["baselines"] = [environment["baselines"] for environment in summary["environments"]]
    return f"{hash_text(protocol_id + portable_json(sweep)):016x}"


class SweepRuns:
    @mlflow_defaults(FOR_CALLS)
    def __init__(self, destination: Destination, folder: Folder, summary: Mapping[str, Any]) -> None:
        self.uri = destination.uri
        self.registered_model = destination.registered_model
        self.folder = folder
        self.client = open_client(destination.uri)
        self.experiment = open_experiment(self.client, destination)
        tags = {SWEEP_TAG: _sweep_key(folder.read_protocol()["id"], summary)}
        if destination.outer_run:
            tags[PARENT_TAG] = destination.outer_run
        content = opening_content(summary)
        started = int(1000 * datetime.fromisoformat(summary["started"]).timestamp())
        self.parent = self._find_parent(tags, summary["mlflow_run_id"])
        if self.parent is None:
            self.parent = self._create(RunContent(content.name, FIRST_TAGS | tags), started)
        # A finished run has all that this sweep can give it. Only a failed audit makes it less finished.
        self.was_finished = self.parent.status == "FINISHED"
        if not self.was_finished:
            self.log(self.parent, content)
        self.name = content.name
        if job := summary.get("ray_job_id"):
            self._tag_with_job(job)

    def _tag_with_job(self, job: str) -> None:
        first_job = self.client.get_run(self.parent.run_id).data.tags.get(FIRST_JOB_TAG, job)
        self.log(self.parent, RunContent("", {JOB_TAG: job, FIRST_JOB_TAG: first_job}))

    def _find_parent(self, tags: Mapping[str, str], recorded: str | None) -> Any:
        """Return the sweep's parent run, if it has one: that which the folder records, or else the newest."""
        found = [run for run in self._search(SWEEP_TAG, tags[SWEEP_TAG]) if tags.items() <= run.data.tags.items()]
        found.sort(key=lambda run: (run.info.run_id != recorded, not run.data.params))
        # A server may create a run and still answer with an error, and the client retries. Such a twin is empty.
        for twin in found[1:]:
            if not twin.data.params:
                self.client.delete_run(twin.info.run_id)
        return found[0].info if found else None

    def _search(self, tag: str, value: str) -> Iterator[Any]:
        """Yield the experiment's runs that have this tag, newest first."""
        return search_all(self.client, self.experiment, f"tags.`{tag}` = '{value}'")

    def _create(self, content: RunContent, start: int) -> Any:
        tags = dict(content.tags)
        with suppress(KeyError, OSError):  # a container's user may have no name
            tags["mlflow.user"] = getpass.getuser()
        return self.client.create_run(self.experiment, start, tags, content.name).info

    def log(self, run: Any, content: RunContent) -> None:
        from mlflow.entities import Metric, Param, RunTag

        self.client.log_batch(
            run.run_id,
            [Metric(name, value, run.start_time + 1000 * order, step) for name, value, step, order in content.points],
            [Param(name, value) for name, value in content.parameters.items()],
            [RunTag(name, value) for name, value in content.tags.items()],
            synchronous=True,
        )

    @mlflow_defaults(FOR_CALLS)
    def begin(self) -> None:
        self.set_status("RUNNING")
        self.client.set_experiment_tag(self.experiment, LAST_RUN_TAG, f"{time.time():.3f} {self.parent.run_id}")
        take_name(self.client, self.experiment, self.name, self.parent.run_id)

    @mlflow_defaults(FOR_CALLS)
    def start_again(self, protocol_id: str, summary: Mapping[str, Any]) -> None:
        """Go on in this run under another protocol, in which the children so far have no part."""
        for child in list(self._search(PARENT_TAG, self.parent.run_id)):
            self.client.delete_run(child.info.run_id)
        self.client.set_tag(self.parent.run_id, SWEEP_TAG, _sweep_key(protocol_id, summary))

    @mlflow_defaults(FOR_CALLS)
    def show_progress(self, share: float, best: Mapping[str, Any] | None) -> None:
        if not self.was_finished:
            self.log(self.parent, progress_content(share, best, self._seconds()))

    def _seconds(self) -> int:
        return max(0, int(time.time() - self.parent.start_time / 1000))

    @mlflow_defaults(FOR_CALLS)
    def send_runs(self, results: Results, runs: int | str, stopping: Callable[[], bool] = lambda: False) -> None:
        if not self.was_finished:
            if self.client.get_run(self.parent.run_id).data.metrics.get("progress") != 1:
                # A second later, since of two points at one time MLflow takes the higher for the last.
                self.log(self.parent, closing_content(results, self._seconds() + 1))
            self.log(self.parent, parent_content(results))
        for key, view in views(results, self.parent.run_id).items():
            if len(view) <= LONGEST_TAG:  # a view is never worth the failure of the tracking
                self.client.set_experiment_tag(self.experiment, VIEW_TAG + key, view)
        self._send_groups(results)
        if not results.conditions:  # whose winners, sent as groups, are the only child runs
            self.send_children(results, choose_children(results, runs), stopping)
        if not self.was_finished:
            self.log(self.parent, described_with(results, self.links()))
        # Again, since another sweep of this name may have begun while this one trained.
        take_name(self.client, self.experiment, self.name, self.parent.run_id)

    def _send_child(self, content: RunContent, start: int) -> None:
        run = self._create(RunContent(content.name, content.tags | {PARENT_TAG: self.parent.run_id}), start)
        self.log(run, replace(content, tags={}))
        self.client.set_terminated(run.run_id, end_time=start)

    def _send_groups(self, results: Results) -> None:
        if not results.summary.get("groups"):
            return
        done = set()
        for child in list(self._search(PARENT_TAG, self.parent.run_id)):
            group = child.data.tags.get(GROUP_TAG)
            if not group:
                continue
            if child.info.status == "FINISHED" and group not in done:
                done.add(group)
            else:
                self.client.delete_run(child.info.run_id)
        for content in group_contents(results):
            if content.tags[GROUP_TAG] not in done:
                self._send_child(content, self.parent.start_time - int(content.tags[GROUP_TAG]))

    @mlflow_defaults(FOR_FILES)
    def send_models(self, results: Results) -> list[str]:
        """Log the winners' models, and return their URIs, which are the registry's where they are to be registered."""
        uris = []
        for env, suffix in model_suffixes(results).items():
            model = log_winners_model(self.client, self.parent, MODEL_NAME + suffix, results, env)
            if self.registered_model:
                uris.append(register_model(self.client, model, self.registered_model + suffix))
            else:
                uris.append(f"runs:/{self.parent.run_id}/{model.name}")
        return uris

    @mlflow_defaults(FOR_CALLS)
    def send_children(self, results: Results, settings: list[str], stopping: Callable[[], bool]) -> None:
        ranks = results.setting_scores().set_index("setting")["rank"]
        done = set()
        for child in list(self._search(PARENT_TAG, self.parent.run_id)):
            setting = child.data.tags.get(SETTING_TAG)
            if setting is None:
                continue
            # One that was cut off half way is replaced. So is one that moved up when a finalist diverged.
            if (
                child.info.status == "FINISHED"
                and child.data.metrics.get("rank") == ranks.get(setting)
                and setting not in done
            ):
                done.add(setting)
            else:
                self.client.delete_run(child.info.run_id)
        for content in child_contents(results, [setting for setting in settings if setting not in done]):
            if stopping():
                return
            # MLflow lists the newest first, so each child starts a little before the one above it.
            self._send_child(content, self.parent.start_time - int(ranks[content.tags[SETTING_TAG]]))

    @mlflow_defaults(FOR_FILES)
    def send_files(self, results: Results) -> None:
        self.client.log_dict(self.parent.run_id, leaderboard_table(results), "leaderboard.json")
        for path, public in public_files(self.folder):
            within = path.parent.relative_to(self.folder.path)
            self.client.log_artifact(self.parent.run_id, str(public), within.as_posix() if within.parts else None)

    @mlflow_defaults(FOR_FILES)
    def withdraw(self, failure: str) -> None:
        """Take back the answer and the models after a failed audit. Even a finished run is then to end as FAILED."""
        self.was_finished = False
        self.log(self.parent, failure_content(failure))
        remove_models(self.client, self.parent)
        self.client.log_artifact(self.parent.run_id, str(self.folder.summary))

    @mlflow_defaults(FOR_CALLS)
    def set_status(self, status: str) -> None:
        if self.was_finished:
            return
        if status == "RUNNING":
            self.client.update_run(self.parent.run_id, status)
        else:
            self.client.set_terminated(self.parent.run_id, status)

    @mlflow_defaults(FOR_CALLS)
    def links(self) -> dict[str, str]:
        return dict(links(self.client, self.uri, self.parent.run_id))


def explain(error: Exception) -> str:
    """Say why MLflow failed, in one line."""
    cause = getattr(error.__cause__, "orig", None) or error  # a database's own words, without the statement
    text = " ".join(KNOWN.hide(without_password(str(cause))).split())[:400] or type(error).__name__
    if re.search(r"PERMISSION_DENIED|code 403|Permission denied'", text):
        text += " Only an experiment's creator may write to it: set MLFLOW_EXPERIMENT_NAME to one of your own."
    return text
