"""Opening an MLflow store."""

import os
from pathlib import Path
from typing import Any

import filelock

from analysis.mlflow_store import SQLITE, client_class, sqlite_path
from analysis.results import STORE
from sweeps.paths import results_root


def open_client(uri: str) -> Any:
    connect = client_class()
    if path := sqlite_path(uri):
        path.parent.mkdir(parents=True, exist_ok=True)
        # A store is ruined if two processes create it at once, or if one is killed half way.
        with filelock.FileLock(f"{path}.lock"):
            if not path.exists():
                partial = path.with_name(f".{path.name}.new")
                for leftover in (partial, Path(f"{partial}-journal")):
                    leftover.unlink(missing_ok=True)
                connect(f"{SQLITE}{partial}")
                partial.replace(path)
    return connect(uri)


def tracking_lock(folder: Path) -> filelock.BaseFileLock:
    """Held while a folder's runs are written, so that a killed sweep's tracking ends before the next begins."""
    return filelock.FileLock(folder / STORE / "tracking.lock")


def experiment_name() -> str:
    return os.environ.get("MLFLOW_EXPERIMENT_NAME") or "qsweep"


def artifact_location(uri: str) -> str | None:
    """A server chooses for itself. For a database, MLflow would use the current folder, which a Ray job loses."""
    if path := sqlite_path(uri):
        return (path.parent / f"{path.stem}-artifacts").as_uri()
    is_database = uri.startswith(("postgresql", "mysql", "mssql"))
    return (results_root().resolve() / "mlflow-artifacts").as_uri() if is_database else None


def open_experiment(client: Any, uri: str) -> str:
    from mlflow.exceptions import MlflowException

    name = experiment_name()
    if (experiment := client.get_experiment_by_name(name)) is None:
        try:
            return client.create_experiment(name, artifact_location(uri))
        except MlflowException:
            if (experiment := client.get_experiment_by_name(name)) is None:  # else another sweep was quicker
                raise
    if experiment.lifecycle_stage == "deleted":
        raise RuntimeError(f"the experiment {name} is deleted. Restore it, or set MLFLOW_EXPERIMENT_NAME.")
    return experiment.experiment_id
