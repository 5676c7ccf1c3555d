"""JAX: `vmap` over agents and `scan` over steps, for a table and for a network."""

import os
from collections.abc import Callable
from typing import Any

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

import jax
import jax.numpy as jnp

from benchmarks.work import Dense


def uniforms(counter: Any, count: int) -> tuple[Any, Any]:
    """A hashed counter, which is several times cheaper than JAX's own generator."""
    words = counter + jnp.arange(count, dtype=jnp.uint32) * jnp.uint32(0x9E3779B9)
    for shift, factor in ((16, 0x7FEB352D), (15, 0x846CA68B)):
        words = (words ^ words >> shift) * jnp.uint32(factor)
    return counter + jnp.uint32(count * 0x9E3779B9 % 2**32), (words >> 8) * 2.0**-24


def stepper(table: Dense) -> Callable[..., Any]:
    next_state, reward, terminated, starts = map(jnp.asarray, table[:4])

    def step(values: Any, state: Any, age: Any, epsilon: Any, chance: Any) -> Any:
        ranks = jnp.cumsum((chance[0] < epsilon) | (values == values.max()))
        action = (ranks <= jnp.floor(chance[1] * ranks[-1])).sum()
        outcome = state, action, (chance[2] * next_state.shape[2]).astype(int)
        over = terminated[outcome] | (age + 1 == table.time_limit)
        onward = jnp.where(over, starts[(chance[3] * len(starts)).astype(int)], next_state[outcome])
        return action, next_state[outcome], reward[outcome], terminated[outcome], onward, jnp.where(over, 0, age + 1)

    return step


def table_learner(table: Dense, steps: int) -> Callable[..., Any]:
    """A function from seeds, alpha, gamma and epsilon to each agent's reward per step."""
    act = stepper(table)

    def agent(seed: Any, alpha: Any, gamma: Any, epsilon: Any) -> Any:
        def step(carried: Any, _: None) -> Any:
            q, state, age, counter, total = carried
            counter, chance = uniforms(counter, 4)
            values = q[state]
            action, after, reward, ends, onward, age = act(values, state, age, epsilon, chance)
            q = q.at[state, action].add(alpha * (reward + gamma * ~ends * q[after].max() - values[action]))
            return (q, onward, age, counter, total + reward), None

        first = jnp.zeros(table.next_state.shape[:2]), jnp.int32(table.starts[0]), 0, seed, 0.0
        return jax.lax.scan(step, first, length=steps, unroll=10)[0][-1] / steps

    return jax.jit(jax.vmap(agent))


def network_learner(
    table: Dense, steps: int, hidden: int, batch: int, capacity: int, period: int
) -> Callable[..., Any]:
    """The same for DQN: one-hot states, uniform replay, a target network and Adam."""
    act, (states, actions, _) = stepper(table), table.next_state.shape

    def values(weights: Any, state: Any) -> Any:
        return jax.nn.relu(jax.nn.one_hot(state, states) @ weights[0] + weights[1]) @ weights[2] + weights[3]

    def loss(weights: Any, state: Any, action: Any, target: Any) -> Any:
        return jnp.mean((target - (values(weights, state) * jax.nn.one_hot(action, actions)).sum(axis=1)) ** 2) / 2

    def agent(seed: Any, alpha: Any, gamma: Any, epsilon: Any) -> Any:
        def step(carried: Any, time: Any) -> Any:
            weights, frozen, means, squares, buffer, state, age, counter, total = carried
            frozen = jax.tree.map(lambda new, old: jnp.where(time % period == 0, new, old), weights, frozen)
            counter, chance = uniforms(counter, 4 + batch)
            action, after, reward, ends, onward, age = act(values(weights, state), state, age, epsilon, chance)
            buffer = buffer.at[time % capacity].set(jnp.array([state, action, after, reward, ends], jnp.float32))
            drawn = buffer[(chance[4:] * jnp.minimum(time + 1, capacity)).astype(int)].T
            target = drawn[3] + gamma * (1 - drawn[4]) * values(frozen, drawn[2].astype(int)).max(axis=1)
            slopes = jax.grad(loss)(weights, drawn[0].astype(int), drawn[1].astype(int), target)
            means = jax.tree.map(lambda old, new: 0.9 * old + 0.1 * new, means, slopes)
            squares = jax.tree.map(lambda old, new: 0.999 * old + 0.001 * new**2, squares, slopes)
            rate, faded = alpha / (1 - 0.9 ** (time + 1)), 1 - 0.999 ** (time + 1)
            weights = [
                w - rate * m / (jnp.sqrt(s / faded) + 1e-8) for w, m, s in zip(weights, means, squares, strict=True)
            ]
            return (weights, frozen, means, squares, buffer, onward, age, counter, total + reward), None

        shapes = [((states, hidden), states), ((hidden,), states), ((hidden, actions), hidden)]
        keys = jax.random.split(jax.random.key(seed), 3)
        weights = [
            jax.random.uniform(key, shape, minval=-1) / fan_in**0.5
            for key, (shape, fan_in) in zip(keys, shapes, strict=True)
        ]
        weights.append(jnp.zeros(actions))
        zeros = [jnp.zeros_like(each) for each in weights]
        first = weights, weights, zeros, zeros, jnp.zeros((capacity, 5)), jnp.int32(table.starts[0]), 0, seed, 0.0
        return jax.lax.scan(step, first, jnp.arange(steps))[0][-1] / steps

    return jax.jit(jax.vmap(agent))
