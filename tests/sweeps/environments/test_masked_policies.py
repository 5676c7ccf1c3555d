"""A saved policy obeys a mask in its observation, and takes a mask in the form in which the class gives it."""

import numpy as np
import pytest

from analysis.policy import Policy
from tests.support.commands import run
from tests.support.mask_forms import FORMS, Closed, ObservedPumps, Shelf, played, pumps, stall


def saved_policy(env, **parameters):
    """Every Q starts high, so an illegal action, which is never tried, keeps the highest."""
    parameters = {"alpha": 1, "gamma": 0, "epsilon": 1, "q_init": 1000} | parameters
    budget = {"steps": 1500, "seeds": 2, "eval_points": 1, "eval_episodes": 2}
    results = run({"env": env, "parameters": parameters} | budget)
    return results, Policy.read(results.folder / "winner/best_policy.npz")


def test_it_reads_the_mask_from_the_observation():
    results, policy = saved_policy(stall(True))
    assert results.best["environments"][0]["mean"] == 25 and results.summary["environments"][0]["audit"]["steps"] > 0
    empty, stocked = ({"open": 0, "action_mask": np.array([1, stock])} for stock in (0, 1))
    assert (policy(empty), policy(stocked), policy(stocked, mask=[1, 0])) == (0, 1, 0)
    assert policy(empty, mask=[1, 1]) == 0
    assert policy.predict([empty, stocked]).tolist() == policy.predict(np.array([[1, 0, 0], [1, 1, 0]])).tolist()
    assert played(stall(), policy) == 25


def test_it_reads_a_mask_that_the_agent_did_not_observe():
    _, policy = saved_policy({"python": Shelf, "time_limit": 2})
    assert policy({"day": 1, "action_mask": np.arange(80) <= 9}) == 9
    assert policy.predict(np.array([[1, *(np.arange(80) <= 70)]])).tolist() == [70]
    with pytest.raises(ValueError, match="needs the mask"):
        policy({"day": 1})


def test_it_asks_for_a_mask_that_forbids_more_than_the_observations():
    _, policy = saved_policy(stall(kind=Closed))
    with pytest.raises(ValueError, match="needs the mask"):
        policy({"open": 0, "action_mask": [1, 1]})


def test_it_takes_each_parts_options():
    space, mask, *_ = FORMS["tuple"]
    _, policy = saved_policy(pumps(space, mask))
    assert policy(0, mask=mask).tolist() == policy(0, mask=np.concatenate(mask)).tolist() == [1, 2]
    assert policy.predict(np.array([[0, 1, 0, 0, 1, 0, 1, 0]])).tolist() == [[0, 2]]
    with pytest.raises(ValueError, match="must have 7 values"):
        policy(0, mask=np.ones(12))


def test_it_reads_each_parts_options_from_the_observation():
    results, policy = saved_policy({"python": ObservedPumps, "time_limit": 1, "compile": True})
    assert results.best["environments"][0]["mean"] == 1
    assert policy(ObservedPumps().seen).tolist() == [0, 1]
