"""A real MLflow store and server."""

import sqlite3
import subprocess
from pathlib import Path

import pytest

from sweeps.tracking import bulk
from sweeps.tracking.client import open_client
from sweeps.tracking.runs import SweepRuns
from tests.support.commands import QSWEEP, free_port, run, running


def children(client, parent):
    experiment = client.get_run(parent).info.experiment_id
    return client.search_runs([experiment], f"tags.`mlflow.parentRunId` = '{parent}'")


def contents(client, parent):
    """Everything that the children hold, by name."""
    return {
        child.info.run_name: (
            child.info.status,
            child.data.params,
            child.data.metrics,
            {
                key: [(each.step, each.value) for each in client.get_metric_history(child.info.run_id, key)]
                for key in child.data.metrics
            },
        )
        for child in children(client, parent)
    }


def test_a_sweep_is_a_parent_with_files_and_children_with_curves(monkeypatch):
    results = run(track=True)
    client, parent = open_client(f"sqlite:///{Path('results/mlflow.db').absolute()}"), results.summary["mlflow_run_id"]
    assert client.get_run(parent).info.status == "FINISHED"
    for name in ("summary.json", "agents.parquet", "settings.parquet", "curves.parquet"):
        assert Path(client.download_artifacts(parent, name)).read_bytes() == (results.folder / name).read_bytes()
    top, held = results.settings.iloc[0], contents(client, parent)
    status, parameters, metrics, histories = held[f"alpha={top.alpha:g} epsilon={top.epsilon:g}"]
    assert (len(held), status, float(parameters["alpha"])) == (6, "FINISHED", top.alpha)
    assert metrics["online_return"] == top.online_return
    curve = results.curves.query("setting == @top.setting and curve == 'greedy'").iloc[0]
    assert histories["curve/greedy"] == list(zip(curve["x"], curve["mean"], strict=True))

    assert run(track=True).summary["mlflow_run_id"] == parent
    assert contents(client, parent) == held
    assert run({"seeds": 7}, track=True).summary["mlflow_run_id"] != parent


def test_a_server_and_the_client_api_give_what_the_bulk_write_gives(monkeypatch):
    results = run(track=True)
    uri, port = f"sqlite:///{Path('results/mlflow.db').absolute()}", free_port()
    client = open_client(uri)
    expected = contents(client, results.summary["mlflow_run_id"])
    with running([*QSWEEP, "ui", "--port", port, "--no-browser"], stdout=subprocess.PIPE) as ui:
        assert any(results.summary["mlflow_run_id"] in line for line in ui.stdout)
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{port}")
        assert contents(client, run(out="remote", track=True).summary["mlflow_run_id"]) == expected

    def changed_tables(*arguments):
        raise sqlite3.OperationalError

    monkeypatch.setattr(bulk, "insert_runs", changed_tables)
    other = run(out="other")
    runs = SweepRuns(uri, other.folder, other.summary)
    runs.send_runs(other, "all")
    assert contents(client, runs.parent.run_id) == expected


def test_the_bulk_write_fits_the_installed_mlflow(monkeypatch):
    results = run()
    runs = SweepRuns(f"sqlite:///{Path('store.db').absolute()}", results.folder, results.summary)
    monkeypatch.setattr(runs.client, "create_run", pytest.fail)
    runs.send_runs(results, 4)
    assert len(children(runs.client, runs.parent.run_id)) == 4


def test_an_unreachable_server_is_a_warning(capsys):
    results = run(track=True, tracking_uri=f"http://user:secret@127.0.0.1:{free_port()}", quiet=False)
    output = capsys.readouterr().out
    assert results.summary["complete"] and results.summary["mlflow_run_id"] is None
    assert "MLflow did not get the results" in output and "secret" not in output
