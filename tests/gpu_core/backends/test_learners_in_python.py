"""A learner's own methods, run by Python: `train_in_python`."""

import inspect
import sys
import traceback

import numpy as np
import pytest

import gpu_core
from gpu_core import InputError, Learner, PerAction, PerAgent, train, train_in_python
from tests.support.cases import random_table
from tests.support.delicate_learners import Thompson, WholeRows

ILLEGAL = random_table(3, 7, 6, hidden=2)
SCHEDULES = {"epsilon": 0.9, "epsilon_schedule": "exponential", "epsilon_decay": 0.05, "alpha_schedule": "visits"}


class Walk:
    """A simulator that cannot be compiled."""

    def __init__(self):
        import gymnasium

        self.observation_space = gymnasium.spaces.Box(-3, 3, (1,))
        self.action_space = gymnasium.spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        self.place = np.random.default_rng(seed).uniform(-1, 1)
        return np.array([self.place]), {}

    def step(self, action):
        self.place = eval("place + action - 0.5", {"place": self.place, "action": action})
        return np.array([self.place]), self.place, abs(self.place) > 2, False, {}


@pytest.mark.parametrize(
    ("env", "parameters"),
    [
        ("FrozenLake-v1", {"algorithm": "double_q", "q_init": 0.5, "alpha_decay": 0.6, **SCHEDULES}),
        (ILLEGAL, {"algorithm": "sarsa_lambda", "exploration": "softmax"}),
        (ILLEGAL, {"algorithm": "n_step_sarsa", "exploration": "ucb"}),
        (ILLEGAL, {"algorithm": Thompson}),
        (ILLEGAL, {"algorithm": WholeRows}),
        ("CartPole-v1", {"algorithm": "dyna_q", "bins": 3, "q_init": 0.5}),
        (Walk(), {"algorithm": "sarsa"}),
    ],
)
def test_an_agent_in_python_takes_the_steps_of_the_compiled_one(env, parameters):
    env = gpu_core.load_environment(env)
    options = {"steps": 300, "random_seed": 5, "phase": "final"}
    expected = train(env, parameters, seeds=range(2, 3), device="cpu", q_tables=True, eval_points=1, **options).q[0, 0]
    q = train_in_python(env, parameters, seed=2, **options).q
    q = q.mean(axis=0) if q.ndim == 3 else q
    assert len(np.unique(expected)) > 5 and not q[-1].any()
    np.testing.assert_allclose(q[:-1], expected, rtol=1e-4, atol=1e-6)


class Watched(Learner):
    visits = PerAction(0)
    episodes = PerAgent(0)

    def update(self, state, action, reward, next_state, terminated):
        self.visits[state, action] += 1
        print(*(type(value).__name__ for value in (state, action, reward, next_state, terminated, self.truncated)))
        if terminated:
            breakpoint()

    def end_episode(self):
        self.episodes += 1


def test_a_rule_can_print_and_stop_at_a_breakpoint(capsys, monkeypatch):
    stops = []
    monkeypatch.setattr(sys, "breakpointhook", lambda: stops.append(inspect.stack()[1].frame.f_locals["next_state"]))
    learner = train_in_python("FrozenLake-v1", {"algorithm": Watched}, episodes=4)
    lines = capsys.readouterr().out.splitlines()
    assert set(lines) == {"int int float32 int bool bool"} and len(lines) == learner.visits.sum()
    assert isinstance(learner, Watched) and learner.episodes == 4 and stops == [16] * 4


class Failing(Learner):
    def update(self, state, action, reward, next_state, terminated):
        self.q[state, action] = 1 / int(reward)


class BadDraw(Learner):
    def update(self, state, action, reward, next_state, terminated):
        self.q[state, action] = self.np_random.gamma(reward - 1)


@pytest.mark.parametrize(("learner", "kind"), [(Failing, ZeroDivisionError), (BadDraw, ValueError)])
def test_an_exception_keeps_the_users_traceback(learner, kind):
    with pytest.raises(kind) as caught:
        train_in_python("FrozenLake-v1", {"algorithm": learner}, steps=10)
    lines = [(frame.filename, frame.lineno) for frame in traceback.extract_tb(caught.tb)]
    assert (__file__, learner.update.__code__.co_firstlineno + 1) in lines


class Overflowing(Learner):
    def update(self, state, action, reward, next_state, terminated):
        self.q[0] = 1e20 * (self.q[0] + 1)


def test_an_overflow_is_not_stored_and_names_its_line():
    with pytest.warns(UserWarning, match="overflowed") as caught:
        learner = train_in_python("FrozenLake-v1", {"algorithm": Overflowing}, steps=3)
    assert (caught[0].filename, caught[0].lineno) == (__file__, Overflowing.update.__code__.co_firstlineno + 1)
    assert (learner.q[0] == np.float32(1e20)).all()


@pytest.mark.parametrize(
    ("env", "parameters", "problem"),
    [
        ("FrozenLake-v1", {"alpha": [0.1, 0.2]}, "has 2 settings"),
        ("FrozenLake-v1", {"algorithm": "dqn"}, "no network"),
        ("FrozenLake-v1", {"num_envs": 4}, "num_envs"),
        ("CartPole-v1", {"tilings": 4, "bins": 3}, "bins alone"),
        ("PrisonersDilemma", {}, "is a game"),
    ],
)
def test_what_cannot_run_in_python_is_refused(env, parameters, problem):
    with pytest.raises(InputError, match=problem):
        train_in_python(env, parameters, steps=10)
