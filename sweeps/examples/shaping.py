"""A long corridor whose only reward is at its far end, with two ways of hinting at it."""

from typing import Any

import gymnasium

LEFT, RIGHT = range(2)


class Corridor(gymnasium.Env[Any, Any]):
    """Reaching the far end pays 1. A step slips the other way one time in ten.

    With the hint "potential", a step also pays `weight` times the progress that it made, or costs that much for going
    back. With "forward", going back is free, so pacing to and fro earns more than finishing does.
    """

    def __init__(self, length: int = 60, weight: float = 0.0, hint: str = "potential") -> None:
        self.length = length
        self.weight = weight
        self.hint = hint
        self.action_space = gymnasium.spaces.Discrete(2)
        self.observation_space = gymnasium.spaces.Discrete(length + 1)

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        super().reset(seed=seed)
        self.place = 0
        return self.place, {}

    def step(self, action: int) -> Any:
        move = 1 if action == RIGHT else -1
        if self.np_random.random() < 0.1:
            move = -move
        before = self.place
        self.place = max(self.place + move, 0)
        progress = self.place - before
        if self.hint == "forward":
            progress = max(progress, 0)
        has_arrived = self.place == self.length
        return self.place, float(has_arrived) + self.weight * progress, has_arrived, False, {}
