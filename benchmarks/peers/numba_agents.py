"""One agent at a time in Numba, with the agents spread over all cores."""

import numpy as np
from numba import njit, prange

from benchmarks.work import Dense, Listed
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


@njit(inline="always")
def outcome_of(table: Listed, cell: int, chance: float) -> int:
    low, high = table.offsets[cell], table.offsets[cell + 1] - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if chance >= table.cumulative[middle] else (low, middle)
    return int(low)


@njit(parallel=True)
def learn_listed(table: Listed, alpha: Array, gamma: Array, epsilon: Array, steps: int) -> Array:
    """As `learn`, with uneven outcomes and illegal actions."""
    end, actions = len(table.row_of) - 1, table.blank.shape[1]
    seeds, earned = np.random.randint(0, 2**62, len(alpha)), np.zeros(len(alpha))
    for agent in prange(len(alpha)):
        q, tied = table.blank.copy(), np.empty(actions, np.int64)
        random, state, age, total = np.uint64(seeds[agent]), end, 0, 0.0
        for _ in range(steps):
            if state == end or age == table.time_limit:
                random, chance = uniform(random)
                state, age = table.next_state[outcome_of(table, end * actions, chance)], 0
            random, chance = uniform(random)
            row, floor, count = table.row_of[state], np.float32(-3e38), 0
            for action in range(actions if chance >= epsilon[agent] else 0):
                floor = max(floor, q[row, action])
            for action in range(actions):
                tied[count] = action
                count += q[row, action] >= floor
            random, chance = uniform(random)
            action = tied[int(chance * count)]
            random, chance = uniform(random)
            outcome = outcome_of(table, state * actions + action, chance)
            state, reward = table.next_state[outcome], table.reward[outcome]
            after = table.row_of[state]
            best = q[after, 0]
            for other in range(1, actions):
                best = max(best, q[after, other])
            q[row, action] += alpha[agent] * (reward + gamma[agent] * best - q[row, action])
            age, total = age + 1, total + reward
        earned[agent] = total / steps
    return earned


@njit
def play_duopoly(profits: Array, alpha: float, gamma: float, beta: float, steps: int, seed: int) -> float:
    """One game of two Q-learners, and its mean reward a step. `profits` is [own action, rival's]."""
    count, random, epsilon, decay = len(profits), np.uint64(seed), 1.0, np.exp(-beta)
    q, actions = np.empty((2, count**2, count), np.float32), np.zeros(2, np.int64)
    for action in range(count):
        q[:, :, action] = profits[action].mean() / (1 - gamma)
    state, total = seed % count**2, 0.0
    for _ in range(steps):
        for firm in range(2):
            random, chance = uniform(random)
            action = 0
            if chance < epsilon:
                action = int(chance / epsilon * count)
            else:
                for other in range(1, count):
                    if q[firm, state, other] > q[firm, state, action]:
                        action = other
            actions[firm] = action
        after = actions[0] * count + actions[1]
        for firm in range(2):
            best, reward = q[firm, after, 0], profits[actions[firm], actions[1 - firm]]
            for other in range(1, count):
                best = max(best, q[firm, after, other])
            q[firm, state, actions[firm]] += alpha * (reward + gamma * best - q[firm, state, actions[firm]])
            total += reward / 2
        state, epsilon = after, epsilon * decay
    return total / steps
