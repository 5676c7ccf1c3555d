"""Reaching MLflow quietly, and getting a results folder back from it."""

import logging
import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from analysis.errors import ResultsError
from analysis.redaction import hide_from, without_password

SQLITE = "sqlite:///"
# SQLAlchemy 2.0 and 2.1 read these differently, so it is asked about a path that has one. It is slow to import.
URI_MARKS = re.compile("[%?#]")
LOCAL_RESULTS, JOB_RESULTS = Path("results"), Path("~/qsweep/results")
SETTINGS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "DO_NOT_TRACK": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
}
# By default one call to a server that is down blocks for four minutes. The timeout also bounds a file's transfer.
FOR_CALLS = {
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "10",
}
FOR_FILES = FOR_CALLS | {"MLFLOW_HTTP_REQUEST_TIMEOUT": "600"}
SETTING_TAG, GROUP_TAG, PARENT_TAG = "qsweep.setting", "qsweep.group", "mlflow.parentRunId"


@contextmanager
def mlflow_defaults(settings: Mapping[str, str]) -> Iterator[None]:
    """Set MLflow's environment variables for a while, but for any that the user has set."""
    added = {name: value for name, value in settings.items() if name not in os.environ}
    os.environ.update(added)
    try:
        yield
    finally:
        for name in added:
            os.environ.pop(name, None)


def client_class() -> Any:
    """Import MlflowClient under SETTINGS, but for any that the user has set, and return it."""
    for name, value in SETTINGS.items():
        os.environ.setdefault(name, value)
    from mlflow import MlflowClient

    # They log a failure with its traceback, and then raise it, which is when we report it.
    for name in ("mlflow", "alembic", "sqlalchemy"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    return MlflowClient


def sqlite_uri(path: Path) -> str:
    """Return the URI of an SQLite file."""
    if not URI_MARKS.search(str(path)):
        return SQLITE + str(path)
    from sqlalchemy import URL

    uri = URL.create("sqlite", database=str(path)).render_as_string()
    if sqlite_path(uri) != path:
        raise ResultsError(f"SQLAlchemy before 2.1 cannot open {path}, since it has a ?. Use another folder.")
    return uri


def store_uri(root: Path) -> str:
    return sqlite_uri(root.expanduser().resolve() / "mlflow.db")


def sqlite_path(uri: str) -> Path | None:
    if not uri.startswith(SQLITE):
        return None
    if not URI_MARKS.search(uri):
        return Path(uri.removeprefix(SQLITE))
    from sqlalchemy import make_url

    return Path(make_url(uri).database or "")


def absolute_uri(uri: str) -> str:
    path = sqlite_path(uri)
    if path is None:
        return uri
    _, mark, options = uri.partition("?")
    return sqlite_uri(path.expanduser().resolve()) + mark + options


def artifacts_beside(store: Path) -> Path:
    """Return where the experiments that qsweep makes in an SQLite store keep their files, a folder a run."""
    return store.parent / f"{store.stem}-artifacts"


def existing_store(given: str | None) -> str:
    """Return the URI given, else MLFLOW_TRACKING_URI, else the default store of a local run or of a job."""
    named = given or os.environ.get("MLFLOW_TRACKING_URI")
    candidates = [absolute_uri(named)] if named else [store_uri(LOCAL_RESULTS), store_uri(JOB_RESULTS)]
    for uri in candidates:
        path = sqlite_path(uri)
        if path is None or path.exists():
            return uri
    raise ResultsError(
        f"there is no MLflow store at {candidates[0]}. Run a sweep here first, or give the tracking URI."
    )


def _download(client: Any, uri: str, run_id: str, scratch: str) -> Path:
    from analysis.format import Folder

    with mlflow_defaults(FOR_CALLS):
        tags = client.get_run(run_id).data.tags
        sweep = tags[PARENT_TAG] if SETTING_TAG in tags or GROUP_TAG in tags else run_id
        # A run records its files' absolute path, which is out of date once the project's folder has moved.
        if store := sqlite_path(uri):
            near = artifacts_beside(store) / sweep / "artifacts"
            if Folder(near).summary.exists():
                return near
        if Folder(Path()).summary.name not in [artifact.path for artifact in client.list_artifacts(sweep)]:
            raise ValueError("it has no sweep's results; if the sweep has ended, send them with qsweep track")
    with mlflow_defaults(FOR_FILES):
        return Path(client.download_artifacts(sweep, "", scratch))


def fetch_run(run_id: str, tracking_uri: str | None, cache: Path) -> Path:
    """Download a sweep's artifacts, which are a results folder. A setting's run stands for its sweep's."""
    uri = existing_store(tracking_uri)
    cache.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache) as scratch:
        try:
            shutil.copytree(_download(client_class()(uri), uri, run_id, scratch), cache / run_id, dirs_exist_ok=True)
        except Exception as error:  # MLflow, its database and its artifact store each fail in their own way
            cause = hide_from(str(error), uri)
            raise ResultsError(f"MLflow run {run_id} cannot be read from {without_password(uri)}: {cause}") from None
    return cache / run_id
