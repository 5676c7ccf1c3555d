"""Each warning, on the mistake that it is for."""

from dataclasses import replace
from pathlib import Path

import pytest

import analysis
import gpu_core
import sweeps
from sweeps.replay import replay
from sweeps.spec.document import example_paths
from sweeps.spec.plan import make_plan
from tests.support.commands import SMALL, run

RICH = gpu_core.table_from_function(lambda state, action: [(1, 0, 5e36, False)], start=0, actions=1, time_limit=5)

FORBIDDING = gpu_core.table_from_function(
    lambda state, action: [(1, 0, -1e12 if action else -0.01, False)], start=0, actions=2, time_limit=5
)


def messages(warnings):
    return {each["code"]: each["message"] for each in warnings}


def warnings_of(changes):
    return messages(run({"confirm": True} | changes).summary["warnings"])


@pytest.mark.parametrize(
    ("changes", "code", "part"),
    [
        ({"env": "Taxi-v4", "target": 8}, "target_unreachable", "7.93"),
        ({"steps": 1000, "parameters": {"num_envs": [1, 500]}}, "few_steps_each", "each environment gets 2 steps"),
        ({"target": 0.78}, "target_unreachable", "0.7442"),
        ({"env": {"map": "HHHHHHHH/SFFFFFFG/HHHHHHHH"}}, "low_ceiling", "0.0016"),
        ({"env": "Taxi-v4", "eval_points": 3000}, "scoring_cost", "give eval_episodes"),
    ],
)
def test_before_training(changes, code, part):
    found = messages(make_plan(SMALL | changes).warnings)
    assert list(found) == [code] and part in found[code]


def test_batches_take_tiny_rewards_beside_a_prize():
    bump = gpu_core.table_from_function(
        lambda state, action: [(1, 0, 10.0 ** (-20 * action), False)], start=0, actions=2, time_limit=5
    )
    assert gpu_core.train(bump, {"num_envs": 4}, seeds=1, steps=400).greedy_return.item() == 5


def test_the_optimum_is_a_reachable_target():
    assert not make_plan(SMALL | {"env": "Taxi-v4", "target": 7.93}).warnings


def test_never_rewarded():
    parameters = {"tie_break": "first", "alpha": 0.7, "gamma": 0.95, "epsilon": 0.9, "epsilon_schedule": "linear"}
    parameters |= {"epsilon_decay": 0.005, "epsilon_final": 0.01, "schedule_unit": "step"}
    message = warnings_of({"steps": None, "episodes": 10_000, "parameters": parameters})["never_rewarded"]
    assert "floor of 0.01 after 178 steps" in message and "tie_break: random" in message
    assert 87 <= int(message.split("%")[0]) <= 100  # 95%, within four standard errors


def test_policy_never_ends():
    parameters = {"algorithm": "sarsa", "alpha": 0.5, "gamma": 1, "tie_break": "first"}
    stuck = run({"env": "CliffWalking-v1", "steps": None, "episodes": 500, "parameters": parameters, "confirm": True})
    share = (stuck.scores("final").iloc[0, :64] <= -1000).mean()
    assert messages(stuck.summary["warnings"])["policy_never_ends"].startswith(f"{share:.0%} of episodes")


@pytest.mark.parametrize(("highest", "warned"), [(0.03, True), (1, False)])
def test_best_at_edge_but_not_at_a_natural_limit(highest, warned):
    parameters = {"alpha": [highest / 9, highest / 3, highest], "gamma": 1}
    results = run({"env": "CliffWalking-v1", "metric": "online_return", "parameters": parameters, "confirm": True})
    assert results.best["parameters"]["alpha"] == highest
    assert ("above 0.03" in messages(results.summary["warnings"]).get("best_at_edge", "")) == warned


def test_a_diverged_setting_is_counted_and_cannot_win():
    changes = {"env": RICH, "steps": 100, "confirm": True}
    results = run(changes | {"parameters": {"gamma": [1, 0.5], "alpha": 1}})
    assert results.best["parameters"]["gamma"] == 0.5 and results.agents.diverged.sum() == 6
    assert messages(results.summary["warnings"])["diverged"].startswith("6 of")
    assert run(changes | {"parameters": {"gamma": 1, "alpha": 1}}, quiet=False).best is None


def test_cut_episodes_and_undefined_metrics():
    stuck = {"env": "CliffWalking-v1", "parameters": {"alpha": 0, "epsilon": 0, "tie_break": "first"}, "confirm": False}
    assert "episodes_cut" in warnings_of(stuck | {"steps": None, "episodes": 1})
    results = run(stuck | {"metric": "online_return"}, "other")
    assert results.best is None and "metric_undefined" in messages(results.summary["warnings"])


LEAST_SCORES = {
    "cartpole": 300,
    "dqn-cartpole": 100,
    "shop": 360,
    "shaping": 0.9,
    "munchausen": 150,
    "pqn": 200,
    "ppo": -300,
}


@pytest.mark.parametrize(
    "name",
    sorted(set(example_paths()) - {"frozenlake", "cleanrl", "pricing", "pricing-firms", "lost-sales", "minatar"}),
)
@pytest.mark.thorough(but_one_in=5)
def test_the_examples_give_their_answers_with_no_warning(name):
    results = sweeps.run(name, track=False, quiet=True, executor="local")
    expected = {
        "figure-6-3": {"algorithm": "expected_sarsa", "alpha": 1},
        "figure-10-4": {"n_steps": 4},
        "dyna-maze": {"planning_steps": 50},
        "replay": {"replay_size": 50_000},
    }.get(name, {})
    assert expected.items() <= results.best["parameters"].items()
    assert results.summary["warnings"] == []
    if name == "arena":
        assert results.agents.greedy_return.tolist() == pytest.approx([0.92] * len(results.agents))
    elif name == "replay":
        assert analysis.compare_settings(results, {"replay_size": 50_000}, {"replay_size": 0}, best=True).high < 0
    elif name == "prisoners-dilemma":
        assert results.best["mean"] > 0.8 and analysis.response_curve(results, "gamma")["best"][0] < 0.1
    elif name == "dqn":
        assert results.best["mean"] >= 0.70 and set(results.agents.device) == {results.summary["device"]}
        assert replay(results, None, None, 3, None, "auto", None).differing == []
    elif name in LEAST_SCORES:
        assert results.best["mean"] > LEAST_SCORES[name]
    elif results.summary["sweep"]["metric"] == "greedy_return":
        assert results.best["mean"] > 0.98 * results.summary["environments"][0]["optimal_return"]


BETS = "state,action,next_state,probability,reward\n"
BETS += "1,1,1,.9,0\n1,1,4,.1,0\n2,1,4,1,0\n2,2,1,.4,0\n2,2,3,.6,0\n3,1,4,1,10\n"


def test_nothing_to_learn_comes_first_and_alone():
    Path("bets.csv").write_text(BETS)
    sweep = {"env": {"file": "bets.csv"}, "eval_gamma": 0.95, "parameters": {"alpha": [0.1, 0.5, 0.9]}}
    [(code, message)] = warnings_of(sweep).items()
    assert code == "nothing_to_learn" and "2 of its 4 states cannot be reached. Check env.start" in message
    plan = make_plan(SMALL | sweep | {"env": {"file": "bets.csv", "start": 2}})
    assert plan.environments[0].solution.optimal_return == pytest.approx(5.7) and not plan.warnings


def test_a_maze_that_chance_always_solves_still_has_something_to_learn():
    assert not make_plan(SMALL | {"env": {"map": "SG", "kwargs": {"is_slippery": False}, "time_limit": 900}}).warnings


@pytest.mark.parametrize(
    ("kind", "decays", "advice"),
    [
        ("exponential", [200, 500, 1000], "time constant, give 1/d, 0.005"),
        ("exponential", [0.995], "epsilon_schedule: multiplicative"),
        ("linear", [0.99, 0.999], "epsilon_schedule: multiplicative"),
        ("linear", [850], "/d, 0.001"),
        ("multiplicative", [0.001], "give 1 - d, 0.999"),
        ("cyclic", [100], "give 1/d, 0.01"),
        ("exponential", [1e-4, 1e-3, 1e-2, 0.1, 1], None),
    ],
)
def test_a_schedule_that_collapses_is_told_its_likely_meaning(kind, decays, advice):
    parameters = {"epsilon": 0.9, "epsilon_final": 0.05, "epsilon_schedule": kind, "epsilon_decay": decays}
    found = messages(run({"parameters": parameters | {"schedule_unit": "step"}}).summary["warnings"])
    assert advice in found["schedule_collapses"] if advice else "schedule_collapses" not in found
    assert not advice or "best_at_edge" not in found


def test_a_policy_that_ends_some_episodes_is_given_the_share_that_it_does_not():
    """Three in ten come to a state where the first action, which is never unlearned, waits for ever."""

    def transitions(state, action):
        if state == "start":
            return [(0.7, "start", -1, True), (0.3, "stuck", -1, False)]
        return [(1, "stuck", -1, action == 1)]

    table = gpu_core.table_from_function(transitions, start="start", actions=2, time_limit=9)
    found = warnings_of({"env": table, "parameters": {"alpha": 0, "tie_break": "first"}})
    assert found["policy_never_ends"].startswith("30% of episodes")


def test_a_tables_caveats_are_the_sweeps_warnings():
    table = replace(FORBIDDING, caveats={"estimated_table": "it is an estimate"})
    assert warnings_of({"env": table})["estimated_table"] == "it is an estimate"
