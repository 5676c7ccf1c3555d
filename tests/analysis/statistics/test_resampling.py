"""The statistics of Agarwal et al., against plain loops and against what rliable 1.2.0 gave."""

import numpy as np
import pytest

from analysis.statistics import resampling
from analysis.statistics.resampling import AGGREGATES, bootstrap, estimate

pytestmark = pytest.mark.quick


def independent_scores(seeds, shift):
    """Scores in five environments, rounded so that some tie. RandomState's stream never changes."""
    noise = np.random.RandomState(seeds + round(100 * shift)).standard_normal((seeds, 5))
    return np.round(shift + np.array([0.1, 0.5, 0.6, 0.7, 1.0]) + 0.3 * noise, 1)


def plain_aggregates(scores):
    values = sorted(scores.flat)
    middle = values[len(values) // 4 : len(values) - len(values) // 4]
    return {
        "median": np.median([np.mean(column) for column in scores.T]),
        "iqm": sum(middle) / len(middle),
        "mean": sum(values) / len(values),
        "optimality_gap": sum(1 - min(value, 1) for value in values) / len(values),
    }


def plain_improvement(first, second):
    wins = []
    for own, rivals in zip(first.T, second.T, strict=True):
        wins += [(score > rival) + (score == rival) / 2 for score in own for rival in rivals]
    return sum(wins) / len(wins)


@pytest.mark.parametrize("shape", [(2, 1), (3, 1), (2, 2), (7, 3), (2, 300), (41, 5)])
def test_each_resample_is_that_of_its_seeds_scores(shape):
    generator = np.random.default_rng(0)
    first, second = generator.normal(0.7, 0.5, (2, *shape)).round(1)
    counts = generator.multinomial(shape[0], [1 / shape[0]] * shape[0], 8)
    found = {name: statistic(first)(counts.astype(float)) for name, statistic in AGGREGATES.items()}
    shares = resampling.shares_above(first, np.array([0.5, 1.0]))(counts)
    chances = resampling.improvement(first, second)(counts)
    for row, drawn in enumerate(counts):
        own, rivals = first.repeat(drawn, axis=0), second.repeat(drawn, axis=0)
        assert {name: values[row] for name, values in found.items()} == pytest.approx(plain_aggregates(own))
        assert shares[row].tolist() == pytest.approx([np.mean(own > 0.5), np.mean(own > 1)])
        assert chances[row] == pytest.approx(plain_improvement(own, rivals))


def test_a_huge_outlier_costs_the_interquartile_mean_no_digits():
    scores = independent_scores(40, 0)
    scores[0, 0] = -1e30
    assert estimate(resampling.interquartile_mean(scores), 40) == pytest.approx(plain_aggregates(scores)["iqm"])


# By seeds: the estimate and the interval of the median, IQM, mean, optimality gap, share above 0.7 and improvement.
RLIABLE = {
    101: [
        (0.6504950495, 0.5921, 0.7069),
        (0.647826087, 0.6174, 0.6763),
        (0.6283168317, 0.6014, 0.6545),
        (0.4114851485, 0.3889, 0.4349),
        (0.396039604, 0.3604, 0.4317),
        (0.5346632683, 0.4994, 0.5696),
    ],
    600: [
        (0.6701666667, 0.6457, 0.6942),
        (0.6386666667, 0.6264, 0.6501),
        (0.6306, 0.6196, 0.6413),
        (0.4104, 0.4011, 0.4197),
        (0.3916666667, 0.3767, 0.4067),
        (0.5582327778, 0.5445, 0.5724),
    ],
}


@pytest.mark.parametrize("seeds", RLIABLE)
def test_independent_scores_get_rliables_estimates_and_intervals(seeds):
    first, second = independent_scores(seeds, 0.05), independent_scores(seeds, 0)
    statistics = [statistic(first) for statistic in AGGREGATES.values()]
    statistics += [resampling.shares_above(first, np.array([0.7])), resampling.improvement(first, second)]
    for found, (expected, low, high) in zip(bootstrap(statistics, seeds), RLIABLE[seeds], strict=True):
        assert found.mean == pytest.approx(expected, abs=1e-9)
        assert np.ravel(found[1:]) == pytest.approx([low, high], abs=0.12 * (high - low))


def test_scores_that_share_their_seeds_luck_are_no_more_evidence_than_one():
    scores = independent_scores(40, 0)[:, :1]
    alone, copied = bootstrap([resampling.mean(scores), resampling.mean(np.tile(scores, 9))], 40)
    assert copied == pytest.approx(alone)
    assert bootstrap([resampling.improvement(scores, scores)], 40) == [(0.5, 0.5, 0.5)]


def test_the_linear_term_gives_the_interval_of_every_pair(monkeypatch):
    seeds = resampling.MOST_PAIRED_SEEDS + 1
    first = independent_scores(seeds, 0.05)
    second = (first + independent_scores(seeds, 0)) / 2
    linear = resampling.improvement(first, second)
    monkeypatch.setattr(resampling, "MOST_PAIRED_SEEDS", seeds)
    quick, whole = bootstrap([linear, resampling.improvement(first, second)], seeds)
    assert quick.mean == pytest.approx(whole.mean)
    assert quick == pytest.approx(whole, abs=0.02 * (whole.high - whole.low))
