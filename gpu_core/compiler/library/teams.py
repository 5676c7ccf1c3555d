"""For code that a team of threads runs for one agent: a block on the GPU, and a team of one on the CPU.

Every member runs every line. They share the agent's memory, registers and chunk, and each has its own variables.
"""

from typing import Any


def is_leader() -> bool:
    """True for one member."""
    return True


def shared_out(count: int, may_repeat: bool = False) -> range:
    """This member's part of range(count). If the last number `may_repeat`, all parts are as long, and loads overlap."""
    return range(count)


def sync() -> None:
    """Wait until every member has come here, and so has written what it writes before."""


def call(name: str, *numbers: Any) -> None:
    """Call a function of the same program, or one that each core writes by hand. It returns nothing."""
