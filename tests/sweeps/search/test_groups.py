"""`group_by`: an honest winner for each part of a sweep."""

import numpy as np
import pytest
from scipy import stats

import analysis
from analysis.report import verdict
from benchmarks.coverage import simulate_groups
from gpu_core import InputError
from tests.support.commands import assert_same_results, run

# With no exploration nothing is ever learned, so that group would have no finalist of the sweep's.
UNEVEN = {"steps": 10_000, "seeds": 16, "confirm": {"top": 2, "seeds": 12, "final_seeds": 20}, "group_by": "tie_break"}
UNEVEN |= {"parameters": {"tie_break": ["random", "first"], "alpha": [0.05, 0.1, 0.3, 0.9], "epsilon": 0.05}}


def test_each_group_wins_as_it_would_in_a_sweep_of_its_own():
    results = run(UNEVEN)
    groups = results.summary["groups"]
    assert [each["group"] for each in groups] == [{"tie_break": "random"}, {"tie_break": "first"}]
    for group in groups:
        alone = run(UNEVEN | {"group_by": None, "parameters": UNEVEN["parameters"] | group["group"]}, "alone").best
        assert {key: group["best"][key] for key in alone if key != "environments"} == {
            key: value for key, value in alone.items() if key != "environments"
        }
    assert results.best["setting"] == groups[0]["best"]["setting"] == results.scores("confirm").mean(axis=1).idxmax()
    assert not results.agents.duplicated(["setting", "phase", "seed"]).any()
    assert results.summary["agents"] == results.summary["agents_trained"] == 8 * 16 + 4 * 12 + 2 * 20

    worse, winner = (results.scores("final").loc[each["best"]["setting"]] for each in groups[::-1])
    expected = stats.ttest_rel(worse, winner).confidence_interval()
    assert (groups[1]["difference"]["low"], groups[1]["difference"]["high"]) == pytest.approx(tuple(expected))
    assert "falls short of the winner by" in dict(verdict(results))["Group"]
    assert "(final seeds)" in analysis.plot_curves(results).layout.title.text
    assert not np.array_equal(results.policy(group="first").table, results.policy(group={"tie_break": "random"}).table)
    assert_same_results(run(UNEVEN, "packed", pack_size=7), results)


def test_halving_keeps_the_better_half_of_each_group():
    settings = run(UNEVEN | {"halving": "seeds"}).settings
    assert settings[settings.seeds == 16].tie_break.value_counts().to_dict() == {"random": 2, "first": 2}


def test_tpe_searches_each_group_with_an_equal_share():
    space = UNEVEN["parameters"] | {"alpha": {"min": 0.01, "max": 1}}
    results = run(UNEVEN | {"method": "tpe", "samples": 80, "seeds": 2, "steps": 2000, "parameters": space})
    assert [each["settings"] for each in results.summary["groups"]] == [40, 40]


@pytest.mark.parametrize("confirm", [False, {"top": 2, "seeds": 8, "final_seeds": 8}])
def test_each_environment_gets_the_setting_that_is_best_there(confirm):
    sweep = {"env": ["FrozenLake-v1", "CliffWalking-v1"], "eval_horizon": 40, "steps": 5000, "confirm": confirm}
    sweep |= {"metric": "reward_per_step", "parameters": {"epsilon": [0.01, 0.3, 1], "tie_break": "first"}}
    results = run(sweep | {"group_by": "env"})
    for group, env in zip(results.summary["groups"], results.environments, strict=True):
        alone = run(sweep | {"env": env}, env).best
        assert group["group"] == {"env": env} and [each["name"] for each in group["best"]["environments"]] == [env]
        assert (group["best"]["setting"], group["best"]["mean"]) == (alone["setting"], alone["mean"])
        assert results.policy(group=env).description["env"] == env
    assert len({each["best"]["setting"] for each in results.summary["groups"]}) == 2


def test_a_group_that_diverges_has_no_winner_and_one_that_lacks_the_parameter_is_its_own():
    blocks = [{"algorithm": "dqn", "alpha": 1, "q_init": 1e30}, {"algorithm": "dyna_q", "planning_steps": [1, 2]}]
    results = run(
        {"group_by": "planning_steps", "parameters": blocks, "steps": 200, "confirm": {"final_seeds": 4, "seeds": 4}}
    )
    winners = {each["group"]["planning_steps"]: bool(each["best"]) for each in results.summary["groups"]}
    assert winners == {None: False, 1: True, 2: True} and "has no winner" in (
        results.folder / "report.html"
    ).read_text() + str(verdict(results))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"group_by": "lr"}, "Did you mean alpha"),
        ({"group_by": "planning_steps"}, "no setting uses"),
        (
            {"group_by": "alpha", "method": "random", "samples": 200, "parameters": {"alpha": {"min": 0, "max": 1}}},
            "200 groups",
        ),
    ],
)
def test_bad_groups_are_refused(changes, message):
    with pytest.raises(InputError, match=message):
        run(changes)


def test_intervals_of_groups_and_gains_cover_the_truth():
    assert all(0.9 < share < 0.99 for share in simulate_groups(150).values())
