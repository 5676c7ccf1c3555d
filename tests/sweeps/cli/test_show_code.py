"""`qsweep check --show-code`."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import typer

from analysis.redaction import hiding_secrets
from gpu_core import InputError
from gpu_core.engine import state_kind
from sweeps.cli.commands import app
from sweeps.spec.plan import make_plan

TANK = """\
import gymnasium as gym
import numpy as np

import gpu_core


class Tank(gym.Env):
    observation_space = gym.spaces.Discrete(4)
    action_space = gym.spaces.Discrete(2)

    def __init__(self, api_key="", pin=0):
        self.first_letter = ord(api_key[0]) if api_key else 0
        self.offset = pin

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.level = 1
        return self.level, {}

    def step(self, action):
        self.level = (self.level + action) % 4
        reward = self.level * 0.5
        return self.level, reward, False, False, {}


class Rule(gpu_core.Learner):
    def update(self, state, action, reward, next_state, terminated):
        target = reward + self.gamma * np.max(self.q[next_state])
        self.q[state, action] += self.alpha * (target - self.q[state, action])
"""
REWARD = "reward = self.level * 0.5"
ENV = {"python": "tank:Tank", "time_limit": 10}


def write_project(folder=".", code=TANK, **keys):
    Path(folder).mkdir(exist_ok=True)
    Path(folder, "tank.py").write_text(code)
    sweep = {"env": ENV, "steps": 100, "seeds": 2, "parameters": {"alpha": 0.5}} | keys
    Path(folder, "tank.json").write_text(json.dumps(sweep))
    return str(Path(folder, "tank.json"))


@pytest.fixture
def show_code(capsys):
    def show(sweep, *options):
        with hiding_secrets():
            typer.main.get_command(app).main(["check", sweep, "--show-code", *options], standalone_mode=False)
        return capsys.readouterr().out

    return show


def task_of(sweep):
    plan = make_plan(sweep)
    return plan.environments[0].task(plan.settings.columns, 2)


def without_comments(code):
    return re.sub(r"(?m)^ *//.*\n", "", code).strip()


def statements_under(mark, shown):
    """Return the code from the first of these comments to the next comment."""
    return shown.partition(f"  // {mark}\n")[2].partition("//")[0]


def test_each_kernel_is_shown_with_the_lines_of_the_environment_and_the_learner(show_code):
    shown = show_code(write_project(parameters={"algorithm": ["sarsa", "tank:Rule"], "alpha": [0.1, 0.5]}))
    titles = re.findall(r"(?m)^// Kernel \d of 2: Tank, algorithm (.*)", shown)
    kernels = dict(zip(titles, re.split(r"(?m)^// Kernel .*\n", shown)[1:], strict=True))
    assert kernels.keys() == {"sarsa", "tank:Rule"}
    for kernel in kernels.values():
        assert " * (0x1.0000000000000p-1);" in statements_under(f"tank.py:22: {REWARD}", kernel)
    target = "tank.py:28: target = reward + self.gamma * np.max(self.q[next_state])"
    assert "fmaxf(" in statements_under(target, kernels["tank:Rule"])
    assert "tank.py:28" not in kernels["sarsa"]
    assert "gpu_core" not in shown


def test_the_marks_are_in_no_key_so_a_moved_and_commented_project_is_the_same(show_code):
    parameters = {"algorithm": "tank:Rule"}
    here = write_project("here", parameters=parameters)
    edited = "# A tank.\n" + TANK.replace(REWARD, f"{REWARD}  # half")
    there = write_project("there", edited, parameters=parameters)
    first = task_of(here)
    second = task_of(there)
    assert first.program.cuda == second.program.cuda
    assert first.program.llvm == second.program.llvm
    assert state_kind(first, "cuda") == state_kind(second, "cuda")
    assert "//" not in first.program.cuda

    shown = show_code(there)
    assert f"// there/tank.py:23: {REWARD}  # half\n" in shown
    assert without_comments(shown) == first.program.cuda.strip()


@pytest.mark.skipif(not shutil.which("g++"), reason="no g++")
def test_the_users_text_stays_text(show_code):
    awkward = "reward = self.level * \\\n            0.5\n        reward += action  # */ /* why??/"
    sweep = write_project("odd\n#error folder", TANK.replace(REWARD, awkward), env=ENV | {"name": "a tank\\"})
    shown = show_code(sweep)
    assert "// odd\\n#error folder/tank.py:22: reward = self.level * \\" in shown
    assert "tank.py:24: reward += action  # */ /* why??/" in shown

    def preprocessed(source):
        command = ["g++", "-E", "-P", "-trigraphs", "-x", "c++", "-"]
        return subprocess.run(command, input=source, text=True, capture_output=True, check=True).stdout.split()

    assert preprocessed(shown) == preprocessed(task_of(sweep).program.cuda)


@pytest.mark.parametrize(
    "line",
    [
        'reward = self.level * (len("FAKE1") if self.offset == 0 else 1)  # the password',
        'reward = self.level + ({"Authorization": "FAKE1"} is None)',
        'auth = "FAKE1"; reward = self.level * len(auth)',
        'reward = self.level * len("postgresql://me:FAKE1@db/prices")',
        "reward = self.level * 0.5  # its key was 'FAKE1a2b3c4d'",
    ],
)
def test_a_secret_in_a_line_is_not_shown(show_code, line):
    shown = show_code(write_project(code=TANK.replace(REWARD, line)))
    assert "// tank.py:22: " in shown
    assert "FAKE" not in shown
    assert "// tank.py:21: self.level = (self.level + action) % 4\n" in shown


@pytest.mark.parametrize(
    ("line", "kwargs"),
    [
        ("reward = action * self.first_letter", {"api_key": "FAKE1234"}),
        ("reward = action * self.offset", {"pin": "${env:TANK_PIN}"}),
        ("passcode = 70; reward = action * passcode", {}),
    ],
)
def test_a_secret_that_was_compiled_into_a_number_is_not_shown(show_code, monkeypatch, line, kwargs):
    monkeypatch.setenv("TANK_PIN", "70")  # which is also the code of the letter F
    sweep = write_project(code=TANK.replace(REWARD, line), env=ENV | {"kwargs": kwargs})
    shown = show_code(sweep)
    with hiding_secrets():
        assert "(70ll)" in task_of(sweep).program.cuda
    assert "70ll" not in shown
    assert "// Its numbers are shown as ***" in shown


def test_a_stepped_environment_has_no_cuda_and_the_next_one_still_has(show_code):
    shown = show_code(write_project(env=[ENV | {"compile": False}, "FrozenLake-v1"]))
    stepped, lake = shown.split("// Kernel 2 of 2: FrozenLake-v1, algorithm q_learning\n")
    assert "the environment is stepped in Python" in stepped
    assert without_comments(stepped) == ""
    assert "take_step(" in lake
    assert "//" not in lake


def test_an_agent_that_learns_from_batches_has_code_too(show_code):
    shown = show_code(write_project(env="FrozenLake-v1", parameters={"replay_size": 4}))
    assert shown.startswith("// Kernel 1 of 1: FrozenLake-v1, algorithm q_learning\n") and "void take_step(" in shown


def test_it_cannot_be_combined_with_json(show_code):
    with pytest.raises(InputError, match="--json or --show-code, not both"):
        show_code(write_project(), "--json")
