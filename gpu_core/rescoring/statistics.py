"""Parting the statistics of normalised observations from the Q-tables with which they travel."""

from dataclasses import replace

from gpu_core.environments.kinds import Environment, traits_of
from gpu_core.training_result import Training


def with_statistics_apart(trained: Training, env: Environment) -> Training:
    """Return the result as a user gets it. Until then an agent's statistics are further rows of its Q-table."""
    if trained.q is None:
        return trained
    q, statistics = traits_of(env).learning.split_statistics(trained.q)
    if statistics.size == 0:
        return trained
    return replace(trained, q=q, statistics=statistics)
