"""Links into the MLflow UI, and the port that `qsweep ui` serves it on."""

import itertools
import os
import socket
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from analysis.format import REPORT_FILE
from analysis.mlflow_store import sqlite_path
from analysis.redaction import without_password
from sweeps.tracking.destination import is_database, is_server
from sweeps.tracking.views import CHART_VIEWS, SWEEPS_VIEW, VIEW_SUFFIXES, VIEW_TAG

UI_PORT = 5000
MODE = "workflowType=machine_learning"


def is_taken(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def free_port() -> int:
    """Return the usual port, or the next that is free. On macOS, AirPlay holds the usual one."""
    return next(port for port in itertools.count(UI_PORT) if not is_taken(port))


def port_file(uri: str) -> Path | None:
    """Return the file in which `qsweep ui` notes its port while it serves an SQLite store."""
    store = sqlite_path(uri)
    return store.with_name(f".{store.name}.port") if store else None


def _ui_port(uri: str) -> int:
    """Return the port on which `qsweep ui` serves this store now, or would."""
    noted = port_file(uri)
    if noted is None:
        return UI_PORT
    with suppress(OSError, ValueError):
        port = int(noted.read_text())
        if is_taken(port):
            return port
    return free_port()


def links(client: Any, uri: str, parent: str, port: int | None = None) -> Mapping[str, str]:
    """Return a sweep's links, by label. The first shows the answer.

    Left to itself the UI opens on a GenAI page, with child runs folded away.
    """
    run = client.get_run(parent)
    experiment = run.info.experiment_id
    databricks_host = os.environ.get("DATABRICKS_HOST")
    if is_server(uri):
        base = without_password(uri).rstrip("/")
    elif is_database(uri) or uri.startswith("file:") or Path(uri).is_dir():
        base = f"http://127.0.0.1:{port or _ui_port(uri)}"
    elif uri.startswith("databricks") and databricks_host:
        return {"Run": f"{databricks_host.rstrip('/')}/ml/experiments/{experiment}/runs/{parent}"}
    else:  # a hosted store whose address the URI does not give
        return {"Run": f"{parent}, in experiment {experiment}"}
    runs = f"{base}/#/experiments/{experiment}/runs"
    found = {}
    if run.info.status == "FINISHED":  # only then is there a report
        found["Answer"] = f"{runs}/{parent}/artifacts/{REPORT_FILE}?{MODE}"
    found["Run"] = f"{runs}/{parent}?{MODE}"
    saved = client.get_experiment(experiment).tags
    for label, suffix in VIEW_SUFFIXES.items():
        if f"{VIEW_TAG}{parent}{suffix}" in saved:
            found[label] = f"{runs}?{MODE}&viewStateShareKey={parent}{suffix}"
            if label in CHART_VIEWS:
                found[label] += "&compareRunsMode=CHART"
    found["Sweeps"] = f"{runs}?{MODE}&viewStateShareKey={SWEEPS_VIEW}"
    return found
