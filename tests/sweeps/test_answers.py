"""Baselines, the policy to deploy, `qsweep solve`, figures as files, and notebooks."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import analysis
from analysis import Policy, ResultsError
from analysis.format import Folder, WinnerTables
from analysis.report import verdict
from gpu_core import InputError, evaluate, load_environment, table_from_function, train
from gpu_core.engine import Rule, RuleRequest, TablePolicy, encoding_of, score_rule
from gpu_core.environments.simulators.given_policies import Playing
from sweeps.environments.representations import Bins
from sweeps.environments.simulator_policies import as_policy
from tests.support.commands import ROOT, environment, qsweep, qsweep_here, run, sweep_file

MACHINE = """
from enum import Enum
import gpu_core

class Wear(Enum):
    NEW, WORN = 0, 1

def transitions(state, action):
    wear, shift = state
    if action == ("repair", 1):
        return [(1, (Wear.NEW, None), -1, False)]
    return [(0.5, (Wear.WORN, "night"), 2 - 4 * wear.value, False), (0.5, state, 2 - 4 * wear.value, False)]

def machine():
    actions = ["run", ("repair", 1)]
    return gpu_core.table_from_function(transitions, start=(Wear.NEW, None), actions=actions, time_limit=10)

def when_worn(state):
    return ("repair", 1) if state[0] is Wear.WORN else "run"

def never(state):
    return "run"
"""
CONFIRMED = {"confirm": {"top": 2, "seeds": 8, "final_seeds": 24}}


class Door(gymnasium.Env):
    """It pays to open the door that is lit, and the third is locked half of the time."""

    action_space = gymnasium.spaces.Discrete(3, start=5)
    observation_space = gymnasium.spaces.Dict({"lit": gymnasium.spaces.Discrete(2), "heat": gymnasium.spaces.Box(0, 1)})

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.lit, is_open = int(self.np_random.integers(2)), int(self.np_random.integers(2))
        return {"lit": self.lit, "heat": np.zeros(1, np.float32)}, {"action_mask": np.array([1, 1, is_open])}

    def step(self, action):
        reward = 3.0 if action == 7 else float(action - 5 == self.lit)
        return {"lit": 0, "heat": np.zeros(1, np.float32)}, reward, True, False, {"action_mask": np.array([1, 1, 1])}


class Counting(gymnasium.Env):
    """Each episode pays its number, whatever is done. If it is strict, it fails when only action 0 is taken."""

    action_space, observation_space = gymnasium.spaces.Discrete(2), gymnasium.spaces.Discrete(1)

    def __init__(self, is_strict=False):
        self.episodes, self.actions, self.is_strict = 0, 0, is_strict

    def reset(self, *, seed=None, options=None):
        self.episodes += 1
        return 0, {}

    def step(self, action):
        self.actions += action
        assert not (self.is_strict and self.episodes > 18 and self.actions == 0), "it never moved"
        return 0, float(self.episodes * (not self.is_strict)), True, False, {}


@pytest.mark.parametrize("is_compiled", [True, False])
def test_state_that_outlives_a_reset_is_as_old_for_a_baseline_as_for_an_agent(is_compiled):
    env = {"python": Counting, "compile": is_compiled, "time_limit": 1}
    [scores] = run({"env": env, "steps": 30, "baselines": {"idle": lambda seen: 0}, "parameters": {}}).best[
        "environments"
    ]
    # Random play has taken the scored copy through 30 episodes, and the nth episode pays n.
    assert scores["mean"] == scores["policy"]["mean"] == np.mean(range(31, 51))
    assert set(scores["gains"]["idle"].values()) == {0}


def test_a_sweep_ends_even_if_its_simulator_fails_under_the_policy_to_deploy():
    results = run(
        {"env": {"python": Counting, "kwargs": {"is_strict": True}, "time_limit": 1}, "steps": 30, "parameters": {}}
    )
    [unscored] = [each["message"] for each in results.summary["warnings"] if each["code"] == "policy_unscored"]
    assert "it never moved" in unscored and "has no score" in dict(verdict(results))["Policy"]


def test_an_optimum_that_needs_the_clock_is_said_to():
    rows = "".join(
        f"{at},wait,{min(at + 1, 3)},1,{0.1 * (at == 3)},0\n{at},sell,{at},1,{10 * at},1\n" for at in range(4)
    )
    Path("harvest.csv").write_text(f"state,action,next_state,probability,reward,done\n{rows}")
    sweep = {"env": {"file": "harvest.csv", "time_limit": 10}}
    assert "it returns 0.7, and not 30.6" in qsweep_here("solve", sweep_file(sweep))
    with pytest.warns(UserWarning, match="depends on how many of the 10 steps are left"):
        run(sweep).policy(which="optimal")


def test_states_that_print_alike_are_never_given_each_others_action():
    first, second = (type("Room", (), {"__str__": lambda room: "room"})() for _ in range(2))
    table = table_from_function(lambda room, door: [(1, second, door, room is second)], start=first, actions=2)
    with pytest.raises(InputError, match="several states print as room"):
        run({"env": table, "steps": 50})


def test_another_environments_policy_is_refused_or_named():
    run({"env": {"id": "FrozenLake-v1", "name": "lake"}})
    baselines = {"baselines": {"old": "out/winner/best_policy.npz"}}
    assert "learned on lake" in run(baselines, "same").summary["warnings"][0]["message"]
    with pytest.raises(InputError, match="a policy for lake, whose states are not"):
        run(baselines | {"env": "FrozenLake8x8-v1"}, "other")


def test_a_table_of_the_users_own_from_baselines_to_policies():
    Path("plant.py").write_text(MACHINE)
    sweep = {"env": {"python": "plant:machine"}, "baselines": {"worn": "plant:when_worn", "never": "plant:never"}}
    results = run(sweep | CONFIRMED | {"steps": 40, "parameters": {"alpha": [0.5, 1]}})
    [described], [scores] = results.summary["environments"], results.best["environments"]
    never = sum(4 * 0.5**step - 2 for step in range(10))
    assert described["baselines"]["never"] == pytest.approx({"mean": never, "low": never, "high": never})
    assert described["baselines"]["worn"]["mean"] == pytest.approx(described["policy"]["optimal_policy_return"])
    assert scores["gains"]["never"] == pytest.approx(
        {end: results.best[end] - never for end in ("mean", "low", "high")}
    )
    sentences = " ".join(sentence for _, sentence in verdict(results))
    assert "beats never by" in sentences and "On your table" in sentences and "function" not in sentences

    scope = {}
    exec(MACHINE, scope)
    worn, table = (scope["Wear"].WORN, "night"), scope["machine"]()
    for policy in (results.policy(), analysis.load("out").policy(which="optimal")):
        assert (policy(worn), policy((scope["Wear"].NEW, None))) == (("repair", 1), "run")
    assert evaluate(table, results.policy()) == pytest.approx(results.scores("final").max(axis=None))
    compared = pd.read_csv("out/winner/best_policy.csv")
    assert compared["visits an episode"].sum() == pytest.approx(10)
    assert described["policy"]["baseline_agreement"]["never"] == pytest.approx(
        {"states": 0.5, "visits": compared["visits an episode"].max() / 10}
    )
    for name in ("best_policy.csv", "optimal_policy.csv", "optimal_policy.npy"):
        assert evaluate(table, f"out/winner/{name}") == pytest.approx(scores["policy"]["mean"])
    with pytest.raises(ValueError, match="has no state 7"):
        results.policy()(7)


def test_states_and_actions_come_back_as_they_were_written():
    policy = run({"env": "Blackjack-v1", "steps": 20_000}).policy(which="optimal")
    assert (policy((20, 10, False)), policy(np.array([11, 10, 0])), policy([30, 1, 0])) == (0, 1, None)
    Path("table.csv").write_text("state,action,next_state,probability,reward\n0.5,2,1.5,1,1\n0.5,-3,1.5,1,2\n")
    results = run({"env": {"file": "table.csv"}, "baselines": {"rule": lambda state: int(4 * state)}}, "csv")
    assert results.policy()(0.5) == -3 and results.summary["environments"][0]["baselines"]["rule"]["mean"] == 1


def test_bumping_into_a_wall_is_not_as_good_as_moving_on():
    sweep = {"env": {"map": ["SFG"], "kwargs": {"is_slippery": False}}, "steps": 1, "parameters": {"alpha": 0}}
    results = run(sweep)
    facts = results.summary["environments"][0]["policy"]
    assert (facts["agreement"], facts["never_visited"], facts["never_trained"]) == ({"states": 0, "visits": 0}, 1, 2)
    assert "simply better to use its optimal policy, which returns 1" in dict(verdict(results))["Policy"]


@pytest.mark.parametrize("is_compiled", [True, False])
def test_a_simulator_with_masks_from_baselines_to_a_policy(is_compiled):
    env = {"python": Door, "compile": is_compiled, "time_limit": 1}
    results = run(
        {
            "env": env,
            "steps": 300,
            "baselines": {"lit": lambda seen: 5 + seen["lit"], "first": lambda seen: 5},
            "parameters": {"epsilon": 0.5},
        }
        | CONFIRMED
    )
    [described], [scores] = results.summary["environments"], results.best["environments"]
    assert described["baselines"]["lit"]["mean"] == 1 and described["baselines"]["first"]["mean"] == evaluate(
        env, lambda seen: 5
    )
    request = RuleRequest(Rule(lambda seen: 5), "", Playing(1, 1, 20, 0))
    played = score_rule(load_environment(env), request).played.returns.mean(axis=1)
    assert len(played) == (1000 if is_compiled else 100)
    expected = stats.ttest_ind(results.scores("final").iloc[0], played, equal_var=False).confidence_interval()
    assert (scores["gains"]["first"]["low"], scores["gains"]["first"]["high"]) == pytest.approx(tuple(expected))
    assert described["policy"]["baseline_agreement"]["lit"]["visits"] == pytest.approx(0.5, abs=0.05)

    policy, seen = results.policy(), {"lit": 1, "heat": np.zeros(1)}
    assert (policy(seen, [1, 1, 0]), policy(seen, [1, 1, 1])) == (6, 7)
    assert policy.predict(np.array([[0, 0, 1, 1, 0], [0, 1, 1, 1, 1]])).tolist() == [5, 7]
    assert evaluate(env, policy) == pytest.approx(2, abs=0.1) and scores["policy"]["mean"] == pytest.approx(2, abs=0.6)
    with pytest.raises(ValueError, match="needs the mask"):
        policy(seen)
    with pytest.raises(ResultsError, match="optimal policy is not known"):
        results.policy(which="optimal")
    with pytest.raises(InputError, match="which the mask rules out"):
        evaluate(env, lambda seen: 7)
    again = run(
        {"env": env, "steps": 10, "baselines": {"deployed": "out/winner/best_policy.npz"}, "parameters": {}}, "next"
    )
    assert again.summary["environments"][0]["baselines"]["deployed"]["mean"] == evaluate(env, policy)


@pytest.mark.parametrize(("bins", "tilings"), [((), 1), ((3, 1, 6, 5), 1), ((4,), 8)])
def test_the_deployed_policy_cuts_observations_as_training_does(bins, tilings):
    simulator, generator = load_environment("CartPole-v1"), np.random.default_rng(0)
    encoding = encoding_of(simulator, bins, tilings)
    q = generator.normal(size=(encoding.tiles * tilings, 2))
    trained, observations = TablePolicy(encoding, q, "first", 0), generator.normal(size=(300, 4)) * [2, 2, 0.2, 2]
    expected = [trained(each.tolist(), None, generator) for each in observations]
    as_policy(Bins(simulator, encoding, "auto"), q).save("policy.npz")
    assert Policy.read("policy.npz").predict(observations).tolist() == expected
    for bad in ([0, 0, 0], [0, 0, 0, np.nan]):
        with pytest.raises(ValueError, match="is no observation of CartPole-v1"):
            Policy.read("policy.npz")(bad)


def test_a_released_folder_gives_policies_too():
    shutil.copytree(ROOT / "tests/fixtures/format-1", "old")
    [folder] = {path.parent for path in Path("old").rglob("summary.json")}
    results = analysis.load(folder)
    name, q = results.environments[0], WinnerTables.read(Folder(folder).winner_tables(0)).q
    seed = (
        results.scores(results.best["phase"], metric="greedy_return", env=name)
        .loc[results.best["setting"]][: len(q)]
        .argmax()
    )
    assert results.policy(name)(0) == q[seed, 0].argmax() and results.policy(name, "optimal")(0) is not None


@pytest.mark.parametrize(
    ("baselines", "message"),
    [
        (["rule"], "a mapping from up to 20 names"),
        ({"rule": "rule"}, "module:function, or a file"),
        ({"rule": "small.json:rule"}, "No module named"),
        ({"rule": "none.npz"}, "cannot be read"),
        ({"rule": lambda state: 9}, "baseline rule comes to state 0"),
    ],
)
def test_a_bad_baseline_is_refused_before_anything_is_trained(baselines, message):
    with pytest.raises(InputError, match=message):
        run({"baselines": baselines})
    assert not Path("out").exists()


def test_solve_and_run_in_either_order_make_one_report():
    sweep = sweep_file({"env": "CliffWalking-v1", "eval_gamma": 0.9})
    [solved] = json.loads(qsweep("solve", sweep, "--method", "policy_iteration", "--json").stdout)["environments"]
    assert solved["values"]["36"] == pytest.approx(-(1 - 0.9**13) / 0.1) and solved["policy"]["36"] == "up"
    method = solved["methods"]["policy_iteration"]
    assert method["iterations"] == len(method["residuals"]) > 1 and method["seconds"] > 0
    qsweep_here("run", sweep, "--no-track")
    report = Path("results/small/report.html")
    assert "<td>policy iteration</td>" in report.read_text() and "<td>value iteration</td>" not in report.read_text()
    assert "value_iteration" in qsweep_here("solve", sweep, "--method", "value_iteration")
    assert re.findall(r"<td>(\w+ iteration|q_learning, at its best)</td>", report.read_text()) == [
        "policy iteration",
        "value iteration",
        "q_learning, at its best",
    ]
    assert evaluate("CliffWalking-v1", "results/small/solution/optimal_policy.csv") == -13
    assert "is a simulator" in qsweep("solve", "cartpole", status=2).stderr


def test_figures_as_files_keep_each_algorithms_colour():
    algorithms = ["sarsa", "q_learning", "expected_sarsa"]
    results = run({"parameters": {"algorithm": algorithms, "alpha": [0.1, 0.5], "epsilon": [0.2, 1]}})
    for kind, start in (("pdf", b"%PDF"), ("svg", b"<?xml")):
        paths = qsweep_here("report", "out", "--figures", kind).split()
        assert len(paths) == 12 and all(Path(path).read_bytes().startswith(start) for path in paths)
    assert ">expected_sarsa</text>" in Path(next(path for path in paths if "response-to-alpha" in path)).read_text()
    curves, response = analysis.plot_curves(results).data, analysis.plot_response(results, "alpha").data
    assert {each.name.split()[0]: each.line.color for each in curves[:6]} == {
        each.name: each.line.color for each in response
    }
    band = next(each for each in response if each.fill and each.name == "sarsa")
    best = results.settings.query("algorithm == 'sarsa' and alpha == 0.1").iloc[0]
    assert (band.y[0], band.y[-1]) == pytest.approx((best.low, best.high), rel=1e-5)
    picked = analysis.plot_curves(results, settings=[{"algorithm": "sarsa", "alpha": 0.1}, results.best["setting"][:8]])
    assert picked.data[1].name.startswith("sarsa alpha=0.1") and len(picked.data) == 2 * 2 + 2
    assert "must be one of pdf" in qsweep("report", "out", "--figures", "eps", status=2).stderr


def test_the_verdict_leaves_out_defaults_that_only_another_block_varies():
    blocks = [{"alpha": [0.1], "epsilon": 0.5}, {"alpha": 0, "q_init": 1, "epsilon": 0}]
    assert verdict(run({"parameters": blocks}))[0][1].startswith("alpha=0.1 epsilon=0.5 scores")
    assert verdict(run({"parameters": {"epsilon": 0.5}}))[0][1].startswith("q_learning epsilon=0.5 scores")


def test_a_notebook_gets_short_tables_and_one_line_of_progress():
    program = """
import json, sys, nbformat, nbclient
cells = ["import sweeps, gpu_core; sweeps.run('small.json', track=False)", "gpu_core.train('FrozenLake-v1', steps=100)"]
notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
print(json.dumps([cell.outputs for cell in nbclient.execute(notebook, coalesce_streams=True).cells]))
"""
    sweep_file({"name": "<i>lake"})
    done = subprocess.run(
        [sys.executable, "-c", program], env=environment(), capture_output=True, text=True, check=True
    )
    (printed, results), [trained] = json.loads(done.stdout)
    assert printed["name"] == "stdout" and re.findall(r"Training +(\d+%)", printed["text"]) == ["100%"]
    assert results["data"]["text/html"].count("<tr") == 1 + 5 and "&lt;i&gt;lake" in results["data"]["text/html"]
    assert f"{train('FrozenLake-v1', steps=100).episodes.mean():.4g}" in trained["data"]["text/html"]
