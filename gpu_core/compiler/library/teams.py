"""Primitives for code that a team of threads runs together: a block on the GPU, and a team of one on the CPU.

Every member runs every line. They share the memory, the registers and the chunk, and each has its own variables.
"""

from typing import Any


def is_leader() -> bool:
    """Tell whether this is the team's first member."""
    return True


def shared_out(count: int, may_repeat: bool = False) -> range:
    """Return this member's part of range(count).

    If the last number `may_repeat`, all parts are equally long, which lets the members' loads overlap.
    """
    return range(count)


def sync() -> None:
    """Wait until every member has come here, and so has written what it writes before."""


def call(name: str, *numbers: Any) -> None:
    """Call a function of the same program, or one that is written by hand for each device. It returns nothing."""
