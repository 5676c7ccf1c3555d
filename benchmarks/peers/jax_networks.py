"""JAX: DQN in CartPole, with `vmap` over agents. It gives each agent's count of episodes."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

from benchmarks.peers.jax_agents import jax, jnp, uniforms
from benchmarks.peers.jax_simulators import push_cart


def _values(layers: Any, inputs: Any) -> Any:
    for weights, biases in layers[:-1]:
        inputs = jax.nn.relu(inputs @ weights + biases)
    return inputs @ layers[-1][0] + layers[-1][1]


def _loss(layers: Any, states: Any, actions: Any, targets: Any) -> Any:
    values = _values(layers, states)
    return jnp.mean((targets - jnp.where(actions > 0, values[:, 1], values[:, 0])) ** 2) / 2


def _first_layers(seed: Any, widths: list[int]) -> Any:
    keys = jax.random.split(jax.random.key(seed), len(widths) - 1)
    drawn = [
        jax.random.uniform(key, (inputs + 1, outputs), minval=-1) / inputs**0.5
        for key, (inputs, outputs) in zip(keys, pairwise(widths), strict=True)
    ]
    return [(each[1:], each[0]) for each in drawn]


def cartpole_dqn(setting: dict[str, Any], steps: int) -> Callable[..., Any]:
    """`setting` has qsweep's names. Each of its periods must divide the next larger, and the buffer."""
    period, capacity, batch = setting["train_period"], setting["replay_size"], setting["batch_size"]
    updates_per_copy = setting["target_period"] // period

    def act(layers: Any, world: Any) -> Any:
        state, age, counter, episodes = world
        counter, chance = uniforms(counter, 6)
        action = jnp.where(chance[0] < setting["epsilon"], chance[1] < 0.5, _values(layers, state).argmax())
        after = push_cart(state, action)
        has_fallen = (abs(after[0]) > 2.4) | (abs(after[2]) > np.radians(12))
        is_over = has_fallen | (age == 499)
        world = jnp.where(is_over, 0.1 * chance[2:] - 0.05, after), ~is_over * (age + 1), counter, episodes + is_over
        return world, jnp.hstack([state, after, action, has_fallen])

    def update(target: Any, carried: Any, done: Any) -> Any:
        layers, means, squares, buffer, world = carried
        world, rows = jax.lax.scan(lambda world, _: act(layers, world), world, length=period, unroll=True)
        buffer = jax.lax.dynamic_update_slice(buffer, rows, (done * period % capacity, 0))
        counter, chance = uniforms(world[2], batch)
        drawn = buffer[(chance * jnp.minimum((done + 1) * period, capacity)).astype(int)]
        targets = 1 + setting["gamma"] * (1 - drawn[:, 9]) * _values(target, drawn[:, 4:8]).max(axis=1)
        slopes = jax.grad(_loss)(layers, drawn[:, :4], drawn[:, 8], targets)
        means = jax.tree.map(lambda old, new: 0.9 * old + 0.1 * new, means, slopes)
        squares = jax.tree.map(lambda old, new: 0.999 * old + 0.001 * new**2, squares, slopes)
        rate, unbias = setting["alpha"] / (1 - 0.9 ** (done + 1)), 1 / (1 - 0.999 ** (done + 1))
        layers = jax.tree.map(lambda w, m, s: w - rate * m / (jnp.sqrt(s * unbias) + 1e-8), layers, means, squares)
        return (layers, means, squares, buffer, (*world[:2], counter, world[3])), None

    def until_copy(carried: Any, copies: Any) -> Any:
        numbers = copies * updates_per_copy + jnp.arange(updates_per_copy)
        return jax.lax.scan(lambda now, done: update(carried[0], now, done), carried, numbers)

    def agent(seed: Any) -> Any:
        layers = _first_layers(seed, [4, *map(int, setting["hidden"].split("x")), 2])
        zeros, (counter, chance) = jax.tree.map(jnp.zeros_like, layers), uniforms(seed, 4)
        first = layers, zeros, zeros, jnp.zeros((capacity, 10)), (0.1 * chance - 0.05, 0, counter, 0)
        return jax.lax.scan(until_copy, first, jnp.arange(steps // setting["target_period"]))[0][-1][-1]

    return jax.jit(jax.vmap(agent))
