"""Many environments, and replay."""

import numpy as np
import pytest

import gpu_core
from gpu_core import InputError
from gpu_core.agents import records
from gpu_core.agents.experience import replay
from gpu_core.backends.cpu import batch
from gpu_core.backends.devices import open_device
from tests.support.cases import BATCHED, Case, assert_same

CPU = open_device("cpu")


def record(kind, **values):
    made = np.zeros(1, kind).view(np.recarray)
    for name, value in values.items():
        made[name] = value
    return made[0]


def compiled(function):
    from numba import njit

    return njit(_nrt=False)(function)


def test_each_cell_moves_by_alpha_times_the_mean_of_errors_against_the_same_table():
    q = np.array([1, 2, 4, 0], np.float32)  # two states of two actions
    # Cell, reward, next state. The first moves cell 2, which the others must still see as 4.
    transitions = np.array([(2, 1, 0), (0, 1, 1), (0, 4, 1), (0, 0, 0)])

    @compiled
    def update(table, shared, setting, transitions):
        unit = batch.unit_of(shared)
        for at in range(len(transitions)):
            cell, reward, after = transitions[at, 0], np.float32(transitions[at, 1]), transitions[at, 2]
            batch.add(table, unit, cell, batch.error_of(table, np.float32(0.5), cell, reward, after))
        for at in range(len(transitions)):
            batch.apply(table, unit, setting, shared, np.float32(0.75), transitions[at, 0])

    shared = record(records.BATCH_STATE, largest_bits=np.float32(4).view(np.uint32))
    update(
        batch.Batch(q, np.zeros(8, np.int64), np.zeros(0, np.uint32), 2), shared, record(records.SETTING), transitions
    )
    assert q.tolist() == [1 + 0.75 * (2 + 5 + 0) / 3, 2, 4 + 0.75 * -2, 0]


def test_priorities_set_how_often_a_transition_is_replayed_and_its_weight():
    @compiled
    def draw(memory, shared, setting, errors):
        for step in range(3):
            replay.store(memory, shared, step, 10 + step, 0)
        for item in range(len(memory.batch)):
            memory.batch[item].slot, memory.batch[item].error = item % 3, errors[item % 3]
        replay.reprioritise(memory, setting, shared)
        replay.sample(memory, setting, 12345, 3)

    memory = replay.Replay(np.zeros(8, np.uint32), np.zeros(8, np.float32), np.zeros(16, records.SAMPLE))
    setting = record(records.SETTING, priority_exponent=0.5, importance_exponent=1)
    draw(memory, record(records.BATCH_STATE), setting, np.array([1, -25, 4], np.float32))
    # Priorities 1, 5 and 2 share 16 equal stretches as 2, 10 and 4.
    assert memory.batch["cell"].tolist() == [10] * 2 + [11] * 10 + [12] * 4
    assert memory.batch["weight"] == pytest.approx([1] * 2 + [1 / 5] * 10 + [1 / 2] * 4, rel=1e-4)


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
        ({"num_envs": 2, "replay_size": 9}, "not both"),
        ({"batch_size": 8}, "needs replay_size: above 0"),
        ({"replay_size": 9, "importance_exponent": 1}, "needs priority_exponent: above 0"),
        ({"hidden": 8}, "needs algorithm: double_dqn, dqn"),
    ],
)
def test_other_combinations_are_refused_by_name(parameters, message):
    with pytest.raises(InputError, match=message):
        gpu_core.train("FrozenLake-v1", parameters, steps=1)
