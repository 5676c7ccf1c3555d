"""Simulators and users' learners each have a version of their arithmetic, and a change retrains only them."""

import json
from contextlib import contextmanager
from pathlib import Path

import pytest

import analysis
import sweeps
from gpu_core import InputError
from sweeps.replay import replay

RULES = """
import gpu_core

class Mine(gpu_core.Learner):
    def update(self, state, action, reward, next_state, terminated):
        self.q[state, action] += self.alpha * (reward - self.q[state, action])
"""
SMALL = {"steps": 200, "seeds": 2, "confirm": False, "eval_points": 1, "parameters": {"alpha": 0.5}}


def run(sweep, **options):
    return sweeps.run(SMALL | sweep, **{"out": "old", "track": False, "quiet": True} | options)


@contextmanager
def as_the_first_release():
    """It had other digests, and wrote neither version."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("gpu_core.learners.identity.LEARNER_VERSION", 1)
        patch.setattr("gpu_core.environments.simulators.identity.digest.SIMULATOR_VERSION", 1)
        yield
    protocol = json.loads(Path("old/store/protocol.json").read_text())
    del protocol["simulator_version"]
    Path("old/store/protocol.json").write_text(json.dumps(protocol))
    summary = json.loads(Path("old/summary.json").read_text())
    del summary["versions"]["learners"], summary["versions"]["simulators"]
    Path("old/summary.json").write_text(json.dumps(summary))


def test_an_earlier_simulators_folder_opens_and_is_neither_extended_nor_replayed():
    sweep = {"env": "MountainCar-v0", "eval_episodes": 1}
    with as_the_first_release():
        run(sweep)
    results = analysis.load("old")
    assert len(results.agents) == 2
    with pytest.raises(InputError, match=r"simulator_version 1.*arithmetic for simulators has changed"):
        run(sweep)
    with pytest.raises(InputError, match=r"simulator_version 1.*arithmetic has changed"):
        replay(results, None, None, 0, None, "cpu", None)


def test_an_earlier_tables_folder_retrains_only_the_users_learner(capsys):
    Path("rules.py").write_text(RULES)
    sweep = {"env": "FrozenLake-v1", "parameters": {"algorithm": ["q_learning", "rules:Mine"]}}
    with as_the_first_release():
        run(sweep)
    results = analysis.load("old")
    settings = dict(zip(results.settings.algorithm, results.settings.setting, strict=True))
    assert not replay(results, settings["q_learning"], None, 0, None, "cpu", None).differing
    with pytest.raises(InputError, match=r"learner_version 1.*arithmetic has changed"):
        replay(results, settings["rules:Mine"], None, 0, None, "cpu", None)

    assert run(sweep, quiet=False).summary["agents_trained"] == 2
    assert "arithmetic for users' learners has changed" in " ".join(capsys.readouterr().out.split())
    assert run(sweep, quiet=False).summary["agents_trained"] == 0
    assert "arithmetic" not in capsys.readouterr().out
