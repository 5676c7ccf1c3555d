"""The sizes that a GPU imposes."""

from typing import NamedTuple

WARP = 32


class Limits(NamedTuple):
    """What the device says of itself."""

    architecture: int  # 90 for compute capability 9.0
    multiprocessors: int
    shared_bytes_per_block: int
    threads_per_block: int


def whole_warps(threads: int) -> int:
    return -(-threads // WARP) * WARP
