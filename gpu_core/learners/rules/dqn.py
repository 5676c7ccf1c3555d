"""DQN's declarations. Its network is written by hand for each core, in `backends`."""

from typing import ClassVar

from gpu_core.learners.base import Learner
from gpu_core.learners.declarations import Parameter


class Dqn(Learner):
    name = "dqn"
    is_network = True
    batches = ("replay_size",)
    defaults: ClassVar = {"alpha": 0.001, "replay_size": 10_000}
    refuses: ClassVar = {"alpha_schedule": ("visits",)}
    hidden = Parameter(64, min=1, max=1024, meaning="units in the hidden layer")
    target_period = Parameter(100, min=1, max=10**9, meaning="steps between copies to the target network")
    train_period = Parameter(1, min=1, max=10**9, meaning="steps between updates")
    selects_kernel = ("hidden",)
