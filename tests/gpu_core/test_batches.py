"""Many environments, replay and DQN."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

import gpu_core
from gpu_core import InputError, task_run
from gpu_core.backends import records
from gpu_core.backends.batches import bytes_per_agent
from gpu_core.backends.cpu import batch, network, replay
from gpu_core.backends.devices import open_device
from tests.support.cases import BATCHED, NETWORKS, Case, assert_same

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


@pytest.mark.parametrize("one_hot", [True, False])
def test_the_gradient_and_adam_against_float64(one_hot):
    generator, inputs, hidden, actions = np.random.default_rng(0), 3, 5, 2
    features = np.eye(3) if one_hot else generator.normal(size=(3, inputs)).astype(np.float32)
    samples = SimpleNamespace(rows=np.array([0, 2, 2, 1]), actions=np.array([1, 0, 1, 1]))
    targets, shares = generator.normal(size=4).astype(np.float32), np.array([1, 0.5, 0.2, 1], np.float32) / 4

    def loss(flat):
        first, biases, second, last = np.split(flat, np.cumsum([inputs * hidden, hidden, actions * hidden]))
        q = np.maximum(features @ first.reshape(inputs, hidden) + biases, 0) @ second.reshape(actions, hidden).T + last
        return (shares * (targets - q[samples.rows, samples.actions]) ** 2).sum() / 2

    @compiled
    def learn(net, shared, rows, chosen, targets, shares, gradient):
        for item in range(4):
            network.backward(net, rows[item], chosen[item], targets[item], shares[item])
        for at in range(len(gradient)):
            gradient[at] = net.weights[len(gradient) + at]
        network.adam(net, shared, np.float32(0.05))

    count = (inputs + 1 + actions) * hidden + actions
    state, gradient = np.zeros(4 * count, np.float32), np.zeros(count)
    state[:count] = generator.normal(size=count)
    flat_features = np.zeros(0, np.float32) if one_hot else features.ravel()
    net = network.Network(state, flat_features, np.zeros(hidden, np.float32), inputs, actions)
    shared, expected, mean, square = (
        record(records.BATCH_STATE, first_faded=1, second_faded=1),
        state[:count].astype(float),
        0,
        0,
    )
    for step in range(1, 5):
        exact = np.array([(loss(expected + nudge) - loss(expected - nudge)) / 2e-6 for nudge in 1e-6 * np.eye(count)])
        learn(net, shared, samples.rows, samples.actions, targets, shares, gradient)
        assert gradient == pytest.approx(exact, rel=1e-4, abs=1e-5)
        mean, square = 0.9 * mean + 0.1 * exact, 0.999 * square + 0.001 * exact**2
        expected -= 0.05 * mean / (1 - 0.9**step) / (np.sqrt(square / (1 - 0.999**step)) + 1e-8)
        assert state[:count] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("name", BATCHED)
def test_cuda_equals_cpu(name, cuda):
    assert_same(BATCHED[name].train(cuda), BATCHED[name].train(CPU))


@pytest.mark.gpu
@pytest.mark.parametrize(("env", "count"), [("FrozenLake-v1", 65_536), ("Taxi-v4", 3000), ("Blackjack-v1", 40_000)])
def test_an_agent_on_many_blocks_equals_cpu(env, count):
    case = Case(env, {"steps": 60 * count + 7, "eval_horizon": 9}, {"num_envs": count}, range(2))
    assert_same(case.train(open_device("cuda")), case.train(CPU))


@pytest.mark.parametrize("name", NETWORKS)
def test_the_networks_of_the_two_cores_agree_to_rounding(name, cuda):
    """Acting at random, both see the same transitions."""
    on_gpu, on_cpu = NETWORKS[name].train(cuda), NETWORKS[name].train(CPU)
    assert on_gpu.reward_per_step.tolist() == on_cpu.reward_per_step.tolist()
    np.testing.assert_allclose(on_gpu.q, on_cpu.q, atol=2e-5)


def test_a_network_acts_on_its_latest_weights(cuda):
    """The first action costs 1 and looks best. An agent that acted on old values would take it until the next copy."""
    table = gpu_core.table_from_function(lambda state, action: [(1, 0, action - 1, True)], start=0, actions=2)
    parameters = {
        "algorithm": "dqn",
        "alpha": 0.1,
        "epsilon": 0,
        "q_init": 1,
        "hidden": 2,
        "replay_size": 0,
        "target_period": 999,
    }
    case = Case(table, {"steps": 60, "eval_points": 1}, parameters, range(4))
    on_gpu, on_cpu = case.train(cuda).reward_per_step, case.train(CPU).reward_per_step
    assert on_gpu.tolist() == on_cpu.tolist() and ((on_cpu < 0) & (on_cpu > -0.5)).all()


def test_a_network_repeats_exactly_whatever_the_pack_and_the_slices(device, monkeypatch):
    case = replace(NETWORKS["features"], options={"steps": 900, "eval_horizon": 9}, seeds=range(3))
    core = open_device(device)
    whole = case.train(core)
    monkeypatch.setattr(task_run, "SLICE_SECONDS", 0)
    assert_same(case.train(replace(core, free_bytes=lambda: 2 * bytes_per_agent(case.task()))), whole)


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


def test_a_network_that_blows_up_has_diverged(device):
    table = gpu_core.table_from_function(lambda state, action: [(1, 0, 1e37, False)], start=0, actions=2, time_limit=3)
    result = gpu_core.train(table, {"algorithm": "dqn", "q_init": -1e38, "gamma": 0}, steps=50, seeds=1, device=device)
    assert result.flags.item() == 1 and np.isnan(result.greedy_return.item())


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"algorithm": "sarsa", "num_envs": 2}, "num_envs is 2 and algorithm is sarsa"),
        ({"algorithm": "dqn", "num_envs": 2}, "num_envs is 2 and algorithm is dqn"),
        ({"algorithm": "dyna_q", "replay_size": 9}, "replay_size is 9 and algorithm is dyna_q"),
        ({"num_envs": 2, "replay_size": 9}, "not both"),
        ({"batch_size": 8}, "needs replay_size: above 0"),
        ({"replay_size": 9, "importance_exponent": 1}, "needs priority_exponent: above 0"),
        ({"hidden": 8}, "needs algorithm: dqn"),
    ],
)
def test_other_combinations_are_refused_by_name(parameters, message):
    with pytest.raises(InputError, match=message):
        gpu_core.train("FrozenLake-v1", parameters, steps=1)
