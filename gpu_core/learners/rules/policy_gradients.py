"""Actor-critic methods with networks."""

from typing import Any, ClassVar

import numpy as np

from gpu_core.learners.declarations import Parameter
from gpu_core.learners.deep import RolloutLearner


class PolicyGradient(RolloutLearner):
    has_critic = True
    defaults: ClassVar = {"hidden": "64x64", "activation": "tanh", "max_grad_norm": 0.5}
    entropy = Parameter(0.01, min=0, meaning="the weight of the policy's entropy")
    value_weight = Parameter(0.5, min=0, meaning="the weight of the critic's loss, which is half its squared error")

    def combined(self, gain: Any, logs: Any, squared_error: Any) -> Any:
        """Return the loss, from what the actor is to raise, its log-probabilities and the critic's error."""
        entropy = -np.sum(np.exp(logs) * logs)
        return -gain - self.entropy * entropy + self.value_weight * 0.5 * squared_error


class A2c(PolicyGradient):
    """The advantage actor-critic of Mnih and others (2016), with its environments in step."""

    name = "a2c"
    defaults: ClassVar = {
        "alpha": 7e-4,
        "num_envs": 8,
        "rollout_steps": 8,
        "batch_size": 0,
        "epochs": 1,
        "trace_decay": 1.0,
        "entropy": 0.0,
    }

    def sample_loss(
        self,
        state: Any,
        action: int,
        lambda_return: float,
        advantage: float,
        old_value: float,
        old_log_probability: float,
    ) -> float:
        logs = self.log_policy(state)
        return self.combined(logs[action] * advantage, logs, (self.critic(state) - lambda_return) ** 2)


class Ppo(PolicyGradient):
    """Proximal policy optimisation (Schulman and others, 2017), with the clipped objective."""

    name = "ppo"
    normalises_advantages = True
    clip = Parameter(0.2, min=0, meaning="how far from 1 the ratio of the new policy to the old is still rewarded")
    value_clip = Parameter(0.2, min=0, meaning="how far from its old value the critic is rewarded; 0 for no limit")

    def sample_loss(
        self,
        state: Any,
        action: int,
        lambda_return: float,
        advantage: float,
        old_value: float,
        old_log_probability: float,
    ) -> float:
        logs = self.log_policy(state)
        ratio = np.exp(logs[action] - old_log_probability)
        gain = np.minimum(ratio * advantage, np.clip(ratio, 1 - self.clip, 1 + self.clip) * advantage)

        value = self.critic(state)
        squared_error = (value - lambda_return) ** 2
        if self.value_clip > 0:
            clipped = np.clip(value, old_value - self.value_clip, old_value + self.value_clip)
            squared_error = np.maximum(squared_error, (clipped - lambda_return) ** 2)
        return self.combined(gain, logs, squared_error)
