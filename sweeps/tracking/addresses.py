"""Tracking URIs, and links into the MLflow UI."""

import json
import os
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

from analysis.mlflow_store import absolute_uri, store_uri, without_password
from gpu_core.validation import refusal
from sweeps.paths import results_root

UI_PORT = 5000


def resolve_uri(given: str | None) -> str:
    uri = given or os.environ.get("MLFLOW_TRACKING_URI") or store_uri(results_root())
    is_folder = uri.startswith("file:") or not ("://" in uri or uri.startswith(("databricks", "arn:")))
    if is_folder and not os.environ.get("MLFLOW_ALLOW_FILE_STORE"):
        raise refusal(
            "the tracking URI", uri, "a server or a database, such as http://host:5000 or sqlite:///mlflow.db"
        )
    return absolute_uri(uri)


def is_server(uri: str) -> bool:
    return uri.startswith(("http://", "https://"))


def children_of(parent: str) -> str:
    return f"tags.`mlflow.parentRunId` = '{parent}'"


def links(client: Any, uri: str, parent: str, port: int = UI_PORT) -> Mapping[str, str]:
    """Left to itself the UI opens on a GenAI page, with child runs folded away and no columns."""
    base = without_password(uri).rstrip("/") if is_server(uri) else f"http://127.0.0.1:{port}"
    experiment, mode = client.get_run(parent).info.experiment_id, "workflowType=machine_learning"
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
