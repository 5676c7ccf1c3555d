"""Statistics, against scipy and statsmodels."""

import numpy as np
import pytest
from scipy import stats

import analysis
from analysis.statistics import ranking
from analysis.statistics.intervals import mean_interval
from analysis.verdict import leaderboard_cells, verdict
from analysis.wording import interval, parameter_value
from tests.support.commands import run

pytestmark = pytest.mark.quick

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


def test_sweeps_with_unequal_seeds_differ_by_their_headlines(results):
    other = run(SWEEP | {"confirm": {"final_seeds": 5}})
    found, headlines = analysis.compare_sweeps(results, other), results.best["mean"] - other.best["mean"]
    assert found.low < found.mean == pytest.approx(headlines) and found.mean < found.high


def test_scores_that_do_not_compare_are_refused(results):
    easy, hard = (run({"target": target, "metric": "steps_to_target"}, str(target)) for target in (0.05, 0.5))
    with pytest.raises(analysis.ResultsError, match="differ in their target"):
        analysis.compare_sweeps(easy, hard)
    assert analysis.compare_sweeps(easy, hard, metric="episodes").mean == pytest.approx(
        easy.scores(metric="episodes").loc[easy.best["setting"]].mean()
        - hard.scores(metric="episodes").loc[hard.best["setting"]].mean()
    )
    with pytest.raises(analysis.ResultsError, match="differ in their table"):
        analysis.compare_sweeps(results, easy)


def test_importance_and_response(results):
    formulas = pytest.importorskip("statsmodels.formula.api")
    shares = {name: formulas.ols(f"online_return ~ C({name})", results.settings).fit().rsquared for name in PARAMETERS}
    assert analysis.importance(results).to_dict() == pytest.approx(shares)
    curve = analysis.response_curve(results, "alpha")
    assert curve["mean"].tolist() == pytest.approx(results.settings.groupby("alpha").online_return.mean().tolist())
    assert curve.settings.tolist() == [4, 4, 4]


@pytest.mark.parametrize(("samples", "least", "most"), [(200, 0.8, 0.08), (12, 0.6, 0.3)])
def test_a_parameter_with_no_effect_has_no_importance(samples, least, most):
    parameters = {"epsilon": {"min": 0, "max": 0.5}, "q_init": {"min": 0, "max": 1e-6}}
    sampled = {"seeds": 2, "method": "random", "samples": samples, "parameters": parameters}
    found = analysis.importance(run(SWEEP | sampled))
    assert found["epsilon"] > least and found["q_init"] < most


def test_listed_values_are_not_merged_in_a_small_sample():
    parameters = {"alpha": {"min": 0.3, "max": 0.31}, "gamma": [0, 0.9, 0.95, 0.99]}
    results = run({"method": "random", "samples": 7, "seeds": 32, "steps": 5000, "parameters": parameters})
    assert analysis.importance(results)["gamma"] > 0.9


def test_a_parameter_gets_no_credit_for_the_algorithm_that_uses_it():
    parameters = {"algorithm": ["q_learning", "dyna_q"], "planning_steps": [20, 21], "alpha": [0.3, 0.5]}
    found = analysis.importance(run(SWEEP | {"episodes": 20, "parameters": parameters}))
    assert found["algorithm"] > 0.8 and found["planning_steps"] < 0.05


def test_the_mean_of_the_agents_that_have_a_score_is_nobodys_best():
    # In so few steps, some agents finish no episode.
    parameters = {"alpha": [0.1, 0.5], "epsilon": [0.05, 0.3, 1], "tie_break": "first"}
    results = run({"steps": 30, "seeds": 16, "metric": "episode_length", "curve_points": 2, "parameters": parameters})
    assert results.settings.episode_length.min() < results.best["mean"]
    assert analysis.response_curve(results, "alpha").best.tolist() == pytest.approx([results.best["mean"]] * 2)
    assert analysis.response_curve(results, "epsilon").settings.tolist() == [0, 2, 0]


@pytest.mark.parametrize(
    ("value", "shown"),
    [(0.999999, "0.999999"), (0.9996, "0.9996"), (0.99987654321, "0.999877"), (0.1234567, "0.123"), (0.1255, "0.1255")],
)
def test_a_parameter_is_never_rounded_to_another_meaning(value, shown):
    assert parameter_value(value) == shown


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


def test_the_best_in_one_environment_is_that_environments_and_says_which_seeds_it_used():
    parameters = {"algorithm": ["q_learning", "sarsa"], "epsilon": [0.02, 0.3, 1]}
    envs = ["FrozenLake-v1", {"id": "CliffWalking-v1", "time_limit": 50}]
    both = run({"env": envs, "metric": "online_return", "parameters": parameters})
    sides, differs = ({"algorithm": "sarsa"}, {"algorithm": "q_learning"}), False
    for env in both.environments:
        table = both.setting_scores(env).groupby("algorithm")["mean"]
        with pytest.warns(UserWarning, match="search seeds that chose them"):
            found = analysis.compare_settings(both, *sides, best=True, env=env)
        assert found.mean == pytest.approx(table.max()["sarsa"] - table.max()["q_learning"])
        differs |= not table.max().equals(table.first())
    assert differs


def test_curves_are_all_from_one_phase_which_the_title_names(results):
    figure = analysis.plot_curves(results, "online")
    featured = results.settings.drop_duplicates("algorithm").setting
    phase = "confirm" if set(featured) <= set(results.scores("confirm").index) else "search"
    curves = results.curves.query("phase == @phase and curve == 'online'").set_index("setting")["mean"]
    assert f"{phase} seeds" in figure.layout.title.text
    for trace, setting in zip(figure.data[1::2], featured, strict=False):
        assert trace.y == pytest.approx(curves[setting], rel=1e-5)


def test_only_the_final_policy_is_set_against_the_optimum():
    speed = run({"metric": "mean_greedy_return"})
    final = speed.settings.greedy_return[0]
    assert (
        f"final greedy policy returns {final:.4g}; the best possible return is 0.7442"
        in dict(verdict(speed))["Optimum"]
    )


def test_seeds_that_all_score_alike_give_no_interval():
    alike = run({"env": "CliffWalking-v1", "steps": 20_000, "seeds": 16, "parameters": {"alpha": 1, "gamma": 1}})
    assert "-13 (all seeds scored alike)" in dict(verdict(alike))["Winner"]
    assert leaderboard_cells(alike, 1)[1][0][-1] == "all seeds alike"
    assert interval(0.738501, 0.738502) == "0.738501 to 0.738502"
