"""Sparing a translation two costs of CPython's own, which come of deep recursion and of making many objects."""

import gc
from collections.abc import Callable
from typing import TypeVar

FRAME_WORDS = 2**16  # over half of the block that CPython maps for it, whose size is a power of two

Result = TypeVar("Result")


def _call_in_large_frame(work: Callable[[], Result]) -> Result:
    """Call the work with room for all its frames.

    CPython keeps frames in blocks of 16 KiB. It maps a block for each call that passes the end of one, and unmaps it as
    that call returns, which the translator's recursion does thousands of times in a round. A frame that is too large
    for such a block gets a larger one, and the frames that follow use the rest of it.
    """
    return work()


_call_in_large_frame.__code__ = _call_in_large_frame.__code__.replace(co_stacksize=FRAME_WORDS)


def run_quickly(work: Callable[[], Result]) -> Result:
    """Return what the work does. Cycles are collected only afterwards, since most of what it makes lasts until then."""
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        return _call_in_large_frame(work)
    finally:
        if was_collecting:
            gc.enable()
