"""Many environments, and replay."""

import numpy as np
import pytest

import gpu_core
from gpu_core import InputError
from gpu_core.agents.experience.replay import Replay
from gpu_core.backends.devices import open_device
from tests.support.cases import BATCHED, Case, assert_same

CPU = open_device("cpu")


def test_priorities_set_how_often_a_transition_is_replayed_and_its_weight():
    """The buffer is in the compiler's subset, and so Python can run it as it is."""
    replay = Replay()
    vars(replay).update(leaves=4, levels=2, next_slot=0, stored=0, highest_priority=np.float32(1))
    vars(replay).update(priority_exponent=np.float32(0.5), importance_exponent=np.float32(1))
    replay.transitions = np.zeros((4, 1), np.int32)
    replay.priorities = np.zeros(8, np.float32)
    replay.importances = np.zeros(16, np.float32)
    for _ in range(3):
        replay.keep()
    replay.slots = np.arange(16) % 3
    replay.errors = np.float32([1, -25, 4])[replay.slots]
    replay.reprioritise()
    with np.errstate(over="ignore"):
        replay.draw(np.uint32(12345))
    # Priorities 1, 5 and 2 share 16 equal stretches as 2, 10 and 4.
    assert replay.slots.tolist() == [0] * 2 + [1] * 10 + [2] * 4
    assert replay.importances == pytest.approx([1] * 2 + [1 / 5] * 10 + [1 / 2] * 4, rel=1e-4)


@pytest.mark.parametrize("name", BATCHED)
def test_cuda_equals_cpu(name, cuda):
    assert_same(BATCHED[name].train(cuda), BATCHED[name].train(CPU))


@pytest.mark.gpu
@pytest.mark.parametrize(("env", "count"), [("FrozenLake-v1", 65_536), ("Taxi-v4", 3000), ("Blackjack-v1", 40_000)])
def test_an_agent_on_many_blocks_equals_cpu(env, count):
    case = Case(env, {"steps": 60 * count + 7, "eval_horizon": 9}, {"num_envs": count}, range(2))
    assert_same(case.train(open_device("cuda")), case.train(CPU))


def test_one_environment_is_plain_q_learning_and_steps_count_all(device):
    result = gpu_core.train("FrozenLake-v1", {"num_envs": [1, 7]}, steps=1000, seeds=3, q_tables=True, device=device)
    plain = gpu_core.train("FrozenLake-v1", steps=1000, seeds=3, q_tables=True, device=device)
    assert result.q[0].tolist() == plain.q[0].tolist() and (result.steps == 1000).all()


@pytest.mark.parametrize("parameters", [{"num_envs": 4}, {"replay_size": 100}])
def test_small_rewards_are_tallied_beside_a_huge_penalty(parameters, device):
    def chain(state, action):
        return [(1, state + 1, -1e8 if action else -0.01, state == 9)]

    table = gpu_core.table_from_function(chain, start=0, actions=2)
    timid = parameters | {"alpha": 0, "epsilon": 0, "tie_break": "first"}
    assert gpu_core.train(table, timid, steps=400, seeds=1, device=device).online_return == pytest.approx(
        -0.1, rel=1e-5
    )


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"algorithm": "sarsa", "num_envs": 2}, "num_envs is 2 and algorithm is sarsa"),
        ({"algorithm": "dqn", "num_envs": 2}, "num_envs is 2 and algorithm is dqn"),
        ({"algorithm": "dyna_q", "replay_size": 9}, "replay_size is 9 and algorithm is dyna_q"),
        ({"batch_size": 8}, "needs replay_size: above 0"),
        ({"replay_size": 9, "importance_exponent": 1}, "needs priority_exponent: above 0"),
        ({"hidden": 8}, "needs algorithm: a2c, double_dqn, dqn, ppo, pqn, qr_dqn"),
    ],
)
def test_other_combinations_are_refused_by_name(parameters, message):
    with pytest.raises(InputError, match=message):
        gpu_core.train("FrozenLake-v1", parameters, steps=1)
