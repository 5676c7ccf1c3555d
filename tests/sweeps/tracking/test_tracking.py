"""A real MLflow store and server."""

from pathlib import Path

import pytest

import analysis
from analysis.format import Folder
from analysis.mlflow_store import existing_store, store_uri
from analysis.report.single import Report
from sweeps.replay import replay
from sweeps.tracking.client import artifact_location, open_client
from sweeps.tracking.content import choose_children, parent_content
from sweeps.tracking.destination import Destination, resolve_uri
from sweeps.tracking.runs import SweepRuns
from tests.support.commands import assert_same_results, qsweep_here, run, sweep_file
from tests.support.mlflow_runs import children, contents, empty_store, history


def test_a_sweep_is_a_parent_with_files_and_children_with_curves(monkeypatch):
    results = run(track=True)
    client, parent = open_client(f"sqlite:///{Path('results/mlflow.db').absolute()}"), results.summary["mlflow_run_id"]
    assert client.get_run(parent).info.status == "FINISHED"
    for name in ("summary.json", "agents.parquet", "settings.parquet", "curves.parquet"):
        assert Path(client.download_artifacts(parent, name)).read_bytes() == (results.folder / name).read_bytes()
    top, held = results.settings.iloc[0], contents(client, parent)
    status, parameters, metrics, _, histories = held[f"alpha={top.alpha:g} epsilon={top.epsilon:g}"]
    assert (len(held), status, float(parameters["alpha"])) == (6, "FINISHED", top.alpha)
    assert metrics["online_return"] == top.online_return
    curve = results.curves.query("setting == @top.setting and curve == 'greedy'").iloc[0]
    assert histories["curve/greedy"] == list(zip(curve["x"], curve["mean"], strict=True))

    data = client.get_run(parent).data
    assert (data.metrics["greedy_return"], data.metrics["progress"]) == (pytest.approx(results.best["mean"]), 1)
    assert f"{results.best['mean']:.4g}" in data.tags["mlflow.note.content"] and "version.numba" in data.tags
    assert (data.tags["winner"], data.tags["trained"]) == (f"alpha={top.alpha:g} epsilon={top.epsilon:g}", "100%")
    assert next(iter(data.metrics.items())) == ("best_so_far", results.best["mean"])
    assert history(client, parent, "curve/greedy") == histories["curve/greedy"]
    assert len(client.search_runs(["1"], "metrics.alpha > 0.2 and metrics.alpha < 0.5")) == 2

    assert run(track=False).summary["mlflow_run_id"] == parent
    with_options = "sqlite:///results/mlflow.db?timeout=30"
    assert run(track=True, tracking_uri=with_options).summary["mlflow_run_id"] == parent
    assert not list(Path("results").glob("*timeout*"))
    assert contents(client, parent) == held

    # A run is a results folder, whichever of the sweep's runs is named.
    fetched = analysis.load(children(client, parent)[0].info.run_id)
    assert_same_results(fetched, results)
    assert replay(fetched, None, None, 0, None, "cpu", None).differing == []
    assert Report(fetched).html() == (results.folder / "report.html").read_text()


def test_a_report_sent_later_has_its_links_and_gains_a_later_solution():
    uri = empty_store()
    run({"track": {"runs": 1}})
    qsweep_here("track", "out")
    client, parent = open_client(uri), analysis.load("out").summary["mlflow_run_id"]
    before = Path(client.download_artifacts(parent, "report.html")).read_text()
    assert f"viewStateShareKey={parent}" in before
    qsweep_here("solve", sweep_file(), "--out", "out")
    after = Path(client.download_artifacts(parent, "report.html")).read_text()
    assert before != after == Path("out/report.html").read_text()


def test_a_wider_sweep_is_a_new_run():
    def parent_of(results):
        return SweepRuns(Destination(store_uri(Path())), Folder(results.folder), results.summary).parent.run_id

    empty_store(".")
    assert parent_of(run()) == parent_of(run()) != parent_of(run({"seeds": 7}))


def test_children_are_the_best_and_a_spread_and_more_extend_them():
    results = run({"steps": 50, "seeds": 1, "parameters": {"alpha": {"min": 0.1, "max": 1, "count": 500}}})
    few, many = (
        set(results.settings["rank"][results.settings.setting.isin(choose_children(results, n))]) for n in (30, 99)
    )
    assert few < many and len(many) == 99 and set(range(1, 21)) < few
    assert {rank // 101 for rank in few} == {0, 1, 2, 3, 4}


def test_names_stay_text_in_the_description():
    results = run({"env": {"id": "FrozenLake-v1", "name": "[x](http://a) <b>*y*"}})
    assert not set("[]<>") & set(parent_content(results).tags["mlflow.note.content"])


def test_a_databases_artifacts_stay_out_of_a_jobs_working_folder(monkeypatch):
    monkeypatch.setenv("RAY_JOB_CONFIG_JSON_ENV_VAR", "{}")
    assert (
        artifact_location("postgresql://host/runs")
        == (Path.home() / "qsweep/results/mlflow-artifacts").resolve().as_uri()
    )
    assert artifact_location("http://host:5000") is None


def test_a_store_in_the_home_folder_is_read_where_it_is_written(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "runs.db").touch()
    uri = "sqlite:///~/runs.db?timeout=5"
    assert existing_store(uri) == resolve_uri(uri) == f"sqlite:///{tmp_path}/runs.db?timeout=5"
