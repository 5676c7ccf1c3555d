"""Reaching MLflow quietly, and getting a results folder back from it."""

import logging
import os
import re
import shutil
import tempfile
from pathlib import Path
from typing import Any

from analysis.errors import ResultsError

SQLITE = "sqlite:///"
LOCAL_RESULTS, JOB_RESULTS = Path("results"), Path("~/qsweep/results")
SETTINGS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "DO_NOT_TRACK": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    # By default one call to a server that is down blocks for four minutes.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "10",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
}


def client_class() -> Any:
    """MlflowClient, with the settings above, but for any that the user has set."""
    for name, value in SETTINGS.items():
        os.environ.setdefault(name, value)
    from mlflow import MlflowClient

    for name in ("mlflow", "alembic"):
        logging.getLogger(name).setLevel(logging.ERROR)
    return MlflowClient


def store_uri(root: Path) -> str:
    return f"{SQLITE}{root.expanduser().resolve() / 'mlflow.db'}"


def sqlite_path(uri: str) -> Path | None:
    return Path(uri.removeprefix(SQLITE).partition("?")[0]) if uri.startswith(SQLITE) else None


def absolute_uri(uri: str) -> str:
    path = sqlite_path(uri)
    return f"{SQLITE}{path.expanduser().resolve()}{''.join(uri.partition('?')[1:])}" if path else uri


def existing_store(given: str | None) -> str:
    """The URI given, else MLFLOW_TRACKING_URI, else the default store of a local run or of a job."""
    named = given or os.environ.get("MLFLOW_TRACKING_URI")
    candidates = [absolute_uri(named)] if named else [store_uri(LOCAL_RESULTS), store_uri(JOB_RESULTS)]
    for uri in candidates:
        if (path := sqlite_path(uri)) is None or path.exists():
            return uri
    raise ResultsError(
        f"there is no MLflow store at {candidates[0]}. Run a sweep here first, or give the tracking URI."
    )


def without_password(text: str) -> str:
    return re.sub(r"(?<=://)[^/\s]*@", "", text)


def fetch_run(run_id: str, tracking_uri: str | None) -> Path:
    """Download a sweep's artifacts, which are a results folder. A child run stands for its parent."""
    uri = existing_store(tracking_uri)
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "qsweep/runs"
    cache.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache) as scratch:
        try:
            client = client_class()(uri)
            parent = client.get_run(run_id).data.tags.get("mlflow.parentRunId", run_id)
            if not any(each.path == "summary.json" for each in client.list_artifacts(parent)):
                raise ValueError("it has no sweep's results; if the sweep has ended, send them with qsweep track")
            shutil.copytree(client.download_artifacts(parent, "", scratch), cache / run_id, dirs_exist_ok=True)
        except Exception as error:  # MLflow, its database and its artifact store each fail in their own way
            raise ResultsError(without_password(f"MLflow run {run_id} cannot be read from {uri}: {error}")) from error
    return cache / run_id
