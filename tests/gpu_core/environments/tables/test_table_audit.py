"""Trained policies play in the class that a table was read from."""

import io
import pickle
import random
import sys
from dataclasses import replace
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Discrete

from gpu_core import Table, load_environment, solve
from gpu_core.engine import audit_table
from gpu_core.errors import Disagreement

pytestmark = pytest.mark.quick

FORWARD = np.ones(9, int)


class Ladder(gymnasium.Env):
    """1 climbs, with a chance of 0.8, and 0 falls. It keeps to P until it is given a `fault`."""

    observation_space, action_space = Discrete(9), Discrete(2)
    fault = None

    def __init__(self):
        self.P = {
            s: {0: [(1.0, 0, 0.0, False)], 1: [(0.8, min(s + 1, 8), float(s == 7), s >= 7), (0.2, s, 0.0, False)]}
            for s in range(9)
        }

    def reset(self, *, seed=None, options=None):
        self.rung = 3 if self.fault == "start" else 0
        return self.rung, {}

    def step(self, action):
        fault = self.fault if self.rung == 6 else None
        slips = action == 1 and (np.random.random() + random.random()) % 1 < (0.6 if fault == "chance" else 0.2)
        _, self.rung, reward, done = self.P[self.rung][action][slips]
        if fault == "raises":
            raise KeyError("rung")
        info = {"action_mask": [0, 1]} if fault == "mask" else {}
        return self.rung, reward + (fault == "reward"), done or fault == "ending", fault == "cut", info


@pytest.fixture(scope="module")
def table():
    return load_environment({"python": Ladder, "name": "ladder", "time_limit": 50})


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("reward", r"step \d+ of episode 1: state 6, action 1: step\(\) gave state . with reward 1"),
        ("ending", "gave the end"),
        ("cut", "truncated the episode"),
        ("mask", r"the action mask \[0, 1\]"),
        ("start", r"the start of episode 1: reset\(\) gave state 3"),
        ("chance", "state 6, action 1: step.. does not follow P's probabilities"),
        ("raises", "raised KeyError"),
    ],
)
def test_a_difference_is_named_with_its_step(table, fault, message, monkeypatch):
    monkeypatch.setattr(Ladder, "fault", fault)
    with pytest.raises(Disagreement, match=f"env ladder.*{message}.*env.compile: false"):
        audit_table(table, [FORWARD], 5000, 50)


@pytest.mark.parametrize(
    "env",
    [
        {"id": "FrozenLake-v1"},
        {"id": "FrozenLake8x8-v1", "time_limit": 1000},
        {"id": "FrozenLake-v1", "time_limit": 7, "start": 4},
        {"id": "CliffWalkingSlippery-v1"},
        {"id": "Taxi-v4", "kwargs": {"is_rainy": True}},
        {"id": "Taxi-v4", "mask": True},
        {"python": gymnasium.make("Blackjack-v1")},
    ],
)
def test_gymnasiums_own_pass(env):
    table = load_environment(env)
    policies = [solve(table).policy, np.full(table.states, -1)]
    assert 1000 <= audit_table(table, policies, 1000, table.time_limit or 300) <= 1000 + (table.time_limit or 300)


def test_it_is_seeded_and_leaves_the_programs_generators_alone(table):
    played = set()
    for seed in range(3):
        random.seed(seed)
        np.random.seed(seed)
        played.add(audit_table(table, [FORWARD] * 30, 10**9, 50, seconds=0))
        assert (random.random(), np.random.random()) == (
            random.Random(seed).random(),
            np.random.RandomState(seed).rand(),
        )
    assert len(played) == 1 and played.pop() >= 30 * 8


def test_the_class_stays_with_the_table_and_goes_nowhere_else():
    table = load_environment("FrozenLake-v1")
    table.save(file := io.BytesIO())
    file.seek(0)
    others = [Table.read(file), pickle.loads(pickle.dumps(table)), load_environment({"map": "SFFF/FHFH/FFFH/HFFG"})]
    for other in others:
        assert other.digest == table.digest and audit_table(other, [np.zeros(16, int)], 100, 100) is None
    with pytest.raises(Disagreement, match="with reward 0, but P lists"):
        audit_table(replace(table, reward=table.reward - 1), [np.zeros(16, int)], 100, 100)


def test_a_step_may_import_the_users_modules():
    Path("code").mkdir()
    Path("code/audit_prizes.py").write_text("PRIZE = 2.0")
    Path("code/mine.py").write_text(
        "class Once:\n"
        "    P = {0: {0: [(1.0, 0, 2.0, True)]}}\n"
        "    def reset(self): return 0\n"
        "    def step(self, action):\n"
        "        import audit_prizes\n"
        "        return 0, audit_prizes.PRIZE, True\n"
    )
    table = load_environment({"python": "mine:Once"}, folder="code")
    assert audit_table(table, [np.zeros(1, int)], 10, 5) == 10 and "audit_prizes" not in sys.modules
