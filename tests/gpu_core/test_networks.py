"""DQN: its arithmetic against autograd, and its loop."""

from dataclasses import replace
from functools import partial

import autograd
import autograd.numpy as anp
import numpy as np
import pytest
from autograd.tracer import getval

import gpu_core
from gpu_core import task_run
from gpu_core.backends.batches import bytes_per_agent
from gpu_core.backends.devices import open_device
from gpu_core.backends.streams import stream_starts
from gpu_core.backends.tasks import make_task
from gpu_core.parameters import complete
from gpu_core.protocol import Protocol
from tests.support.cases import NETWORKS, Case, assert_same, random_table

CPU = open_device("cpu")
MOMENTS = ("means", "squares")


class Trained:
    """What one agent holds after so many steps."""

    def __init__(self, env, parameters, steps, device):
        protocol = Protocol.resolve(env, steps=steps, eval_points=1, curve_points=1, eval_horizon=2, eval_episodes=1)
        self.task = make_task(env, protocol, complete(parameters), stream_starts(0, "search", range(1)))
        run = task_run.TaskRun(self.task, device)
        list(run.slices())
        self.layout, self.memory = self.task.network, run.population.memory(1).ravel()

    def layers(self, region):
        return [each.astype(float) for each in self.layout.layers_in(self.memory, region)]

    def words(self, region, count):
        return self.memory[self.layout.regions[region].first :][:count]

    def transitions(self):
        layout = self.layout
        return self.words("transitions", layout.replay_size * layout.transition_words).reshape(layout.replay_size, -1)

    def seen(self, words):
        """The inputs, and which actions are legal."""
        if self.task.is_simulator:
            return words.astype(float), np.ones((len(words), self.layout.actions), bool)
        rows = words[:, 0].view(np.int32)
        return np.eye(self.layout.inputs)[rows], self.task.layout.blank[rows, : self.layout.actions] == 0


def as_tf32(values):
    """Without the low 13 bits, which tensor cores drop. Its slope is 1."""
    plain = getval(values)
    return values + ((plain.astype(np.float32).view(np.int32) >> 13 << 13).view(np.float32) - plain)


def forward(layers, inputs, cut, is_one_hot):
    for number, (weights, biases) in enumerate(zip(layers[::2], layers[1::2], strict=True)):
        sums = (inputs @ weights if is_one_hot and number == 0 else cut(inputs) @ cut(weights)) + biases
        inputs = anp.maximum(sums, 0)
    return sums


def gradient_of_last_batch(before, after, has_tf32):
    cut = as_tf32 if has_tf32 and after.layout.samples > 1 else lambda values: values
    q_values = partial(forward, cut=cut, is_one_hot=after.layout.is_one_hot)
    setting, size = {name: column[0] for name, column in after.task.columns.items()}, after.layout.observation_words
    batch = after.transitions()[after.words("slots", setting["batch_size"]).view(np.int32)]
    (inputs, _), (following, is_legal) = after.seen(batch[:, :size]), after.seen(batch[:, size : 2 * size])
    actions, rewards, goes_on = batch[:, -3].view(np.int32), batch[:, -2], batch[:, -1].view(np.int32) == 0
    online, target, samples = before.layers("weights"), before.layers("target_weights"), np.arange(len(batch))
    chooser = online if setting["algorithm"] == "double_dqn" else target
    best = np.where(is_legal, q_values(chooser, following), -np.inf).argmax(axis=1)
    targets = rewards + setting["gamma"] * goes_on * q_values(target, following)[samples, best]
    importances = 1
    if setting["priority_exponent"]:
        leaves, slots = before.layout.leaves, after.words("slots", len(batch)).view(np.int32)
        priorities = before.words("priorities", 2 * leaves)[leaves:].astype(float)
        priorities[before.task.protocol.budget] = 0  # the newest has the highest so far, which only it can tell
        importances = after.words("importances", len(batch))
        known = priorities[slots] > 0
        expected = (priorities[slots][known] / priorities[slots][known].min()) ** -setting["importance_exponent"]
        assert importances[known] == pytest.approx(expected, rel=1e-3) and importances.min() < 0.99

    def loss(layers):
        errors = anp.abs(targets - q_values(layers, inputs)[samples, actions])
        is_linear = (errors > 1) & (setting["loss"] == "huber")
        return anp.mean(importances * anp.where(is_linear, errors - 0.5, errors**2 / 2))

    gradient = flat(autograd.grad(loss)(online))
    if setting["max_grad_norm"]:
        assert np.linalg.norm(gradient) > setting["max_grad_norm"]
        gradient *= setting["max_grad_norm"] / np.linalg.norm(gradient)
    return gradient


def flat(layers):
    return np.concatenate([each.ravel() for each in layers])


ARITHMETIC = {
    "one layer": ("table", {"hidden": 21, "batch_size": 7}),
    "one layer, huber": ("CartPole-v1", {"hidden": 9, "loss": "huber", "priority_exponent": 0.7}),
    "two layers": ("CartPole-v1", {"hidden": "24x19", "batch_size": 131}),
    "two layers, huber": ("table", {"hidden": "5x33", "loss": "huber", "algorithm": "double_dqn", "batch_size": 18}),
    "three layers": ("table", {"hidden": "17x8x12", "max_grad_norm": 0.05, "batch_size": 16}),
    "three layers, huber": ("CartPole-v1", {"hidden": "9x18x7", "loss": "huber", "batch_size": 1}),
}
LARGE = {
    "CleanRL": ("CartPole-v1", {"hidden": "120x84", "batch_size": 128}),
    "64x64": ("CartPole-v1", {"hidden": "64x64"}),
    "RL Zoo": ("CartPole-v1", {"hidden": "256x256", "batch_size": 128, "loss": "huber", "max_grad_norm": 0.01}),
    "widest": ("table", {"hidden": 1024, "batch_size": 40}),
    "deepest": ("CartPole-v1", {"hidden": "512x512x512", "algorithm": "double_dqn"}),
}


def assert_autograd_agrees(name, parameters, device):
    env = gpu_core.load_environment(random_table(3, 7, 5, scale=2) if name == "table" else name)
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
    assert_same(case.train(replace(core, free_bytes=lambda: 2 * bytes_per_agent(case.task()))), whole)


def test_a_network_that_blows_up_has_diverged(device):
    table = gpu_core.table_from_function(lambda state, action: [(1, 0, 1e37, False)], start=0, actions=2, time_limit=3)
    result = gpu_core.train(table, {"algorithm": "dqn", "q_init": -1e38, "gamma": 0}, steps=50, seeds=1, device=device)
    assert result.flags.item() == 1 and np.isnan(result.greedy_return.item())
