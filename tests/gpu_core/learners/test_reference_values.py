"""Mean results of an independent float64 learner, each with its standard error."""

import numpy as np
import pytest

import gpu_core

CHANCES = (0.10, 0.50, 0.60, 0.80, 0.10, 0.25, 0.60, 0.45, 0.75, 0.65)
AVERAGING = {"alpha": 1, "alpha_schedule": "visits", "alpha_decay": 1}
LEARNERS = {
    "sarsa": ({"algorithm": "sarsa"}, (-89.89, 0.08), (0.1177, 0.0027)),
    "1-step": ({"algorithm": "n_step_sarsa", "n_steps": 1}, (-89.89, 0.08), (0.1177, 0.0027)),
    "no decay": ({"algorithm": "sarsa_lambda", "trace_decay": 0}, (-89.89, 0.08), (0.1177, 0.0027)),
    "replacing": ({"algorithm": "sarsa_lambda"}, (-55.12, 0.22), (0.1149, 0.0023)),
    "accumulating": ({"algorithm": "sarsa_lambda", "trace": "accumulating"}, (-51.91, 0.19), (0.0794, 0.0013)),
    "watkins": ({"algorithm": "q_lambda"}, (-58.39, 0.30), (0.1454, 0.0029)),
    "4-step": ({"algorithm": "n_step_sarsa", "n_steps": 4}, (-53.29, 0.24), (0.1057, 0.0020)),
    "8-step": ({"algorithm": "n_step_sarsa", "n_steps": 8}, (-61.91, 0.31), (0.0668, 0.0012)),
}
CLIFF = [(parameters, cliff) for parameters, cliff, _ in LEARNERS.values()] + [
    ({"exploration": "softmax", "temperature": 1}, (-88.35, 0.03)),
    ({"algorithm": "actor_critic", "actor_alpha": 0.1}, (-35.01, 0.06)),
]
LAKE = [(parameters, lake) for parameters, _, lake in LEARNERS.values()] + [
    ({"exploration": "softmax", "temperature": 0.01}, (0.1436, 0.0039)),
    ({"algorithm": "actor_critic", "actor_alpha": 2}, (0.1286, 0.0033)),
]
BANDIT = [
    (AVERAGING, (0.7338, 0.0004)),
    ({"epsilon": 0, "q_init": 1}, (0.7332, 0.0002)),
    (AVERAGING | {"exploration": "ucb", "ucb_c": 0.25}, (0.7650, 0.0004)),
    (AVERAGING | {"exploration": "ucb", "ucb_c": 1}, (0.7022, 0.0002)),
    (AVERAGING | {"exploration": "softmax", "temperature": 0.1}, (0.7151, 0.0006)),
]


def assert_agrees(values, expected):
    mean, error = expected
    assert values.mean() == pytest.approx(mean, abs=4 * np.hypot(error, values.std(ddof=1) / np.sqrt(values.size)))


@pytest.mark.parametrize(("parameters", "expected"), CLIFF)
def test_cliff(parameters, expected):
    env = {"id": "CliffWalking-v1", "time_limit": 200}
    assert_agrees(gpu_core.train(env, parameters | {"gamma": 1}, episodes=200, seeds=256).online_return, expected)


@pytest.mark.parametrize(("parameters", "expected"), LAKE)
def test_lake(parameters, expected):
    assert_agrees(gpu_core.train("FrozenLake-v1", parameters, episodes=1000, seeds=256).online_return, expected)


@pytest.mark.parametrize(("parameters", "expected"), BANDIT)
def test_bandit(parameters, expected):
    pulls = {0: {arm: [(chance, 0, 1.0, True), (1 - chance, 0, 0.0, True)] for arm, chance in enumerate(CHANCES)}}
    assert_agrees(gpu_core.train(pulls, parameters, steps=1000, seeds=2048).reward_per_step, expected)
