"""A sweep that seeks one setting for several environments says how they are scaled, and what each would have chosen."""

import numpy as np
import pytest

from analysis.own_bests import environment_cells
from analysis.statistics import References, Scale
from analysis.verdict import verdict
from analysis.wording import number
from tests.support.commands import run

pytestmark = pytest.mark.quick

SWEEP = {"env": ["FrozenLake-v1", {"id": "CliffWalking-v1", "time_limit": 30}], "eval_points": 1}


def test_each_environments_own_best_is_named():
    results = run(SWEEP)
    sentences = [sentence for label, sentence in verdict(results) if label == "Env"]
    others = 0
    for env, sentence, row in zip(results.environments, sentences, environment_cells(results)[1], strict=True):
        means = results.agents[results.agents.env == env].groupby("setting").greedy_return.mean()
        assert (row[3], row[5]) == (number(means[results.best["setting"]]), number(means.max()))
        if means.max() > means[results.best["setting"]]:
            others += 1
            assert f"did best, with {number(means.max())}" in sentence
    assert others
    assert "5th percentile" in dict(verdict(results))["Scale"]


def test_the_scale_may_run_from_the_random_policy_to_the_optimum():
    results = run(SWEEP | {"scale": "optimum"})
    shares = []
    for entry in results.summary["environments"]:
        means = results.agents[results.agents.env == entry["name"]].groupby("setting").greedy_return.mean()
        shares.append((means - entry["random_return"]) / (entry["optimal_return"] - entry["random_return"]))
    expected = sum(shares) / 2
    assert (results.best["setting"], results.best["mean"]) == (expected.idxmax(), pytest.approx(expected.max()))


def test_with_no_optimum_the_best_setting_is_one_unless_it_is_no_better_than_random():
    assert Scale.from_random(np.array([3, np.nan, 7]), References(5, None)) == (5, 7)
    assert not Scale.from_random(np.array([3.0, 4.0]), References(5, None)).has_weight
