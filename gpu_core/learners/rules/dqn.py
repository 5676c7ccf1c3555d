"""DQN's declarations. Its loop is in `agents`, and its network is written by hand for each device."""

from typing import ClassVar

from gpu_core.learners.base import Learner
from gpu_core.learners.declarations import Layers, Parameter


class Dqn(Learner):
    """The deep Q-network of Mnih and others (2015)."""

    name = "dqn"
    is_network = True
    is_double = False
    defaults: ClassVar = {"alpha": 0.001, "replay_size": 10_000}
    refuses: ClassVar = {"alpha_schedule": ("visits",)}
    hidden = Layers(64, meaning="units in each hidden layer")
    target_period = Parameter(100, min=1, max=10**9, meaning="steps between copies to the target network")
    train_period = Parameter(1, min=1, max=10**9, meaning="steps between updates")
    learning_starts = Parameter(0, min=0, max=10**9, meaning="steps before the first update")
    gradient_steps = Parameter(1, min=1, max=10_000, meaning="batches in each update")
    loss = Parameter("squared", choices=["squared", "huber"], meaning="the loss of each TD error")
    max_grad_norm = Parameter(0.0, min=0, meaning="a longer gradient is scaled down to this; 0 for no limit")


class DoubleDqn(Dqn):
    """Double DQN (van Hasselt and others, 2016): the network picks the next action, and the target one values it."""

    name = "double_dqn"
    is_double = True
    # These are read from each class itself, and are not inherited.
    is_network = Dqn.is_network
    defaults: ClassVar = Dqn.defaults
