"""Search methods, halving, confirmation and several environments."""

import numpy as np
import pytest
from scipy import stats
from scipy.stats import qmc

import analysis
import gpu_core
from analysis.verdict import verdict
from benchmarks.coverage import simulate
from gpu_core.metrics import DIVERGED
from sweeps.search.phases import search
from sweeps.spec.plan import make_plan
from tests.support.commands import SMALL, assert_same_results, run

RANGES = {"alpha": {"min": 0, "max": 1}, "epsilon": {"min": 0, "max": 1}}


def plan_of(**changes):
    return make_plan(SMALL | changes)


@pytest.mark.parametrize("settings", [10, 1000])
def test_the_headlines_interval_covers_the_truth(settings):
    covered, headline_error, search_error = simulate(settings, 200)
    assert covered >= 0.92 and abs(headline_error) < 0.001
    assert search_error > 0.01 or settings == 10, "among many settings, the best search score is partly luck"


def test_the_headline_is_the_score_on_fresh_seeds():
    parameters = {"alpha": {"min": 0.2, "max": 1, "count": 12}, "epsilon": {"min": 0.1, "max": 1, "count": 8}}
    results = run({"seeds": 1, "steps": 20_000, "parameters": parameters, "confirm": True})
    best, final = results.best, results.agents.query("phase == 'final'")
    assert set(final.setting) == {best["setting"]} == {results.settings.setting[0]}
    interval = stats.t.interval(0.95, 127, final.greedy_return.mean(), stats.sem(final.greedy_return))
    assert (best["mean"], best["low"], best["high"]) == pytest.approx((final.greedy_return.mean(), *interval))
    truth = gpu_core.train(
        "FrozenLake-v1", best["parameters"], seeds=2048, steps=20_000, random_seed=7
    ).greedy_return.mean()
    assert abs(best["mean"] - truth) < best["high"] - best["low"] < results.settings.greedy_return.max() - truth

    confirm = results.scores("confirm")
    assert confirm.shape == (16, 32) and confirm.mean(axis=1).idxmax() == best["setting"]
    others = confirm.drop(best["setting"])
    multitest = pytest.importorskip("statsmodels.stats.multitest")
    told_apart = multitest.multipletests(
        stats.ttest_rel(others, confirm.loc[[best["setting"]]], axis=1).pvalue, method="holm"
    )[0]
    assert set(results.summary["ties"]) == set(others.index[~told_apart])


@pytest.mark.parametrize(
    ("samples", "confirm", "expected"),
    [
        (1000, True, (16, 256, 4096)),
        (128, True, (16, 128, 2048)),
        (2, True, (2, 32, 128)),
        (1, True, (1, 0, 128)),
        (128, {"seeds": 200, "top": 10}, (10, 200, 2096)),
        (2, {"final_seeds": 5000}, (2, 32, 5000)),
    ],
)
def test_confirmation_shrinks_to_the_cost_of_the_search(samples, confirm, expected):
    assert (
        plan_of(method="random", samples=samples, seeds=32, parameters=RANGES, confirm=confirm).confirmation[:3]
        == expected
    )


def test_where_many_reach_the_optimum_the_fastest_wins():
    parameters = {"alpha": [0.3, 1, 0.5], "gamma": 1}
    results = run({"env": "CliffWalking-v1", "steps": 20_000, "parameters": parameters, "confirm": True})
    assert results.settings.greedy_return.tolist() == [-13] * 3
    assert (results.settings.alpha.tolist(), len(results.summary["ties"])) == ([1, 0.5, 0.3], 2)


@pytest.mark.parametrize(
    ("top", "diverging", "ranked", "winner"),
    [
        (2, {"confirm": [0.9]}, [0.8, 0.7, 0.6], 0.8),
        (2, {"confirm": [0.9, 0.8]}, [0.7, 0.6], 0.7),
        (2, {"final": [0.9]}, [0.8, 0.7, 0.6], 0.8),
        (1, {"final": [0.9, 0.8]}, [0.7, 0.6], 0.7),
        (2, {"confirm": [0.9, 0.7], "final": [0.8, 0.6]}, [], None),
    ],
)
def test_a_setting_that_diverges_late_gives_way_to_the_next(top, diverging, ranked, winner):
    def evaluate(request, names):
        alpha = np.repeat(request.settings.columns["alpha"][:, None], request.seeds, axis=1)
        diverged = np.isin(alpha, diverging.get(request.phase, [])) & (np.arange(request.seeds) == 0)
        return [{name: DIVERGED * diverged if name == "flags" else np.where(diverged, np.nan, alpha) for name in names}]

    plan = plan_of(parameters={"alpha": [0.6, 0.7, 0.8, 0.9]}, confirm={"top": top})
    searched = search(plan.sweep, plan.settings, ["lake"], evaluate)
    assert (searched.best and searched.best["parameters"]["alpha"]) == winner
    assert searched.ranked.columns["alpha"][: len(ranked)].tolist() == ranked
    asked = [(each.phase, name) for each in searched.requests for name in each.settings.names()]
    assert len(asked) == len(set(asked))


@pytest.mark.parametrize("changes", [{"halving": "seeds", "seeds": 32}, {"confirm": {"top": 1}}])
def test_no_win_over_finalists_is_claimed_where_there_were_none(changes):
    results = run(changes | {"parameters": {"patience": [100, 200, 300, 400]}})
    assert results.summary["finalists"] == 1 and "Ties" not in dict(verdict(results))


def test_one_setting_over_several_environments_has_no_scaled_score():
    results = run({"env": ["FrozenLake-v1", "DynaMaze"], "parameters": {}, "confirm": True}, quiet=False)
    assert [results.best[end] for end in ("mean", "low", "high", "search_mean")] == [None] * 4
    assert results.best["environments"][0]["mean"] == pytest.approx(
        results.scores("final", env="FrozenLake-v1").mean(axis=None)
    )
    assert "has no scaled score" in verdict(results)[0][1]


def test_confirmation_after_tpe_is_sized_by_the_settings_found():
    results = run({"method": "tpe", "samples": 100, "parameters": {"alpha": [0.1, 0.5]}, "confirm": True})
    assert results.agents.phase.value_counts().to_dict() == {"search": 12, "confirm": 64, "final": 128}


def test_sobol_is_more_even_than_random_and_extends():
    def points(method, samples):
        columns = plan_of(method=method, samples=samples, parameters=RANGES).settings.columns
        return np.column_stack([columns["alpha"], columns["epsilon"]])

    assert qmc.discrepancy(points("sobol", 128)) < qmc.discrepancy(points("random", 128)) / 10
    np.testing.assert_array_equal(points("sobol", 128)[:21], points("sobol", 21))


def test_tpe_closes_in_repeats_and_extends():
    changes = {
        "method": "tpe",
        "samples": 96,
        "parameters": RANGES,
        "metric": "reward_per_step",
        "env": "CliffWalking-v1",
    }
    results = run(changes)
    assert results.settings.epsilon.median() < 0.25
    assert run(changes | {"samples": 40}, "other").summary["agents_trained"] == 40 * 6
    extended = run(changes, "other", pack_size=50)
    assert extended.summary["agents_trained"] == 56 * 6
    assert_same_results(extended, results)


@pytest.mark.parametrize("method", [{}, {"method": "random", "samples": 30}, {"method": "tpe", "samples": 40}])
def test_blocks_are_a_union(method):
    blocks = [{"alpha": [0.1, 0.2]}, {"alpha": 0.2}, {"algorithm": "dyna_q", "planning_steps": [1]}]
    settings = run({"parameters": blocks, "steps": 100} | method).settings
    found = sorted(zip(settings.algorithm, settings.alpha, settings.planning_steps.fillna(-1), strict=True))
    assert found == [("dyna_q", 0.1, 1), ("q_learning", 0.1, -1), ("q_learning", 0.2, -1)]


def test_tunes_search_spaces():
    from ray import tune

    space = {"alpha": tune.loguniform(1e-3, 1), "epsilon": tune.uniform(0.2, 0.4), "gamma": tune.choice([0.5, 0.9])}
    space |= {"patience": tune.randint(1, 4), "tie_break": tune.grid_search(["random", "first"])}
    columns = plan_of(method="random", samples=100, parameters=space).settings.columns
    assert (len(columns["alpha"]), len(set(columns["alpha"]))) == (200, 100)
    assert np.median(columns["alpha"]) < 0.1 and 0.2 <= columns["epsilon"].min() < columns["epsilon"].max() <= 0.4
    assert (set(columns["gamma"]), set(columns["patience"])) == ({0.5, 0.9}, {1, 2, 3})
    stepped = {"gamma": tune.quniform(0.9, 1, 0.05), "patience": tune.qrandint(1, 6, 3)}
    columns = plan_of(method="random", samples=50, parameters=stepped).settings.columns
    assert (set(columns["gamma"]), set(columns["patience"])) == ({0.9, 0.95, 1}, {3, 6})


def test_halving_gives_the_better_half_more_seeds():
    changes = {"seeds": 20, "parameters": {"alpha": {"min": 0.1, "max": 1, "count": 10}}}
    full, halved = run(changes, "full"), run(changes | {"halving": "seeds"})
    assert halved.settings.seeds.tolist() == [20] * 3 + [16] * 2 + [8] * 5
    assert halved.summary["agents_trained"] == len(halved.agents) == 132 == plan_of(**changes, halving="seeds").agents
    scores = full.scores()
    second_rung = scores.iloc[:, :8].mean(axis=1).nlargest(5).index
    assert set(halved.settings.setting[:5]) == set(second_rung)
    assert set(halved.settings.setting[:3]) == set(scores.loc[second_rung].iloc[:, :16].mean(axis=1).nlargest(3).index)
    assert all(rung.greedy_return.is_monotonic_decreasing for _, rung in halved.settings.groupby("seeds"))
    assert run(changes | {"halving": "seeds"}).summary["agents_trained"] == 0


def test_several_environments_are_scaled_by_their_percentiles():
    alike = {"map": "SG", "kwargs": {"is_slippery": False}}
    results = run({"env": ["FrozenLake-v1", {"id": "CliffWalking-v1", "time_limit": 100}, alike], "confirm": True})
    means = results.settings.pivot(index="setting", columns="env", values="greedy_return").drop(columns="map")
    scaled = (means - means.quantile(0.05)) / (means.quantile(0.95) - means.quantile(0.05))
    board = results.leaderboard().set_index("setting")
    assert board["mean"].tolist() == pytest.approx(scaled.mean(axis=1)[board.index].tolist())
    assert board.confirm_mean.is_monotonic_decreasing
    assert results.best["mean"] == pytest.approx(results.scores("final").mean(axis=None))
    assert analysis.sensitivity(results) == pytest.approx(scaled.max().mean() - scaled.mean(axis=1).max())


def test_environments_with_one_id_are_named_apart():
    lakes = ["FrozenLake-v1", {"id": "FrozenLake-v1", "kwargs": {"is_slippery": False}}, "FrozenLake-v1"]
    names = [each.name for each in plan_of(env=lakes).environments]
    assert names == ["FrozenLake-v1 (1)", "FrozenLake-v1 is_slippery=False", "FrozenLake-v1 (3)"]


def test_target():
    changes = {"env": "CliffWalking-v1", "steps": 8000, "target": -13, "metric": "steps_to_target", "eval_points": 40}
    results = run(changes | {"seeds": 1, "parameters": {"alpha": [0.01, 0.6, 1], "gamma": 1}})
    assert (results.settings.alpha.tolist(), results.settings.reached_target.tolist()) == ([1, 0.6, 0.01], [1, 1, 0])
    for row in results.settings.itertuples():
        curve = results.curves.query("curve == 'greedy' and setting == @row.setting").iloc[0]
        assert row.steps_to_target == [*curve["x"][curve["mean"] >= -13], 8000][0]


def test_patience_stops_an_agent_whose_curve_has_levelled_off(device):
    parameters = {"alpha": 1, "gamma": 1, "patience": [0, 3]}
    options = {"seeds": 1, "steps": 20_000, "eval_points": 10, "device": device}
    result = gpu_core.train("CliffWalking-v1", parameters, **options)
    curve = result.curves["greedy"]
    assert result.steps.ravel().tolist() == [20_000, curve.x[curve.mean[0].argmax() + 3]]
    assert curve.mean[1].tolist() == curve.mean[0].tolist()
    assert np.isnan(result.final_online_return.ravel()).tolist() == [False, True]
