"""With `group_by: env`, all that speaks for an environment uses its own winner. Other groups compare one by one."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import analysis
from analysis.mlflow_store import SETTING_TAG, store_uri
from analysis.report import verdict, write_page
from analysis.report.single import Report
from gpu_core import InputError, game_from_function
from sweeps.replay import replay
from sweeps.tracking.client import open_client
from sweeps.tracking.destination import choose_destination
from sweeps.tracking.model import log_model
from sweeps.tracking.sync import sync_folder
from tests.support.commands import ROOT, run
from tests.support.mlflow_runs import empty_store

# An agent takes 1 now, or waits a step for a prize, which the score halves. With gamma 0.9 it waits for either prize,
# and with 0.1 for neither. So 0.9 wins a prize of 4, by 2 against 1, and 0.1 wins one of 1.5, by 1 against 0.75.
PRIZES = {"patient": 4, "hasty": 1.5}
ACTIONS, RETURNS, GAMMAS = (
    {"patient": "wait", "hasty": "now"},
    {"patient": 2, "hasty": 1},
    {"patient": 0.9, "hasty": 0.1},
)
PARAMETERS = {"gamma": [0.9, 0.1], "alpha": 1, "epsilon": 1}
SWEEP = {"steps": 200, "seeds": 2, "eval_gamma": 0.5, "confirm": {"seeds": 2, "final_seeds": 3}, "group_by": "env"}


def sweep(folder, name, **changes):
    for env, prize in PRIZES.items():
        rows = f"start,now,end,1,1\nstart,wait,later,1,0\nlater,now,end,1,{prize}\n"
        (folder / f"{env}.csv").write_text(f"state,action,next_state,probability,reward\n{rows}")
    envs = [{"file": str(folder / f"{env}.csv"), "name": env} for env in PRIZES]
    return run(SWEEP | {"name": name, "env": envs, "parameters": PARAMETERS} | changes, folder / name)


@pytest.fixture(scope="module")
def by_env(tmp_path_factory):
    return sweep(tmp_path_factory.mktemp("by_env"), "both", baselines={"now": lambda state: "now"})


def test_an_environments_policy_files_and_sentences_are_its_own_winners(by_env):
    sentences = [sentence for _, sentence in verdict(by_env)]
    for number, env in enumerate(PRIZES, 1):
        assert by_env.policy(env)("start") == ACTIONS[env]
        assert analysis.Policy.read(by_env.folder / f"winner/env{number}/best_policy.npz")("start") == ACTIONS[env]
        assert by_env.summary["environments"][number - 1]["policy"]["agreement"]["states"] == 1
        assert f"On {env} its own winner, gamma={GAMMAS[env]}, scores {RETURNS[env]} " in " ".join(sentences)
        assert f"On {env} the best of 3 agents of its own winner returns {RETURNS[env]}," in " ".join(sentences)
        assert replay(by_env, None, None, 0, env, "cpu", Path("replayed")).compared["greedy_return"][1] == RETURNS[env]
    assert "On patient its own winner's greedy return beats now by 1. That baseline returns 1." in sentences
    assert "scaled score over all the environments" in dict(verdict(by_env))["Ties"]
    assert by_env.summary["warnings"] == []


@pytest.mark.parametrize("confirm", [SWEEP["confirm"], False])
def test_with_other_names_too_it_is_the_best_of_that_environments_groups(tmp_path, confirm):
    results = sweep(tmp_path, "crossed", group_by=["gamma", "env"], confirm=confirm)
    for number, env in enumerate(PRIZES, 1):
        assert results.policy(env)("start") == ACTIONS[env]
        assert results.winner(env)["parameters"]["gamma"] == GAMMAS[env]
        about = json.loads((results.folder / f"winner/env{number}/about.json").read_text())
        assert about["group"] == {"gamma": GAMMAS[env], "env": env}
    assert results.policy("hasty", group=0.9)("start") == "wait"


def test_sweeps_are_compared_by_each_environments_own_winner(by_env, tmp_path):
    myopic = sweep(tmp_path, "myopic", group_by=None, parameters=PARAMETERS | {"gamma": 0.1})
    assert [analysis.compare_sweeps(by_env, myopic, env=env).mean for env in PRIZES] == pytest.approx([1, 0])
    assert write_page([by_env, myopic], None)[0] == [
        "In greedy_return on patient, both beats myopic by 1.",
        "In greedy_return on hasty, both cannot be told from myopic: the difference is 0.",
    ]


def test_other_groups_are_compared_one_by_one(tmp_path):
    learns = sweep(tmp_path, "learns", group_by="gamma")
    # An agent that never learns takes its first action, which is to take 1 now.
    idle = sweep(tmp_path, "idle", group_by="gamma", parameters=PARAMETERS | {"alpha": 0, "tie_break": "first"})
    lines, page = write_page([learns, idle], None)
    assert "In greedy_return on patient, in the group gamma=0.9, learns beats idle by 1." in lines
    assert "In greedy_return on hasty, in the group gamma=0.9, idle beats learns by 0.25." in lines
    assert sum("gamma=0.1, learns cannot be told from idle" in line for line in lines) == 2
    assert "gamma=0.9 at its best, its only setting," in str(verdict(learns))
    assert "<h2>Groups</h2>" in page.read_text()
    assert analysis.compare_sweeps(learns, idle, env="hasty", group=0.9).mean == pytest.approx(-0.25)


def test_each_registered_model_is_its_environments_own_even_where_another_was_logged(by_env):
    import mlflow

    shutil.copytree(by_env.folder, "copy")
    uri = empty_store()
    sync_folder("copy", choose_destination(uri), "0")
    client = open_client(uri)
    parent = client.get_run(analysis.load("copy").summary["mlflow_run_id"]).info

    # An earlier release logged the policy of the sweep's winner for every environment, and with no tag.
    [loser] = [env for env in PRIZES if GAMMAS[env] != by_env.best["parameters"]["gamma"]]
    [winner] = set(PRIZES) - {loser}
    for model in client.search_logged_models([parent.experiment_id]):
        if model.name == f"policy-{loser}":
            client.delete_logged_model(model.model_id)
        else:
            client.delete_logged_model_tag(model.model_id, SETTING_TAG)
            kept = model.model_id
    log_model(client, parent, f"policy-{loser}", by_env.policy(winner))

    _, models = sync_folder("copy", choose_destination(uri, "mine"), "0")
    assert models == ["models:/mine-patient/1", "models:/mine-hasty/1"]
    for env in PRIZES:
        model = mlflow.pyfunc.load_model(client.get_model_version(f"mine-{env}", "1").source)
        assert list(model.predict(pd.DataFrame({"state": ["start"]}))) == [ACTIONS[env]]
    logged = [model.model_id for model in client.search_logged_models([parent.experiment_id])]
    assert len(logged) == 2 and kept in logged


def test_a_released_folder_gives_each_environment_its_own_winner_too():
    """Commit 3c027de wrote this folder, of the sweep above with group_by: [gamma, env]."""
    results = analysis.load(ROOT / "tests/fixtures/3c027de-groups")
    assert {env: results.policy(env)("start") for env in PRIZES} == ACTIONS
    assert [analysis.compare_sweeps(results, results, env=env).mean for env in PRIZES] == [0, 0]
    # It kept one policy table for each environment, of the sweep's winner, and discounted the visits in it.
    [table] = Report(results).sections()[-1].tables
    assert "discounted visits" in table.header and "visits an episode" not in table.header


def test_each_game_is_studied_by_its_own_winner():
    def game(prize):
        def transitions(state, actions):
            if state == 0 and actions[0] == 1:
                return [(1, 1, (0, 0), False)]
            return [(1, 0, (prize, prize) if state else (1, 1), True)]

        return game_from_function(transitions, start=0, actions=2)

    results = run(
        SWEEP | {"env": list(map(game, PRIZES.values())), "metric": "greedy_return", "parameters": PARAMETERS}
    )
    assert [results.winner(env)["mean"] for env in results.environments] == [2, 1]
    played = [sentence for label, sentence in verdict(results) if label == "Play"]
    assert "it scores 2 " in played[0] and "it scores 1 " in played[1]
    assert Report(results).play.title == "The games of each environment's own winner"


def test_a_model_is_not_registered_in_silence_where_there_is_none():
    destination = choose_destination(store_uri(Path("results")), "mine")
    shutil.copytree(ROOT / "tests/fixtures/3c027de/game", "game")
    with pytest.raises(InputError, match="a game, which has no model"):
        sync_folder("game", destination, None)
    never_ends = {"env": "CliffWalking-v1", "steps": 5, "metric": "online_return", "parameters": {"alpha": 1}}
    assert run(never_ends).best is None
    with pytest.raises(InputError, match="has no winner"):
        sync_folder("out", destination, None)
    assert not Path("results").exists()
