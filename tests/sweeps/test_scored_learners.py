"""A sweep saves and replays the policy that it scored, where that is not greedy in a learner's Q."""

from pathlib import Path

import numpy as np
import pytest

from analysis.verdict import verdict
from gpu_core import InputError
from sweeps.replay import replay
from sweeps.spec.plan import make_plan
from tests.support.commands import run

RULES = """
import gpu_core
from tests.support.small_tasks import Line

class OfCosts(gpu_core.Learner):
    def policy_values(self, state):
        return -self.q[state]

    def update(self, state, action, reward, next_state, terminated):
        self.q[state, action] += self.alpha * (-reward - self.q[state, action])

class Threshold(gpu_core.Learner):
    limit = gpu_core.Parameter(5)

    def act(self, state):
        return int(state < self.limit)

class Coin(gpu_core.Learner):
    def act(self, state):
        return self.np_random.integers(2)

def line(place, action):
    return [(1.0, place + 1, action if place < 5 else -action, place == 9)]

table = gpu_core.table_from_function(line, start=0, actions=2, time_limit=10)
"""
RIGHT_ACTIONS = [1] * 5 + [0] * 5


@pytest.fixture(autouse=True)
def rules(in_empty_folder):
    Path("rules.py").write_text(RULES)


def swept(env, parameters):
    return run({"env": env, "steps": 2000, "seeds": 2, "parameters": parameters})


def test_the_best_fixed_rule_wins_and_is_saved():
    results = swept({"python": "rules:table"}, {"algorithm": "rules:Threshold", "limit": [2, 5, 9]})
    assert results.summary["best"]["parameters"]["limit"] == 5
    assert [results.policy()(place) for place in range(10)] == RIGHT_ACTIONS
    assert np.load("out/winner/policy.npy")[:10].tolist() == RIGHT_ACTIONS
    assert replay(results, results.summary["best"]["setting"], None, 1, None, "cpu", None).differing == []


def test_a_policy_over_tiles_is_saved_as_it_was_scored():
    results = swept({"python": "rules:Line"}, {"algorithm": "rules:OfCosts", "epsilon": 1, "tilings": 2})
    assert (results.agents.greedy_return == 5).all()
    assert [results.policy()([place + 0.5]) for place in range(10)] == RIGHT_ACTIONS
    assert results.summary["best"]["environments"][0]["policy"]["mean"] == 5


def test_the_verdict_gives_what_each_player_earns_where_they_differ():
    env = {"payoffs": {"player1": [[2, 0], [3, 1]], "player2": [[30, 10], [8, 2]]}, "kwargs": {"memory": 0}}
    parameters = {"gamma": 0, "epsilon": 1, "player2_algorithm": "rules:Threshold", "limit": 0}
    play = dict(verdict(swept(env, parameters)))["Play"]
    assert "earn 5.5 a step on average (3 for player 1, 8 for player 2;" in play


def test_a_rule_that_cannot_be_scored_is_refused_in_the_plan():
    with pytest.raises(InputError, match=r"rules:Coin .*draws at random"):
        make_plan({"env": {"python": "rules:table"}, "steps": 100, "parameters": {"algorithm": "rules:Coin"}})
