"""Telling the user's frames on Python's stack from ours."""

import inspect
from collections.abc import Iterator
from types import FrameType

# Beside our own package, those that our code calls or is called through.
NOT_USERS = ("gpu_core", "numpy", "fractions", "numbers", "abc", "functools", "contextlib")
STEP_MODULE = "gpu_core.agents.loop"


def is_users_frame(frame: FrameType) -> bool:
    package = frame.f_globals.get("__name__", "").partition(".")[0]
    return package not in NOT_USERS and not frame.f_code.co_filename.startswith("<frozen")


def callers_in_step() -> Iterator[FrameType]:
    """The frames from the caller's own outward, as far as the agent's step."""
    frame = inspect.currentframe()
    while frame and (frame := frame.f_back) and frame.f_globals.get("__name__") != STEP_MODULE:
        yield frame
