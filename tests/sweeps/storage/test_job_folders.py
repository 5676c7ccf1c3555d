"""The default folder of a job on a head that others use too, and replaying once the job's own folder is gone.

A job is played here by its variable and its working folder. test_submitted_jobs.py has a real head.
"""

import itertools
import json
import shutil
from contextlib import chdir
from pathlib import Path

import pytest

import analysis
import sweeps
from gpu_core import InputError
from sweeps.cli.commands import app
from sweeps.replay import replay
from sweeps.spec.plan import make_plan
from sweeps.storage.default_folder import chosen_out
from sweeps.storage.pack_store import PackStore
from tests.support.commands import ROOT, assert_same_results
from tests.support.shop_project import PACKAGE, SHOP, SWEEP, write

WITH_RULE = {"parameters": {"algorithm": ["q_learning", "shop.rules:Mine"]}}
JOB_NUMBERS = itertools.count()


@pytest.fixture(autouse=True)
def head(tmp_path, monkeypatch):
    """Gives the folder that holds all results."""
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("RAY_JOB_CONFIG_JSON_ENV_VAR", "{}")
    return tmp_path / "qsweep/results"


def submit(changes=None, files=None, sweep_file="sweep.yaml"):
    """Runs in a new working folder, which is then deleted. JOB in the sweep stands for that folder."""
    folder = Path(f"ray/working_dir_files/_ray_pkg_{next(JOB_NUMBERS)}").absolute()
    write(folder, {sweep_file: json.dumps(SWEEP | (changes or {})).replace("JOB", str(folder)), **(files or {})})
    with chdir(folder):
        results = sweeps.run(sweep_file, executor="local", track=False, pack_size=2)
    shutil.rmtree(folder)
    return results


def alphas(*values):
    return {"parameters": {"alpha": list(values)}}


def outputs(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("files", "project"),
    [
        ({"depot/__init__.py": "", "tests/test_it.py": "", "a.py": ""}, "@depot"),
        ({"src/depot/__init__.py": ""}, "@depot"),
        ({"depot.py": "", "pyproject.toml": "not TOML"}, "@depot"),
        ({"shop/__init__.py": "", "pyproject.toml": "[project]\nname = '../my depot'"}, "@my_depot"),
        ({"sweeps/__init__.py": "", "pyproject.toml": "[project]\nname = 'qsweep'"}, ""),
    ],
)
def test_a_project_is_named_by_its_files(head, files, project):
    with chdir(write("project", files)), chosen_out(make_plan(SWEEP), None) as chosen:
        assert chosen == head / project / "sweep"


def test_each_project_has_its_own_folder_and_finds_it_after_edits(head):
    first = submit(files=PACKAGE)
    before = outputs(first.folder)
    second = submit(alphas(0.1, 0.5, 0.9), {"depot/__init__.py": ""})
    assert (first.folder, second.folder) == (head / "@shop/sweep", head / "@depot/sweep")
    assert second.summary["agents_trained"] == 6 and outputs(first.folder) == before

    edited = PACKAGE | {"notes.md": "an idea", "aids/__init__.py": "", "shop/plots.py": "WIDTH = 3"}
    for changes, trained in ((None, 0), (alphas(0.1, 0.3, 0.5), 2)):
        again = submit(changes, edited)
        assert (again.folder, again.summary["agents_trained"]) == (first.folder, trained)


@pytest.mark.parametrize(
    ("changes", "reason", "trained"),
    [
        (alphas(0.5, 0.9), "it has 1 setting that this one lacks", 2),
        ({"metric": "episode_length"}, "metric is 'greedy_return' there, and 'episode_length' here", 0),
        ({"seeds": 1}, "seeds is 2 there, and 1 here", 2),
        ({"method": "tpe", "samples": 2} | alphas(0.9), "method is 'grid' there, and 'tpe' here", 2),
        ({"steps": 100}, "the budget is 200 steps there, and 100 steps here", 4),
    ],
)
def test_where_projects_look_alike_only_a_widening_replaces_outputs(head, capsys, changes, reason, trained):
    first = submit()
    before = outputs(first.folder)
    second = submit(changes)
    assert (first.folder, second.folder) == (head / "sweep", head / "sweep-2")
    assert reason in capsys.readouterr().out and second.summary["agents_trained"] == trained
    assert outputs(first.folder) == before
    for sweep, folder in ((SWEEP | changes, second.folder), (SWEEP, first.folder)):
        with chosen_out(make_plan(sweep), None) as chosen:
            assert chosen == folder


def test_an_edited_learner_keeps_the_earlier_outputs_and_reuses_the_other_agents(head, capsys):
    first = submit(WITH_RULE, PACKAGE)
    again = submit(WITH_RULE, PACKAGE | {"notes.md": ""})
    assert (again.folder, again.summary["train_seconds"]) == (first.folder, first.summary["train_seconds"])
    assert "Reused      4 of 4 agents, and trained 0" in capsys.readouterr().out
    before = outputs(first.folder)
    edited = submit(WITH_RULE, PACKAGE | {"shop/base.py": PACKAGE["shop/base.py"].replace("(reward", "(-reward")})
    printed = capsys.readouterr().out
    assert edited.folder == head / "@shop/sweep-2" and outputs(first.folder) == before
    assert "the code of learner shop.rules:Mine differs" in printed and "2 of 4 agents, and trained 2" in printed


def test_a_baseline_may_be_added_but_is_never_replaced(head, capsys):
    baseline = {"baselines": {"rule": "rules:fixed"}}
    down, right = ({"rules.py": f"def fixed(state):\n    return {action}\n"} for action in (1, 2))
    assert submit(files=down).folder == submit(baseline, down).folder == head / "@rules/sweep"
    for changes, reason in ((baseline, "the baseline rule scores"), ({}, "it has the baseline rule")):
        with chdir(write("project", right)), chosen_out(make_plan(SWEEP | changes), None, print) as chosen:
            assert chosen == head / "@rules/sweep-2"
        assert reason in capsys.readouterr().out
        shutil.rmtree(chosen)


def test_a_stopped_job_keeps_its_folder(head, monkeypatch):
    def add_and_stop(store, *arguments, add=PackStore.add):
        add(store, *arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(PackStore, "add", add_and_stop)
        submit()
    other = submit(alphas(0.9))
    assert other.folder == head / "sweep-2"
    finished = submit()
    assert (finished.folder, finished.summary["agents_trained"]) == (head / "sweep", 2)
    mixed = submit(alphas(0.5, 0.9, 0.3) | {"metric": "online_return"})
    assert mixed.summary["agents_trained"] == 2
    assert_same_results(mixed, sweeps.run(mixed.summary["sweep"], out="fresh", executor="local", track=False))


def test_a_job_that_has_only_chosen_its_folder_blocks_no_other(head, capsys):
    with chosen_out(make_plan(SWEEP), None) as chosen:
        assert (chosen, submit().folder) == (head / "sweep", head / "sweep-2")
    assert "since sweep is in use by another sweep" in capsys.readouterr().out
    assert submit().folder == head / "sweep-2"


def test_a_folder_of_the_last_release_is_kept_and_its_agents_are_reused(head):
    released = shutil.copytree(ROOT / "tests/fixtures/3c027de/game", head / "sweep")
    sweep = analysis.load(released).summary["sweep"] | {"name": "sweep"}
    before = outputs(released)
    again = submit(sweep, PACKAGE)
    assert (again.folder, again.summary["agents_trained"]) == (head / "@shop/sweep", 0)
    assert outputs(released) == before


def test_outside_a_job_a_new_folder_names_what_differs(monkeypatch, capsys):
    monkeypatch.delenv("RAY_JOB_CONFIG_JSON_ENV_VAR")
    for changes in ({}, {"random_seed": 1, "eval_points": 2}):
        sweeps.run(SWEEP | changes, track=False)
    printed = capsys.readouterr().out
    differences = "random_seed is 0 there, and 1 here; eval_points is 10 there, and 2 here"
    assert f"results/sweep-2, since sweep has another protocol: {differences}." in printed and "Reused" not in printed


@pytest.mark.parametrize("costs", ["JOB/shop/demand.csv", "shop/demand.csv"])
def test_a_simulator_and_a_learner_replay_from_a_copy_of_the_project(costs):
    results = submit(WITH_RULE | {"env": SHOP | {"kwargs": {"costs": costs}}}, PACKAGE)
    [mine] = results.find({"algorithm": "shop.rules:Mine"})
    with pytest.raises(InputError, match=r"env Shop is needed.*No module named 'shop'.*--base-dir"):
        replay(results, mine, None, 1, None, "cpu", None)
    copy = write("copy", PACKAGE)
    assert replay(results, mine, None, 1, None, "cpu", Path("agent"), base_dir="copy").differing == []
    assert Path("agent/q_table.npy").exists()
    with chdir(copy):
        assert replay(results, mine, None, 1, None, "cpu", None).differing == []
    (copy / "shop/demand.csv").write_text("1\n3\n")
    with pytest.raises(InputError, match="env Shop has been changed"):
        replay(results, mine, None, 1, None, "cpu", None, base_dir=copy)


def test_a_learner_beside_a_sweep_file_deep_in_the_project_replays_from_its_top(capsys):
    files = {f"studies/first/{name}": text for name, text in PACKAGE.items()}
    results = submit({"parameters": {"algorithm": "shop.rules:Mine"}}, files, "studies/first/sweep.yaml")
    with pytest.raises(InputError, match=r"learner shop.rules:Mine is needed.*--base-dir"):
        replay(results, None, None, 0, None, "cpu", None)
    with pytest.raises(InputError, match="base_dir is 'nowhere'"):
        replay(results, None, None, 0, None, "cpu", None, base_dir="nowhere")
    app(["replay", str(results.folder), "--base-dir", str(write("copy", files))], standalone_mode=False)
    assert "matches" in capsys.readouterr().out
