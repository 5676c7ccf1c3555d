"""PPO in CartPole as a plain PyTorch loop on one core, with qsweep's defaults and an alpha that falls to 0."""

from typing import Any

import gymnasium
import numpy as np
import torch
from torch import nn

COPIES = 4
LENGTH = 128
BATCH_SIZE = 128
EPOCHS = 4
ALPHA = 2.5e-4
GAMMA = 0.99
TRACE_DECAY = 0.95
CLIP = 0.2


def _network(outputs: int, last_gain: float) -> nn.Sequential:
    layers = [nn.Linear(4, 64), nn.Linear(64, 64), nn.Linear(64, outputs)]
    for layer, gain in zip(layers, (2**0.5, 2**0.5, last_gain), strict=True):
        nn.init.orthogonal_(layer.weight, gain)
        nn.init.zeros_(layer.bias)
    return nn.Sequential(layers[0], nn.Tanh(), layers[1], nn.Tanh(), layers[2])


class Agent:
    def __init__(self) -> None:
        self.actor = _network(2, 0.01)
        self.critic = _network(1, 1.0)
        self.weights = [*self.actor.parameters(), *self.critic.parameters()]
        self.adam = torch.optim.Adam(self.weights, ALPHA)
        self.envs = [gymnasium.make("CartPole-v1") for _ in range(COPIES)]
        self.states = np.array([env.reset(seed=copy)[0] for copy, env in enumerate(self.envs)])
        self.ages = [0] * COPIES
        self.lengths: list[int] = []

    @torch.no_grad()
    def collect(self) -> list[Any]:
        """Return the rollout's states, actions, log-probabilities, values and λ-returns."""
        states = np.empty((LENGTH, COPIES, 4), np.float32)
        following = np.empty_like(states)
        actions = torch.empty((LENGTH, COPIES, 1), dtype=torch.int64)
        goes_on = np.empty((LENGTH, COPIES), np.float32)
        is_over = np.empty((LENGTH, COPIES), bool)
        for step in range(LENGTH):
            states[step] = self.states
            actions[step] = torch.multinomial(self.actor(torch.from_numpy(self.states)).softmax(-1), 1)
            for copy, env in enumerate(self.envs):
                following[step, copy], _, terminated, truncated, _ = env.step(int(actions[step, copy]))
                goes_on[step, copy] = not terminated
                is_over[step, copy] = terminated or truncated
                self.ages[copy] += 1
                self.states[copy] = following[step, copy]
                if is_over[step, copy]:
                    self.lengths.append(self.ages[copy])
                    self.ages[copy] = 0
                    self.states[copy] = env.reset()[0]
        ahead = goes_on * self.critic(torch.from_numpy(following))[..., 0].numpy()
        returns = np.empty_like(ahead)
        later = ahead[-1]
        for step in reversed(range(LENGTH)):
            mixed = (1 - TRACE_DECAY) * ahead[step] + TRACE_DECAY * later
            later = returns[step] = 1 + GAMMA * np.where(is_over[step], ahead[step], mixed)
        seen = torch.from_numpy(states)
        logs = self.actor(seen).log_softmax(-1).gather(-1, actions)[..., 0]
        rollout = seen, actions, logs, self.critic(seen)[..., 0], torch.from_numpy(returns)
        return [column.flatten(0, 1) for column in rollout]

    def descend(self, states: Any, actions: Any, old_logs: Any, old_values: Any, returns: Any) -> None:
        logs = self.actor(states).log_softmax(-1)
        ratios = (logs.gather(-1, actions)[:, 0] - old_logs).exp()
        advantages = returns - old_values
        advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
        gains = torch.minimum(ratios * advantages, ratios.clamp(1 - CLIP, 1 + CLIP) * advantages)
        values = self.critic(states)[:, 0]
        clipped = old_values + (values - old_values).clamp(-CLIP, CLIP)
        errors = torch.maximum((values - returns) ** 2, (clipped - returns) ** 2)
        loss = (-gains + 0.01 * (logs.exp() * logs).sum(-1) + 0.25 * errors).mean()
        self.adam.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(self.weights, 0.5)
        self.adam.step()


def train_ppo(steps: int) -> float:
    """Return the mean return of the training episodes."""
    torch.set_num_threads(1)
    torch.manual_seed(0)
    agent = Agent()
    rollouts = steps // (COPIES * LENGTH)
    for number in range(rollouts):
        agent.adam.param_groups[0]["lr"] = ALPHA * (1 - number / rollouts)
        rollout = agent.collect()
        for _ in range(EPOCHS):
            for batch in torch.randperm(COPIES * LENGTH).split(BATCH_SIZE):
                agent.descend(*(column[batch] for column in rollout))
    return float(np.mean(agent.lengths))
