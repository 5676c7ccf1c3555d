"""What a network's agent holds, and its network written again for autograd."""

from functools import cache

import autograd.numpy as anp
import numpy as np
from autograd.tracer import getval
from gymnasium import spaces

import gpu_core
from gpu_core import task_run
from gpu_core.agents.streams import stream_starts
from gpu_core.backends.cuda.population import CudaPopulation
from gpu_core.backends.devices import open_device
from gpu_core.environments.protocols import resolve_protocol
from gpu_core.environments.tasks import make_task
from gpu_core.inputs import check_parameters
from tests.support.cards import CARDS, assert_compiles
from tests.support.cases import random_table
from tests.support.host_runtime import HostRuntime

CPU = open_device("cpu")


class Picture:
    """A dot in a noisy picture, which the action moves along its row. It pays at the right edge, and ends there."""

    action_space = spaces.Discrete(3)
    observation_space = spaces.Box(-1, 3, (4, 5, 2), np.float32)

    def reset(self, seed=None):
        self.random = np.random.default_rng(seed)
        self.row = self.random.integers(4)
        self.column = 1
        return self.picture(), {}

    def picture(self):
        picture = np.zeros((4, 5, 2), np.float32)
        picture[self.row, self.column, 0] = 3
        picture[self.random.integers(4), self.random.integers(5), 1] = self.random.uniform(-1, 1)
        return picture

    def step(self, action):
        self.column = max(self.column + action - 1, 0)
        return self.picture(), 1.0 if self.column == 4 else -0.1, self.column == 4, False, {}


@cache
def environment(name):
    special = {
        "table": random_table(3, 7, 5, scale=2),
        "picture": {"python": Picture, "time_limit": 6, "compile": True},
        "short CartPole": {"id": "CartPole-v1", "time_limit": 14},
    }
    return gpu_core.load_environment(special.get(name, name))


def flat(layers):
    return np.concatenate([layer.ravel() for layer in layers])


def as_tf32(values):
    """Without the low 13 bits, which tensor cores drop. Its slope is 1."""
    plain = getval(values)
    return values + ((plain.astype(np.float32).view(np.int32) >> 13 << 13).view(np.float32) - plain)


def windows_of(inputs, shape):
    """[sample, position, number in the window]"""
    images = inputs.reshape(-1, *shape)
    corners = [(row, column) for row in range(shape[0] - 2) for column in range(shape[1] - 2)]
    return np.stack([images[:, y : y + 3, x : x + 3].reshape(len(images), -1) for y, x in corners], axis=1)


def task_of(env, parameters, steps):
    protocol = resolve_protocol(env, steps=steps, eval_points=1, curve_points=1, eval_horizon=2, eval_episodes=1)
    return make_task(env, protocol, check_parameters(parameters), stream_starts(0, "search", range(1)))


def assert_kernels_compile(name, parameters, card):
    runtime = HostRuntime(CARDS[card])
    runtime.launch = lambda *arguments: None
    population = CudaPopulation(task_of(environment(name), parameters, 10_000), runtime)
    assert_compiles(population.source, runtime.limits.architecture)


class Trained:
    """What one agent holds after so many steps."""

    def __init__(self, env, parameters, steps, device):
        self.task = task_of(env, parameters, steps)
        run = task_run.TaskRun(self.task, device)
        list(run.slices())
        self.layout = self.task.values.network
        self.memory = run.population.memory(1).ravel()
        self.registers = run.population.written("registers").view(self.task.program.registers.dtype)[0]
        self.setting = {name: column[0] for name, column in self.task.columns.items()}

    def layers(self, region):
        return [layer.astype(float) for layer in self.layout.layers_in(self.memory, region, with_critic=True)]

    def words(self, region, count):
        return self.memory[self.layout.regions[region].first :][:count]

    def named(self, name, count):
        return self.memory[self.task.program.words_at[name] :][:count]

    def transitions(self):
        room = self.layout.room
        words = room.transition_words(self.layout)
        return self.words("transitions", room.replay_size * words).reshape(-1, words)

    def seen(self, words):
        """The inputs, and which actions are legal."""
        architecture = self.layout.architecture
        size = architecture.inputs.size
        if self.task.environment.table:
            rows = words[:, 0].view(np.int32)
            return np.eye(size)[rows], self.task.environment.table.blank[rows, : architecture.actions] == 0
        inputs = words.astype(float)
        if limit := {"bounds": 1, "running": 10}.get(architecture.normalize):
            inputs = np.clip((inputs - self.words("shifts", size)) * self.words("scales", size), -limit, limit)
        return inputs, np.ones((len(words), architecture.actions), bool)

    def _through(self, arrays, inputs, has_tf32):
        """Take the inputs through one network. It uses up that network's share of the iterator `arrays`."""
        architecture = self.layout.architecture
        cut = as_tf32 if has_tf32 else lambda values: values
        active = windows_of(inputs, architecture.inputs.shape) if architecture.conv else inputs
        depth = len(architecture.hidden) + bool(architecture.conv)
        for number in range(depth + 1):
            weights = next(arrays)
            if weights.ndim == 3:
                active, weights = active.reshape(len(inputs), -1), weights.reshape(-1, weights.shape[-1])
            is_looked_up = architecture.inputs.is_one_hot and number == 0
            sums = (active @ weights if is_looked_up else anp.matmul(cut(active), cut(weights))) + next(arrays)
            if number < depth and architecture.layer_norm:
                centred = sums - anp.mean(sums, axis=-1, keepdims=True)
                normed = centred / anp.sqrt(anp.mean(centred**2, axis=-1, keepdims=True) + 1e-5)
                sums = normed * next(arrays) + next(arrays)
            active = anp.tanh(sums) if architecture.activation == "tanh" else anp.maximum(sums, 0)
        return sums

    def outputs(self, layers, inputs, has_tf32=False):
        """[sample, action, output]"""
        architecture = self.layout.architecture
        rows = self._through(iter(layers), inputs, has_tf32).reshape(len(inputs), -1, architecture.per_action)
        if architecture.dueling:
            return rows[:, -1:] + rows[:, :-1] - anp.mean(rows[:, :-1], axis=1, keepdims=True)
        return rows

    def critic(self, layers, inputs, has_tf32=False):
        return self._through(iter(layers[len(layers) // 2 :]), inputs, has_tf32)[:, 0]
