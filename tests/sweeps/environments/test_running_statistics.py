"""`NormalizeObservation` and `NormalizeReward`: the statistics are the agent's own, and returns are raw."""

import json
from pathlib import Path

import numpy as np
import pytest
from gymnasium import wrappers

import analysis
from analysis import Policy, ResultsError
from analysis.report.single import Report
from analysis.verdict import verdict
from gpu_core import InputError, evaluate, load_environment, train
from gpu_core.environments.simulators import given_policies, stepping
from sweeps.environments.simulator_policies import plan_lines
from sweeps.replay import replay
from sweeps.tracking.model import model_suffixes
from tests.support.boilers import (
    Boiler,
    Clipping,
    TwoSteps,
    as_in_cleanrl,
    as_in_old_gym,
    normalised,
    rounded_late,
    squashed,
    transformed,
)
from tests.support.commands import run

PRESSURES = np.arange(1000, 1200, 10.0)
RIGHT_VALVES = [0] * 10 + [1] * 10
BINS = {"bins": 40, "alpha": 0.5, "gamma": 0, "epsilon": 0.5}
TILES = BINS | {"bins": 16, "tilings": 4}
NETWORK = {"algorithm": "dqn", "hidden": 16, "alpha": 0.01, "gamma": 0, "epsilon": 0.3}
BRIEF = {"steps": 2000, "seeds": 2, "eval_points": 2, "eval_episodes": 2, "eval_horizon": 20}


def sweep(make, parameters, compiles="auto", **changes):
    env = {"python": f"{make.__module__}:{make.__name__}", "bounds": [-2, 2], "compile": compiles}
    return run(BRIEF | {"env": env, "parameters": parameters} | changes)


def rule(observation):
    return int(observation[0] >= 1100)


@pytest.fixture(autouse=True)
def with_little_play(monkeypatch):
    monkeypatch.setitem(given_policies.PLAYED_STEPS, "python", 100)
    monkeypatch.setitem(stepping.RANDOM_STEPS, "python", 1000)


@pytest.mark.parametrize(
    ("make", "parameters", "compiles"), [(as_in_cleanrl, NETWORK, True), (as_in_old_gym, TILES, False)]
)
def test_the_policy_that_was_scored_takes_raw_observations(make, parameters, compiles):
    results = sweep(make, parameters, compiles, steps=4000, baselines={"rule": rule})
    [described], [scores] = results.summary["environments"], results.best["environments"]
    assert results.agents.greedy_return.tolist() == [1000, 1000] and scores["policy"]["mean"] == 1000
    assert described["baselines"]["rule"]["mean"] == 1000
    assert described["policy"]["baseline_agreement"]["rule"]["visits"] == 1
    assert described["random_return"] == pytest.approx(500, abs=50)
    assert not results.summary["warnings"]
    assert np.load(next(Path("out").rglob("winner-*.npz")))["actions"].tolist() == RIGHT_VALVES

    policy = Policy.read("out/winner/best_policy.npz")
    assert policy.predict(PRESSURES[:, None]).tolist() == RIGHT_VALVES
    assert policy.predict([{"observation": 1090}, {"observation": [1100]}]).tolist() == [0, 1]
    assert evaluate(Boiler, policy, eval_episodes=1) == 1000
    assert evaluate({"python": make}, policy, eval_episodes=1) == 1000

    again = replay(results, None, None, 0, None, "cpu", Path("again"))
    saved, replayed = (json.loads(Path(folder, "encoding.json").read_text()) for folder in ("out/winner", "again"))
    assert not again.differing and saved == replayed
    assert saved["normalisation"]["mean"] == pytest.approx([1100], abs=1)


def test_each_agent_keeps_the_statistics_of_its_own_training_alone():
    trained = train({"python": normalised, "bounds": [-2, 2]}, BINS, seeds=2, steps=30, q_tables=True)
    seen = [*range(1000, 1201, 10), *range(1000, 1101, 10)]
    assert trained.q.shape == (1, 2, 40, 2) and trained.q.dtype == np.float32
    assert trained.statistics[0, 1] == pytest.approx([np.mean(seen), np.var(seen), len(seen)], rel=2e-3)


@pytest.mark.parametrize(("parameters", "compiles"), [(BINS, False), (BINS, True), (NETWORK, True)])
def test_every_return_is_in_the_raw_rewards_units(parameters, compiles):
    """With epsilon 1 the actions do not depend on what is learned."""
    options = {"seeds": 1, "steps": 400, "eval_points": 1, "eval_episodes": 1}
    exploring = parameters | {"epsilon": 1}
    raw = train({"python": Boiler, "compile": compiles}, exploring, **options)
    scaled = train({"python": wrappers.NormalizeReward(Boiler()), "compile": compiles}, exploring, **options)
    for metric in ("online_return", "final_online_return", "reward_per_step"):
        assert scaled[metric] == raw[metric] > 0
    assert scaled.greedy_return % 50 == 0 and scaled.greedy_return > 0
    np.testing.assert_array_equal(scaled.curves["online"].mean, raw.curves["online"].mean)


def test_agents_learn_from_the_normalised_reward():
    greedy = {"bins": 20, "alpha": 1, "gamma": 0, "epsilon": 0, "tie_break": "first"}
    trained = train(wrappers.NormalizeReward(Boiler()), greedy, seeds=1, steps=10, q_tables=True)
    env = wrappers.NormalizeReward(Boiler())
    env.reset()
    assert trained.q[0, 0, :10, 0] == pytest.approx([env.step(0)[1] for _ in range(10)])
    assert trained.reward_per_step == 50


def test_a_raw_reward_is_all_that_went_into_the_normaliser():
    doubled = wrappers.TransformReward(Boiler(), lambda reward: 2 * reward)
    assert evaluate(TwoSteps(wrappers.NormalizeReward(doubled)), rule, eval_episodes=2) == 2000


@pytest.mark.parametrize(
    ("make", "low", "high"),
    [
        (normalised, -np.inf, np.inf),
        (lambda: Clipping(Boiler()), -1, 0.5),
        (lambda: transformed(normalised(), lambda seen: np.maximum(seen, 0)), 0, np.inf),
        (lambda: wrappers.TimeLimit(wrappers.ReshapeObservation(Clipping(Boiler()), (1, 1)), 5), -1, 0.5),
    ],
)
def test_clipping_is_found_however_it_is_written(make, low, high):
    normalisation = load_environment(make()).normalisation
    assert (normalisation.low, normalisation.high, normalisation.problem) == ((low,), (high,), None)


@pytest.mark.parametrize(
    ("make", "named"),
    [
        (lambda: wrappers.FrameStackObservation(normalised(), 2), "FrameStackObservation"),
        (lambda: transformed(normalised(), lambda seen: seen / 2), "TransformObservation"),
        (lambda: wrappers.NormalizeObservation(normalised()), "NormalizeObservation, NormalizeObservation"),
    ],
)
def test_a_wrapper_that_does_more_is_named(make, named):
    assert named in load_environment(make()).normalisation.problem


@pytest.mark.parametrize("make", [squashed, rounded_late])
def test_no_policy_is_saved_that_could_not_take_raw_observations(make):
    results = sweep(make, BINS, baselines={"rule": rule})
    assert [warning["code"] for warning in results.summary["warnings"]] == ["policy_not_saved"]
    assert results.best["mean"] > 800 and "rule" in results.best["environments"][0]["gains"]
    assert not list(Path("out").rglob("best_policy.npz")) and not model_suffixes(results)
    assert "Policy" not in dict(verdict(results)) and "no policy or model is saved" in Report(results).html()
    with pytest.raises(ResultsError, match="could not take raw observations"):
        analysis.load("out").policy()


def test_statistics_that_cannot_be_frozen_are_refused():
    class Drifting(wrappers.NormalizeObservation):
        def observation(self, observation):
            self.obs_rms.mean = 0.9 * self.obs_rms.mean + 0.1 * observation
            return observation - self.obs_rms.mean

    with pytest.raises(InputError, match="cannot be frozen"):
        load_environment(Drifting(Boiler()))


def test_the_plan_says_what_is_normalised_and_bounds_are_never_the_raw_ones():
    said = " ".join(plan_lines(load_environment(as_in_cleanrl())))
    assert "its own statistics" in said and "raw units" in said and "raw columns" in said
    with pytest.raises(InputError, match=r"no bounds for normalised observation\[0\]"):
        train(as_in_old_gym(), BINS, steps=10)
