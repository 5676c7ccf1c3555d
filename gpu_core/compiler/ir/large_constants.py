"""Constant arrays that are too large to print. Generated code only names one, and whatever loads the code supplies it.

A name is a hash of the numbers, so code that is cached by its text is still right. A process knows the arrays of every
buffer that it has made or unpickled.
"""

import hashlib
import re

import numpy as np

MOST_PRINTED = 2**16  # numbers. NVRTC takes about five seconds for each million
NAME = re.compile(r"large_constant_[0-9a-f]{32}")

_arrays: dict[str, np.ndarray] = {}  # kept for good, as the code that reads them is


def name_for(data: np.ndarray) -> str:
    """Return the name of a contiguous array."""
    digest = hashlib.sha256(data.dtype.str.encode())
    digest.update(data.data)
    return f"large_constant_{digest.hexdigest()[:32]}"


def keep(name: str, data: np.ndarray) -> np.ndarray:
    """Make an array known by its name, and return the one copy of it that is kept."""
    return _arrays.setdefault(name, data)


def named_in(source: str) -> dict[str, np.ndarray]:
    """Return the arrays that some generated code names."""
    return {name: _arrays[name] for name in NAME.findall(source)}
