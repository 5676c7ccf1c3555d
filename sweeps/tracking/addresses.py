"""Tracking URIs, and links into the MLflow UI."""

import os
import re
from pathlib import Path

from gpu_core.domains import refusal
from sweeps.places import results_root

SQLITE = "sqlite:///"
UI_PORT = 5000


def default_uri(root: Path | None = None) -> str:
    return f"{SQLITE}{(root or results_root()).resolve() / 'mlflow.db'}"


def resolve_uri(given: str | None) -> str:
    uri = given or os.environ.get("MLFLOW_TRACKING_URI") or default_uri()
    if uri.startswith(SQLITE):
        return f"{SQLITE}{Path(uri.removeprefix(SQLITE)).expanduser().resolve()}"
    is_folder = uri.startswith("file:") or not ("://" in uri or uri.startswith(("databricks", "arn:")))
    if is_folder and not os.environ.get("MLFLOW_ALLOW_FILE_STORE"):
        raise refusal(
            "the tracking URI", uri, "a server or a database, such as http://host:5000 or sqlite:///mlflow.db"
        )
    return uri


def sqlite_path(uri: str) -> Path | None:
    return Path(uri.removeprefix(SQLITE)) if uri.startswith(SQLITE) else None


def is_server(uri: str) -> bool:
    return uri.startswith(("http://", "https://"))


def without_password(text: str) -> str:
    return re.sub(r"(?<=://)[^/\s]*@", "", text)


def links(uri: str, experiment: str, run: str, port: int = UI_PORT) -> dict[str, str]:
    base = without_password(uri).rstrip("/") if is_server(uri) else f"http://127.0.0.1:{port}"
    return {"Run": f"{base}/#/experiments/{experiment}/runs/{run}"}
