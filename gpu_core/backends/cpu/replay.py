"""Experience replay, uniform or by proportional priority (Schaul et al., 2016)."""

from typing import Any, NamedTuple

import numpy as np
from numba import float32, int64

from gpu_core.agents.records import LARGEST_Q, LEAST_ERROR
from gpu_core.backends.cpu.compiler import inlined
from gpu_core.backends.cpu.schedules import power
from gpu_core.learners.exploration import GOLDEN
from gpu_core.validation import Array


class Replay(NamedTuple):
    """One agent's."""

    buffer: Array
    tree: Array  # empty for uniform replay
    batch: Array


@inlined
def scramble(word: int) -> int:
    """MurmurHash3's finaliser, which turns a counter into 32 random bits."""
    word &= 0xFFFFFFFF
    word = (word ^ word >> 16) * 0x85EBCA6B & 0xFFFFFFFF
    word = (word ^ word >> 13) * 0xC2B2AE35 & 0xFFFFFFFF
    return word ^ word >> 16


@inlined
def set_priority(tree: Array, slot: int, priority: float) -> None:
    node = len(tree) // 2 + slot
    tree[node] = priority
    while node > 1:
        node //= 2
        tree[node] = tree[2 * node] + tree[2 * node + 1]


@inlined
def store(replay: Replay, shared: Any, step: int, cell: int, outcome: int) -> None:
    slot = step % (len(replay.buffer) // 2)
    replay.buffer[2 * slot], replay.buffer[2 * slot + 1] = cell, outcome
    if len(replay.tree):
        set_priority(
            replay.tree, slot, max(float32(1), np.uint32(shared.priority_bits).view(np.float32))
        )  # the highest so far


@inlined
def find(tree: Array, mass: float) -> int:
    """The leaf at which the running sum of priorities passes `mass`. Rounding never leads to an empty slot."""
    node = 1
    while node < len(tree) // 2:
        node *= 2
        if mass >= tree[node] and tree[node + 1] > 0:
            mass -= tree[node]
            node += 1
    return node - len(tree) // 2


@inlined
def sample(replay: Replay, setting: Any, drawn: int, stored: int) -> None:
    """With replacement. Priorities are sampled once in each of as many equal stretches of their sum."""
    tree, size, least = replay.tree, len(replay.batch), float32(LARGEST_Q)
    prioritised = len(tree) > 0 and setting.priority_exponent > 0
    for item in range(size):
        own = scramble(int64(drawn) + item * GOLDEN)
        slot = own * min(stored, len(replay.buffer) // 2) >> 32
        if prioritised:
            slot = find(tree, (float32(item) + float32(own >> 8) * float32(2.0**-24)) / float32(size) * tree[1])
            least = min(least, tree[len(tree) // 2 + slot])
        each = replay.batch[item]
        each.slot, each.cell, each.outcome, each.weight = slot, replay.buffer[2 * slot], replay.buffer[2 * slot + 1], 1
    # Importance weights, scaled so that the batch's largest is 1.
    for item in range(size if prioritised else 0):
        each = replay.batch[item]
        each.weight = power(tree[len(tree) // 2 + each.slot] / least, -setting.importance_exponent)


@inlined
def reprioritise(replay: Replay, setting: Any, shared: Any) -> None:
    for item in range(len(replay.batch) if len(replay.tree) and setting.priority_exponent > 0 else 0):
        size = abs(replay.batch[item].error)
        priority = power((size if size < 1e20 else float32(1e20)) + float32(LEAST_ERROR), setting.priority_exponent)
        set_priority(replay.tree, replay.batch[item].slot, priority)
        shared.priority_bits = max(shared.priority_bits, np.float32(priority).view(np.uint32))
