"""Going on where compiled code has run out of room for an integer or a list."""

from collections.abc import Callable
from typing import TypeVar

from gpu_core.environments.kinds import Environment, traits_of
from gpu_core.errors import InputError, retrying

Loaded = TypeVar("Loaded", bound=Environment)
Result = TypeVar("Result")


def with_more_room(env: Loaded, error: InputError) -> Loaded | None:
    """Return the environment compiled again so that it would not meet this error, or None if room is not the cause.

    It gives the same results, and has the same digest. Call this on the main thread, since it runs the user's Python.
    """
    return traits_of(env).learning.with_more_room(error)


def with_enough_room(env: Loaded, work: Callable[[Loaded], Result]) -> Result:
    """Do some work in an environment, and do it again from the start whenever it needs more room."""
    return retrying(env, work, with_more_room)
