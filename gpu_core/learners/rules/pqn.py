"""Deep Q-learning from rollouts."""

from typing import Any, ClassVar

from gpu_core.learners.deep import RolloutLearner


class Pqn(RolloutLearner):
    """The parallelised Q-network of Gallici and others (2025): Q(λ) and LayerNorm, with no replay or target network."""

    name = "pqn"
    defaults: ClassVar = {"hidden": "120x84", "layer_norm": True, "trace_decay": 0.65, "max_grad_norm": 10.0}

    def sample_loss(
        self,
        state: Any,
        action: int,
        lambda_return: float,
        advantage: float,
        old_value: float,
        old_log_probability: float,
    ) -> float:
        return 0.5 * (lambda_return - self.network(state)[action]) ** 2
