"""Settings that break a constraint rank below those that keep all, in each phase of a search."""

import numpy as np
import pytest

from analysis.constraint_sentences import keeping_words
from analysis.statistics import violations
from sweeps.search.phases import search
from sweeps.spec.plan import make_plan

pytestmark = pytest.mark.quick

ALPHAS = [round(0.1 * step, 1) for step in range(1, 10)]


def winner_of(length_in, **changes):
    """A higher alpha scores more. `length_in` gives the constrained metric, from the phase and the alphas."""
    sweep = {"env": "FrozenLake-v1", "steps": 1, "seeds": 16, "parameters": {"alpha": ALPHAS}}
    sweep |= {"constraints": {"episode_length": {"max": 0.55}}, "confirm": {"top": 2, "seeds": 4, "final_seeds": 4}}
    plan = make_plan(sweep | changes)

    def evaluate(request, names):
        alphas = np.repeat(request.settings.columns["alpha"][:, None], request.seeds, axis=1)
        agents = dict.fromkeys(names, alphas) | {"flags": np.zeros(alphas.shape, np.uint8)}
        return [agents | {"episode_length": length_in(request.phase, alphas)}]

    searched = search(plan.sweep, plan.settings, ["simulated"], evaluate)
    return searched.best["parameters"]["alpha"], searched.ranked.columns["alpha"].tolist()


@pytest.mark.parametrize("changes", [{}, {"confirm": False}, {"halving": "seeds"}, {"group_by": "gamma"}])
def test_the_best_that_keeps_them_wins_and_the_rest_follow_by_their_violations(changes):
    winner, ranked = winner_of(lambda phase, alphas: alphas, **changes)
    assert winner == 0.5 and ranked == [0.5, 0.4, 0.3, 0.2, 0.1, 0.6, 0.7, 0.8, 0.9]


def test_finalists_that_kept_them_only_by_luck_give_way_to_the_next():
    winner, _ = winner_of(lambda phase, alphas: alphas - 0.4 * (phase == "search"))
    assert winner == 0.5


def test_where_all_break_them_on_fresh_seeds_the_least_violation_of_those_tried_wins():
    winner, _ = winner_of(lambda phase, alphas: alphas + 0.5 * (phase != "search"))
    assert winner == 0.1


def test_the_final_seeds_only_measure():
    winner, _ = winner_of(lambda phase, alphas: alphas + (phase == "final"))
    assert winner == 0.5


def test_violations_are_shares_of_their_limits_and_allow_for_float32():
    constraints = {"served": {"min": 0.9}, "lost": {"min": 0, "max": 10}}
    means = {"served": np.float32([0.9, 0.45, 0.9, np.nan]), "lost": np.array([10, 15, -2, 0])}
    assert violations(constraints, means).tolist() == pytest.approx([0, 1, 2, np.inf])


@pytest.mark.parametrize(
    ("mean", "verb"), [(0.95, "surely keeps"), (0.905, "keeps, but not"), (0.895, "breaks, but not"), (0.8, "breaks s")]
)
def test_the_verdict_says_how_surely(mean, verb):
    measured = {"served": {"mean": mean, "low": mean - 0.01, "high": mean + 0.01}}
    assert keeping_words({"served": {"min": 0.9}}, measured).startswith(verb)
