"""Telling a transition function that lists its outcomes from one that draws them."""

import time
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from itertools import cycle, islice
from typing import Any, NamedTuple

from gpu_core.environments.seeding import GLOBAL_GENERATORS, keeping_states
from gpu_core.errors import InputError
from gpu_core.validation import show

REPEATED_CALLS = 2000
LEAST_SECONDS = 1.0  # that the repeated calls may take


class Call(NamedTuple):
    """What a transition function was given, and what it listed."""

    state: Hashable
    action: Hashable
    outcomes: list[Any]


def _chances(outcomes: Iterable[Any]) -> dict[Hashable, float]:
    """Return each outcome's probability, in a form that ignores their order and the last digits of their numbers."""
    chances: dict[Hashable, float] = defaultdict(float)
    for probability, next_state, reward, terminated in outcomes:
        if probability > 0:
            rewards = reward if isinstance(reward, tuple) else [reward]  # a game has one for each player
            paid = tuple(f"{float(amount) + 0.0:.10g}" for amount in rewards)
            destination = None if terminated else next_state
            chances[destination, paid] += float(probability)
    return {outcome: round(chance, 10) for outcome, chance in chances.items()}


class CallLog:
    """An even spread of the calls that built a table, to make again once it is built."""

    def __init__(self) -> None:
        self.calls: list[Call] = []
        self.made = 0
        self.stride = 1  # one call in so many is kept
        self.started = time.monotonic()

    def add(self, state: Hashable, action: Hashable, outcomes: list[Any]) -> None:
        """Note a call. When the log is full, every second one is dropped."""
        if self.made % self.stride == 0:
            # The function may change its own lists later.
            copied = [tuple(outcome) if isinstance(outcome, list) else outcome for outcome in outcomes]
            self.calls.append(Call(state, action, copied))
        self.made += 1
        if len(self.calls) == REPEATED_CALLS:
            self.calls = self.calls[::2]
            self.stride *= 2

    def check_repeats(self, name: str, transitions: Callable[[Any, Any], Iterable[Any] | None]) -> str | None:
        """Refuse a function that draws one outcome. Return a warning for one that estimates several."""
        # A slow function gets as long again as the table took.
        now = time.monotonic()
        deadline = now + max(LEAST_SECONDS, now - self.started)
        is_estimate = False
        with keeping_states(GLOBAL_GENERATORS):  # so that a seeded program draws what it would have without this check
            for state, action, first in islice(cycle(self.calls), REPEATED_CALLS):
                second = list(transitions(state, action) or ())
                if _chances(first) != _chances(second):
                    if len(first) <= 1 and len(second) <= 1:
                        raise InputError(
                            f"{name} samples: in state {state}, action {action} gave {show(first)} and then "
                            f"{show(second)}, so the table would hold one draw as if it were certain. List every "
                            "outcome with its probability, or write a simulator."
                        )
                    is_estimate = True
                if time.monotonic() > deadline:
                    break
        if not is_estimate:
            return None
        return (
            f"{name} gives other outcomes each time that it is called, so its table is an estimate. Scores and their "
            "intervals leave out the estimate's error. List the exact probabilities, or draw more samples."
        )
