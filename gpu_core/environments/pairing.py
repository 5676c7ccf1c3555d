"""Making one environment fit to score the agents that are trained in another."""

from typing import TypeVar

from gpu_core.environments.kinds import Environment, traits_of
from gpu_core.errors import InputError

Loaded = TypeVar("Loaded", bound=Environment)


def as_seen_from(trained: Environment, other: Loaded) -> Loaded:
    """Return `other` with the bounds, or the numbers of states, that agents have in `trained`.

    Raises InputError, whose words follow the name of `other`, where their policies would mean nothing in it.
    """
    _refuse_other_kind(trained, other)
    return traits_of(trained).pairing.as_seen(other)


def refuse_other_spaces(trained: Environment, other: Environment) -> None:
    """Refuse in the same way any difference in what an agent observes, bounds included."""
    _refuse_other_kind(trained, other)
    traits_of(trained).pairing.refuse_other_spaces(other)


def _refuse_other_kind(trained: Environment, other: Environment) -> None:
    if type(trained) is not type(other):
        raise InputError(f"is {traits_of(other).part.noun}, and agents train in {traits_of(trained).part.noun}.")
