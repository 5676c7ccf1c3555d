"""A sweep names its winners only if its audit finds that they were trained on what the user's class does."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from mlflow import MlflowClient

import analysis
import sweeps
from analysis.report import write_page
from gpu_core import InputError
from gpu_core.compiler.frontend.calls import FUNCTIONS
from gpu_core.engine import Disagreement
from gpu_core.environments.simulators.checking import first_check
from sweeps.errors import AuditError
from sweeps.storage import audit
from sweeps.tracking.destination import choose_destination
from sweeps.tracking.sync import sync_folder
from tests.support.commands import ROOT, SMALL, run
from tests.support.mlflow_runs import empty_store

# Each step pays for one action of four. Only a record of 24 right ones opens the lock, and the record is a hash, which
# gives a search nothing to follow.
LOCK = """
import gymnasium
import numpy as np

RIGHT = [time * time % 7 % 4 for time in range(24)]
OPEN = 0
for right in RIGHT:
    OPEN = (OPEN * 31 + right + 1) % 1_000_003


class Lock(gymnasium.Env):
    observation_space, action_space = gymnasium.spaces.Discrete(25), gymnasium.spaces.Discrete(4)

    def reset(self, *, seed=None, options=None):
        self.time, self.record = 0, 0
        return 0, {}

    def step(self, action):
        reward = float(action == RIGHT[self.time])
        self.record = (self.record * 31 + action + 1) % 1_000_003
        self.time += 1
        if self.record == OPEN:
            reward += np.tanh(self.time / 24)
        if self.time > 24:
            reward = -1.0
        return self.time, reward, self.time == 24, False, {}
"""
NEVER_RUN = LOCK.splitlines().index("            reward = -1.0") + 1
SWEEP = {"env": {"python": "lock:Lock"}, "eval_episodes": 2, "parameters": {"gamma": 0, "epsilon": [0.3, 0.5]}}
FAILURE = r"step 24 .* greedily: the reward was 1.76159\d+ in Python, and 1.84147\d+ compiled.*env.compile: false"
WRONG_TANH = """
import numpy as np
from gpu_core.compiler.frontend.calls import FUNCTIONS
from sweeps.cli.commands import main

FUNCTIONS[np.tanh] = FUNCTIONS[np.sin]
main()
"""


@pytest.fixture(autouse=True)
def lock(monkeypatch):
    Path("lock.py").write_text(LOCK)
    monkeypatch.setattr(audit, "STEPS", 1000)
    monkeypatch.setattr(first_check, "_passed", {})


def assert_no_winner(folder, failure):
    results = analysis.load(folder)
    assert results.best is None and not results.summary["groups"]
    assert sorted(path.name for path in Path(folder).iterdir() if path.name != "sweep.yaml") == [
        "store",
        "summary.json",
    ]
    assert not list(Path(folder).glob("store/winner-*"))
    for read in (results.policy, results.leaderboard):
        with pytest.raises(analysis.ResultsError, match=failure):
            read()


def test_agreement_is_reported_and_is_the_same_each_time(capsys):
    sweep = SWEEP | {"env": [SWEEP["env"], "FrozenLake-v1", {"map": ["SG"]}], "group_by": "epsilon"}
    first = run(sweep, quiet=False)
    lock, lake, grid = (environment["audit"] for environment in first.summary["environments"])
    assert lock["unreached_lines"] == [NEVER_RUN] and lake["unreached_lines"] == [] and grid is None
    assert 900 < lock["steps"] + lake["steps"] < 1200
    sentence = f"the compiled code agreed with the Python class over {lock['steps']} steps"
    assert f"Audit       On Lock {sentence}" in capsys.readouterr().out
    assert sentence in (first.folder / "report.html").read_text()
    again = run(sweep)
    assert again.summary["agents_trained"] == 0
    assert again.summary["environments"] == first.summary["environments"]


def test_a_wrong_translation_that_only_a_trained_agent_reaches_fails_the_command_and_withdraws_the_winner():
    Path("lock.json").write_text(json.dumps(SMALL | SWEEP))
    uri = empty_store(".")
    sweeps.run("lock.json", out="out", track=False, quiet=True, executor="local")
    destination = choose_destination(uri, None)
    assert sync_folder("out", destination, "0")[1]  # a model
    run_id = analysis.load("out").summary["mlflow_run_id"]

    Path("wrong.py").write_text(WRONG_TANH)
    options = ["--out", "out", "--executor", "local", "--tracking-uri", uri, "--register-model", "lock"]
    command = [sys.executable, "wrong.py", "run", "lock.json", *options]
    ended = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"PYTHONPATH": str(ROOT)})
    assert ended.returncode == 1
    assert re.search(FAILURE, ended.stderr)
    assert "again" not in ended.stderr and "Traceback" not in ended.stderr
    assert "compiled, in float64" in ended.stdout and "Winner" not in ended.stdout
    assert_no_winner("out", FAILURE)

    client = MlflowClient(uri)
    parent = client.get_run(run_id).info
    assert parent.status == "FAILED"
    assert not client.search_logged_models([parent.experiment_id]) and not client.search_registered_models()
    assert analysis.load(run_id, tracking_uri=uri).best is None
    with pytest.raises(InputError, match=FAILURE):
        sync_folder("out", destination, None)
    with pytest.raises(analysis.ResultsError, match=FAILURE):
        write_page([analysis.load("out")], None)

    mended = run(SWEEP)
    assert mended.best and "audit_failure" not in mended.summary


def test_a_network_is_audited_too(monkeypatch):
    Path("lock.py").write_text(LOCK.replace("range(24)", "range(3)").replace("== 24", "== 3"))
    monkeypatch.setattr(first_check.Check, "run", lambda check, digest: None)
    monkeypatch.setitem(FUNCTIONS, np.tanh, FUNCTIONS[np.sin])
    with pytest.raises(AuditError, match=r"step 3 .* the reward was"):
        run(SWEEP | {"seeds": 1, "steps": 500, "parameters": {"algorithm": "dqn", "hidden": 8}})
    assert_no_winner("out", "the audit failed")


def test_a_table_that_differs_from_its_class_fails_the_sweep(monkeypatch):
    def disagree(*arguments):
        raise Disagreement("env FrozenLake-v1 disagrees with its table.")

    monkeypatch.setattr("sweeps.environments.tables.audit_table", disagree)
    with pytest.raises(AuditError, match="disagrees with its table"):
        run()
    assert analysis.load("out").best is None
