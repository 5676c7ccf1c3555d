"""Where each seed's random stream begins."""

import numpy as np

from gpu_core.compiler.library.random import MULTIPLIER
from gpu_core.protocol import PHASES
from gpu_core.validation import Array


def mix(words: Array) -> Array:
    """SplitMix64's output function: a bijection of uint64 in which every bit affects every other."""
    words = words + np.uint64(0x9E3779B97F4A7C15)
    words = (words ^ (words >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    words = (words ^ (words >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return words ^ (words >> np.uint64(31))


def stream_starts(random_seed: int, phase: str, seeds: range) -> Array:
    """A generator state for each seed. Settings play no part, so they all meet the same luck."""
    key = mix(mix(np.array([random_seed], np.uint64)) + np.uint64(PHASES.names.index(phase)))
    return generator_states(key + np.asarray(seeds, np.uint64))


def generator_states(words: Array) -> Array:
    # The generator stands still at 0 and at its modulus.
    return mix(words) % np.uint64((MULTIPLIER << 32) - 2) + np.uint64(1)
