"""Agents train in one environment, with the bits that they have there alone, and are scored in another."""

from dataclasses import replace

import numpy as np
import pytest
from gymnasium import spaces

from gpu_core import InputError, evaluate, load_environment, table_from_function, train, training
from gpu_core.engine import TrainedIn, as_seen_from, greedy_policy, refuse_other_spaces
from tests.support.cases import assert_same
from tests.support.stalls import SUMMARIES, Stall, greedy_in, plain_episode, stall

pytestmark = pytest.mark.quick

OPTIONS = {"steps": 600, "seeds": 4, "eval_points": 2, "q_tables": True}
OF_TRAINING = ("online_return", "reward_per_step", "episode_length", "episodes")


def paired(trained, scored):
    trained = load_environment(trained)
    return replace(as_seen_from(trained, load_environment(scored)), trained_in=TrainedIn(trained))


def assert_trained_alike(env, parameters, **options):
    elsewhere = train(env, parameters, device="cpu", **OPTIONS | options)
    alone = train(env.trained_in.usual, parameters, device="cpu", **OPTIONS | options)
    np.testing.assert_array_equal(elsewhere.q, alone.q)
    for name in OF_TRAINING:
        np.testing.assert_array_equal(elsewhere[name], alone[name])
    return elsewhere


def lake(rows, **keys):
    return {"id": "FrozenLake-v1", "kwargs": {"desc": rows, "success_rate": 0.8}, **keys}


# Each reaches states that the other does not.
LAKES = lake(["SFF", "FHF", "HFG"], time_limit=9), lake(["SFH", "FFF", "FFG"], time_limit=20)
LEARNERS = [{}, {"algorithm": "double_q"}, {"num_envs": 3}, {"algorithm": "dqn", "hidden": 8, "replay_size": 32}]


@pytest.mark.parametrize("learner", LEARNERS)
def test_a_tables_agents_get_their_exact_returns_in_the_other(learner):
    env = paired(*LAKES)
    if "hidden" in learner:  # it has an input for each state of either table, and so other first weights
        trained = train(env, {"epsilon": 0.5} | learner, device="cpu", **OPTIONS)
    else:
        trained = assert_trained_alike(env, {"epsilon": 0.5} | learner)
    expected = [evaluate(LAKES[1], greedy_policy(q, "random")) for q in trained.q[0]]
    np.testing.assert_allclose(trained["greedy_return"][0], expected, 1e-5)
    assert max(expected) > 0


@pytest.mark.parametrize("options", [{}, {"eval_episodes": 5}])
@pytest.mark.parametrize("learner", LEARNERS[:3])
def test_both_devices_score_another_table_alike(cuda, monkeypatch, learner, options):
    env = paired(*LAKES)
    on_cpu = train(env, {"epsilon": 0.5} | learner, device="cpu", **OPTIONS | options)
    monkeypatch.setattr(training, "open_device", lambda *_: cuda)
    assert_same(train(env, {"epsilon": 0.5} | learner, **OPTIONS | options), on_cpu)


def ring(order, prize):
    """Its states and actions are met in another order, with another `order`."""

    def step(state, action):
        after = (state + {"on": 1, "back": -1}[action]) % 4
        return [(1.0, after, float(after == prize), False)]

    return table_from_function(step, start=0, actions=order, time_limit=5)


def test_states_and_actions_are_matched_by_name():
    first, second = ring(["on", "back"], 1), ring(["back", "on"], 1)
    assert first.state_names != second.state_names
    seen = as_seen_from(first, second)
    assert (seen.digest, seen.state_values, seen.action_names) == (first.digest, first.state_values, first.action_names)


@pytest.mark.parametrize("compile", [True, False])
def test_a_simulators_agents_get_a_plain_loops_scores_in_the_other(compile):
    other = {"demands": (2, 0, 1), "price": 5.0, "days": 4}
    env = paired(stall() | {"compile": compile}, stall(**other) | {"compile": compile, "info": SUMMARIES})
    trained = assert_trained_alike(env, {"tie_break": "first"}, steps=60)
    expected = [plain_episode(greedy_in(q), **other) for q in trained.q[0]]
    for name in expected[0]:
        np.testing.assert_allclose(trained[name][0], [episode[name] for episode in expected], 1e-6, err_msg=name)


def test_both_devices_score_another_simulator_alike(cuda, monkeypatch):
    env = paired(stall(), stall(demands=(2, 0, 1)) | {"info": SUMMARIES})
    on_cpu = train(env, device="cpu", **OPTIONS)
    monkeypatch.setattr(training, "open_device", lambda *_: cuda)
    assert_same(train(env, **OPTIONS), on_cpu)


class Breaking(Stall):
    """Random play seldom makes two pies on each of its first days."""

    def reset(self):
        self.made = 0
        return super().reset()

    def step(self, made):
        self.made += made
        assert self.made < 38, "too many pies"
        return super().step(made)


def test_a_fault_in_scoring_names_the_line_of_the_class_that_scores(cuda, monkeypatch):
    kwargs = {"days": 20, "bonus": 9.0}
    env = paired(stall(**kwargs), {"python": Breaking, "kwargs": kwargs, "compile": True})
    for device in (training.open_device("cpu"), cuda):
        monkeypatch.setattr(training, "open_device", lambda *_, device=device: device)
        with pytest.raises(InputError, match=r"test_pairing.py, line \d+: .*too many pies"):
            train(env, {"epsilon": 1}, **OPTIONS)


class Choosing(Stall):
    def __init__(self, count):
        super().__init__()
        self.observation_space = spaces.MultiDiscrete([count])


class Wider(Stall):
    action_space = spaces.Discrete(4)


@pytest.mark.parametrize(
    ("trained", "other", "message"),
    [
        ("FrozenLake-v1", "FrozenLake8x8-v1", "has 64 states and 4 actions, and agents train with 16 and 4"),
        ("FrozenLake-v1", Stall, "is a simulator, and agents train in a table"),
        (Stall, Wider, "has 4 actions, and agents train with 3"),
        ("MountainCar-v0", Stall, "observes 1 numbers, and agents train on 2"),
        (Choosing(7), Choosing(8), "a choice from 0 to 7, and agents train on it as a choice from 0 to 6"),
        ("PrisonersDilemma", "PrisonersDilemma", "a game's players are scored by the play"),
    ],
)
def test_shapes_that_differ_are_refused(trained, other, message):
    with pytest.raises(InputError, match=message):
        as_seen_from(load_environment(trained), load_environment(other))


def test_other_bounds_are_trainings_for_scoring_and_are_refused_for_training():
    trained, other = load_environment(stall()), load_environment(stall(days=9))
    assert as_seen_from(trained, other).observations == trained.observations
    with pytest.raises(InputError, match="from 0 to 9, and agents train on it as a whole number from 0 to 6"):
        refuse_other_spaces(trained, other)
