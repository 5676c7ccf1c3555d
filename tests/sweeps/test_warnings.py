"""Each warning, on the mistake that it is for."""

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
        ({"target": 0.78}, "target_unreachable", "0.7442"),
        ({"env": {"map": "HHHHHHHH/SFFFFFFG/HHHHHHHH"}}, "low_ceiling", "0.0016"),
        ({"env": "Taxi-v4", "eval_points": 3000}, "scoring_cost", "eval_points"),
        ({"env": {"id": "Arena", "kwargs": {"width": 2100, "height": 1}}}, "horizon_cuts", "1,000 steps"),
        ({"env": FORBIDDING, "parameters": {"num_envs": 4}}, "rewards_far_apart", "from 0.01 to 1e+12"),
    ],
)
def test_before_training(changes, code, part):
    found = messages(make_plan(SMALL | changes).warnings)
    assert list(found) == [code] and part in found[code]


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
    assert messages(stuck.summary["warnings"])["policy_never_ends"].startswith(f"{share:.0%} of 64")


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


@pytest.mark.parametrize("name", sorted(set(example_paths()) - {"frozenlake"}))
def test_the_examples_give_their_answers_with_no_warning(name):
    results = sweeps.run(name, track=False, quiet=True, executor="local")
    expected = {
        "figure-6-3": {"algorithm": "expected_sarsa", "alpha": 1},
        "dyna-maze": {"planning_steps": 50},
        "replay": {"replay_size": 50_000},
    }.get(name, {})
    assert expected.items() <= results.best["parameters"].items()
    assert results.summary["warnings"] == []
    if name == "arena":
        assert results.agents.greedy_return.tolist() == pytest.approx([0.92] * len(results.agents))
    elif name == "replay":
        assert analysis.compare_settings(results, {"replay_size": 50_000}, {"replay_size": 0}, best=True).high < 0
    elif name == "dqn":
        assert results.best["mean"] >= 0.70 and set(results.agents.device) == {results.summary["device"]}
        assert replay(results, None, None, 3, None, "auto", None).differing == []
    elif results.summary["sweep"]["metric"] == "greedy_return":
        assert results.best["mean"] > 0.98 * results.summary["environments"][0]["optimal_return"]
