"""Deep rules as a user would write them."""

from typing import ClassVar

import numpy as np

from gpu_core import Outputs, Parameter, ReplayLearner


class Categorical(ReplayLearner):
    """C51 (Bellemare and others, 2017)."""

    atoms = Parameter(21)
    highest = Parameter(4.0)
    outputs = Outputs(atoms, "softmax", low=-1.0, high=highest)
    defaults: ClassVar = {"alpha": 0.02, "hidden": 8, "gamma": 0.5, "epsilon": 1.0, "target_period": 20}

    def sample_loss(self, state, action, reward, discount, next_state):
        ahead = self.target_network(next_state)
        weights = np.exp(ahead[self.values_of(ahead).argmax()])
        gap = (self.highest + 1) / (self.atoms - 1)
        targets = np.zeros(self.atoms)
        for atom, chance in enumerate(weights / weights.sum()):
            place = np.clip((reward + discount * (atom * gap - 1) + 1) / gap, 0, self.atoms - 1.001)
            targets[int(place)] += chance * (1 - place % 1)
            targets[int(place) + 1] += chance * (place % 1)
        logits = self.network(state)[action]
        return np.log(np.sum(np.exp(logits))) - np.sum(targets * logits)
