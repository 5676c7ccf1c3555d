"""The errors that need no traceback."""

from collections.abc import Callable
from typing import TypeVar

Given = TypeVar("Given")
Result = TypeVar("Result")


class InputError(ValueError):
    """Something that the caller supplied is wrong. The message names it and says what is allowed.

    Example:
        >>> train("FrozenLake-v1", {"alpha": 2}, steps=100)
        Traceback (most recent call last):
        gpu_core.errors.InputError: alpha is 2, but must be a number from 0 to 1.
    """


class Disagreement(InputError):
    """An environment does what its table does not list, and so must be stepped.

    Attributes:
        has_masks: Whether it was seen to have action masks, which its first steps may not show.
    """

    def __init__(self, message: str, has_masks: bool = False) -> None:
        super().__init__(message)
        self.has_masks = has_masks


class DeviceError(RuntimeError):
    """The GPU is there, but cannot be used now."""


def retrying(
    given: Given, work: Callable[[Given], Result], mended: Callable[[Given, InputError], Given | None]
) -> Result:
    """Return work(given). After an InputError, work on what `mended` makes of the two, unless that is None."""
    while True:
        try:
            return work(given)
        except InputError as error:
            another = mended(given, error)
            if another is None:
                raise
        given = another
