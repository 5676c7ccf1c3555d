"""Intervals, ranking, comparisons, and the effects of hyperparameters. The names here are what a search needs."""

from analysis.statistics.constraints import Constraints, violations
from analysis.statistics.intervals import ROUNDING, Estimate, Interval, defined_mean, mean_interval
from analysis.statistics.ranking import (
    BREAKS_CONSTRAINT,
    HAS_DIVERGED,
    References,
    Scale,
    combine,
    faults_of,
    order_settings,
    settle_ties,
    tied_with_first,
)

__all__ = [
    "BREAKS_CONSTRAINT",
    "HAS_DIVERGED",
    "ROUNDING",
    "Constraints",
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
    "violations",
]
