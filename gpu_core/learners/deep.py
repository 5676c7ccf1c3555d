"""The classes that a deep learner extends. Its rule is its loss on one sample, which the compiler differentiates."""

from collections.abc import Mapping
from numbers import Real
from typing import Any, ClassVar

import numpy as np

from gpu_core.compiler.library.slopes import stop_gradient
from gpu_core.learners.base import Learner
from gpu_core.learners.declarations import Layers, Parameter, Size, Switch
from gpu_core.validation import Choice, Number, refusal

LOG_OF_ILLEGAL = -1e8  # its chance is 0, and 0 times this is 0 too, as an entropy needs
OUTPUTS_PER_ACTION = Number(1, 256, integer=True)
READINGS = Choice(("mean", "first", "softmax"))


class Outputs:
    """Several outputs for each action, and how they give its value. Set it on a deep learner's class, as `outputs`.

    Args:
        per_action: Their count, or the `Parameter` that gives it.
        value: "mean", as of quantiles; "first", where the others serve only the loss; or "softmax", where they are the
            logits of returns that are evenly spaced.
        low, high: For "softmax", the least and the greatest of those returns. Each may be a `Parameter`.

    Example:
        >>> class Categorical(ReplayLearner):
        ...     outputs = Outputs(51, "softmax", low=-10.0, high=10.0)
    """

    def __init__(
        self,
        per_action: int | Parameter,
        value: str = "mean",
        *,
        low: float | Parameter = 0.0,
        high: float | Parameter = 1.0,
    ) -> None:
        count = per_action.default if isinstance(per_action, Parameter) else per_action
        if isinstance(count, float):
            raise refusal("the count of Outputs", count, "an int, such as 32")
        OUTPUTS_PER_ACTION.check("the count of Outputs", count)
        for end in (low, high):
            if not isinstance(end.default if isinstance(end, Parameter) else end, Real):
                raise refusal("an end of Outputs", end, "a number, or a Parameter")
        self.per_action = per_action
        self.value = READINGS.check("the value of Outputs", value)
        self.low = low
        self.high = high


class DeepLearner(Learner):
    """What `ReplayLearner` and `RolloutLearner` share."""

    outputs: ClassVar[Outputs | None] = None
    defaults: ClassVar[Mapping[str, Any]] = {}
    hidden = Layers(64, meaning="units in each hidden layer")
    activation = Parameter("relu", choices=["relu", "tanh"], meaning="of the hidden layers")
    layer_norm = Switch(False, meaning="whether each hidden layer is normalised, before its activation")
    conv = Size(0, min=0, max=64, meaning="filters of a 3×3 convolution before the hidden layers; 0 for none")
    normalize = Parameter("none", choices=["none", "bounds", "running"], meaning="how the inputs are scaled")
    max_grad_norm = Parameter(0.0, min=0, meaning="a longer gradient is scaled down to this; 0 for no limit")

    _sample: Any  # the outputs that have been worked out for the sample in hand

    def network(self, state: Any) -> Any:
        """Give the network's outputs. The gradient flows into those of `state`.

        Args:
            state: The `state` or the `next_state` that `sample_loss` was given.

        Returns:
            A number for each action, or where the class has `outputs`, a row. Those of an illegal action are -inf.

        Example:
            >>> class Myopic(ReplayLearner):
            ...     def sample_loss(self, state, action, reward, discount, next_state):
            ...         return (reward - self.network(state)[action]) ** 2
        """
        return self._sample.outputs_of(state, False)

    def values_of(self, outputs: Any) -> Any:
        """Give each action's value, as the class's `outputs` say that it is read.

        Args:
            outputs: What a network has given.

        Returns:
            A number for each action, which is -inf for an illegal one.

        Example:
            >>> class Quantiles(ReplayLearner):
            ...     outputs = Outputs(8)
            ...     def best_row(self, next_state):
            ...         ahead = self.target_network(next_state)
            ...         return ahead[self.values_of(ahead).argmax()]
        """
        return self._sample.network.values_of(outputs)


class ReplayLearner(DeepLearner):
    """A deep rule that learns from replay, as DQN does. Subclass it, define `sample_loss`, and give it as `algorithm`.

    The agent acts on its network's values by the sweep's exploration. Adam descends the mean loss of each batch.

    Attributes:
        alpha, gamma, epsilon, n_actions: As for a `Learner`.
        outputs: Set it on the class to an `Outputs`, for several outputs to an action.
        defaults: Set it on the class to change the defaults of parameters, as in {"hidden": "64x64"}.

    Example:
        >>> from gpu_core.learners.rules.dqn import Dqn
        >>> issubclass(Dqn, ReplayLearner)
        True
    """

    defaults: ClassVar[Mapping[str, Any]] = {"alpha": 0.001, "replay_size": 10_000}
    target_period = Parameter(100, min=1, max=10**9, meaning="steps between copies to the target network")
    train_period = Parameter(1, min=1, max=10**9, meaning="steps between updates")
    learning_starts = Parameter(0, min=0, max=10**9, meaning="steps before the first update")
    gradient_steps = Parameter(1, min=1, max=10_000, meaning="batches in each update")
    return_steps = Parameter(1, min=1, max=1000, meaning="rewards in each return")
    tau = Parameter(1.0, min=0, max=1, meaning="the share of the way that each copy moves the target network")
    dueling = Switch(False, meaning="whether the network has one head for the state's value and one for advantages")

    def sample_loss(self, state: Any, action: int, reward: float, discount: float, next_state: Any) -> float:
        """Give the loss of one transition. Every rule defines this.

        Args:
            state, next_state: Where it began and ended. They are only for passing to the networks.
            action: What the agent did.
            reward: The discounted sum of up to `return_steps` rewards.
            discount: gamma to the power of their count, or 0 where the episode terminated.

        Returns:
            One number.

        Example:
            >>> class Plain(ReplayLearner):
            ...     def sample_loss(self, state, action, reward, discount, next_state):
            ...         target = reward + discount * self.target_network(next_state).max()
            ...         return 0.5 * (target - self.network(state)[action]) ** 2
        """
        raise NotImplementedError

    def sample_priority(self, state: Any, action: int, reward: float, discount: float, next_state: Any) -> float:
        """Give a transition's priority, before `priority_exponent` is applied.

        Args:
            state, action, reward, discount, next_state: As for `sample_loss`.

        Returns:
            One number. By default it is the root of twice the loss's size: the error, if the loss is half its square.

        Example:
            >>> class ByLoss(ReplayLearner):
            ...     def sample_priority(self, state, action, reward, discount, next_state):
            ...         return self.sample_loss(state, action, reward, discount, next_state)
        """
        return np.sqrt(2 * abs(self.sample_loss(state, action, reward, discount, next_state)))

    def target_network(self, state: Any) -> Any:
        """Give the target network's outputs, into which no gradient flows.

        Args:
            state: The `state` or the `next_state` that `sample_loss` was given.

        Returns:
            What `network` does, from the older weights.

        Example:
            >>> class Greedy(ReplayLearner):
            ...     def value_ahead(self, next_state):
            ...         return self.target_network(next_state).max()
        """
        return self._sample.outputs_of(state, True)


class RolloutLearner(DeepLearner):
    """A deep rule that learns from fresh rollouts, as PQN and PPO do. Subclass it, and define `sample_loss`.

    Attributes:
        alpha, gamma, epsilon, n_actions, outputs, defaults: As for a `ReplayLearner`.
        has_critic: Set it on the class for a second network, whose one output is the state's value. The first
            network's outputs are then logits: the agent draws from their softmax, and is scored on the likeliest.
            Without it they are action values, whose largest is the state's, and the sweep's exploration acts on them.
        normalises_advantages: Set it on the class to give each batch's advantages a mean of 0 and a deviation of 1.

    Example:
        >>> from gpu_core.learners.rules.policy_gradients import Ppo
        >>> issubclass(Ppo, RolloutLearner), Ppo.has_critic
        (True, True)
    """

    has_critic: ClassVar[bool] = False
    normalises_advantages: ClassVar[bool] = False
    defaults: ClassVar[Mapping[str, Any]] = {"alpha": 2.5e-4, "num_envs": 4, "batch_size": 128, "trace_decay": 0.95}
    rollout_steps = Size(128, min=1, max=2**16, meaning="steps in each environment between updates")
    epochs = Parameter(4, min=1, max=1000, meaning="passes over each rollout")
    trace_decay = Parameter(0.9, min=0, max=1, meaning="λ, of the traces or of the returns")

    def sample_loss(
        self,
        state: Any,
        action: int,
        lambda_return: float,
        advantage: float,
        old_value: float,
        old_log_probability: float,
    ) -> float:
        """Give the loss of one step of the rollout. Every rule defines this.

        Args:
            state: Where the agent stood. It is only for passing to the networks.
            action: What it did.
            lambda_return: The λ-return from there. It bootstraps where a time limit or the rollout's end cuts it.
            advantage: That return less the old value.
            old_value: The state's value, as it was when the rollout was taken.
            old_log_probability: That of the action, as it was then. Only a class with a critic may read it.

        Returns:
            One number.

        Example:
            >>> class Plain(RolloutLearner):
            ...     def sample_loss(self, state, action, lambda_return, advantage, old_value, old_log_probability):
            ...         return 0.5 * (lambda_return - self.network(state)[action]) ** 2
        """
        raise NotImplementedError

    def critic(self, state: Any) -> Any:
        """Give the second network's output, where the class sets `has_critic`.

        Args:
            state: The `state` that `sample_loss` was given.

        Returns:
            The state's value.

        Example:
            >>> class Valuing(RolloutLearner):
            ...     has_critic = True
            ...     def value_loss(self, state, lambda_return):
            ...         return 0.5 * (self.critic(state) - lambda_return) ** 2
        """
        return self._sample.critic_of(state)

    def log_policy(self, state: Any) -> Any:
        """Give the log-softmax of the network's values, where the class sets `has_critic`.

        Args:
            state: The `state` that `sample_loss` was given.

        Returns:
            Each action's log-probability. An illegal action has -1e8, so that an entropy stays finite.

        Example:
            >>> class Reinforcing(RolloutLearner):
            ...     has_critic = True
            ...     def policy_loss(self, state, action, advantage):
            ...         return -self.log_policy(state)[action] * advantage
        """
        if not self.has_critic:
            raise ValueError(
                "without has_critic = True, the agent takes the outputs for action values, and does not draw from "
                "log_policy. Set it on the class, even if the loss leaves the critic untrained."
            )
        return log_softmax(self.values_of(self.network(state)))


def log_softmax(values: Any) -> Any:
    shifted = values - stop_gradient(values.max())
    return np.maximum(shifted - np.log(np.sum(np.exp(shifted))), LOG_OF_ILLEGAL)
