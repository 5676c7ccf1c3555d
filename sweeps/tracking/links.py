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

from analysis.format import REPORT_FILE
from analysis.mlflow_store import GROUP_TAG, PARENT_TAG, sqlite_path
from analysis.redaction import without_password
from gpu_core.engine import METRICS
from gpu_core.metrics import LOG_PREFIX
from sweeps.tracking.client import NAME_TAG, SWEEP_TAG
from sweeps.tracking.destination import is_database, is_server

if TYPE_CHECKING:
    from analysis import Results

UI_PORT = 5000
MODE = "workflowType=machine_learning"
SWEEPS_VIEW = "sweeps"
WINNER = "params.`winner`"
MOST_VIEWED_PARAMETERS = 10  # so that a view fits in a tag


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


def children_of(parent: str) -> str:
    return f"tags.`{PARENT_TAG}` = '{parent}'"


def _settings_of(parent: str) -> str:
    return f"{children_of(parent)} and metrics.rank > 0"


def _groups_of(parent: str) -> str:
    return f"{children_of(parent)} and tags.`{GROUP_TAG}` != ''"


def _view(search: str, order: str, ascending: bool, columns: list[str], **state: Any) -> str:
    """Return a table of runs as the UI's Share button stores it. Left alone, the UI sorts the columns by name."""
    state |= {"searchFilter": search, "orderByKey": order, "orderByAsc": ascending}
    widths = dict.fromkeys(columns, 100) | {"metrics.`rank`": 80, WINNER: 320}
    widths = {name: widths[name] for name in columns}
    return json.dumps(state | {"selectedColumns": columns, "columnOrder": columns, "columnWidths": widths})


def _metrics(*names: str) -> list[str]:
    return [f"metrics.`{name}`" for name in names]


def _charts(results: "Results") -> dict[str, Any]:
    """Return charts of the score against each numeric parameter that varies, for every child run."""
    declared = results.summary["declarations"]["parameters"]
    shared = {"type": "SCATTER", "metricSectionId": "scores", "deleted": False, "isGenerated": False}
    shared |= {"yaxis": {"key": "score", "type": "METRIC"}, "runsCountToCompare": 100}
    charts = [
        shared | {"uuid": name, "xaxis": {"key": name, "type": "METRIC"}}
        for name in results.varied[:MOST_VIEWED_PARAMETERS]
        if declared[name]["type"] != "choice"
    ]
    if not charts:  # the parameters are all choices, which a run's name has
        charts = [shared | {"type": "BAR", "uuid": "score", "metricKey": "score"}]
    section = {"uuid": "scores", "name": "Score against each parameter", "display": True, "isReordered": True}
    state = {"compareRunCharts": charts, "compareRunSections": [section | {"columns": 2, "cardHeight": 300}]}
    return state | {"runsHiddenMode": "SHOW_ALL", "isAccordionReordered": True, "runListHidden": True}


def views(results: "Results", parent: str) -> dict[str, str]:
    """Return a sweep's saved views, by the keys under which links name them."""
    scores = _metrics("score", "low", "high")
    rank = "metrics.`rank`"
    settings = _settings_of(parent)
    # Beside the Assistant's panel, which a fresh browser opens, only about four columns show.
    columns = [
        rank,
        *_metrics("score"),
        *(f"params.`{name}`" for name in results.varied[:MOST_VIEWED_PARAMETERS]),
        *_metrics("low", "high", "confirm_mean"),
        f"tags.`{NAME_TAG}`",
    ]
    # A sweep's budget is in steps or in episodes. It comes early, since scores compare only at equal budgets.
    of_sweeps = [*_metrics("score"), "params.`steps`", "params.`episodes`", WINNER, *_metrics("low", "high")]
    of_sweeps += ["params.`env`", "params.`metric`", f"tags.`{NAME_TAG}`"]
    found = {
        parent: _view(settings, rank, True, columns),
        f"{parent}-charts": _view(settings, rank, True, columns, **_charts(results)),
        SWEEPS_VIEW: _view(f"tags.`{SWEEP_TAG}` != ''", "attributes.start_time", False, of_sweeps),
    }
    if results.summary.get("groups"):
        columns = [*scores, *_metrics("minus_winner", "minus_winner_low", "minus_winner_high"), WINNER]
        columns[:0] = [
            f"params.`{column}`" for column in results.summary["declarations"].get("conditions", {}).values()
        ]
        ascending = not results.more_is_better()
        found[f"{parent}-groups"] = _view(_groups_of(parent), scores[0], ascending, columns)
    return found


def _curves_link(client: Any, base: str, experiment: str, runs: list[Any], metric: str) -> str:
    """Return a link to the runs' curves that show the metric best. It is empty where they have no such curve."""
    curve = METRICS[metric].curve if metric in METRICS else "greedy"
    if metric.startswith(LOG_PREFIX):
        curve = metric
    keys = sorted({key for run in runs for key in run.data.metrics if key.endswith(f"curve/{curve}")})
    own_keys = [key for key in keys if key in runs[0].data.metrics]
    # MLflow draws nothing for a curve of one point.
    if not own_keys or len(client.get_metric_history(runs[0].info.run_id, own_keys[0])) < 2:
        return ""
    ids = {"runs": [run.info.run_id for run in runs], "metric": keys[0], "experiments": [experiment]}
    query = {name: json.dumps(value, separators=(",", ":")) for name, value in ids.items()}
    query |= {"plot_metric_keys": json.dumps(keys), "x_axis": "step"}
    return f"{base}/#/metric?{urlencode(query, quote_via=quote)}&{MODE}"


def links(client: Any, uri: str, parent: str, port: int | None = None) -> Mapping[str, str]:
    """Return a sweep's links, by label. The first shows the answer.

    Left to itself the UI opens on a GenAI page, with child runs folded away.
    """
    run = client.get_run(parent)
    experiment = run.info.experiment_id
    metric = run.data.params.get("metric", "")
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
    if top := client.search_runs([experiment], _settings_of(parent), max_results=5, order_by=["metrics.rank ASC"]):
        found["Settings"] = f"{runs}?{MODE}&viewStateShareKey={parent}"
        found["Charts"] = f"{runs}?{MODE}&viewStateShareKey={parent}-charts&compareRunsMode=CHART"
        found["Compare"] = _curves_link(client, base, experiment, top, metric)
    if groups := client.search_runs([experiment], _groups_of(parent)):
        found["Groups"] = f"{runs}?{MODE}&viewStateShareKey={parent}-groups"
        found["Curves"] = _curves_link(client, base, experiment, groups, metric)
    found["Sweeps"] = f"{runs}?{MODE}&viewStateShareKey={SWEEPS_VIEW}"
    return {label: link for label, link in found.items() if link}
