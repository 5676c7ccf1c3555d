"""Each condition is a problem of its own: it gets what a sweep of that problem alone would have got."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import analysis
from analysis.figures.conditions import best_value_panel, score_panels
from analysis.format import Folder
from analysis.report import condition_cells, report_of, write_page
from gpu_core import InputError
from sweeps.replay import replay
from sweeps.spec.plan import make_plan
from sweeps.storage.lock import choose_folder
from sweeps.storage.widening import what_would_be_lost
from sweeps.tracking.content import plain_names
from sweeps.tracking.destination import Destination
from sweeps.tracking.runs import SweepRuns
from tests.support.commands import SMALL, assert_same_results, interrupted_after, run
from tests.support.mlflow_runs import children, empty_store

CONFIRMED = {"confirm": {"top": 2, "seeds": 4, "final_seeds": 8}, "eval_points": 2, "curve_points": 2}
LAKES = CONFIRMED | {"conditions": {"success_rate": [0.5, 1.0]}, "baselines": {"down": lambda state: 1}}
CORRIDOR = """
import gpu_core

def corridor(length=2, seed=0, label="", **ignored):
    def step(state, action):
        return [(1.0, state + action, -1.0, state + action == length)]
    return gpu_core.table_from_function(step, start=0, actions=[0, 1])
"""


def lake(rate):
    return {"id": "FrozenLake-v1", "kwargs": {"success_rate": rate}}


def corridors(conditions, **changes):
    Path("corridor.py").write_text(CORRIDOR)
    return {"env": {"python": "corridor:corridor", "time_limit": 9}, "conditions": conditions, "steps": 300} | changes


@pytest.fixture(scope="module")
def lakes(tmp_path_factory):
    return run(LAKES, tmp_path_factory.mktemp("lakes"))


SEARCHES = {
    "grid": {},
    "groups": {"group_by": "epsilon", "halving": "seeds", "seeds": 12},
    "tpe": {"method": "tpe", "samples": 34, "seeds": 2, "parameters": {"alpha": {"min": 0.1, "max": 1}, "epsilon": 1}},
}


@pytest.mark.quick
@pytest.mark.parametrize("search", SEARCHES)
def test_a_condition_gets_the_agents_and_the_winner_of_a_sweep_of_its_own(search):
    results = run(LAKES | SEARCHES[search])
    assert results.best is None
    assert results.summary["agents"] == len(results.agents) == results.summary["agents_trained"]
    for env, rate in zip(results.environments, (0.5, 1.0), strict=True):
        alone = run(LAKES | SEARCHES[search] | {"conditions": None, "env": lake(rate)}, f"alone-{rate}")
        for table in ("agents", "settings"):
            rows = getattr(results, table).query("success_rate == @rate").reset_index(drop=True)
            assert set(rows.env) == {env} == {f"FrozenLake-v1 success_rate={rate}"}
            expected = getattr(alone, table).drop(columns="env")
            pd.testing.assert_frame_equal(rows.drop(columns=["env", "success_rate"]), expected, check_exact=True)
        best = results.winner(env)
        for key in ("setting", "mean", "low", "high", "seeds"):
            assert best[key] == alone.best[key]
        assert best["environments"][0]["gains"] == alone.best["environments"][0]["gains"]
        assert results.ties_in(env) == alone.ties
        assert results.winner(group={"success_rate": np.float64(rate)}) is best
        assert np.array_equal(results.policy(group={"success_rate": rate}).table, alone.policy().table)
        assert results.find({"epsilon": 1}, env) == alone.find({"epsilon": 1})
        assert np.array_equal(results.policy(env).table, alone.policy().table)
        for group in alone.summary["groups"]:
            assert results.winner(env, group["group"])["mean"] == group["best"]["mean"]
            assert np.array_equal(
                results.policy(env, group=group["group"]).table, alone.policy(group=group["group"]).table
            )


@pytest.mark.quick
def test_the_answer_is_a_table_and_a_figure_over_the_conditions():
    results = run(corridors({"length": [3, 1, 2]}, baselines={"stay": lambda state: 0}))
    header, rows = condition_cells(results)
    table = pd.DataFrame(rows, columns=header)
    assert table.length.tolist() == ["3", "1", "2"]
    assert table.greedy_return.tolist() == table.optimum.tolist() == ["-3", "-1", "-2"]
    assert table["gain over stay"].tolist() == ["6", "8", "7"]
    [figure] = score_panels(results)
    lines = {trace["name"]: (trace["x"], trace["y"]) for trace in figure["data"] if trace["showlegend"]}
    assert lines == {
        name: ([1, 2, 3], y)
        for name, y in [("its winner", [-1, -2, -3]), ("optimum", [-1, -2, -3]), ("stay", [-9] * 3)]
    }
    alphas = [results.winner(group={"length": length})["parameters"]["alpha"] for length in (1, 2, 3)]
    assert best_value_panel(results, "alpha")["data"][0]["y"] == alphas
    assert report_of(results).sections()[0].title == "Conditions"
    assert [group["group"]["length"] for group in results.summary["groups"]] == [3, 1, 2]
    assert results.leaderboard(1).length.tolist() == [3, 1, 2]
    assert set(results.curves.length) == {1, 2, 3}
    with pytest.raises(analysis.ResultsError, match="different problems, so give env"):
        results.scores()


@pytest.mark.quick
def test_widening_trains_only_the_new_condition_wherever_it_stands():
    first = run(LAKES, None)
    agents = first.summary["agents"] // 2
    wider = LAKES | {"conditions": {"success_rate": [0.8, 1.0, 0.5]}}
    assert what_would_be_lost(Folder(first.folder), first.summary, make_plan(SMALL | wider)) is None
    results = run(wider, None)
    assert (results.folder, results.summary["agents_trained"]) == (first.folder, agents)
    with pytest.raises(analysis.ResultsError, match="have changed"):
        first.policy(first.environments[0], "optimal")
    fresh = run(wider, "fresh")
    assert_same_results(results, fresh)
    for env in results.environments:
        assert np.array_equal(results.policy(env).table, fresh.policy(env).table)
        assert not replay(results, None, None, 1, env, "auto", None).differing

    narrower = LAKES | {"conditions": {"success_rate": 0.5}}
    assert "lacks" in what_would_be_lost(Folder(results.folder), results.summary, make_plan(SMALL | narrower))
    assert run(narrower, None).summary["agents_trained"] == 0
    assert run(wider, None).summary["agents_trained"] == 0
    assert choose_folder(make_plan(SMALL | wider | {"steps": 10}), None).path.absolute() != first.folder


@pytest.mark.quick
def test_conditions_leave_alone_the_folder_of_a_sweep_that_has_none():
    plain = run({"env": [lake(0.5), "DynaMaze"], "steps": 10}, None)
    plan = make_plan(SMALL | {"conditions": {"success_rate": [0.5, 1.0]}, "steps": 10})
    assert choose_folder(plan, None).path.absolute() != plain.folder


@pytest.mark.quick
def test_a_models_name_stays_with_its_condition():
    def names(*rates):
        environments = [{"name": f"{'long ' * 12}rate={rate}"} for rate in rates]
        return plain_names({"sweep": {"conditions": {}}, "environments": environments})

    assert names(4).items() < names(4, 9).items() < names(2, 4, 9).items()
    assert len(set(names(2, 4, 9).values())) == 3


@pytest.mark.quick
def test_groups_are_compared_over_the_conditions_and_all_are_written_as_latex():
    results = run(LAKES | {"group_by": "epsilon", "scale": "optimum"})
    scores = analysis.winner_scores(results)
    assert list(scores) == ["epsilon=0.2", "epsilon=1"]
    for entry in results.summary["environments"]:
        raw = results.winner(entry["name"], 1.0)["mean"]
        share = (raw - entry["random_return"]) / (entry["optimal_return"] - entry["random_return"])
        assert scores["epsilon=1"][entry["name"]].mean() == pytest.approx(share)
    written = {path.stem: path.read_text() for path in analysis.export_latex(results)}
    assert list(written) == ["leaderboard", "groups", "conditions"]
    assert "success\\_rate" in written["conditions"] and "gain over down" in written["groups"]


@pytest.mark.quick
def test_an_interrupted_sweep_goes_on(lakes, monkeypatch):
    interrupted_after(3, monkeypatch, LAKES)
    resumed = run(LAKES)
    assert 0 < resumed.summary["agents_trained"] < resumed.summary["agents"]
    assert_same_results(resumed, lakes)


def test_only_the_condition_that_needs_a_longer_horizon_gets_one_and_keeps_it():
    env = {"python": "tests.support.long_episodes:Tightrope"}
    sweep = {"env": env, "steps": 300, "seeds": 2, "eval_points": 1, "eval_episodes": 1, "parameters": {"alpha": 0.5}}
    first = run(sweep | {"conditions": {"length": [2000]}})
    results = run(sweep | {"conditions": {"length": [50, 2000]}})
    assert [results.winner(env)["mean"] for env in results.environments] == [50, 2000]
    assert [entry["eval_horizon"] for entry in results.summary["environments"]] == [1000, 2000]
    assert results.summary["agents_trained"] == first.summary["agents"]
    assert not replay(results, None, None, 0, results.environments[1], "auto", None).differing


@pytest.mark.quick
def test_games_may_differ_in_their_players():
    sweep = {"env": {"id": "Pricing", "kwargs": {"prices": 3}}, "seeds": 2, "parameters": {"alpha": 0.1}}
    results = run(sweep | {"conditions": [{"firms": [2, 3]}, {"mu": 0.5}], "metric": "profit_gain"})
    assert [entry["conditions"] for entry in results.summary["environments"]] == [
        {"firms": 2, "mu": None},
        {"firms": 3, "mu": None},
        {"firms": None, "mu": 0.5},
    ]
    assert results.agents.long_run_reward_3.notna().tolist() == (results.agents.firms == 3).tolist()
    header, rows = condition_cells(results)
    assert [row[header.index("player 3 earns")] != "-" for row in rows] == [False, True, False]
    assert score_panels(results)[0]["layout"]["xaxis"]["ticktext"] == ["firms=2", "firms=3", "mu=0.5"]


@pytest.mark.quick
def test_names_that_are_taken_and_values_that_are_markup_stay_apart():
    results = run(corridors({"seed": [7], "label": ["<b>a</b>", "=1+1"]}))
    assert (set(results.agents.condition_seed), set(results.agents.seed)) == ({7}, set(range(6)))
    assert "<b>a</b>" not in (results.folder / "report.html").read_text()
    assert "conditions_alike" in [caveat["code"] for caveat in results.summary["warnings"]]


@pytest.mark.quick
@pytest.mark.parametrize(
    ("given", "values"),
    [
        ({"min": 1, "max": 5, "step": 2}, [1, 3, 5]),
        ({"min": 1, "max": 2, "count": 3}, [1.0, 1.5, 2.0]),
        ({"min": 1.0, "max": 2.0, "count": 2}, [1.0, 2.0]),
        (np.arange(2), [0, 1]),
        ([[1, 2], [1, 2], {"a": 1}], [[1, 2], {"a": 1}]),
    ],
)
def test_the_class_gets_the_values_in_the_types_that_were_written(given, values):
    problems = make_plan(corridors({"label": given})).sweep.problems
    assert json.dumps([problem.condition["label"] for problem in problems]) == json.dumps(values)


@pytest.mark.quick
@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"conditions": {"sucess_rate": [0.5]}}, "in the condition sucess_rate=0.5, .*mean success_rate"),
        ({"conditions": {"a": range(40), "b": range(40)}}, "1,600 environments, but the limit is 1,024"),
        ({"conditions": {"a": {"min": 0, "max": 1, "count": 10**9}}}, "the limit is 1,024"),
        ({"conditions": {"a": {"min": 0, "max": 1}}}, "count or step"),
        ({"conditions": {"a": []}}, "at least one value"),
        ({"conditions": {"a": [object()]}}, "a finite number"),
        ({"conditions": ["a"]}, "a mapping from kwargs"),
        ({"conditions": {"api_key": ["hunter2hunter2"]}}, "^conditions has a secret or a variable, but its values"),
        ({"baselines": {"b": {"python": "m:f", "parameters": {"db": "pg://me:hunter2@db"}}}}, "has a secret or a"),
        ({"baselines": {"b": {"python": "m:f", "parameters": {"feed": "${env:PATH}"}}}}, "has a secret or a"),
        ({"conditions": {"epsilon": [0.1]}}, "give it under parameters"),
        ({"env": lake(0.5), "parameters": {"success_rate": [0.5, 1]}}, "give its values under conditions"),
        ({"env": lake([0.5, 1.0])}, "move it to conditions.success_rate"),
        ({"scale": "optimum", "metric": "episode_length"}, "a greedy policy's return"),
        ({"scale": "optimum", "env": "PrisonersDilemma"}, "no random policy is scored"),
    ],
)
def test_bad_input_is_refused_with_its_cause(changes, message):
    with pytest.raises(InputError, match=message):
        make_plan(SMALL | changes)


@pytest.mark.quick
def test_a_condition_compares_with_a_sweep_of_its_own(lakes):
    alone = run(CONFIRMED | {"env": lake(0.5), "name": "alone"})
    assert analysis.compare_sweeps(lakes, alone, env=(lakes.environments[0], "FrozenLake-v1")).mean == 0
    [sentence], _ = write_page([lakes, alone], "both.html")
    assert "the difference is 0" in sentence


def test_each_conditions_winner_is_an_mlflow_run_with_the_condition_as_a_parameter(lakes):
    runs = SweepRuns(Destination(empty_store(".")), Folder(lakes.folder), lakes.summary)
    runs.send_runs(lakes, "all")
    found = {
        child.data.params["success_rate"]: child.data.metrics for child in children(runs.client, runs.parent.run_id)
    }
    assert len(found) == 2
    for env, rate in zip(lakes.environments, (0.5, 1.0), strict=True):
        metrics = found[str(rate)]
        assert (metrics["success_rate"], metrics["score"]) == (rate, lakes.winner(env)["mean"])
        assert metrics["curve/greedy"] == pytest.approx(metrics["score"])
    assert {"Groups", "Curves"} <= set(runs.links())
