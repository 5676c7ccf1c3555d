"""Statistics, against scipy and statsmodels."""

import numpy as np
import pytest
from scipy import stats

import analysis
from analysis import ranking
from analysis.intervals import mean_interval
from tests.support.commands import run

PARAMETERS = {"algorithm": ["q_learning", "sarsa"], "alpha": [0.2, 0.5, 0.8], "epsilon": [0.05, 0.2]}
SWEEP = {"env": "CliffWalking-v1", "steps": None, "episodes": 100, "seeds": 40, "metric": "online_return"}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    return run(SWEEP | {"parameters": PARAMETERS, "confirm": {"top": 3}}, tmp_path_factory.mktemp("cliff"))


@pytest.mark.parametrize("seed", range(5))
def test_intervals_tests_and_holm(seed):
    multitest = pytest.importorskip("statsmodels.stats.multitest")
    values = np.random.default_rng(seed).normal(0.4, size=(7, 5 + 9 * seed))
    values[0, 2] = np.nan
    expected = stats.ttest_1samp(values, 0, axis=1, nan_policy="omit")
    assert np.array(mean_interval(values)[1:]) == pytest.approx(np.array(expected.confidence_interval()))
    assert ranking.paired_p_values(values) == pytest.approx(expected.pvalue)
    assert ranking.holm(expected.pvalue) == pytest.approx(multitest.multipletests(expected.pvalue, method="holm")[1])


def test_scores_with_no_spread_tie_only_if_equal():
    scores = np.array([[7.93] * 4, [7.9300005] * 4, [7.9] * 4], np.float32)
    assert ranking.tied_with_first(scores).tolist() == [True, False]


def test_interquartile_mean():
    values = np.random.default_rng(0).exponential(size=200)
    found = analysis.interquartile_mean([*values, np.nan])
    assert found.mean == pytest.approx(np.sort(values)[50:150].mean())
    expected = stats.bootstrap(
        (values,), lambda each, axis: stats.trim_mean(each, 0.25, axis), method="percentile", rng=1
    )
    assert found[1:] == pytest.approx(tuple(expected.confidence_interval), rel=0.02)


def assert_like(found, first, second, paired=True):
    """Against a bootstrap written out, to within its sampling error."""
    first, second, generator = np.asarray(first), np.asarray(second), np.random.default_rng(1)
    seeds = generator.integers(len(first), size=(2, 20_000, len(first)))
    differences = first[seeds[0]].mean(axis=1) - second[seeds[0 if paired else 1]].mean(axis=1)
    low, high = np.percentile(differences, [2.5, 97.5])
    assert found.mean == pytest.approx(first.mean() - second.mean())
    assert found[1:] == pytest.approx((low, high), abs=0.04 * (high - low))


def test_settings_are_compared_on_the_latest_seeds_that_they_share(results):
    first, second, *_, last = results.settings.setting
    for other, phase in ((second, "confirm"), (last, "search")):
        scores = results.scores(phase)
        assert_like(analysis.compare_settings(results, first[:6], other), scores.loc[first], scores.loc[other])


def test_algorithms_are_compared_by_whole_seeds(results):
    by_seed = results.scores().groupby(results.settings.set_index("setting").algorithm).mean()
    found = analysis.compare_settings(results, {"algorithm": "sarsa"}, {"algorithm": "q_learning"})
    assert_like(found, by_seed.loc["sarsa"], by_seed.loc["q_learning"])
    assert found.low > 0


@pytest.mark.parametrize("random_seed", [0, 1])
def test_sweeps_are_paired_only_where_their_streams_are(results, random_seed):
    other = run(SWEEP | {"random_seed": random_seed, "confirm": {"final_seeds": results.best["seeds"]}})
    finals = [each.scores("final").iloc[0] for each in (results, other)]
    assert_like(analysis.compare_sweeps(results, other), *finals, paired=random_seed == 0)


def test_importance_and_response(results):
    formulas = pytest.importorskip("statsmodels.formula.api")
    shares = {name: formulas.ols(f"online_return ~ C({name})", results.settings).fit().rsquared for name in PARAMETERS}
    assert analysis.importance(results).to_dict() == pytest.approx(shares)
    curve = analysis.response_curve(results, "alpha")
    assert curve["mean"].tolist() == pytest.approx(results.settings.groupby("alpha").online_return.mean().tolist())
    assert curve.settings.tolist() == [4, 4, 4]


def test_a_parameter_with_no_effect_has_no_importance():
    parameters = {"epsilon": {"min": 0, "max": 0.5}, "q_init": {"min": 0, "max": 1e-6}}
    found = analysis.importance(run(SWEEP | {"seeds": 2, "method": "random", "samples": 200, "parameters": parameters}))
    assert found["epsilon"] > 0.8 and found["q_init"] < 0.08


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda results: results.find(""), "matches 12 settings"),
        (lambda results: results.find({"alpha": 0.3}), "matches no setting"),
        (lambda results: results.scores(metric="score"), "unknown metric"),
        (lambda results: analysis.response_curve(results, "lr"), "unknown parameter"),
        (analysis.sensitivity, "several environments"),
    ],
)
def test_a_bad_question_is_named(results, ask, message):
    with pytest.raises(analysis.ResultsError, match=message):
        ask(results)
