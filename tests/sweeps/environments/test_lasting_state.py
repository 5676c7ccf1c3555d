"""What a sweep scores and says where a simulator's state outlives `reset`."""

import pytest

import sweeps
from analysis.verdict import verdict
from sweeps.replay import replay
from sweeps.spec.plan import make_plan
from tests.support.commands import ROOT

BOTH_WAYS = pytest.mark.parametrize("compiles", [True, False], ids=["compiled", "stepped"])


def sweep_of(name, compiles, **changes):
    return {
        "env": {"python": f"lasting:{name}", "compile": compiles, "time_limit": 500},
        "base_dir": str(ROOT / "tests/support"),
        "steps": 1050,
        "seeds": 2,
        "eval_points": 1,
        "confirm": False,
        "parameters": {"alpha": 0.5, "epsilon": 0.3},
    } | changes


def run(sweep):
    return sweeps.run(sweep, out="out", track=False, quiet=True, executor="local", device="cpu")


@BOTH_WAYS
def test_agents_baselines_and_the_saved_policy_share_one_cycle_and_one_state(compiles):
    results = run(sweep_of("DaysWithLevels", compiles, baselines={"open": "lasting:always_open"}))
    [environment] = results.summary["environments"]
    assert results.best["mean"] == pytest.approx(10.4)
    assert results.best["environments"][0]["policy"]["mean"] == pytest.approx(10.4)
    assert [environment["baselines"]["open"][end] for end in ("mean", "low", "high")] == pytest.approx([9.6] * 3)
    assert environment["random_return"] == pytest.approx(9.8, abs=0.04)
    assert dict(verdict(results))["State"] == (
        "Every agent and baseline is scored on the whole of its cycle of 100 recorded episodes, from one common state: "
        "a copy that random play has taken through 1,050 steps in 1,050 episodes, which is the whole budget."
    )
    assert not replay(results, None, None, 1, None, "cpu", None).differing


@BOTH_WAYS
def test_the_verdict_gives_the_score_in_the_winners_own_copy(compiles):
    results = run(sweep_of("Promoted", compiles, steps=2000, parameters={"gamma": 0, "epsilon": 0.01, "q_init": 0.5}))
    assert results.best["mean"] == 20
    assert results.summary["environments"][0]["own_copy"] == {"common": 20, "own": 60}
    assert "returns 20 there, and 60 in the copy that it was trained in" in dict(verdict(results))["State"]


def test_the_plan_says_what_is_scored():
    def lines(sweep):
        plan = make_plan(sweep)
        return "\n".join(plan.environments[0].lines(plan.settings.columns))

    restarted = lines(sweep_of("DaysRestartedBySeed", False, eval_episodes=10))
    assert "10 episodes spread evenly over its cycle of 100" in restarted
    assert "only each copy's first reset is given one" in restarted
    assert "as much of the budget as is affordable" in lines(sweep_of("DaysWithLevels", True, steps=10**9))
    assert "outlives" not in lines(sweep_of("Bookkeeper", False))
