"""A user's learner is swept, stored and replayed as a built-in one is."""

import json
import sys
from pathlib import Path

import pytest
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

import sweeps
from gpu_core import InputError
from sweeps.replay import replay
from sweeps.spec.plan import make_plan
from tests.support.commands import assert_same_results, qsweep, qsweep_here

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


@pytest.mark.thorough
def test_ray_gives_the_same_results_and_reports_a_fault():
    expected, options = run(), ["--executor", "ray", "--no-track", "--pack-size", 3]
    Path("sweep.yaml").write_text(json.dumps(SWEEP))
    qsweep("run", "sweep.yaml", "--out", "tune", *options)
    assert_same_results("tune", expected)
    Path("rules.py").write_text(RULES.replace("q[next_state]", "q[next_state + 99]"))
    assert "line 8: a state is out of range" in qsweep("run", "sweep.yaml", *options, status=2).stderr


def test_the_warning_for_divergence_names_the_line_even_when_nothing_is_trained():
    for trained in (6, 0):
        summary = run(RULES.replace("reward + self.bonus", "1e37 * (1 + self.q[state, action])")).summary
        [message] = (each["message"] for each in summary["warnings"] if each["code"] == "diverged")
        assert "rules.py, line 9: a value overflowed" in message and summary["agents_trained"] == trained


def test_the_example_runs_from_another_folder():
    Path("mine.yaml").write_text(qsweep_here("examples", "own-learner"))
    assert make_plan("mine.yaml").setting_count == 24


def test_a_class_from_a_notebooks_cell_is_swept_and_the_cell_can_be_run_again():
    def sweep_after(cell):
        shell.run_cell(cell, store_history=True).raise_error()
        parameters = {"algorithm": shell.user_ns["Bonus"], "bonus": 0.5}
        return sweeps.run(SWEEP | {"parameters": parameters}, out="cells", track=False, quiet=True)

    main, shell = (
        sys.modules["__main__"],
        InteractiveShell(config=Config(HistoryManager={"enabled": False}), ipython_dir="."),
    )
    try:
        first, edited = sweep_after(RULES), sweep_after(RULES.replace("+ self.bonus", "- self.bonus"))
        again = sweep_after(RULES)
    finally:
        sys.modules["__main__"] = main
    assert first.best["setting"] in set(run().settings.setting)
    assert (edited.summary["agents_trained"], again.summary["agents_trained"]) == (2, 0)
