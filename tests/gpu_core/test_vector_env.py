"""`VectorEnv`."""

import gymnasium
import numpy as np
import pytest

from gpu_core import InputError, VectorEnv, load_environment, solve
from gpu_core.backends.cuda import vector_env
from tests.support.cards import CARDS, assert_compiles
from tests.support.cases import CASES, random_table
from tests.support.host_runtime import HostRuntime

pytestmark = pytest.mark.quick


def host(array):
    return array.get() if hasattr(array, "get") else array


def test_it_steps_as_gymnasiums_own_does(device):
    kwargs = {"is_slippery": False, "max_episode_steps": 6}
    ours, theirs = (
        VectorEnv({"id": "FrozenLake-v1", "kwargs": kwargs}, 16, device=device),
        gymnasium.make_vec("FrozenLake-v1", 16, **kwargs),
    )
    assert (ours.action_space, ours.observation_space) == (theirs.action_space, theirs.observation_space)
    assert host(ours.reset(seed=0)[0]).tolist() == theirs.reset(seed=0)[0].tolist()
    for actions in np.random.default_rng(0).integers(4, size=(60, 16)):
        assert [host(each).tolist() for each in ours.step(actions)[:4]] == [
            each.tolist() for each in theirs.step(actions)[:4]
        ]


@pytest.mark.parametrize("name", ["Blackjack-v1", "Taxi-v4"])
def test_the_optimal_policy_earns_the_optimum(name, device):
    env, solution = VectorEnv(name, 20_000, device=device), solve(load_environment(name))
    observations, returns, over = env.reset(seed=1)[0], np.zeros(20_000), np.zeros(20_000, bool)
    while not over.all():
        observations, rewards, terminated, _, _ = env.step(np.maximum(solution.policy[host(observations)], 0))
        returns, over = returns + host(rewards) * ~over, over | host(terminated)
    assert abs(returns.mean() - solution.optimal_return) < 4 * returns.std() / np.sqrt(20_000)


def test_its_kernel_compiles():
    table = CASES["hidden states"].task().environment.table
    job = vector_env.job_for(table, 12, HostRuntime(CARDS["T4"]))
    assert_compiles(vector_env.source_for(table, job), 75)


def test_an_illegal_action_is_refused(device):
    env = VectorEnv("MaximizationBias", 3, device=device)
    env.reset(seed=0)
    with pytest.raises(InputError, match=r"environment 1 .*illegal action"):
        for _ in range(2):
            host(env.step(np.array([0, 5, 0]))[1])
    with pytest.raises(InputError, match="3 integers"):
        env.step(np.zeros(3))


@pytest.mark.gpu
def test_gpu_arrays_pass_by_dlpack_and_equal_the_cpus():
    torch, cupy = pytest.importorskip("torch"), pytest.importorskip("cupy")
    table = random_table(2, 9, 3, hidden=3)
    gpu, cpu = (VectorEnv(table, 1000, device=device) for device in ("cuda", "cpu"))
    observations, expected = gpu.reset(seed=3)[0], cpu.reset(seed=3)[0]
    for _ in range(40):
        actions = torch.from_dlpack(gpu.legal)[torch.from_dlpack(observations)].int().argmax(dim=1).int()
        (observations, *rest, _), (expected, *expected_rest, _) = gpu.step(actions), cpu.step(actions.cpu().numpy())
        assert isinstance(observations, cupy.ndarray)
        assert [each.tolist() for each in (observations, *rest)] == [
            each.tolist() for each in (expected, *expected_rest)
        ]
