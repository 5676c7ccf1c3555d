"""MLflow as people's projects use it: their own experiments and runs, moved folders, and running again."""

import os
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

import analysis
import sweeps
from analysis.format import Folder
from analysis.mlflow_store import store_uri
from sweeps.tracking import links
from sweeps.tracking.client import open_client
from sweeps.tracking.destination import Destination
from sweeps.tracking.runs import SweepRuns, explain
from sweeps.tracking.sync import sync_folder
from sweeps.tracking.ui import last_sweep
from tests.support.commands import QSWEEP, assert_same_results, environment, free_port, qsweep, run, running, sweep_file
from tests.support.mlflow_runs import children, empty_store, history

FEW = {"track": {"runs": 1}}
NOTEBOOK = """
import mlflow, sweeps
mlflow.set_experiment("notebook")
sweeps.run("small.json", out="plain")
with mlflow.start_run(run_name="outer"):
    sweeps.run("small.json", out="nested")
    print(mlflow.active_run().info.run_id, file=open("outer", "w"), end="")
"""
# Ctrl-C as the named part of the run begins, once MLflow is open.
INTERRUPTED = """
import signal, sys, sweeps.cli, sweeps.runner, sweeps.tracking.tracker as tracking
where, opened = sys.argv.pop(1), tracking.Tracker.send
tracking.Tracker.send = lambda *arguments: (future := opened(*arguments), future.result())[0]
setattr(sweeps.runner, where, lambda *arguments, **options: signal.raise_signal(signal.SIGINT))
sweeps.cli.main()
"""


@pytest.fixture
def store():
    """The default store, already made."""
    return empty_store()


def send(results, uri, **where):
    sync_folder(results.folder, Destination(uri, **where), None)
    return analysis.load(results.folder).summary["mlflow_run_id"]


def test_the_programs_experiment_and_active_run_are_honoured():
    sweep_file(FEW)
    empty_store(".")
    subprocess.run([sys.executable, "-c", NOTEBOOK], env=environment(), check=True, capture_output=True)
    client = open_client(uri := store_uri(Path()))  # MLflow's own default, to which the program's ids belong
    experiment = client.get_experiment_by_name("notebook").experiment_id
    plain, nested = (client.get_run(analysis.load(each).summary["mlflow_run_id"]) for each in ("plain", "nested"))
    assert plain.info.experiment_id == nested.info.experiment_id == experiment and not Path("results").exists()
    assert [each.data.tags.get("mlflow.parentRunId") for each in (plain, nested)] == [None, Path("outer").read_text()]
    assert_same_results(analysis.load(nested.info.run_id, tracking_uri=uri), "nested")
    assert send(analysis.load("nested"), uri) == last_sweep(client, Destination(uri)) == nested.info.run_id

    done = qsweep("run", "small.json", "--tracking-uri", uri, env=environment(MLFLOW_EXPERIMENT_ID=experiment))
    assert f"experiments/{experiment}/runs" in done.stdout


def files_of(folder):
    return {
        path: (path.read_bytes(), path.stat().st_mtime_ns)
        for path in Path(folder).rglob("*.*")
        if "lock" not in path.name
    }


def test_a_run_with_nothing_to_do_changes_nothing_and_is_the_last_run(store):
    client, arguments = open_client(store), ["run", sweep_file(FEW), "--out", "out"]
    first = sweeps.run("small.json", out="out", quiet=True)
    parent, files = first.summary["mlflow_run_id"], files_of("out")
    held = client.get_run(parent).to_dictionary()
    other = run(FEW, "other", track=True).summary["mlflow_run_id"]
    assert last_sweep(client, Destination(store)) == other
    for where in ("write_results", "write_report"):
        done = subprocess.run(
            [sys.executable, "-c", INTERRUPTED, where, *arguments], env=environment(), capture_output=True
        )
        assert done.returncode == 130
    qsweep(*arguments)
    assert client.get_run(parent).to_dictionary() == held and last_sweep(client, Destination(store)) == parent
    assert [path.name for path, now in files_of("out").items() if now != files[path]] == ["summary.json"]
    assert analysis.load("out").summary == first.summary | {"agents_trained": 0}


@pytest.mark.parametrize("keep", [False, True])
@pytest.mark.thorough(but_one_in=2)
def test_a_project_that_is_moved_or_copied_keeps_its_runs_and_its_files_together(keep, tmp_path):
    old, new = tmp_path / "a%20b?c", tmp_path / "moved #2"
    empty_store(old)
    before = analysis.load(run(FEW, "before").folder)
    parent = send(before, store_uri(old))
    (shutil.copytree if keep else shutil.move)(old, new)
    assert_same_results(analysis.load(parent, tracking_uri=store_uri(new)), before)
    later = [send(run(FEW, name), store_uri(new), experiment_id="1") for name in ("after", "again")]
    assert {path.name for path in (new / "mlflow-artifacts").iterdir()} == {parent, *later, "models"}
    assert sorted(path.name for path in old.glob("mlflow-artifacts/*")) == [parent, "models"] * keep
    assert {path.name for path in tmp_path.iterdir()} == {"before", "after", "again", new.name, *[old.name] * keep}


def test_the_default_store_may_lie_in_a_folder_with_any_name(tmp_path, monkeypatch):
    (tmp_path / "a%20b?c").mkdir()
    monkeypatch.chdir(tmp_path / "a%20b?c")
    results = run(FEW, track=True)
    assert_same_results(analysis.load(results.summary["mlflow_run_id"]), results)
    assert [path.name for path in tmp_path.iterdir()] == ["a%20b?c"]


def test_restoring_an_experiment_costs_no_parent(store):
    client, results = open_client(store), run(FEW)
    client.delete_run(older := send(results, store))
    newer = send(run(FEW | {"seeds": 7}) and run(FEW), store)
    client.delete_experiment("1")
    client.restore_experiment("1")
    assert send(results, store) == newer != older
    assert [client.get_run(each).info.lifecycle_stage for each in (older, newer)] == ["active", "active"]


def test_a_few_runs_have_whole_curves_and_those_sent_early_are_as_those_sent_late(store):
    changes = {"parameters": {"alpha": {"min": 0.1, "max": 1, "count": 7}}, "confirm": {"top": 2}}
    client, early = open_client(store), run(changes, track=True).summary["mlflow_run_id"]
    found = [
        [(each.info.run_name, each.data.params, each.data.metrics) for each in children(client, parent)]
        for parent in (early, send(run(changes, "late"), store))
    ]
    assert found[0] == found[1] and [metrics["rank"] for *_, metrics in found[0]] == [1, 2, 3, 4, 5, 6, 7]
    assert ["curve/greedy_low" in metrics for *_, metrics in found[0]] == [True] * 5 + [False] * 2
    steps = [step for step, _ in history(client, children(client, early)[-1].info.run_id, "curve/greedy")]
    assert steps == [600, 1200, 1800, 2400, 3000]


def test_a_failure_is_told_while_training_goes_on():
    endless = sweep_file({"steps": 10**6, "parameters": {"alpha": {"min": 0.1, "max": 1, "count": 9999}}})
    command = [*QSWEEP, "run", endless, "--tracking-uri", f"http://127.0.0.1:{free_port()}"]
    with running(command, stdout=subprocess.PIPE, env=environment(PYTHONUNBUFFERED="1")) as driver:
        assert any("MLflow did not get" in line for line in driver.stdout)
        assert not analysis.load("results/small").summary["complete"]
        driver.send_signal(signal.SIGINT)
        assert driver.wait() == 130


def test_a_full_disk_under_the_store_is_one_warning(store):
    Path("disk").mkdir()
    private = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    if subprocess.run([*private, "mount -t tmpfs none disk"], capture_output=True).returncode:
        pytest.skip("cannot mount a small disk here")
    command = [*QSWEEP, "run", sweep_file(), "--tracking-uri", "sqlite:///disk/mlflow.db"]
    script = 'mount -t tmpfs -o size=200k none disk; "$@"'
    done = subprocess.run([*private, script, "sh", *command], capture_output=True, text=True, env=environment())
    assert (done.returncode, done.stderr) == (0, "") and "disk is full" in done.stdout


def test_files_get_longer_than_calls_unless_the_user_says(store, monkeypatch):
    results, seen = run(FEW), []
    runs = SweepRuns(Destination(store), Folder(results.folder), results.summary)
    for name in ("log_artifact", "update_run"):
        monkeypatch.setattr(runs.client, name, lambda *_: seen.append(os.environ["MLFLOW_HTTP_REQUEST_TIMEOUT"]))
    runs.set_status("RUNNING")
    runs.send_files(results)
    assert (seen[0], seen[-1]) == ("10", "600") and "MLFLOW_HTTP_REQUEST_TIMEOUT" not in os.environ
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_TIMEOUT", "7")
    runs.send_files(results)
    assert seen[-1] == "7"


def test_hosted_stores_get_their_own_advice_and_links(store, monkeypatch):
    from sweeps.tracking.client import open_experiment

    client, parent = open_client(store), send(run(FEW), store)
    with pytest.raises(RuntimeError, match="MLFLOW_EXPERIMENT_NAME to /Users"):
        open_experiment(client, Destination("databricks"))
    monkeypatch.setenv("DATABRICKS_HOST", "https://team.example/")
    assert links.links(client, "databricks", parent) == {"Run": f"https://team.example/ml/experiments/1/runs/{parent}"}
    assert "127.0.0.1" not in str(links.links(client, "arn:aws:sagemaker:x", parent))
    refused = "API request to endpoint /api/2.0/mlflow/runs/create failed with error code 403 != 200."
    assert "MLFLOW_EXPERIMENT_NAME" in explain(RuntimeError(refused))


def test_a_new_store_is_closed_before_it_is_renamed(monkeypatch):
    """Windows does not rename an open file."""
    rename, still_open = Path.replace, []

    def replace(path, target):
        still_open.append(str(path) in [each.path for each in psutil.Process().open_files()])
        return rename(path, target)

    monkeypatch.setattr(Path, "replace", replace)
    open_client(store_uri(Path("new")))
    assert still_open == [False]


def test_the_ui_takes_a_free_port_and_stops_with_no_process_groups(store):
    parent = send(run(FEW), store)
    with socket.create_server(("127.0.0.1", 0)) as airplay:
        usual = airplay.getsockname()[1]
        program = f"import os, sweeps.cli, sweeps.tracking.links as links; del os.killpg; links.UI_PORT = {usual}"
        command = [sys.executable, "-u", "-c", f"{program}; sweeps.cli.main()", "ui", "--no-browser"]
        with running(command, stdout=subprocess.PIPE) as ui:
            link = next(line for line in ui.stdout if line.startswith("Run")).split()[1]
            assert f":{usual}/" not in link and link == links.links(open_client(store), store, parent)["Run"]
            assert any(line.startswith("Serving") for line in ui.stdout)
            servers = psutil.Process(ui.pid).children(recursive=True)
            ui.send_signal(signal.SIGINT)
            assert ui.wait() == 130
            assert [each for each in servers if each.is_running() and each.status() != "zombie"] == []
