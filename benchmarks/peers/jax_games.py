"""JAX: two Q-learners in a symmetric repeated game, with `vmap` over games and `scan` over periods."""

from collections.abc import Callable
from typing import Any

from benchmarks.peers.jax_agents import jax, jnp, uniforms
from gpu_core.validation import Array


def duopoly(profits: Array, alpha: float, gamma: float, beta: float, steps: int) -> Callable[..., Any]:
    """A function from seeds to each game's mean reward a step. `profits` is [own action, rival's]."""
    count, firms = len(profits), jnp.arange(2)
    payoffs = jnp.asarray(profits, jnp.float32)

    def game(seed: Any) -> Any:
        def period(carried: Any, time: Any) -> Any:
            q, state, counter, total = carried
            counter, chance = uniforms(counter, 4)
            values = q[:, state]
            actions = jnp.where(chance[:2] < jnp.exp(-beta * time), (chance[2:] * count).astype(int), values.argmax(1))
            after, rewards = actions[0] * count + actions[1], payoffs[actions, actions[::-1]]
            errors = rewards + gamma * q[:, after].max(axis=1) - values[firms, actions]
            return (q.at[firms, state, actions].add(alpha * errors), after, counter, total + rewards.mean()), None

        q = jnp.broadcast_to(payoffs.mean(axis=1) / (1 - gamma), (2, count**2, count))
        first = q, (seed % count**2).astype(int), seed, 0.0
        return jax.lax.scan(period, first, jnp.arange(steps), unroll=10)[0][-1] / steps

    return jax.jit(jax.vmap(game))
