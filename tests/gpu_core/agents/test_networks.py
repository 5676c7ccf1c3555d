"""Networks that learn from replay: their arithmetic against autograd, and their loop."""

from dataclasses import replace
from functools import partial

import autograd
import autograd.numpy as anp
import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

import gpu_core
from analysis.policy import arrays_of
from gpu_core import InputError, task_run
from gpu_core.agents.experience.replay import TERMINATED, TRUNCATED
from gpu_core.agents.streams import stream_starts
from gpu_core.backends.cuda.population import CudaPopulation
from gpu_core.backends.devices import open_device
from gpu_core.environments.protocols import resolve_protocol
from gpu_core.environments.tasks import make_task
from gpu_core.parameters import complete
from tests.support import simulators
from tests.support.cards import CARDS
from tests.support.cases import NETWORKS, Case, assert_same
from tests.support.host_runtime import HostRuntime
from tests.support.networks import CPU, Trained, assert_kernels_compile, environment, flat, task_of

MOMENTS = ("means", "squares")


def returns_from(agent, slots):
    """The last transition of each slot's return, the sum of its rewards, and its discount."""
    stored, setting = agent.transitions(), agent.setting
    newest = (agent.task.protocol.budget - 1) % len(stored)
    found = []
    for slot in slots:
        total, discount = 0.0, 1.0
        for count in range(1, setting["return_steps"] + 1):
            total += discount * stored[slot, -2]
            discount *= setting["gamma"]
            ending = stored[slot, -1].view(np.int32)
            if ending or slot == newest or count == setting["return_steps"]:
                break
            slot = (slot + 1) % len(stored)
        found.append((stored[slot], total, discount * (ending != TERMINATED)))
    return map(np.array, zip(*found, strict=True))


def huber(errors):
    return anp.where(anp.abs(errors) > 1, anp.abs(errors) - 0.5, errors**2 / 2)


def quantile_losses(quantiles, targets):
    midpoints = (np.arange(quantiles.shape[1])[:, None] + 0.5) / quantiles.shape[1]
    errors = targets[:, None, :] - quantiles[:, :, None]
    return anp.sum(anp.mean(anp.abs(midpoints - (errors < 0)) * huber(errors), axis=2), axis=1)


def gradient_of_last_batch(before, after, has_tf32):
    setting, size = after.setting, after.layout.observation_words
    outputs = partial(after.outputs, has_tf32=has_tf32 and after.layout.samples > 1)
    slots = after.words("slots", setting["batch_size"]).view(np.int32)
    batch = after.transitions()[slots]
    last, rewards, discounts = returns_from(after, slots)
    (inputs, _), (following, is_legal) = after.seen(batch[:, :size]), after.seen(last[:, size : 2 * size])
    actions, samples = batch[:, -3].view(np.int32), np.arange(len(batch))
    online, target = before.layers("weights"), before.layers("target_weights")
    chooser = online if setting["algorithm"] == "double_dqn" else target
    best = np.where(is_legal, outputs(chooser, following).mean(axis=2), -np.inf).argmax(axis=1)
    targets = rewards[:, None] + discounts[:, None] * outputs(target, following)[samples, best]
    importances = 1
    if setting["priority_exponent"]:
        leaves = before.layout.room.leaves
        priorities = before.words("priorities", 2 * leaves)[leaves:].astype(float)
        priorities[before.task.protocol.budget] = 0  # the newest has the highest so far, which only it can tell
        importances = after.words("importances", len(batch))
        known = priorities[slots] > 0
        expected = (priorities[slots][known] / priorities[slots][known].min()) ** -setting["importance_exponent"]
        assert importances[known] == pytest.approx(expected, rel=1e-3) and importances.min() < 0.99

    def loss(layers):
        taken = outputs(layers, inputs)[samples, actions]
        if setting["algorithm"] == "qr_dqn":
            return anp.mean(quantile_losses(taken, targets))
        errors = (targets - taken)[:, 0]
        return anp.mean(importances * (huber(errors) if setting["loss"] == "huber" else errors**2 / 2))

    gradient = flat(autograd.grad(loss)(online))
    if setting["max_grad_norm"]:
        assert np.linalg.norm(gradient) > setting["max_grad_norm"]
        gradient *= setting["max_grad_norm"] / np.linalg.norm(gradient)
    return gradient


ARITHMETIC = {
    "one layer": ("table", {"hidden": 21, "batch_size": 7}),
    "one layer, huber": ("CartPole-v1", {"hidden": 9, "loss": "huber", "priority_exponent": 0.7}),
    "two layers": ("CartPole-v1", {"hidden": "24x19", "batch_size": 131}),
    "two layers, huber": ("table", {"hidden": "5x33", "loss": "huber", "algorithm": "double_dqn", "batch_size": 18}),
    "three layers": ("table", {"hidden": "17x8x12", "max_grad_norm": 0.05, "batch_size": 16}),
    "three layers, huber": ("CartPole-v1", {"hidden": "9x18x7", "loss": "huber", "batch_size": 1}),
    "quantiles": ("table", {"algorithm": "qr_dqn", "quantiles": 19, "hidden": 6, "dueling": True, "return_steps": 3}),
    "tanh": ("CartPole-v1", {"hidden": "7x20", "activation": "tanh", "return_steps": 5, "normalize": "running"}),
    "convolution": ("picture", {"conv": 5, "hidden": 9, "dueling": True, "batch_size": 6, "normalize": "bounds"}),
}
LARGE = {
    "CleanRL": ("CartPole-v1", {"hidden": "120x84", "batch_size": 128}),
    "64x64": ("CartPole-v1", {"hidden": "64x64"}),
    "RL Zoo": ("CartPole-v1", {"hidden": "256x256", "batch_size": 128, "loss": "huber", "max_grad_norm": 0.01}),
    "widest": ("table", {"hidden": 1024, "batch_size": 40}),
    "deepest": ("CartPole-v1", {"hidden": "512x512x512", "algorithm": "double_dqn"}),
}


def assert_autograd_agrees(name, parameters, device):
    env = environment(name)
    alpha, steps, updates = 0.003, 30, 4
    setting = {"algorithm": "dqn", "alpha": alpha, "epsilon": 1, "q_init": 1, "replay_size": 50} | parameters
    setting |= {"learning_starts": steps - updates + 1, "target_period": 28}
    before, after = (Trained(env, setting, each, device) for each in (steps, steps + 1))
    assert (flat(before.layers("weights")) != flat(before.layers("target_weights"))).any()

    has_tf32 = device.name not in (CPU.name, "host")
    gradient = gradient_of_last_batch(before, after, has_tf32)
    means, squares = (flat(after.layers(each)) for each in MOMENTS)
    old_means, old_squares = (flat(before.layers(each)) for each in MOMENTS)
    found = (means - 0.9 * old_means) / 0.1
    tolerance = 5e-3 if has_tf32 else 1e-5  # each product of the way back loses up to 2 parts in 1,024
    assert np.linalg.norm(found - gradient) < tolerance * np.linalg.norm(gradient)
    np.testing.assert_allclose(squares, 0.999 * old_squares + 0.001 * found**2, rtol=1e-3, atol=1e-20)
    move = alpha * means / (1 - 0.9**updates) / (np.sqrt(squares / (1 - 0.999**updates)) + 1e-8)
    np.testing.assert_allclose(flat(after.layers("weights")), flat(before.layers("weights")) - move, atol=2e-7)


@pytest.mark.parametrize("name", ARITHMETIC | LARGE)
def test_the_gradient_and_adams_step_on_the_cpu(name):
    assert_autograd_agrees(*(ARITHMETIC | LARGE)[name], CPU)


@pytest.mark.parametrize("name", ARITHMETIC)
def test_the_gradient_and_adams_step_in_cuda(name, cuda):
    assert_autograd_agrees(*ARITHMETIC[name], cuda)


def test_both_of_cleanrls_networks_stay_on_the_chip():
    name, parameters = LARGE["CleanRL"]
    task = task_of(environment(name), {"algorithm": "dqn"} | parameters, 10_000)
    runtime = HostRuntime(CARDS["H100"])
    runtime.launch = lambda *arguments: None
    team = CudaPopulation(task, runtime).trainer.team
    regions = task.values.network.regions
    assert regions["target_weights"].stop < regions["activations"].stop <= team.network_at + team.shared_words


@pytest.mark.parametrize(("name", "card"), [("quantiles", "H100"), ("tanh", "T4"), ("convolution", "RTX 4090")])
def test_the_kernels_compile(name, card):
    env, parameters = ARITHMETIC[name]
    assert_kernels_compile(env, {"algorithm": "dqn"} | parameters, card)


@pytest.mark.gpu
@pytest.mark.parametrize("name", LARGE)
def test_the_gradient_and_adams_step_of_large_networks_on_the_gpu(name):
    assert_autograd_agrees(*LARGE[name], open_device("cuda"))


@pytest.mark.parametrize("name", NETWORKS)
def test_the_networks_of_the_two_cores_agree_to_rounding(name, cuda):
    """Acting at random, both see the same transitions."""
    on_gpu, on_cpu = NETWORKS[name].train(cuda), NETWORKS[name].train(CPU)
    assert on_gpu.reward_per_step.tolist() == on_cpu.reward_per_step.tolist()
    np.testing.assert_allclose(on_gpu.q, on_cpu.q, atol=2e-5 if cuda.name == "host" else 5e-3)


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
    assert_same(case.train(replace(core, free_bytes=lambda: 2 * case.task().bytes_per_agent)), whole)


def test_a_network_that_blows_up_has_diverged(device):
    table = gpu_core.table_from_function(lambda state, action: [(1, 0, 1e37, False)], start=0, actions=2, time_limit=3)
    result = gpu_core.train(table, {"algorithm": "dqn", "q_init": -1e38, "gamma": 0}, steps=50, seeds=1, device=device)
    assert result.flags.item() == 1 and np.isnan(result.greedy_return.item())


def test_updates_and_copies_come_when_they_are_due():
    env = gpu_core.load_environment("CartPole-v1")
    setting = {"algorithm": "dqn", "hidden": 3, "learning_starts": 6, "train_period": 3, "target_period": 5}
    agents = [Trained(env, setting | {"gradient_steps": 4}, steps, CPU) for steps in range(1, 17)]
    weights, targets = ([flat(each.layers(name)).tolist() for each in agents] for name in ("weights", "target_weights"))
    assert [step for step in range(2, 17) if weights[step - 1] != weights[step - 2]] == [9, 12, 15]
    assert targets == [weights[0]] * 9 + [weights[9]] * 5 + [weights[14]] * 2
    # Adam moves a weight by about alpha in each of its first steps.
    assert np.abs(np.subtract(weights[8], weights[7])).max() == pytest.approx(0.004, rel=0.02)


def test_a_soft_copy_moves_the_target_network_by_tau():
    setting = {"algorithm": "dqn", "hidden": 3, "target_period": 5, "tau": 0.25}
    before, after = (Trained(environment("CartPole-v1"), setting, steps, CPU) for steps in (9, 10))
    expected = 0.75 * flat(before.layers("target_weights")) + 0.25 * flat(after.layers("weights"))
    np.testing.assert_allclose(flat(after.layers("target_weights")), expected, atol=1e-7)


def test_the_buffer_holds_the_latest_transitions_as_gymnasium_makes_them():
    setting = {"algorithm": "dqn", "hidden": 3, "epsilon": 1, "replay_size": 70}
    env = gpu_core.load_environment({"id": "CartPole-v1", "time_limit": 15})
    stored, cartpole = np.roll(Trained(env, setting, 100, CPU).transitions(), -30, axis=0), gym.make("CartPole-v1")
    for row in stored:
        cartpole.reset()
        cartpole.unwrapped.state = row[:4]
        following, reward, terminated, _, _ = cartpole.step(int(row[8].view(np.int32)))
        assert row[4:8] == pytest.approx(row[:4] if terminated else following, abs=1e-5)
        assert (row[9], row[10].view(np.int32) == TERMINATED) == (reward, terminated)
    restarts = (stored[1:, :4] != stored[:-1, 4:8]).any(axis=1)
    endings = stored[:-1, 10].view(np.int32)
    assert restarts.tolist() == (endings != 0).tolist() and {TERMINATED, TRUNCATED} <= set(endings)


class Signs(gym.Env):
    """The best action is the sign's place among three, unless the unbounded number is negative: then it is action 3."""

    observation_space = spaces.Tuple((spaces.Discrete(3, start=5), spaces.Box(-np.inf, np.inf, (1,))))
    action_space = spaces.Discrete(4)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.sign, self.number = int(self.np_random.integers(5, 8)), 2.0 * int(self.np_random.integers(2)) - 1
        return (self.sign, np.array([self.number], np.float32)), {}

    def step(self, action):
        best = 3 if self.number < 0 else self.sign - 5
        return (self.sign, np.array([self.number], np.float32)), float(action == best), True, False, {}


@pytest.mark.parametrize("compiles", [True, False])
def test_a_choice_is_one_hot_and_a_number_needs_no_bounds(compiles):
    setting = {"algorithm": "double_dqn", "hidden": "8x8", "epsilon": 1, "alpha": 0.01}
    env = {"python": Signs, "compile": compiles}
    result = gpu_core.train(env, setting, steps=600, seeds=2, eval_points=1, eval_episodes=30, q_tables=True)
    assert result.greedy_return.tolist() == [[1, 1]] and result.q.shape == (1, 2, 1, 5 * 8 + 9 * 8 + 9 * 4)


def test_a_network_heeds_masks_in_acting_in_its_targets_and_in_scoring(cuda):
    """The simulator asserts that each action is legal. A target from the third action would be near q_init, 50."""
    setting = {"algorithm": "dqn", "hidden": 4, "batch_size": 4, "gamma": [0.5] * 3, "q_init": 50, "target_period": 5}
    setting |= {"alpha": 0.1, "epsilon": 0.5}
    case = Case(lambda: simulators.Masked, {"steps": 400, "eval_points": 1, "eval_episodes": 2}, setting, range(1))
    for result in (case.train(CPU), case.train(cuda)):
        for q in result.q[:, 0, 0]:
            first, bias, last, offsets = arrays_of({"widths": [7, 4, 3]}, q).values()
            values = np.maximum(first[3] + bias, 0) @ last + offsets
            assert values[:2].max() < 3 and values[2] > 10
        assert set(result.greedy_return.ravel()) <= {0, 5} and not result.flags.any()


@pytest.mark.gpu
def test_the_scores_of_many_networks_in_a_simulator_repeat():
    """The warps of a team drift apart only on a busy card, and only in a few of a million steps."""
    setting = {"algorithm": "dqn", "hidden": "64x64", "alpha": 1e-3, "epsilon": 1}
    train = partial(gpu_core.train, "CartPole-v1", setting, steps=5000, seeds=2048, device="cuda")
    assert_same(train(), train())


def test_a_network_in_a_simulator_repeats_whatever_its_neighbours_and_its_saves(device):
    setting = {"algorithm": "dqn", "hidden": "64x64", "epsilon": 0.5, "target_period": 30}
    options = {"steps": 300, "seeds": 2, "eval_points": 3, "eval_episodes": 2, "device": device}
    alone = gpu_core.train("CartPole-v1", setting, q_tables=True, **options)
    others = setting | {"priority_exponent": [0, 0.5], "max_grad_norm": [0, 0.1]}
    among_others = gpu_core.train("CartPole-v1", others, q_tables=True, **options)
    assert among_others.q[0].tolist() == alone.q[0].tolist() != among_others.q[1].tolist()

    env = gpu_core.load_environment("CartPole-v1")
    protocol = resolve_protocol(env, steps=300, eval_points=3, eval_episodes=2)
    task, state = make_task(env, protocol, complete(setting), stream_starts(0, "search", range(2))), None
    for point in (1, 2, 3):
        run = task_run.TaskRun(task, open_device(device), state)
        list(run.slices(point))
        state = run.save()
    assert_same(run.result(2), alone)


def test_a_network_that_blows_up_in_a_simulator_has_diverged(device):
    setting = {"algorithm": "dqn", "hidden": 3, "q_init": [0, 1e30], "gamma": 0}
    result = gpu_core.train("CartPole-v1", setting, steps=50, seeds=1, eval_points=1, eval_episodes=1, device=device)
    assert result.flags.ravel().tolist() == [0, 1] and np.isnan(result.greedy_return.ravel()).tolist() == [False, True]


@pytest.mark.parametrize("hidden", [0, 1025, "513x4", "4x4x4x4", "4x", [[4, 4]], "auto", 2.5])
def test_other_shapes_are_refused(hidden):
    with pytest.raises(InputError, match="two or three layers of up to 512, as in 120x84"):
        gpu_core.train("FrozenLake-v1", {"algorithm": "dqn", "hidden": hidden}, steps=1)


def test_too_many_inputs_are_refused():
    wide = type("Wide", (simulators.Walk,), {"observation_space": spaces.Discrete(5000)})
    with pytest.raises(InputError, match=r"5,000 inputs.*declare it as a Box"):
        gpu_core.train({"python": wide, "compile": False}, {"algorithm": "dqn"}, steps=1)


@pytest.mark.gpu
def test_cleanrls_recipe_gives_its_published_returns():
    from benchmarks.networks import CLEANRL

    options = {"steps": 500_000, "seeds": 256, "eval_points": 1, "device": "cuda"}
    assert gpu_core.train("CartPole-v1", CLEANRL, **options).final_online_return.mean() == pytest.approx(486, abs=7)
    assert gpu_core.train("Acrobot-v1", CLEANRL, **options).final_online_return.mean() >= -105
