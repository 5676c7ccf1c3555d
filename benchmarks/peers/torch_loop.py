"""DQN as tutorials write it: PyTorch, one agent, and one Python loop. It gives the count of episodes."""

import copy
from itertools import pairwise
from typing import Any

import gymnasium as gym
import numpy as np
import torch


def cartpole_dqn(setting: dict[str, Any], steps: int) -> int:
    torch.set_num_threads(1)
    env, generator, capacity = gym.make("CartPole-v1"), np.random.default_rng(0), setting["replay_size"]
    widths = [4, *map(int, setting["hidden"].split("x")), 2]
    layers = [each for pair in pairwise(widths) for each in (torch.nn.Linear(*pair), torch.nn.ReLU())]
    network = torch.nn.Sequential(*layers[:-1])
    target, adam = copy.deepcopy(network), torch.optim.Adam(network.parameters(), setting["alpha"], fused=True)
    buffer, episodes, (state, _) = np.zeros((capacity, 11), np.float32), 0, env.reset(seed=0)
    for step in range(1, steps + 1):
        with torch.no_grad():
            explores = generator.random() < setting["epsilon"]
            action = int(generator.integers(2) if explores else network(torch.from_numpy(state)).argmax())
        after, reward, terminated, truncated, _ = env.step(action)
        buffer[(step - 1) % capacity] = [*state, *after, action, reward, terminated]
        state, episodes = (env.reset()[0], episodes + 1) if terminated or truncated else (after, episodes)
        if step % setting["train_period"] == 0:
            drawn = torch.from_numpy(buffer[generator.integers(min(step, capacity), size=setting["batch_size"])])
            with torch.no_grad():
                targets = drawn[:, 9] + setting["gamma"] * (1 - drawn[:, 10]) * target(drawn[:, 4:8]).amax(1)
            values = network(drawn[:, :4]).gather(1, drawn[:, 8:9].long()).squeeze(1)
            adam.zero_grad()
            torch.nn.functional.mse_loss(values, targets).backward()
            adam.step()
        if step % setting["target_period"] == 0:
            target.load_state_dict(network.state_dict())
    return episodes
