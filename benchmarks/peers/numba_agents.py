"""One agent at a time in Numba, with the agents spread over all cores."""

import numpy as np
from numba import njit, prange

from benchmarks.work import Dense
from gpu_core.validation import Array


@njit(inline="always")
def uniform(state: np.uint64) -> tuple[np.uint64, float]:
    """A 64-bit linear congruential step: cheaper than Numba's own Mersenne Twister."""
    state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return state, np.int64(state >> np.uint64(32)) * 2.0**-32


@njit(parallel=True)
def learn(table: Dense, alpha: Array, gamma: Array, epsilon: Array, steps: int) -> Array:
    """Each agent's reward per step."""
    states, actions, outcomes = table.next_state.shape
    seeds, earned = np.random.randint(0, 2**62, len(alpha)), np.zeros(len(alpha))
    for agent in prange(len(alpha)):
        q, tied = np.zeros((states, actions), np.float32), np.empty(actions, np.int64)
        random, state, age, total = np.uint64(seeds[agent]), 0, table.time_limit, 0.0
        for _ in range(steps):
            if age == table.time_limit:
                random, chance = uniform(random)
                state, age = table.starts[int(chance * len(table.starts))], 0
            random, chance = uniform(random)
            best, count = q[state, 0], 0
            for action in range(1, actions):
                best = max(best, q[state, action])
            for action in range(actions):
                tied[count] = action
                count += (chance < epsilon[agent]) | (q[state, action] == best)
            random, chance = uniform(random)
            action = tied[int(chance * count)]
            random, chance = uniform(random)
            outcome = (state, action, int(chance * outcomes))
            after, ends = table.next_state[outcome], table.terminated[outcome]
            best = q[after, 0]
            for other in range(1, actions):
                best = max(best, q[after, other])
            target = table.reward[outcome] + (np.float32(0) if ends else gamma[agent] * best)
            q[state, action] += alpha[agent] * (target - q[state, action])
            state, age, total = after, table.time_limit if ends else age + 1, total + table.reward[outcome]
        earned[agent] = total / steps
    return earned
