"""A user's learner is swept, stored and replayed as a built-in one is."""

import json
from pathlib import Path

import pytest

import sweeps
from gpu_core import InputError
from sweeps.replay import replay
from sweeps.spec.plan import make_plan
from tests.support.commands import assert_same_results, qsweep

RULES = """
import gpu_core

class Bonus(gpu_core.Learner):
    bonus = gpu_core.Parameter(0.1, min=0, max=1)

    def update(self, state, action, reward, next_state, terminated):
        target = reward + self.bonus + self.gamma * self.q[next_state].max()
        self.q[state, action] += self.alpha * (target - self.q[state, action])
"""
SWEEP = {
    "env": "FrozenLake-v1",
    "steps": 500,
    "seeds": 2,
    "confirm": False,
    "parameters": {"algorithm": ["q_learning", "rules:Bonus"], "bonus": [0, 0.5]},
}


def run(rules=RULES, out="out", **options):
    Path("rules.py").write_text(rules)
    return sweeps.run(SWEEP, out=out, track=False, quiet=True, **options)


def test_its_parameter_is_swept_and_an_edit_trains_its_settings_alone():
    results = run()
    assert sorted(results.settings.bonus.fillna(-1)) == [-1, 0, 0.5] and results.summary["agents_trained"] == 6
    mine = results.settings.setting[results.settings.bonus == 0.5].item()
    assert replay(results, mine, None, 1, None, "cpu", None).differing == []
    assert run("# A comment changes nothing.\n" + RULES).summary["agents_trained"] == 0

    Path("rules.py").write_text(edited := RULES.replace("+ self.bonus", "- self.bonus"))
    with pytest.raises(InputError, match="has been changed"):
        replay(results, mine, None, 1, None, "cpu", None)
    assert run(edited).summary["agents_trained"] == 4


def test_its_limits_are_held():
    Path("rules.py").write_text(RULES)
    with pytest.raises(InputError, match="bonus is 2"):
        make_plan(SWEEP, ["parameters.bonus=2"])


def test_a_fault_is_bad_input_with_its_line():
    with pytest.raises(InputError, match=r"rules.py, line 8: a state is out of range"):
        run(RULES.replace("q[next_state]", "q[next_state + 99]"))


def test_ray_gives_the_same_results_and_reports_a_fault():
    expected, options = run(), ["--executor", "ray", "--no-track", "--pack-size", 3]
    Path("sweep.yaml").write_text(json.dumps(SWEEP))
    qsweep("run", "sweep.yaml", "--out", "tune", *options)
    assert_same_results("tune", expected)
    Path("rules.py").write_text(RULES.replace("q[next_state]", "q[next_state + 99]"))
    assert "line 8: a state is out of range" in qsweep("run", "sweep.yaml", *options, status=2).stderr
