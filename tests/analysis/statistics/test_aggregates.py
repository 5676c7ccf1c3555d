"""Algorithms compared over a sweep's environments: whose scores are taken, what is refused, and what is drawn."""

import copy
import shutil

import numpy as np
import pandas as pd
import pytest

import analysis
from analysis import Results, ResultsError
from analysis.report import algorithms, write_figures
from analysis.report.algorithms import algorithms_section
from analysis.report.single import Report
from analysis.statistics.aggregates import profiles_of
from analysis.statistics.suite import Algorithm, Suite
from tests.support.commands import ROOT, run

SWEEP = {
    "env": ["FrozenLake-v1", {"id": "CliffWalking-v1", "time_limit": 50}, "DynaMaze"],
    "confirm": {"top": 2, "seeds": 4, "final_seeds": 12},
    "group_by": ["epsilon", "env"],
}
NAMES = {"epsilon=0.2": 0.2, "epsilon=1": 1.0}


@pytest.fixture(scope="module")
def tuned(tmp_path_factory):
    return run(SWEEP, tmp_path_factory.mktemp("tuned"))


def editable(results):
    return Results(results.folder, copy.deepcopy(results.summary))


def plain_scores(results, epsilon):
    columns = {}
    for environment in results.summary["environments"]:
        env, (zero, one) = environment["name"], environment["scale"]
        winner = results.winner(env, {"epsilon": epsilon})
        agents = results.agents
        rows = agents[(agents.setting == winner["setting"]) & (agents.phase == winner["phase"]) & (agents.env == env)]
        if zero != one:
            scores = rows.sort_values("seed")[results.summary["sweep"]["metric"]]
            columns[env] = [(score - zero) / (one - zero) for score in scores]
    return pd.DataFrame(columns).rename_axis("seed")


def test_each_algorithm_has_its_own_winner_in_each_environment(tuned):
    assert len({group["best"]["setting"] for group in tuned.summary["groups"]}) > 2
    scores = analysis.winner_scores(tuned)
    aggregates = analysis.aggregate(tuned)
    profiles = analysis.performance_profile(tuned, [0.9, 0.5])
    assert list(scores) == list(NAMES)
    for name, epsilon in NAMES.items():
        expected = plain_scores(tuned, epsilon)
        pd.testing.assert_frame_equal(scores[name], expected)
        assert aggregates.estimate[name, "mean"] == pytest.approx(expected.mean(axis=None))
        assert profiles.estimate[name, 0.9] == pytest.approx((expected > 0.9).mean(axis=None))
    first, second = (frame.to_numpy() for frame in scores.values())
    chance = analysis.probability_of_improvement(tuned, 0.2, {"epsilon": 1})
    assert chance.mean == pytest.approx(np.mean((first[:, None] > second) + (first[:, None] == second) / 2))
    reverse = analysis.probability_of_improvement(tuned, "epsilon=1", "epsilon=0.2")
    assert reverse == pytest.approx((1 - chance.mean, 1 - chance.high, 1 - chance.low))


def test_one_winner_serves_everywhere_and_fewer_steps_are_better():
    results = run(SWEEP | {"group_by": "epsilon", "metric": "episode_length", "confirm": False})
    with pytest.warns(UserWarning, match="seeds that chose the winners"):
        scores = analysis.winner_scores(results)
        chance = analysis.probability_of_improvement(results, 0.2, 1, envs="DynaMaze")
    pd.testing.assert_frame_equal(scores["epsilon=0.2"], plain_scores(results, 0.2))
    lengths = [results.winner(group=epsilon)["environments"][2]["mean"] for epsilon in (0.2, 1)]
    assert lengths[0] < lengths[1] and chance.mean > 0.5


def test_one_environment_has_no_scale_but_has_a_probability():
    results = run(SWEEP | {"env": "DynaMaze", "steps": 10_000, "group_by": "epsilon", "metric": "episode_length"})
    assert analysis.probability_of_improvement(results, 0.2, 1).low > 0.5
    with pytest.raises(ResultsError, match="DynaMaze have no scale"):
        analysis.aggregate(results)
    assert not algorithms_section(results).tables


def test_an_environment_with_no_weight_is_left_out_and_named(tuned):
    results = editable(tuned)
    results.summary["environments"][2]["scale"] = [0.0, 0.0]
    with pytest.warns(UserWarning, match="left out: DynaMaze"):
        found = analysis.aggregate(results)
    pd.testing.assert_frame_equal(found, analysis.aggregate(tuned, envs=tuned.environments[:2]))
    assert "left out: DynaMaze" in algorithms_section(results).note
    with pytest.raises(ResultsError, match="no environment carries weight"):
        analysis.aggregate(results, envs="DynaMaze")


def test_a_group_with_no_winner_or_a_missing_score_is_refused(tuned):
    results = editable(tuned)
    results.summary["groups"][0]["best"] = None
    with pytest.raises(ResultsError, match=r"epsilon=0\.2 has no winner on FrozenLake-v1"):
        analysis.performance_profile(results)
    pd.testing.assert_frame_equal(analysis.aggregate(results, groups=1), analysis.aggregate(tuned).loc[["epsilon=1"]])
    assert "has no winner on FrozenLake-v1" in algorithms_section(results).tables[0].note

    shutil.copytree(tuned.folder, "copy")
    agents = tuned.agents.copy()
    agents.loc[(agents.env == "DynaMaze") & (agents.seed == 3), "greedy_return"] = np.nan
    agents.to_parquet("copy/agents.parquet")
    with pytest.raises(ResultsError, match="epsilon=1 has no score for 1 agent on DynaMaze"):
        analysis.probability_of_improvement(analysis.load("copy"), 0.2, 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": ["sarsa"]}, "the groups are epsilon=0.2, epsilon=1"),
        ({"groups": []}, "groups is empty"),
        ({"envs": "Taxi"}, "unknown env 'Taxi'"),
        ({"resamples": 2.5}, "resamples is 2.5"),
        ({"thresholds": "high"}, "thresholds is 'high'"),
        ({"thresholds": [np.nan]}, "finite numbers"),
    ],
)
def test_bad_input_is_named(tuned, options, message):
    with pytest.raises(ResultsError, match=message):
        analysis.performance_profile(tuned, **options)


def test_the_report_and_the_figures_have_the_functions_numbers(tuned, monkeypatch):
    [section] = [section for section in Report(tuned).sections() if section.title == algorithms.TITLE]
    estimate, low, high = analysis.aggregate(tuned).loc["epsilon=0.2", "iqm"]
    bar, dot = analysis.plot_aggregate(tuned).data[:2]
    assert [*bar.x, *dot.x] == pytest.approx([low, high, estimate], rel=1e-5)
    assert section.panels[1]["data"][0]["x"] == list(bar.x)
    assert section.tables[0].rows[0][3] == f"{estimate:.4g}"
    shares = analysis.performance_profile(tuned).estimate["epsilon=0.2"].tolist()
    assert analysis.plot_performance_profile(tuned).data[1].y == pytest.approx(shares, rel=1e-5)
    chance = analysis.probability_of_improvement(tuned, 1, 0.2).mean
    assert analysis.plot_probability_of_improvement(tuned, 1).data[2].x == pytest.approx([chance], rel=1e-5)

    monkeypatch.setattr(Report, "sections", lambda report: [section])
    assert write_figures([tuned], "svg", "figures")[-1].name == "06-probability-of-improvement.svg"
    monkeypatch.setattr(algorithms, "MOST_SCORES", 10)
    assert "analysis.aggregate" in algorithms_section(tuned).tables[0].note


def test_a_profile_spans_the_scores_but_not_far_outliers():
    scores = np.array([[-500, 0, 0.2, 0.4, 0.6, 0.8, 1, 40]]).T
    suite = Suite([Algorithm("only", {}, {}, False)], ["lake"], {"only": scores}, [], [])
    shares = profiles_of(suite).estimate["only"]
    assert shares.index[[0, -1]].tolist() == pytest.approx([-0.04, 1.04])
    assert shares.iloc[[0, -1]].tolist() == [7 / 8, 1 / 8]


def test_a_released_folder_is_compared_too():
    results = analysis.load(ROOT / "tests/fixtures/3c027de-groups")
    # With gamma 0.9 an agent scores 2 and 0.75, and with 0.1 it scores 1 in both.
    assert analysis.probability_of_improvement(results, 0.9, 0.1) == (0.5, 0.5, 0.5)
    assert analysis.probability_of_improvement(results, 0.9, 0.1, envs="patient") == (1, 1, 1)
