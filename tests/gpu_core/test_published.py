"""Published results, as an independent learner reproduced them, with its standard error."""

import numpy as np
import pytest

from gpu_core import train


def assert_agrees(values, expected, standard_error):
    """Within four combined standard errors."""
    values = np.asarray(values, np.float64).ravel()
    assert abs(values.mean() - expected) <= 4 * np.hypot(standard_error, values.std(ddof=1) / np.sqrt(len(values)))


@pytest.mark.parametrize(("algorithm", "expected"), [("q_learning", (-150.1, -80.7, -74.9, -50.8))])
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
