"""Links into the MLflow UI, and the port that `qsweep ui` serves it on."""

import itertools
import json
import os
import socket
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, urlencode

from analysis.mlflow_store import GROUP_TAG, PARENT_TAG, sqlite_path, without_password
from sweeps.tracking.client import SWEEP_TAG
from sweeps.tracking.destination import is_database, is_server

if TYPE_CHECKING:
    from analysis import Results

UI_PORT = 5000
MODE, SWEEPS_VIEW = "workflowType=machine_learning", "sweeps"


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


def _view(search: str, order: str, ascending: bool, metrics: list[str], others: list[str]) -> str:
    """The runs table as the UI's Share button stores it."""
    columns = [f"metrics.`{name}`" for name in metrics] + others
    return json.dumps(
        {"searchFilter": search, "orderByKey": order, "orderByAsc": ascending, "selectedColumns": columns}
    )


def views(results: "Results", parent: str) -> dict[str, str]:
    """By the keys under which links name them."""
    ends, winner = ["score", "low", "high"], "params.`winner`"
    varied = [f"params.`{name}`" for name in results.varied]
    found = {
        parent: _view(
            f"{children_of(parent)} and metrics.rank > 0",
            "metrics.`rank`",
            True,
            ["rank", *ends, "confirm_mean"],
            varied,
        ),
        SWEEPS_VIEW: _view(
            f"tags.`{SWEEP_TAG}` != ''",
            "attributes.start_time",
            False,
            ends,
            [winner, "params.`env`", "params.`metric`"],
        ),
    }
    if results.summary.get("groups"):
        differences = ["minus_winner", "minus_winner_low", "minus_winner_high"]
        search = f"{children_of(parent)} and tags.`{GROUP_TAG}` != ''"
        found[f"{parent}-groups"] = _view(search, "attributes.start_time", False, ends + differences, [winner])
    return found


def _curves_link(base: str, experiment: str, runs: list[Any], metric: str) -> str:
    """Empty where they have no curve."""
    kind = "length" if metric == "episode_length" else "online" if "online" in metric else "greedy"
    keys = [key for key in runs[0].data.metrics if key.endswith(f"curve/{kind}")]
    if not keys:
        return ""
    ids = {"runs": [each.info.run_id for each in runs], "metric": min(keys), "experiments": [experiment]}
    query = {name: json.dumps(value, separators=(",", ":")) for name, value in ids.items()}
    query |= {"plot_metric_keys": json.dumps([min(keys)]), "x_axis": "step"}
    return f"{base}/#/metric?{urlencode(query, quote_via=quote)}&{MODE}"


def links(client: Any, uri: str, parent: str, port: int | None = None) -> Mapping[str, str]:
    """The first shows the answer. Left to itself the UI opens on a GenAI page, with child runs folded away."""
    run = client.get_run(parent)
    experiment, metric = run.info.experiment_id, run.data.params.get("metric", "")
    if is_server(uri):
        base = without_password(uri).rstrip("/")
    elif is_database(uri) or uri.startswith("file:") or Path(uri).is_dir():
        base = f"http://127.0.0.1:{port or _ui_port(uri)}"
    elif uri.startswith("databricks") and (host := os.environ.get("DATABRICKS_HOST")):
        return {"Run": f"{host.rstrip('/')}/ml/experiments/{experiment}/runs/{parent}"}
    else:  # a hosted store whose address the URI does not give
        return {"Run": f"{parent}, in experiment {experiment}"}
    runs = f"{base}/#/experiments/{experiment}/runs"
    has_report = run.info.status == "FINISHED"
    found = {"Answer": f"{runs}/{parent}/artifacts/report.html?{MODE}" * has_report, "Run": f"{runs}/{parent}?{MODE}"}
    search = f"{children_of(parent)} and metrics.rank > 0"
    if top := client.search_runs([experiment], search, max_results=5, order_by=["metrics.rank ASC"]):
        found["Settings"] = f"{runs}?{MODE}&viewStateShareKey={parent}"
        found["Compare"] = _curves_link(base, experiment, top, metric)
    if groups := client.search_runs([experiment], f"{children_of(parent)} and tags.`{GROUP_TAG}` != ''"):
        found["Groups"] = f"{runs}?{MODE}&viewStateShareKey={parent}-groups"
        found["Curves"] = _curves_link(base, experiment, groups, metric)
    found["Sweeps"] = f"{runs}?{MODE}&viewStateShareKey={SWEEPS_VIEW}"
    return {label: link for label, link in found.items() if link}
