"""A game's transitions, as compiled code samples them and goes through them. A joint action is one number."""

from typing import Any

import numpy as np

from gpu_core.compiler.library.primitives import below, within
from gpu_core.environments.tables.parts.sampling import first_reached
from gpu_core.learners.declarations import Component


class Rules(Component):
    states: int  # also the end's number
    actions: tuple[int, ...]
    joint_actions: int
    rewards: Any  # [outcome, player], in float32 for learning
    exact_rewards: Any  # and in float64 for scoring

    def joint(self, actions: Any) -> Any:
        number = 0
        for count, action in zip(self.actions, actions, strict=True):
            number = number * count + action
        return number


class RepeatedRules(Rules):
    """An outcome is a joint action."""

    def reset(self) -> Any:
        return below(self.np_random.bits(), self.states) if self.states > 1 else 0

    def start_chance(self, state: int) -> Any:
        return np.float64(1) / self.states

    def draw(self, state: int, joint: int) -> Any:
        return joint

    def outcomes(self, state: int, joint: int) -> Any:
        return (joint,)

    def chance(self, outcome: int) -> Any:
        return 1.0

    def after(self, state: int, outcome: int) -> Any:
        """The oldest joint action is forgotten."""
        if self.states == 1:
            return 0
        return within(state % (self.states // self.joint_actions) * self.joint_actions + outcome, self.states)


class ListedRules(Rules):
    """The starts follow the last joint action's outcomes, as if they were the outcomes of one more."""

    offsets: Any
    thresholds: Any
    next_states: Any
    probabilities: Any
    start_chances: Any
    has_chance: bool

    def _sample(self, cell: int) -> Any:
        return first_reached(self.thresholds, self.offsets[cell], self.offsets[cell + 1] - 1, self.np_random.bits())

    def reset(self) -> Any:
        return int(self.next_states[self._sample(self.states * self.joint_actions)])

    def start_chance(self, state: int) -> Any:
        return self.start_chances[state]

    def draw(self, state: int, joint: int) -> Any:
        cell = state * self.joint_actions + joint
        return int(self._sample(cell)) if self.has_chance else cell

    def outcomes(self, state: int, joint: int) -> Any:
        cell = state * self.joint_actions + joint
        return range(int(self.offsets[cell]), int(self.offsets[cell + 1]))

    def chance(self, outcome: int) -> Any:
        return self.probabilities[outcome]

    def after(self, state: int, outcome: int) -> Any:
        return int(self.next_states[outcome])
