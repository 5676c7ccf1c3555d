"""A closure that a simulator holds in an attribute keeps its source in every copy."""

import pytest

from gpu_core import InputError, load_environment
from gpu_core.environments.simulators.stepping import at_random, play
from tests.support.simulators import Walk


def scaled_by(factor):
    def pay():
        return 3.0 * factor

    return pay


class Scaled(Walk):
    def __init__(self, factor=2.0):
        self.pay = scaled_by(factor)


class HoldsItself(Walk):
    def __init__(self):
        def pay():
            return 0.5 * self.at

        self.pay = pay


class Counts(Walk):
    def __init__(self):
        calls = 0

        def pay():
            nonlocal calls
            calls += 1
            return float(calls % 2)

        self.pay = pay


class Divides(Walk):
    def __init__(self):
        zero = 0

        def pay():
            return 1 / zero

        self.pay = pay


@pytest.mark.parametrize("kind", [Scaled, HoldsItself])
def test_a_closure_in_an_attribute_is_compiled(kind):
    simulator = load_environment(kind)
    assert (simulator.kind, simulator.why_stepped) == ("compiled", None)


@pytest.mark.parametrize("is_compiled", [True, False])
def test_a_closures_variables_are_in_the_digest(is_compiled):
    def digest(factor):
        return load_environment({"python": Scaled, "kwargs": {"factor": factor}, "compile": is_compiled}).digest

    assert digest(2.0) == digest(2.0) != digest(4.0)


def test_a_closure_that_changes_its_variable_is_stepped_for_that_reason_and_each_copy_has_its_own():
    simulator = load_environment(Counts)
    assert simulator.kind == "python"
    assert "cannot share a variable" in simulator.why_stepped
    for _ in range(2):
        [episode] = play(simulator, at_random(simulator.actions), horizon=1, steps=1)
        assert episode.rewards.tolist() == [1.0]


def test_an_exception_in_a_closure_shows_its_line():
    with pytest.raises(InputError, match="return 1 / zero"):
        load_environment(Divides)
