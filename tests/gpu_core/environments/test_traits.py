"""What differs by the kind of environment is asked of its traits."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

import gpu_core
from gpu_core import InputError, Population, VectorEnv, evaluate, load_environment, solve, train_in_python
from gpu_core.environments.kinds import traits_of
from gpu_core.environments.protocols import resolve_protocol
from tests.support.commands import environment

PACKAGE = Path(gpu_core.__file__).parent
GENERAL = ["*.py", "inputs/*.py", "rescoring/*.py", "agents/**/*.py", "backends/**/*.py", "learners/**/*.py"]
ASKS_FOR_KIND = re.compile(
    r"isinstance\((env|loaded|task\.env),.*\b(Table|Simulator|Game)\b|\b(env|loaded|simulator)\.kind\b"
)
STEPPED = {"id": "FrozenLake-v1", "compile": False}


@pytest.mark.parametrize("pattern", GENERAL)
def test_general_code_never_asks_for_an_environments_kind(pattern):
    paths = list(PACKAGE.glob(pattern))
    assert paths
    assert [path.name for path in paths if ASKS_FOR_KIND.search(path.read_text())] == []


def test_training_in_a_table_imports_nothing_that_only_another_kind_needs():
    code = "import sys, gpu_core.engine; gpu_core.train('DynaMaze', steps=9, device='cpu'); print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", code], text=True, env=environment()).split()
    assert "gpu_core.environments.tables.traits" in imported
    for name in ("games.traits", "simulators.traits", "simulators.building", "simulators.compiling"):
        assert f"gpu_core.environments.{name}" not in imported


@pytest.mark.parametrize(
    ("env", "noun", "is_stepped"),
    [
        ("FrozenLake-v1", "a table", False),
        ("CartPole-v1", "a simulator", False),
        (STEPPED, "a simulator", True),
        ("PrisonersDilemma", "a game", False),
    ],
)
def test_every_environment_has_a_noun_and_says_whether_it_is_stepped(env, noun, is_stepped):
    loaded = load_environment(env)
    assert traits_of(loaded).part.noun == noun
    assert loaded.is_stepped is is_stepped


@pytest.mark.parametrize(
    ("call", "reason"),
    [
        (lambda: evaluate("PrisonersDilemma", lambda state: 0), "is a game, in which one policy has no score"),
        (lambda: solve("PrisonersDilemma"), "is a game, which has no exact values"),
        (lambda: train_in_python("PrisonersDilemma", episodes=1), "is a game, but train_in_python takes"),
        (lambda: VectorEnv("PrisonersDilemma", 2, device="cpu"), "is a game, and a VectorEnv has one player"),
        (lambda: solve("CartPole-v1"), "is a simulator, which has no exact values"),
        (lambda: VectorEnv(STEPPED, 2, device="cpu"), "is not compiled, which VectorEnv needs"),
        (lambda: Population(STEPPED, steps=10), "its agents cannot be stopped and saved"),
    ],
)
def test_a_kind_refuses_what_it_cannot_do_with_its_reason(call, reason):
    with pytest.raises(InputError, match=reason):
        call()


def stop_or_go_on(state, actions):
    return [(1.0, state, (1.0, 1.0), actions == (0, 0))]


@pytest.mark.parametrize(
    "make",
    [
        lambda: load_environment("CliffWalking-v1"),
        lambda: load_environment({"id": "CartPole-v1", "time_limit": None}),
        lambda: gpu_core.game_from_function(stop_or_go_on, start=0, actions=2),
    ],
    ids=["table", "simulator", "game"],
)
def test_a_discount_that_needs_too_long_a_horizon_is_met_by_giving_one(make):
    env = make()
    with pytest.raises(InputError, match="give eval_horizon"):
        resolve_protocol(env, steps=10, eval_gamma=0.99999999)
    assert resolve_protocol(env, steps=10, eval_gamma=0.99999999, eval_horizon=50).eval_horizon == 50


def test_of_several_keys_that_a_game_does_not_take_the_same_one_is_always_named():
    keys = {"precision": 64, "bounds": [[0, 1]], "features": "one_hot", "start": 0, "mask": True}
    with pytest.raises(InputError, match=r"env\.mask is given, but PrisonersDilemma is a game"):
        load_environment({"id": "PrisonersDilemma", **keys})
