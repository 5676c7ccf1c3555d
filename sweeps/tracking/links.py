"""Links into the MLflow UI, and the port that `qsweep ui` serves it on."""

import itertools
import json
import os
import socket
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

from analysis.mlflow_store import PARENT_TAG, sqlite_path, without_password
from sweeps.tracking.destination import is_database, is_server

UI_PORT = 5000


def is_taken(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def free_port() -> int:
    """The usual one, or the next that is free. On macOS, AirPlay holds the usual one."""
    return next(port for port in itertools.count(UI_PORT) if not is_taken(port))


def port_file(uri: str) -> Path | None:
    """In which `qsweep ui` notes its port while it serves an SQLite store."""
    store = sqlite_path(uri)
    return store.with_name(f".{store.name}.port") if store else None


def _ui_port(uri: str) -> int:
    """Where `qsweep ui` serves this store now, or would."""
    if (noted := port_file(uri)) is None:
        return UI_PORT
    with suppress(OSError, ValueError):
        if is_taken(port := int(noted.read_text())):
            return port
    return free_port()


def children_of(parent: str) -> str:
    return f"tags.`{PARENT_TAG}` = '{parent}'"


def links(client: Any, uri: str, parent: str, port: int | None = None) -> Mapping[str, str]:
    """Left to itself the UI opens on a GenAI page, with child runs folded away and no columns."""
    experiment, mode = client.get_run(parent).info.experiment_id, "workflowType=machine_learning"
    if is_server(uri):
        base = without_password(uri).rstrip("/")
    elif is_database(uri) or uri.startswith("file:") or Path(uri).is_dir():
        base = f"http://127.0.0.1:{port or _ui_port(uri)}"
    elif uri.startswith("databricks") and (host := os.environ.get("DATABRICKS_HOST")):
        return {"Run": f"{host.rstrip('/')}/ml/experiments/{experiment}/runs/{parent}"}
    else:  # a hosted store whose address the URI does not give
        return {"Run": f"{parent}, in experiment {experiment}"}
    found = {"Run": f"{base}/#/experiments/{experiment}/runs/{parent}?{mode}"}
    if top := client.search_runs([experiment], children_of(parent), max_results=5, order_by=["metrics.rank ASC"]):
        found["Settings"] = f"{base}/#/experiments/{experiment}/runs?{mode}&viewStateShareKey={parent}"
        # This page needs `runs` first.
        runs, experiments = (
            quote(json.dumps(ids, separators=(",", ":")), safe="")
            for ids in ([each.info.run_id for each in top], [experiment])
        )
        found["Compare"] = f"{base}/#/compare-runs?runs={runs}&experiments={experiments}&{mode}"
    return found
