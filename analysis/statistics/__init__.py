"""Intervals, ranking, comparisons, and the effects of hyperparameters."""
