"""Tracking URIs, and links into the MLflow UI."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

from analysis.mlflow_runs import SQLITE, sqlite_path, store_uri, without_password
from gpu_core.domains import refusal
from sweeps.places import results_root

UI_PORT = 5000


def resolve_uri(given: str | None) -> str:
    uri = given or os.environ.get("MLFLOW_TRACKING_URI") or store_uri(results_root())
    if path := sqlite_path(uri):
        return f"{SQLITE}{Path(path).expanduser().resolve()}"
    is_folder = uri.startswith("file:") or not ("://" in uri or uri.startswith(("databricks", "arn:")))
    if is_folder and not os.environ.get("MLFLOW_ALLOW_FILE_STORE"):
        raise refusal(
            "the tracking URI", uri, "a server or a database, such as http://host:5000 or sqlite:///mlflow.db"
        )
    return uri


def is_server(uri: str) -> bool:
    return uri.startswith(("http://", "https://"))


def links(client: Any, uri: str, parent: str, port: int = UI_PORT) -> Mapping[str, str]:
    """Left to itself the UI opens on a GenAI page, with child runs folded away and no columns."""
    base = without_password(uri).rstrip("/") if is_server(uri) else f"http://127.0.0.1:{port}"
    run = client.get_run(parent)
    experiment, children = run.info.experiment_id, f"tags.`mlflow.parentRunId` = '{parent}'"
    found = {"Run": f"{base}/#/experiments/{experiment}/runs/{parent}?workflowType=machine_learning"}
    if top := client.search_runs([experiment], children, max_results=5, order_by=["metrics.rank ASC"]):
        columns = run.data.tags["qsweep.columns"]
        table = {
            "searchFilter": children,
            "orderByKey": "metrics.`rank`",
            "orderByAsc": "true",
            "selectedColumns": columns,
        }
        compared = {"runs": json.dumps([each.info.run_id for each in top]), "experiments": json.dumps([experiment])}
        for label, page, query in (
            ("Settings", f"experiments/{experiment}/runs", table),
            ("Compare", "compare-runs", compared),
        ):
            found[label] = f"{base}/#/{page}?workflowType=machine_learning&{urlencode(query, quote_via=quote)}"
    return found
