"""The reward that a user's `step` returns, as one number."""

import reprlib
from contextlib import suppress
from typing import Any

import numpy as np


def not_one_number(what: str) -> str:
    """Return the message for a reward that is not one number."""
    return f"step's reward must be one number, and it was {what}"


def described(reward: object) -> str:
    """Say what a reward is that is not one number."""
    if reward is None:
        return "None, as from a function that ends without a return"
    if isinstance(reward, str):
        return f"the text {reprlib.repr(str(reward))}"
    if isinstance(reward, np.ndarray):
        return f"an array of {reward.size} numbers, {reprlib.repr(reward.tolist())}"
    return f"the {type(reward).__name__} {reprlib.repr(reward)}"


def one_number(reward: Any) -> float:
    """Return the reward as a float. An array of one number will do. Raise ValueError for anything else."""
    if type(reward) is float:
        return reward
    if isinstance(reward, np.ndarray) and reward.size == 1:
        reward = reward.item()
    # float() would read a number from a text, and drop the imaginary part of one of NumPy's complex numbers.
    if not isinstance(reward, str | bytes | np.complexfloating | np.ndarray):
        with suppress(TypeError, ValueError):
            return float(reward)
    raise ValueError(not_one_number(described(reward)))
