"""Putting settings in order."""

import numpy as np

from analysis.intervals import Array, defined_mean


def order_settings(scores: Array, speeds: Array) -> Array:
    """Best first, by the mean of `scores` [setting, seed], then by speed. One with an undefined agent goes below."""
    return np.lexsort((-speeds, -defined_mean(scores), np.isnan(scores).any(axis=1)))
