"""A reward that is not one number is refused, with what it was."""

from decimal import Decimal

import numpy as np
import pytest
from gymnasium import spaces

from gpu_core import InputError, evaluate, load_environment, train


class Walk:
    """It pays 1 a step, and what `odd` gives once it has taken so many."""

    action_space, observation_space = spaces.Discrete(2), spaces.Discrete(1)

    def __init__(self, after):
        self.after = after
        self.taken = 0

    def reset(self):
        return 0

    def step(self, action):
        self.taken += 1
        return 0, self.odd() if self.taken > self.after else 1.0, False


class Nothing(Walk):
    def odd(self):
        pass


class Text(Walk):
    def odd(self):
        return "1.5"


class Listed(Walk):
    def odd(self):
        return [1.0]


class Several(Walk):
    def odd(self):
        return np.array([1.0, self.taken])


WRONG = {Nothing: "None", Text: "the text '1.5'", Listed: "(a|the) list", Several: "an array of 2 numbers"}


def walk(kind, after, compiles):
    return {"python": kind, "kwargs": {"after": after}, "time_limit": 10, "compile": compiles}


@pytest.mark.parametrize("kind", WRONG)
@pytest.mark.parametrize(("after", "compiles"), [(0, "auto"), (1000, "auto"), (30_000, True), (6000, False)])
def test_it_is_refused_whenever_it_first_comes(kind, after, compiles):
    """At the first look, in the check, and in training that is compiled or stepped."""
    with pytest.raises(InputError, match=f"step's reward must be one number, and it was {WRONG[kind]}"):
        train(walk(kind, after, compiles), steps=after + 1, seeds=1, eval_points=1)


def test_a_class_with_a_table_is_told_the_same():
    class Tabled(Nothing):
        P = {0: {action: [(1.0, 0, 1.0, False)] for action in range(2)}}  # noqa: RUF012

    with pytest.raises(InputError, match="step's reward must be one number, and it was None"):
        load_environment(Tabled(5))


@pytest.mark.parametrize("reward", [np.array([[2.0]]), np.float32(2), Decimal(2), 2])
def test_any_one_number_will_do(reward):
    class Paying(Walk):
        def odd(self):
            return reward

    assert evaluate(walk(Paying, 0, False), lambda seen: 0, eval_horizon=10) == 20
