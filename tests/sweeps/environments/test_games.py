"""Sweeps of games, from the plan to the report."""

import re
from pathlib import Path

import pandas as pd
import pytest

import analysis
from analysis.format import PackFile
from analysis.report import write_page
from analysis.report.single import Report
from gpu_core import InputError, Learner, game_from_function
from sweeps.replay import replay, study_again
from sweeps.spec.document import example_paths
from sweeps.spec.plan import make_plan
from tests.support.commands import qsweep, run, stored_packs
from tests.support.mlflow_runs import empty_store

SWEEP = {
    "env": "PrisonersDilemma",
    "steps": 3000,
    "confirm": {"top": 2, "seeds": 4, "final_seeds": 8},
    "parameters": {
        "alpha": [0.1, 0.5],
        "player2_gamma": [0, 0.9],
        "epsilon": 1,
        "epsilon_schedule": "exponential",
        "epsilon_decay": 0.003,
        "stable_steps": 1200,
    },
}


def test_a_game_is_swept_reported_and_replayed(capsys):
    empty_store()
    results = run(SWEEP, quiet=False, track=True)
    summary, agents, printed = results.summary, results.agents, capsys.readouterr().out
    assert (summary["sweep"]["metric"], summary["environments"][0]["kind"]) == ("long_run_reward", "game")
    assert results.best["parameters"]["schedule_unit"] == "step" and "Model" not in printed
    assert 0 < summary["agents_unstable"] == (~agents.stable).sum() < len(agents)
    assert f"{summary['agents_unstable']} of {len(agents)} games never became stable" in printed
    assert (agents.steps[~agents.stable] == 3000).all() and (agents.steps[agents.stable] >= 1200).all()
    assert agents.profit_gain.tolist() == pytest.approx(((agents.long_run_reward - 1) / 2).tolist(), abs=1e-6)
    assert pd.read_csv("out/winner/policy.csv", encoding="utf-8-sig").state[1] == "cooperate defect"
    first, second = Report(results).sections()[:2]
    assert first.panels[0]["data"][0]["type"] == "heatmap" and second.note.startswith("Of 8 games")
    assert not replay(results, None, None, 3, None, "auto", None).differing
    assert run(SWEEP).summary["agents_trained"] == 0
    with pytest.raises(analysis.ResultsError, match="no one policy"):
        results.policy()

    # Playing the winner's games again gives what was stored.
    again = Report(results, study_again(results, results.best["setting"])).sections()[1]
    assert (again.note, again.panels) == (second.note, second.panels)
    _, page = write_page([results], "named.html", study_again(results, "alpha=0.5,player2_gamma=0"))
    assert "The games of alpha=0.5 player2_gamma=0" in page.read_text()
    assert "Give it one folder" in qsweep("report", "out", "out", "--setting", "alpha=0.5", status=2).stderr


@pytest.mark.thorough
def test_a_game_from_a_function_with_a_users_learner_runs_on_ray():
    Path("mine.py").write_text(
        "import gpu_core\n"
        "def bids(pot, both):\n"
        "    return [(0.5, 3 - pot, [pot * (each == max(both)) - each for each in both], pot == 2) for _ in range(2)]\n"
        "game = gpu_core.game_from_function(bids, start=1, actions=[0, 0.5], players=3)\n"
        "class Myopic(gpu_core.Learner):\n"
        "    def update(self, state, action, reward, next_state, terminated):\n"
        "        self.q[state, action] += self.alpha * (reward - self.q[state, action])\n"
    )
    sweep = {"env": {"python": "mine:game"}, "parameters": {"player3_algorithm": ["sarsa", "mine:Myopic"]}}
    results, local = run(sweep, executor="ray"), run(sweep, out="local")
    pd.testing.assert_frame_equal(results.agents, local.agents, check_exact=True)
    assert results.summary["sweep"]["metric"] == "greedy_return" and results.agents.long_run_reward_3.notna().all()
    mine = results.find({"player3_algorithm": "mine:Myopic"})[0]
    assert not replay(results, mine, None, 1, None, "auto", None).differing


def test_an_override_that_repeats_the_others_value_is_the_same_setting():
    blocks = [{"alpha": 0.3}, {"alpha": 0.3, "player2_alpha": [0.3, 0.1]}, {"alpha": 0.1}]
    settings = make_plan({"env": "PrisonersDilemma", "steps": 9, "parameters": blocks}).settings
    assert settings.columns["player2_alpha"].tolist() == [0.3, 0.1, 0.1]
    alone = make_plan({"env": "PrisonersDilemma", "steps": 9, "parameters": blocks[0]}).settings
    assert settings.ids[0] == alone.ids[0]


def sweep_of(transitions, **changes):
    game = game_from_function(transitions, start=0, actions=2, time_limit=changes.pop("time_limit", None))
    return {"env": game, "steps": 50, "seeds": 2, "eval_points": 1, "confirm": False} | changes


def test_the_shares_say_how_they_treat_a_time_limit(capsys):
    results = run(sweep_of(lambda state, actions: [(1, 0, actions, False)], time_limit=2), quiet=False)
    for text in (" ".join(capsys.readouterr().out.split()), Report(results).play.note):
        assert "as if play went on past the time limit" in text


def test_play_that_mixes_too_slowly_is_named_as_the_cause():
    results = run(sweep_of(lambda state, actions: [(1 - 1e-7, state, (1, 1), False), (1e-7, 1 - state, (1, 1), False)]))
    assert results.best is None and [each["code"] for each in results.summary["warnings"]] == ["play_unsettled"]


class Explosive(Learner):
    def update(self, state, action, reward, next_state, terminated):
        self.q[state, action] = 10 * self.alpha * self.q[state, action] + 1


def test_diverged_games_are_not_studied():
    parameters = {"algorithm": Explosive, "alpha": [0.01, 1]}
    results = run({"env": "PrisonersDilemma", "steps": 900, "confirm": False, "parameters": parameters})
    assert "play_unsettled" not in [each["code"] for each in results.summary["warnings"]]
    with pytest.raises(InputError, match="of its games diverged"):
        study_again(results, "alpha=1")


def test_the_pricing_example_gives_the_papers_grid_in_its_comment():
    assignments = re.findall(r"--set '?([^'\n]+)", example_paths()["pricing"].read_text())
    plan = make_plan("pricing", assignments)
    assert (len(plan.settings), plan.sweep.seeds, plan.warnings) == (10_000, 32, [])
    assert sorted(set(plan.settings.columns["epsilon_decay"]))[19] == 4e-6


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"env": ["Pricing", "FrozenLake-v1"]}, "all must be games"),
        ({"env": "FrozenLake-v1", "metric": "profit_gain"}, "is no game"),
        ({"env": {"payoffs": [[[1, 1]]]}, "metric": "profit_gain"}, "has no benchmarks"),
        ({"parameters": {"alpha": [0.1, 0.9], "player1_alpha": 0.2, "player2_alpha": 0.3}}, "reaches no player"),
        ({"metric": "long_run_reward_3"}, "has 2 players"),
        ({"metric": "online_return"}, "has no episodes"),
        ({"parameters": {"schedule_unit": "episode"}}, "schedules count steps"),
    ],
)
def test_a_sweep_that_does_not_suit_its_game_is_refused(changes, message):
    with pytest.raises(InputError, match=message):
        make_plan({"env": "Pricing", "steps": 9} | changes)


def test_games_that_explore_for_as_long_share_a_pack():
    results = run(
        SWEEP | {"confirm": False, "parameters": SWEEP["parameters"] | {"epsilon_decay": [0.01, 0.003]}}, pack_size=24
    )
    decays = results.settings.set_index("setting").epsilon_decay
    packs = [PackFile.open(path).ids for path in stored_packs("out")]
    assert sorted(decays[[f"{each:016x}" for each in ids]].unique().tolist() for ids in packs) == [[0.003], [0.01]]
