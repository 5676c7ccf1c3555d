"""The tutorial's loop: a Gymnasium environment and a table. Alone, with the table on a GPU, or as Ray Tune trials."""

import os
import random
import tempfile
from typing import Any

import gymnasium
import numpy as np


def learn(env: dict[str, Any], alpha: float, gamma: float, epsilon: float, steps: int, xp: Any = np) -> float:
    """The reward per step. `xp` is NumPy or CuPy."""
    world: Any = gymnasium.make(env["id"], max_episode_steps=env.get("time_limit"))
    q, state, total = xp.zeros((world.observation_space.n, world.action_space.n)), world.reset()[0], 0.0
    for _ in range(steps):
        if random.random() < epsilon:
            action = random.randrange(q.shape[1])
        else:
            action = random.choice(xp.flatnonzero(q[state] == q[state].max()).tolist())
        after, reward, terminated, truncated, _ = world.step(action)
        q[state, action] += alpha * (reward + gamma * (not terminated) * q[after].max() - q[state, action])
        state, total = world.reset()[0] if terminated or truncated else after, total + reward
    return total / steps


def learn_cartpole(bins: tuple[int, ...], alpha: float, gamma: float, epsilon: float, steps: int) -> int:
    """The same with bins. Returns the count of episodes."""
    world, counts, high = gymnasium.make("CartPole-v1"), np.array(bins), np.array([2.4, 3, 0.21, 3.5])

    def state_of(observation: Any) -> tuple[int, ...]:
        return tuple(np.clip((observation + high) * counts / (2 * high), 0, counts - 1).astype(int))

    q, state, episodes = np.zeros((*bins, 2)), state_of(world.reset()[0]), 0
    for _ in range(steps):
        values = q[state]
        action = random.randrange(2) if random.random() < epsilon or values[0] == values[1] else int(values.argmax())
        observation, reward, terminated, truncated, _ = world.step(action)
        after = state_of(observation)
        values[action] += alpha * (reward + gamma * (not terminated) * q[after].max() - values[action])
        state = state_of(world.reset()[0]) if terminated or truncated else after
        episodes += terminated or truncated
    return episodes


def learn_as_trials(env: dict[str, Any], settings: list[dict[str, float]], steps: int) -> list[float]:
    """One ordinary trial a setting, over all cores, with actors reused."""
    from ray import tune

    os.environ["RAY_AIR_NEW_OUTPUT"] = "0"  # or Tune prints its tables whatever `verbose` says
    with tempfile.TemporaryDirectory() as storage:
        found = tune.run(
            lambda config: {"reward": learn(env, steps=steps, **config["setting"])},
            config={"setting": tune.grid_search(settings)},
            reuse_actors=True,
            storage_path=storage,
            verbose=0,
        )
        return [trial.last_result["reward"] for trial in found.trials]
