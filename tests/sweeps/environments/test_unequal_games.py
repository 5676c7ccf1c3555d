"""Sweeps of games whose players have their own benchmarks and observations."""

import numpy as np
import pandas as pd
import pytest

from analysis.report.single import Report
from gpu_core import InputError, game_from_function
from sweeps.replay import replay
from sweeps.spec.plan import make_plan
from tests.support.commands import run, stored_packs

pytestmark = pytest.mark.quick


def test_a_hidden_game_is_reported_saved_and_replayed(capsys):
    game = game_from_function(
        lambda state, actions: [(1, actions, (actions[0] == state[1], 2 * actions[1]), False)],
        start=(0, 0),
        actions=2,
        benchmarks=[(0, 1), (1, 3)],
        observe=lambda state, player: ("calm", "wild")[state[1]] if player == 1 else "nothing",
    )
    results = run({"env": game, "metric": "profit_gain_2", "confirm": False}, quiet=False)
    printed = " ".join(capsys.readouterr().out.split())
    assert "player 2 earns 1 a step in competition, and 3 in cooperation" in printed
    assert "2 for player 1, 1 for player 2" in printed
    assert "Both are lower bounds" in printed and "Both are lower bounds" in Report(results).play.note
    assert results.agents.profit_gain_2.tolist() == ((results.agents.long_run_reward_2 - 1) / 2).tolist()
    policy = pd.read_csv("out/winner/policy.csv", encoding="utf-8-sig")
    assert policy["player 1 sees"].tolist() == ["calm", "wild", "calm", "wild"]
    assert policy.groupby("player 1 sees")["player 1"].nunique().max() == policy["player 2"].nunique() == 1
    assert not replay(results, None, None, 1, None, "cpu", None).differing


def test_a_player_whose_benchmarks_are_equal_has_no_gain_to_rank_by():
    env = {"payoffs": [[[1, 1]]], "kwargs": {"benchmarks": [[1, 1], [1, 2]]}}
    with pytest.raises(InputError, match="pays player 1 as much"):
        make_plan({"env": env, "steps": 9, "metric": "profit_gain_1"})


def test_packs_from_before_each_players_gain_are_widened_and_ranked_by_it():
    sweep = {"env": "PrisonersDilemma", "confirm": False, "seeds": 2}
    run(sweep)
    for path in stored_packs("out"):
        with np.load(path) as file:
            older = {name: file[name] for name in file if not name.startswith("profit_gain_")}
        np.savez(path, **older)
    results = run(sweep | {"seeds": 4, "metric": "profit_gain_2"})
    assert results.summary["agents_trained"] == len(results.agents) / 2
    assert results.agents.profit_gain_2.tolist() == ((results.agents.long_run_reward_2 - 1) / 2).tolist()
