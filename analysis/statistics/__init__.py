"""Intervals, ranking, comparisons, and the effects of hyperparameters. The names here are what a search needs."""

from analysis.statistics.intervals import Estimate, Interval, defined_mean, mean_interval
from analysis.statistics.ranking import (
    HAS_DIVERGED,
    ROUNDING,
    References,
    Scale,
    combine,
    faults_of,
    order_settings,
    settle_ties,
    tied_with_first,
)

__all__ = [
    "HAS_DIVERGED",
    "ROUNDING",
    "Estimate",
    "Interval",
    "References",
    "Scale",
    "combine",
    "defined_mean",
    "faults_of",
    "mean_interval",
    "order_settings",
    "settle_ties",
    "tied_with_first",
]
