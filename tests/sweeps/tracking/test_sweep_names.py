"""The tag `sweep` selects one sweep's runs, in a real MLflow store."""

import json
from pathlib import Path

from analysis.format import Folder
from analysis.mlflow_store import store_uri
from sweeps.tracking.destination import Destination
from sweeps.tracking.runs import SweepRuns
from sweeps.tracking.views import views
from tests.support.commands import run
from tests.support.mlflow_runs import empty_store


def send(changes, out="out"):
    results = run({"name": "lake", "steps": 100, "seeds": 1, "eval_points": 1, "curve_points": 1} | changes, out)
    runs = SweepRuns(Destination(store_uri(Path())), Folder(results.folder), results.summary)
    runs.begin()
    runs.send_runs(results, "all")
    runs.set_status("FINISHED")
    return runs, results


def test_a_name_selects_the_sweep_that_ran_last_and_no_other():
    def selected(condition):
        """Returns the parent of each run that is found."""
        found = first.client.search_runs([first.experiment], condition)
        return [run.data.tags.get("mlflow.parentRunId", run.info.run_id) for run in found]

    empty_store(".")
    narrow, wide = ({"parameters": {"alpha": alphas}} for alphas in ([0.1, 0.5], [0.1, 0.5, 0.9]))
    first, _ = send(narrow)
    widened, _ = send(wide)
    assert selected("tags.sweep = 'lake'") == [widened.parent.run_id] * 4
    longer, results = send(wide | {"steps": 200}, "longer")
    assert selected("tags.sweep = 'lake' and metrics.alpha > 0.1") == [longer.parent.run_id] * 2
    assert selected(f"tags.sweep = 'lake-{first.parent.run_id[:8]}'") == [first.parent.run_id] * 3
    send(narrow)
    assert selected("tags.sweep = 'lake'") == [first.parent.run_id] * 3

    shown = {key: json.loads(view) for key, view in views(results, longer.parent.run_id).items()}
    assert selected(shown[longer.parent.run_id]["searchFilter"]) == [longer.parent.run_id] * 3
    listed = first.client.search_runs([first.experiment], shown["sweeps"]["searchFilter"])
    assert "params.`steps`" in shown["sweeps"]["selectedColumns"]
    assert sorted(run.data.params["steps"] for run in listed) == ["100", "100", "200"]

    # A name is only ever text, and the user's own runs are left alone.
    name = 'it\'s "l_ke" 100% é\\'
    own = first.client.create_run(first.experiment, tags={"sweep": name}).info.run_id
    older, newer = (send(changes | {"name": name}, "odd")[0].parent.run_id for changes in (narrow, wide))
    tags = [first.client.get_run(run_id).data.tags["sweep"] for run_id in (own, older, newer)]
    assert tags == [name, f"{name}-{older[:8]}", name]
