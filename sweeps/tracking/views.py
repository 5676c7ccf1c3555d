"""The tables and charts of a sweep in MLflow's UI, which are saved as tags of its experiment."""

import json
from typing import Any

from analysis import Results
from analysis.mlflow_store import GROUP_TAG, PARENT_TAG
from gpu_core.engine import METRICS
from gpu_core.metrics import LOG_PREFIX
from sweeps.tracking.client import NAME_TAG, SWEEP_TAG
from sweeps.tracking.content import FULL_CHILDREN, metric_prefix

VIEW_TAG = "mlflow.sharedViewState."  # which the view's key follows
# The key of a sweep's view is its parent run's id, and then one of these, by the label of its link.
VIEW_SUFFIXES = {"Settings": "", "Charts": "-charts", "Compare": "-compare", "Groups": "-groups", "Curves": "-curves"}
CHART_VIEWS = ("Charts", "Compare", "Curves")
SWEEPS_VIEW = "sweeps"
WINNER = "params.`winner`"
# So that a view fits in a tag.
MOST_VIEWED_PARAMETERS = 10
MOST_VIEWED_ENVIRONMENTS = 30


def _children_of(parent: str) -> str:
    return f"tags.`{PARENT_TAG}` = '{parent}'"


def _view(search: str, order: str, ascending: bool, columns: list[str], **state: Any) -> str:
    """Return a table of runs as the UI's Share button stores it. Left alone, the UI sorts the columns by name."""
    state |= {"searchFilter": search, "orderByKey": order, "orderByAsc": ascending}
    widths = dict.fromkeys(columns, 100) | {"metrics.`rank`": 80, WINNER: 320}
    widths = {name: widths[name] for name in columns}
    return json.dumps(state | {"selectedColumns": columns, "columnOrder": columns, "columnWidths": widths})


def _metrics(*names: str) -> list[str]:
    return [f"metrics.`{name}`" for name in names]


def _chart_page(title: str, charts: list[dict[str, Any]], columns: int, height: int) -> dict[str, Any]:
    """Return the part of a view that puts these charts at its top, with no list of runs beside them."""
    shared = {"metricSectionId": "top", "deleted": False, "isGenerated": False, "runsCountToCompare": 100}
    section = {"uuid": "top", "name": title, "display": True, "isReordered": True}
    return {
        "compareRunCharts": [shared | chart for chart in charts],
        "compareRunSections": [section | {"columns": columns, "cardHeight": height}],
        "runsHiddenMode": "SHOW_ALL",
        "isAccordionReordered": True,
        "runListHidden": True,
    }


def _score_charts(results: Results) -> dict[str, Any]:
    """Return charts of the score against each numeric parameter that varies."""
    declared = results.summary["declarations"]["parameters"]
    score = {"key": "score", "type": "METRIC"}
    charts: list[dict[str, Any]] = [
        {"type": "SCATTER", "uuid": name, "xaxis": {"key": name, "type": "METRIC"}, "yaxis": score}
        for name in results.varied[:MOST_VIEWED_PARAMETERS]
        if declared[name]["type"] != "choice"
    ]
    if not charts:  # the parameters are all choices, which a run's name has
        charts = [{"type": "BAR", "uuid": "score", "metricKey": "score"}]
    return _chart_page("Score against each parameter", charts, columns=2, height=300)


def _curve_chart(results: Results) -> dict[str, Any]:
    """Return a chart of the curves that show the sweep's metric best, in every environment."""
    summary = results.summary
    metric = summary["sweep"]["metric"]
    curve = METRICS[metric].curve if metric in METRICS else "greedy"
    if metric.startswith(LOG_PREFIX):
        curve = metric
    environments = results.environments[:MOST_VIEWED_ENVIRONMENTS]
    keys = sorted({f"{metric_prefix(summary, env)}curve/{curve}" for env in environments})
    chart: dict[str, Any] = {"type": "LINE", "uuid": "curves", "metricKey": keys[0], "selectedMetricKeys": keys}
    chart |= {"xAxisKey": "step", "yAxisKey": "metric", "scaleType": "linear", "lineSmoothness": 0}
    return _chart_page("Learning curves", [chart], columns=1, height=420)


def views(results: Results, parent: str) -> dict[str, str]:
    """Return a sweep's saved views, by the keys under which links name them."""
    by_label: dict[str, str] = {}
    if not results.conditions:  # whose only child runs are their winners
        by_label |= _views_of_settings(results, parent)
    if results.summary.get("groups"):
        by_label |= _views_of_groups(results, parent)
    found = {parent + VIEW_SUFFIXES[label]: view for label, view in by_label.items()}
    return found | {SWEEPS_VIEW: _view_of_sweeps()}


def _views_of_settings(results: Results, parent: str) -> dict[str, str]:
    rank = "metrics.`rank`"
    settings = f"{_children_of(parent)} and metrics.rank > 0"
    leaders = f"{settings} and metrics.rank <= {FULL_CHILDREN}"
    # Beside the Assistant's panel, which a fresh browser opens, only about four columns show.
    columns = [
        rank,
        *_metrics("score"),
        *(f"params.`{name}`" for name in results.varied[:MOST_VIEWED_PARAMETERS]),
        *_metrics("low", "high", "confirm_mean"),
        f"tags.`{NAME_TAG}`",
    ]
    return {
        "Settings": _view(settings, rank, True, columns),
        "Charts": _view(settings, rank, True, columns, **_score_charts(results)),
        "Compare": _view(leaders, rank, True, columns, **_curve_chart(results)),
    }


def _views_of_groups(results: Results, parent: str) -> dict[str, str]:
    score = "metrics.`score`"
    groups = f"{_children_of(parent)} and tags.`{GROUP_TAG}` != ''"
    columns = [
        *(f"params.`{column}`" for column in results.summary["declarations"].get("conditions", {}).values()),
        *_metrics("score", "low", "high", "minus_winner", "minus_winner_low", "minus_winner_high"),
        WINNER,
    ]
    ascending = not results.more_is_better()
    return {
        "Groups": _view(groups, score, ascending, columns),
        "Curves": _view(groups, score, ascending, columns, **_curve_chart(results)),
    }


def _view_of_sweeps() -> str:
    # A sweep's budget is in steps or in episodes. It comes early, since scores compare only at equal budgets.
    columns = [*_metrics("score"), "params.`steps`", "params.`episodes`", WINNER, *_metrics("low", "high")]
    columns += ["params.`env`", "params.`metric`", f"tags.`{NAME_TAG}`"]
    return _view(f"tags.`{SWEEP_TAG}` != ''", "attributes.start_time", False, columns)
