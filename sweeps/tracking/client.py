"""Opening an MLflow store, and the experiment in it."""

from pathlib import Path
from typing import Any
from urllib.parse import urlparse
from urllib.request import url2pathname

import filelock

from analysis.mlflow_store import artifacts_beside, client_class, mlflow_defaults, sqlite_path, sqlite_uri
from analysis.redaction import KNOWN
from sweeps.paths import results_root
from sweeps.tracking.destination import Destination, is_database

DEFAULT_EXPERIMENT = "qsweep"
SWEEP_TAG = "qsweep.sweep"
NAME_TAG = "sweep"  # on every run: its sweep's name, with an id added once another sweep has taken that name
SUCCESSOR_TAG = "qsweep.successor"  # on an experiment that was set aside: the id of the one in its place


def open_client(uri: str) -> Any:
    connect = client_class()
    KNOWN.add_passwords_in(uri)  # for its errors, in whichever process this is
    if path := sqlite_path(uri):
        path.parent.mkdir(parents=True, exist_ok=True)
        # A store is ruined if two processes create it at once, or if one is killed half way.
        with filelock.FileLock(f"{path}.lock"):
            if not path.exists():
                partial = path.with_name(f".{path.name}.new")
                for leftover in (partial, Path(f"{partial}-journal")):
                    leftover.unlink(missing_ok=True)
                # With no pool, no connection stays open. Windows does not rename an open file.
                with mlflow_defaults({"MLFLOW_SQLALCHEMYSTORE_POOLCLASS": "NullPool"}):
                    connect(sqlite_uri(partial))
                partial.replace(path)
    return connect(uri)


def artifact_location(uri: str) -> str | None:
    """Return where a new experiment is to keep its files, or None for a server, which chooses for itself.

    For a database, MLflow would use the current folder, which a Ray job loses.
    """
    if path := sqlite_path(uri):
        return artifacts_beside(path).as_uri()
    return (results_root().resolve() / "mlflow-artifacts").as_uri() if is_database(uri) else None


def find_experiment(client: Any, destination: Destination) -> Any:
    """Return the destination's experiment, or None where it is named and does not exist yet."""
    if destination.experiment_id is None:
        return client.get_experiment_by_name(destination.experiment_name or DEFAULT_EXPERIMENT)
    experiment = client.get_experiment(destination.experiment_id)
    while SUCCESSOR_TAG in experiment.tags:
        experiment = client.get_experiment(experiment.tags[SUCCESSOR_TAG])
    return experiment


def open_experiment(client: Any, destination: Destination) -> str:
    if destination.uri.startswith("databricks") and not (destination.experiment_id or destination.experiment_name):
        raise RuntimeError("Databricks needs a path as the name. Set MLFLOW_EXPERIMENT_NAME to /Users/YOU/qsweep.")
    experiment = find_experiment(client, destination)
    if experiment is None:
        return _create(client, destination.uri, destination.experiment_name or DEFAULT_EXPERIMENT)
    if experiment.lifecycle_stage == "deleted":
        raise RuntimeError(f"the experiment {experiment.name} is deleted. Restore it, or set MLFLOW_EXPERIMENT_NAME.")
    if not _has_moved(client, destination.uri, experiment):
        return experiment.experiment_id
    # MLflow has no call that changes where an experiment keeps its files, so a new one takes its name.
    client.rename_experiment(experiment.experiment_id, f"{experiment.name} (before move {experiment.experiment_id})")
    successor = _create(client, destination.uri, experiment.name)
    client.set_experiment_tag(experiment.experiment_id, SUCCESSOR_TAG, successor)
    return successor


def _create(client: Any, uri: str, name: str) -> str:
    from mlflow.exceptions import MlflowException

    try:
        return client.create_experiment(name, artifact_location(uri))
    except MlflowException:
        experiment = client.get_experiment_by_name(name)
        if experiment is None:  # else another sweep was quicker
            raise
        return experiment.experiment_id


def _has_moved(client: Any, uri: str, experiment: Any) -> bool:
    """Whether the experiment kept its files beside an SQLite store, and the two have since been moved or copied."""
    store = sqlite_path(uri)
    location = experiment.artifact_location
    if store is None or not location.startswith("file:"):
        return False
    recorded = Path(url2pathname(urlparse(location).path))
    near = artifacts_beside(store)
    if recorded.name != near.name or (recorded.parent.exists() and recorded.parent.samefile(near.parent)):
        return False
    sweeps = client.search_runs([experiment.experiment_id], f"tags.`{SWEEP_TAG}` != ''")
    return not recorded.parent.exists() or any((near / run.info.run_id).exists() for run in sweeps)
