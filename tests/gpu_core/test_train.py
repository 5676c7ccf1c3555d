"""`train` as a caller sees it."""

import re
import subprocess
import sys

import gymnasium
import numpy as np
import pytest

from gpu_core import InputError, train
from gpu_core.backends.devices import count_gpus
from gpu_core.environments.tables.building import Outcomes, build_table
from tests.support.commands import environment

ONE_STATE = build_table("one", Outcomes.from_rows([(0, 0, 1, 0, 1, False)]), np.ones(1), 1, time_limit=5)


def test_a_time_limit_ends_the_episode_and_still_bootstraps(device):
    result = train(ONE_STATE, {"alpha": 0.5, "gamma": 0.9}, seeds=2, steps=1003, q_tables=True, device=device)
    assert result.q.ravel() == pytest.approx(10, rel=1e-5)
    expected = {"steps": 1003, "episodes": 200, "reward_per_step": 1}
    expected |= dict.fromkeys(("greedy_return", "mean_greedy_return", "online_return", "episode_length"), 5)
    assert {name: result[name][0, 0] for name in expected} == expected


def test_what_is_undefined_is_nan(device):
    result = train(ONE_STATE, seeds=3, steps=4, device=device)
    assert np.isnan([result.online_return, result.final_online_return, result.episode_length]).all()
    online = train(ONE_STATE, seeds=3, steps=10, curve_points=5, device=device).curves["online"]
    assert online.x.tolist() == [2, 4, 6, 8, 10]
    assert online.count.tolist() == [[0, 0, 3, 0, 3]]
    np.testing.assert_equal(online.mean, [[np.nan, np.nan, 5, np.nan, 5]])


def test_an_episode_with_no_time_limit_is_cut(device):
    result = train(
        {"id": "CliffWalking-v1"}, {"alpha": 0, "epsilon": 0, "tie_break": "first"}, seeds=1, episodes=2, device=device
    )
    assert (result.steps.item(), result.flags.item()) == (200_000, 2)


def test_an_agent_depends_on_its_setting_phase_and_seed_alone(device):
    def q(parameters, **options):
        return train("FrozenLake-v1", parameters, steps=3000, q_tables=True, device=device, **options).q

    alone = q({"alpha": 0.3}, seeds=range(5, 6))[0, 0]
    assert alone.any()
    np.testing.assert_array_equal(q({"alpha": [0.1, 0.3, 0.5]}, seeds=40)[1, 5], alone)
    for other in ({"phase": "final"}, {"random_seed": 1}):
        assert not np.array_equal(q({"alpha": 0.3}, seeds=range(5, 6), **other)[0, 0], alone)


def test_curves_agree_with_the_agents(device):
    result = train(gymnasium.make("FrozenLake-v1"), {"alpha": [0.1, 0.5]}, steps=9000, curve_points=1, device=device)
    for curve, metric in {"online": "online_return", "length": "episode_length", "greedy": "greedy_return"}.items():
        assert result.curves[curve].mean[:, -1] == pytest.approx(result[metric].mean(axis=1), rel=1e-5)
        assert result.curves[curve].std[:, -1] == pytest.approx(result[metric].std(axis=1, ddof=1), rel=1e-5)
    assert result.curves["greedy"].mean.mean(axis=1) == pytest.approx(result.mean_greedy_return.mean(axis=1), rel=1e-5)


@pytest.mark.parametrize(
    ("parameters", "options", "message"),
    [
        ({"alpha": [0.1, 2]}, {}, "alpha is 2, but must be a number from 0 to 1"),
        ({"alpha": np.array([0.1, np.nan])}, {}, "alpha is nan"),
        ({"alpha": [0.1, 0.2], "gamma": [1, 1, 1]}, {}, "one length"),
        ({"lr": 0.1}, {}, "Did you mean alpha?"),
        ({}, {"episodes": 5}, "exactly one of steps and episodes"),
        ({}, {"seeds": range(-1, 2)}, "a seed is -1"),
        ({}, {"device": "gpu"}, "one of auto, cuda, cpu"),
    ],
)
def test_bad_arguments(parameters, options, message):
    with pytest.raises(InputError, match=re.escape(message)):
        train("FrozenLake-v1", parameters, steps=10, **options)


def test_cuda_without_a_gpu_is_an_error():
    if count_gpus():
        pytest.skip("there is a GPU")
    with pytest.raises(InputError, match="no GPU can be used"):
        train("FrozenLake-v1", steps=10, device="cuda")


@pytest.mark.parametrize(
    ("code", "forbidden"),
    [
        ("import gpu_core; gpu_core.train('FrozenLake-v1', steps=9)", {"ray", "mlflow", "sweeps", "analysis"}),
        ("from analysis import *", {"ray", "mlflow", "sweeps", "gpu_core"}),
        ("import sweeps.cli", {"numpy"}),
    ],
)
def test_packages_keep_to_themselves(code, forbidden):
    command = [sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"]
    assert not forbidden & set(subprocess.check_output(command, text=True, env=environment()).split())
