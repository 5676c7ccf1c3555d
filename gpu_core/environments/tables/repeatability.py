"""Telling a transition function that lists its outcomes from one that draws them."""

import random
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from itertools import cycle, islice
from typing import Any

import numpy as np

from gpu_core.errors import InputError
from gpu_core.validation import show

REPEATED_CALLS = 2000


def _chances(outcomes: Iterable[Any]) -> dict[Any, float]:
    """Whatever their order, and the last digits of their sums."""
    chances: dict[Any, float] = defaultdict(float)
    for probability, after, reward, terminated in outcomes:
        if probability > 0:
            paid = tuple(f"{float(each) + 0.0:.10g}" for each in (reward if isinstance(reward, tuple) else [reward]))
            chances[None if terminated else after, paid] += float(probability)
    return {outcome: round(chance, 10) for outcome, chance in chances.items()}


class CallLog:
    """An even spread of the calls that built a table, to make again once it is built."""

    def __init__(self) -> None:
        self.calls: list[tuple[Any, Any, list[Any]]] = []
        self.made, self.stride, self.started = 0, 1, time.monotonic()

    def add(self, state: Any, action: Any, outcomes: list[Any]) -> None:
        if self.made % self.stride == 0:
            self.calls.append((state, action, [tuple(each) if isinstance(each, list) else each for each in outcomes]))
        self.made += 1
        if len(self.calls) == REPEATED_CALLS:
            self.calls, self.stride = self.calls[::2], 2 * self.stride

    def check_repeats(self, name: str, transitions: Callable[[Any, Any], Any]) -> str | None:
        """Refuses a function that draws one outcome. Returns a warning for one that estimates several."""
        # A slow function gets as long again as the table took.
        deadline, estimates = time.monotonic() + max(1.0, time.monotonic() - self.started), False
        python_state, numpy_state = random.getstate(), np.random.get_state()
        try:
            for state, action, first in islice(cycle(self.calls), REPEATED_CALLS):
                second = list(transitions(state, action) or ())
                if _chances(first) != _chances(second):
                    if len(first) <= 1 and len(second) <= 1:
                        raise InputError(
                            f"{name} samples: in state {state}, action {action} gave {show(first)} and then "
                            f"{show(second)}, so the table would hold one draw as if it were certain. List every "
                            "outcome with its probability, or write a simulator."
                        )
                    estimates = True
                if time.monotonic() > deadline:
                    break
        finally:  # so that a seeded program draws what it would have without this check
            random.setstate(python_state)
            np.random.set_state(numpy_state)
        if not estimates:
            return None
        return (
            f"{name} gives other outcomes each time that it is called, so its table is an estimate. Scores and their "
            "intervals leave out the estimate's error. List the exact probabilities, or draw more samples."
        )
