"""JAX: Q-learning in CartPole with bins, and SARSA in MountainCar with tiles. Each gives its agents' episode counts."""

from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks.peers.jax_agents import jax, jnp, uniforms

CARTPOLE_HIGH = np.array([2.4, 3, 0.21, 3.5], np.float32)


def _epsilon_greedy(values: Any, epsilon: Any, chance: Any) -> Any:
    ranks = jnp.cumsum((chance[0] < epsilon) | (values == values.max()))
    return (ranks <= jnp.floor(chance[1] * ranks[-1])).sum()


def push_cart(state: Any, action: Any) -> Any:
    _, speed, angle, spin = state
    sine, cosine = jnp.sin(angle), jnp.cos(angle)
    push = (jnp.where(action == 1, 10.0, -10.0) + 0.05 * spin**2 * sine) / 1.1
    turning = (9.8 * sine - cosine * push) / (2 / 3 - 0.05 / 1.1 * cosine**2)
    return state + 0.02 * jnp.stack([speed, push - 0.05 / 1.1 * turning * cosine, spin, turning])


def cartpole(bins: tuple[int, ...], steps: int) -> Callable[..., Any]:
    counts = np.array(bins)
    strides = np.array([counts[at + 1 :].prod() for at in range(4)])

    def row_of(state: Any) -> Any:
        return (
            jnp.clip((state + CARTPOLE_HIGH) * counts / (2 * CARTPOLE_HIGH), 0, counts - 1).astype(int) * strides
        ).sum()

    def agent(seed: Any, alpha: Any, gamma: Any, epsilon: Any) -> Any:
        def step(carried: Any, _: None) -> Any:
            q, state, age, counter, episodes = carried
            (counter, chance), row = uniforms(counter, 6), row_of(state)
            values = q[row]
            action = _epsilon_greedy(values, epsilon, chance)
            after = push_cart(state, action)
            has_fallen = (abs(after[0]) > 2.4) | (abs(after[2]) > np.radians(12))
            old = jnp.where(action == 1, values[1], values[0])
            new = old + alpha * (1 + gamma * ~has_fallen * q[row_of(after)].max() - old)
            q, is_over = q.at[row, action].set(new, mode="promise_in_bounds"), has_fallen | (age == 499)
            state = jnp.where(is_over, 0.1 * chance[2:] - 0.05, after)
            return (q, state, jnp.where(is_over, 0, age + 1), counter, episodes + is_over), None

        seed, chance = uniforms(seed, 4)
        first = jnp.zeros((counts.prod(), 2)), 0.1 * chance - 0.05, 0, seed, 0
        return jax.lax.scan(step, first, length=steps, unroll=4)[0][-1]

    return jax.jit(jax.vmap(agent))


def mountain_car(steps: int) -> Callable[..., Any]:
    tiling = np.arange(8)

    def rows_of(position: Any, speed: Any) -> Any:
        across = ((position + 1.2) * (8 / 1.8) + tiling / 8).astype(int)
        return 81 * tiling + 9 * across + ((speed + 0.07) * (8 / 0.14) + 3 * tiling % 8 / 8).astype(int)

    def agent(seed: Any, alpha: Any, gamma: Any, epsilon: Any) -> Any:
        def step(carried: Any, _: None) -> Any:
            weights, position, speed, action, age, counter, episodes = carried
            (counter, chance), rows = uniforms(counter, 3), rows_of(position, speed)
            # An episode's first action is chosen here, and each later one before the update that it takes part in.
            action = jnp.where(age == 0, _epsilon_greedy(weights[rows].sum(axis=0), epsilon, chance[::-1]), action)
            speed = jnp.clip(speed + 0.001 * (action - 1) - 0.0025 * jnp.cos(3 * position), -0.07, 0.07)
            position = jnp.clip(position + speed, -1.2, 0.6)
            speed, has_won = jnp.where((position == -1.2) & (speed < 0), 0, speed), position >= 0.5
            ahead, old = weights[rows_of(position, speed)].sum(axis=0), weights[rows, action]
            next_action = _epsilon_greedy(ahead, epsilon, chance)
            new = old + alpha / 8 * (gamma * ~has_won * ahead[next_action] - 1 - old.sum())
            weights = weights.at[rows, action].set(new, unique_indices=True, mode="promise_in_bounds")
            is_over = has_won | (age == 199)
            position, speed = jnp.where(is_over, 0.2 * chance[2] - 0.6, position), jnp.where(is_over, 0, speed)
            return (
                weights,
                position,
                speed,
                next_action,
                jnp.where(is_over, 0, age + 1),
                counter,
                episodes + is_over,
            ), None

        return jax.lax.scan(step, (jnp.zeros((8 * 81, 3)), -0.5, 0.0, 0, 0, seed, 0), length=steps, unroll=4)[0][-1]

    return jax.jit(jax.vmap(agent))
