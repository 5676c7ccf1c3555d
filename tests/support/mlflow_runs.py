"""An empty MLflow store, and reading a sweep's runs back from one."""

import shutil
from pathlib import Path

from analysis.files import cache_folder
from analysis.mlflow_store import store_uri
from sweeps.tracking.client import open_client


def empty_store(folder="results"):
    """Put an empty store in the folder, and return its URI. It is a copy, since MLflow takes seconds to make one."""
    original = cache_folder() / "mlflow.db"
    if not original.exists():
        open_client(store_uri(original.parent))
    Path(folder).mkdir(parents=True, exist_ok=True)
    shutil.copy(original, folder)
    return store_uri(Path(folder))


def children(client, parent):
    experiment = client.get_run(parent).info.experiment_id
    return client.search_runs([experiment], f"tags.`mlflow.parentRunId` = '{parent}'")


def history(client, run_id, key):
    return [(each.step, each.value) for each in client.get_metric_history(run_id, key)]


def contents(client, parent):
    """Everything that the children hold, by name."""
    return {
        child.info.run_name: (
            child.info.status,
            child.data.params,
            child.data.metrics,
            child.data.tags["qsweep.setting"],
            {key: history(client, child.info.run_id, key) for key in ("curve/greedy", "curve/online_low")},
        )
        for child in children(client, parent)
    }
