"""A saved policy says where its action's value was never trained."""

import pytest

from analysis import Policy
from tests.support.commands import run


class Corridor:
    """It never comes to 2 or 3. Both actions cost, so one that has not been tried looks the better."""

    action_space = 2

    def reset(self):
        return 0

    def step(self, action):
        return 1, -1.0, False, False, {}


def test_a_table_lists_its_states():
    sweep = {"env": {"map": ["SFFG"], "kwargs": {"is_slippery": False}}, "seeds": 1}
    results = run(sweep | {"steps": 1, "parameters": {"q_init": -5, "epsilon": 0}})
    policy = Policy.read(results.folder / "winner/best_policy.npz")
    assert policy.untrained_states() == [1, 2, 3] and policy.is_trained(0) and not policy.is_trained(2)
    with pytest.raises(ValueError, match="does not say where it was trained"):
        results.policy(which="optimal").is_trained(0)


def test_bins_count_an_action_that_was_never_tried():
    env = {"python": Corridor, "bounds": [[0, 3]], "time_limit": 9, "compile": False}
    policy = run({"env": env, "steps": 9, "seeds": 1, "eval_points": 1, "parameters": {"epsilon": 0}}).policy()
    # Its one visit to 0 tried one action, and it now takes the other.
    assert [policy.is_trained(place) for place in range(4)] == [False, True, False, False]
    assert policy.untrained_states() == [(0,), (2,), (3,)]
