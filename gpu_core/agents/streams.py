"""Where each random stream begins. NumPy runs these functions on arrays, and compiled code calls them too."""

from typing import Any

import numpy as np

from gpu_core.compiler.library.random import MULTIPLIER
from gpu_core.protocol import PHASES
from gpu_core.validation import Array

GAMMA = 0x9E3779B97F4A7C15  # SplitMix64's increment


def _finalise(words: Any) -> Any:
    words = (words ^ (words >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    words = (words ^ (words >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return words ^ (words >> np.uint64(31))


def mix(words: Any) -> Any:
    """Apply SplitMix64's output function: a bijection of uint64 in which every bit affects every other."""
    return _finalise(words + np.uint64(GAMMA))


def generator_states(words: Any) -> Any:
    """Turn any uint64 into a state of the generator, which stands still at 0 and at its modulus."""
    return mix(words) % np.uint64((MULTIPLIER << 32) - 2) + np.uint64(1)


def stream_starts(random_seed: int, phase: str, seeds: range) -> Array:
    """Return a generator state for each seed. Settings play no part, so they all meet the same luck."""
    key = mix(mix(np.array([random_seed], np.uint64)) + np.uint64(PHASES.names.index(phase)))
    return generator_states(key + np.asarray(seeds, np.uint64))


def stream_for(key: Any, number: int) -> Any:
    """Return the generator state of one of a seed's scored episodes, or of one of its network's first weights."""
    return _finalise(key + np.uint64(number + 1) * GAMMA) >> 1 | 1
