"""Published results, as an independent learner reproduced them, with its standard error."""

import numpy as np
import pytest

from gpu_core import train

pytestmark = pytest.mark.quick


def assert_agrees(values, expected, standard_error):
    """Within four combined standard errors."""
    values = np.asarray(values, np.float64).ravel()
    assert abs(values.mean() - expected) <= 4 * np.hypot(standard_error, values.std(ddof=1) / np.sqrt(len(values)))


@pytest.mark.parametrize(
    ("algorithm", "expected"),
    [
        ("q_learning", (-150.1, -80.7, -74.9, -50.8)),
        ("sarsa", (-139.4, -71.2, -72.0, -27.0)),
        ("expected_sarsa", (-134.2, -56.1, -44.1, -20.7)),
    ],
)
def test_sutton_and_barto_figure_6_3(algorithm, expected, device):
    options = {"device": device, "eval_points": 1}
    shared = {"algorithm": algorithm, "gamma": 1, "epsilon": 0.1}
    early = train("CliffWalking-v1", shared | {"alpha": [0.1, 0.5, 1]}, seeds=512, episodes=100, **options)
    late = train("CliffWalking-v1", shared | {"alpha": 0.5}, seeds=16, episodes=100_000, **options)
    for values, mean in zip([*early.online_return, late.online_return], expected, strict=True):
        assert_agrees(values, mean, 0.1)


def test_gymnasiums_frozenlake_tutorial(device):
    env = {"id": "FrozenLake-v1", "kwargs": {"desc": ["SFFF", "FFHF", "FFFF", "FFFG"], "is_slippery": False}}
    parameters = {"alpha": 0.8, "gamma": 0.95, "epsilon": 0.1, "tie_break": ["random", "first"]}
    goals = 2000 * train(env, parameters, seeds=256, episodes=2000, device=device).online_return
    assert_agrees(goals[0], 1929, 2)
    assert_agrees(goals[1], 125, 18)


def test_sutton_and_barto_example_6_5(device):
    parameters = {"algorithm": "sarsa", "alpha": 0.5, "epsilon": 0.1, "gamma": 1}
    assert_agrees(train("WindyGridworld", parameters, seeds=512, steps=8000, device=device).episodes, 159.9, 0.2)


def test_sutton_and_barto_example_6_7(device):
    parameters = {"algorithm": ["q_learning", "double_q"], "alpha": 0.1, "epsilon": 0.1, "gamma": 1}
    went_left = train("MaximizationBias", parameters, seeds=8192, episodes=300, device=device).episode_length - 1
    assert_agrees(went_left[0], 0.380, 0.001)
    assert_agrees(went_left[1], 0.115, 0.001)


def test_sutton_and_barto_figure_8_2(device):
    parameters = {"algorithm": "dyna_q", "planning_steps": [0, 5, 50], "alpha": 0.1, "epsilon": 0.1, "gamma": 0.95}
    lengths = train("DynaMaze", parameters, seeds=512, episodes=50, eval_points=1, device=device).curves["length"]
    margins = 4 * lengths.std / np.sqrt(512)
    for mean, margin, episode in zip(lengths.mean, margins, (26, 5, 3), strict=True):
        assert (mean - margin)[episode - 1] <= 25 < (mean + margin)[episode - 2]
    assert abs(lengths.mean[0, 0] - 869) < margins[0, 0]


def test_hugging_faces_taxi(device):
    parameters = {"alpha": 0.7, "gamma": 0.95, "tie_break": "first", "epsilon": 1}
    parameters |= {"epsilon_schedule": "exponential", "epsilon_decay": 0.005, "epsilon_final": 0.05}
    result = train({"id": "Taxi-v4", "time_limit": 99}, parameters, seeds=64, episodes=25_000, device=device)
    assert_agrees(result.greedy_return, 7.883, 0.003)


def test_gymnasiums_blackjack_tutorial(device):
    parameters = {"alpha": 0.01, "gamma": 0.95, "tie_break": "first", "epsilon": 1}
    parameters |= {"epsilon_schedule": "linear", "epsilon_decay": 2e-5, "epsilon_final": 0.1}
    result = train("Blackjack-v1", parameters, seeds=256, episodes=100_000, device=device)
    assert_agrees(result.final_online_return, -0.0888, 0.0005)
    assert_agrees(result.greedy_return, -0.0518, 0.0003)
