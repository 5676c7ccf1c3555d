"""The results folder: what it holds, and running again."""

import ast
import gc
import json
import tracemalloc
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
import yaml
from scipy import stats

import analysis
import gpu_core
import sweeps
from analysis import snapshot
from analysis.format import Folder, write_policy
from gpu_core import InputError
from sweeps.cli.terminal import Terminal
from sweeps.execution import Placement
from sweeps.execution.local import LocalExecutor
from sweeps.rounds import Rounds
from sweeps.runner import run_plan
from sweeps.spec.plan import make_plan
from sweeps.storage.pack_store import PackStore
from sweeps.storage.tables import write_tables
from sweeps.tracking.tracker import Tracker
from tests.support.commands import SMALL, assert_same_results, run


def test_the_files_hold_what_the_core_gives():
    results = run()
    top = results.settings.iloc[0]
    expected = gpu_core.train("FrozenLake-v1", {"alpha": top.alpha, "epsilon": top.epsilon}, seeds=6, steps=3000)
    agents = results.agents.query("setting == @top.setting and phase == 'search'")
    for name in ("steps", "episodes", "greedy_return", "online_return", "episode_length"):
        assert agents[name].tolist() == expected[name][0].tolist()
    scores = agents.greedy_return
    assert (top.low, top.high) == pytest.approx(stats.t.interval(0.95, 5, scores.mean(), stats.sem(scores)))
    assert results.best["search_mean"] == top.greedy_return == pytest.approx(scores.mean())
    assert results.settings.greedy_return.is_monotonic_decreasing
    assert results.summary["total_steps"] == 36 * 3000
    curve = results.curves.query("setting == @top.setting and curve == 'greedy'").iloc[0]
    assert curve["x"].tolist() == list(range(300, 3001, 300))
    assert curve["mean"] == pytest.approx(expected.curves["greedy"].mean[0])
    assert results.leaderboard(3).columns.tolist() == [
        "rank",
        "setting",
        "alpha",
        "epsilon",
        "seeds",
        "mean",
        "low",
        "high",
        "tie",
    ]


@pytest.mark.parametrize("pack_size", [1, 4, 13])
def test_any_pack_size_gives_the_same_results(pack_size, device):
    assert_same_results(run(out="cut", pack_size=pack_size, device=device), run(device="cpu"))


def test_running_again_trains_only_what_is_missing():
    first = run(pack_size=4)
    assert (first.summary["agents_trained"], run().summary["agents_trained"]) == (36, 0)
    sorted(Path("out").rglob("*-0-4-*.npz"))[2].unlink()
    again = run()
    assert again.summary["agents_trained"] == 4
    assert_same_results(again, run(out="fresh"))


@pytest.mark.parametrize(
    ("change", "trained"),
    [
        ({"seeds": 10}, 24),
        ({"seeds": 4}, 24),
        ({"parameters": {"alpha": [0.9, 0.5], "epsilon": 1}}, 6),
        ({"metric": "episode_length"}, 0),
    ],
)
def test_outputs_do_not_depend_on_the_folders_history(change, trained):
    run()
    changed = run(change)
    assert changed.summary["agents_trained"] == trained
    # Curves over 6 seeds are stored whole, so with more seeds they are pooled in another order.
    assert_same_results(changed, run(change, "fresh"), exact_curves=change.get("seeds", 0) <= 6)
    assert run().summary["agents_trained"] == 0


def test_less_is_better_for_episode_length():
    assert run({"metric": "episode_length"}).settings.episode_length.is_monotonic_increasing


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"steps": 10}, "3000 steps there, and 10 steps here"),
        ({"random_seed": 1}, "random_seed is 0 there"),
        ({"env": {"id": "FrozenLake-v1", "kwargs": {"is_slippery": False}}}, "the table"),
    ],
)
def test_another_protocol_is_never_mixed_in(change, named):
    first = run(out=None)
    before = (first.folder / "summary.json").read_text()
    with pytest.raises(InputError, match=named):
        run(change, first.folder)
    assert [run(change, None).folder.name for _ in range(2)] == ["sweep-2", "sweep-2"]
    assert (first.folder / "summary.json").read_text() == before


def test_a_folder_of_other_files_is_left_alone():
    Path("out").mkdir()
    Path("out/thesis.tex").touch()
    with pytest.raises(InputError, match="not a results folder"):
        run()
    with pytest.raises(analysis.ResultsError, match="not a results folder"):
        analysis.load("out")
    assert [path.name for path in Path("out").iterdir()] == ["thesis.tex"]


def test_running_again_keeps_the_users_own_files():
    run()
    own = [Path("out/figures/paper.png"), Path("out/winner/notes.txt")]
    for path in own:
        path.parent.mkdir(exist_ok=True)
        path.write_text("mine")
    run({"seeds": 7})
    assert [path.read_text() for path in own] == ["mine"] * 2


def test_results_keep_their_own_data_when_the_folder_is_written_again(monkeypatch):
    low = run({"parameters": {"alpha": [0.01, 0.02]}})
    monkeypatch.setattr(snapshot, "MOST_HELD_BYTES", 0)
    too_large = analysis.load("out")
    high = run({"parameters": {"alpha": [0.3, 0.5]}})
    assert set(low.leaderboard().alpha) == {0.01, 0.02}
    assert analysis.compare_sweeps(low, high).mean == pytest.approx(low.best["mean"] - high.best["mean"])
    with pytest.raises(analysis.ResultsError, match="written again"):
        too_large.leaderboard()


def test_a_name_cannot_leave_the_results_folder():
    assert run({"name": "../../a b"}, None).folder == Path("results/a_b").absolute()


def test_undefined_is_null_and_ranks_last():
    stuck = {"alpha": [0, 1], "epsilon": 0, "tie_break": "first"}
    results = run({"env": "CliffWalking-v1", "metric": "online_return", "seeds": 1, "parameters": stuck})
    assert results.settings.alpha.tolist() == [1, 0]
    assert pq.read_table("out/agents.parquet")["online_return"].null_count == 1
    assert json.loads(Path("out/summary.json").read_text(), parse_constant=pytest.fail)["best"]["low"] is None
    assert np.isnan(results.settings.online_return[1])


def test_the_resolved_sweep_can_be_run():
    assert run(run().summary["sweep"] | {"env": SMALL["env"]}).summary["agents_trained"] == 0


def test_running_again_restores_a_damaged_or_missing_output():
    expected = run(out="expected")
    run()
    Path("out/agents.parquet").write_bytes(b"x" * Path("out/agents.parquet").stat().st_size)
    Path("out/report.html").unlink()
    assert_same_results(run(), expected)
    assert Path("out/report.html").exists()


@pytest.mark.parametrize("env", ["{file: data/table.csv}", "{python: 'mine:P'}"])
@pytest.mark.parametrize("form", ["yaml", "json"])
def test_the_folders_sweep_file_runs_where_it_lies_and_is_never_lost_as_the_input(env, form):
    Path("project/data").mkdir(parents=True)
    Path("project/data/table.csv").write_text("state,action,next_state,probability,reward\n0,a,1,1,1\n0,b,1,1,2")
    Path("project/mine.py").write_text("P = {0: {0: [(1, 0, 1, True)], 1: [(1, 0, 2, True)]}}")
    text = f"# My notes\nenv: {env}\nsteps: 50\nseeds: 2\n"
    Path("project/own").write_text(text if form == "yaml" else json.dumps(yaml.safe_load(text)))
    sweeps.run("project/own", out="project/results/a", track=False, quiet=True)
    copy = Path("project").rename("renamed") / "results/a/sweep.yaml"
    kept = copy.read_text()
    assert form == "json" or kept.startswith(text)
    run_plan(make_plan(copy, ["seeds=3"]), copy.parent, Placement(), Tracker(None), Terminal(quiet=True))
    assert copy.read_text() == kept and make_plan(copy.with_name("sweep-resolved.yaml")).sweep.seeds == 3
    resolved = copy.with_name("sweep-resolved.yaml")
    overridden = resolved.read_text()
    sweeps.run(resolved, out=copy.parent, track=False, quiet=True)
    assert (copy.read_text(), resolved.read_text()) == (kept, overridden)


def test_the_best_so_far_includes_what_an_earlier_run_finished():
    best = run(pack_size=6).settings.iloc[0]
    store = PackStore(Folder(Path("out")))
    next(path for path, pack in store.packs.items() if f"{pack.ids[0]:016x}" != best.setting).unlink()
    plan, shown = make_plan(SMALL), []
    executor = LocalExecutor(Placement(), plan.environments)
    rounds = Rounds(plan, PackStore(store.folder), executor, lambda agents: shown.append(rounds.best))
    rounds.search()
    assert [each["mean"] for each in shown] == pytest.approx([best.greedy_return] * len(shown))


def test_threads_can_write_the_tables_whenever_garbage_is_collected():
    expected, plan = run(pack_size=6), make_plan(SMALL)
    store, again = PackStore(Folder(Path("out"))), Folder(Path("again"))
    searched = Rounds(plan, store, LocalExecutor(Placement(), plan.environments), lambda agents: None).search()
    thresholds = gc.get_threshold()
    # A finalizer can let another thread run during a collection, and `np.load` parses in that one too.
    gc.callbacks.append(lambda phase, info: ast.literal_eval("0"))
    gc.set_threshold(1, 10**6, 10**6)
    try:
        write_tables(again, plan, searched, store)
    finally:
        gc.callbacks.pop()
        gc.set_threshold(*thresholds)
    assert gc.isenabled()
    assert pq.read_table(again.table("agents")).to_pandas().steps.tolist() == expected.agents.steps.tolist()


def test_one_long_name_does_not_make_every_name_long():
    names, q = ["x" * 1000, *map(str, range(50_000))], np.zeros((50_001, 1), np.float32)
    tracemalloc.start()
    write_policy(Path("policy"), q, q + 1, names, ["a"])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * 1000 * 50_000 / 4, "a quarter of what one array of such text takes"
