"""The policy that is saved is not one that was only lucky."""

import numpy as np
import pytest

from gpu_core.environments.simulators.rules.tuning import Objective, unconstrained
from sweeps.environments.simulator_policies import race

pytestmark = pytest.mark.quick


def test_a_reckless_agent_whose_losses_come_late_does_not_win():
    met = set()

    def score(q_tables, trials):
        """Agent 0 gains 1 in most trials, and loses 50 in every tenth. Any other gets a sure 0.01 × its number."""
        agents = q_tables[:, 0]
        met.update(trials)
        return {"greedy_return": np.where(agents == 0, np.where(np.array(trials) % 10 == 9, -50, 1), 0.01 * agents)}

    agents = np.arange(64.0)[:, None]
    assert race(score, agents, repeats=5, rounds=1, violations=unconstrained)[0] == 0
    best, used = race(score, agents, repeats=2, rounds=6, violations=unconstrained)
    assert (best, met) == (63, set(range(used)))


def test_the_metric_that_ranks_chooses_within_the_constraints_and_return_breaks_a_tie():
    def score(q_tables, trials):
        return {"greedy_return": q_tables[:, 0], "info_lost": q_tables[:, 1]}

    def below_zero(means):
        return np.maximum(0, -means["greedy_return"])

    agents = np.array([[9.0, 5], [-1, 0], [1, 2], [2, 2], [3, 7]])
    assert race(score, agents, 1, 3, below_zero, Objective("info_lost", more_is_better=False))[0] == 3
    assert race(score, agents, 1, 3, below_zero, Objective("info_lost"))[0] == 4
