"""A sweep whose default horizon cuts episodes starts once more, in the same folder and the same MLflow run."""

import json
from pathlib import Path

import numpy as np
import pytest
from ray.tune.search import Searcher

import analysis
from gpu_core import InputError, load_environment, table_from_function
from gpu_core.engine import Episode
from gpu_core.environments.simulators import given_policies
from sweeps.environments.simulator_warnings import of_play
from sweeps.replay import replay
from sweeps.spec.plan import make_plan
from sweeps.storage.pack_store import PackStore
from sweeps.tracking.client import open_client
from tests.support.commands import agents_in, assert_same_results, run, stored_packs
from tests.support.long_episodes import Slope, Tightrope, corridor, feud, keep_going, one_state
from tests.support.mlflow_runs import empty_store
from tests.support.s3 import address, on_another_machine

SWEEP = {
    "env": {"python": "tests.support.long_episodes:Tightrope"},
    "steps": 300,
    "seeds": 2,
    "eval_points": 1,
    "eval_episodes": 5,
    "confirm": {"top": 1, "final_seeds": 2},
    "parameters": {"alpha": [0, 0.5]},
}
FIRST_ACTION = {"alpha": 0, "epsilon": 0, "tie_break": "first"}


@pytest.fixture(scope="module")
def rope():
    """The sweep, with its class loaded once."""
    return SWEEP | {"env": load_environment(Tightrope)}


@pytest.fixture(scope="module")
def unbroken(rope, tmp_path_factory):
    return run(rope, tmp_path_factory.mktemp("unbroken"))


def messages(warnings):
    return {warning["code"]: warning["message"] for warning in warnings}


def horizon_of(results):
    [stored] = json.loads((results.folder / "store/protocol.json").read_text())["environments"]
    assert stored["eval_horizon"] == results.summary["environments"][0]["eval_horizon"]
    return stored["eval_horizon"]


def interrupt_at_pack(count, monkeypatch, sweep, **options):
    """Packs are counted over both starts."""
    add, added = PackStore.add, []

    def adding(store, pack, result):
        add(store, pack, result)
        added.append(pack)
        if len(added) == count:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(PackStore, "add", adding)
        run(sweep, **options)


def test_a_sweep_starts_once_more_and_its_folder_remembers(capsys):
    results = run(SWEEP, out=None, quiet=False)
    assert capsys.readouterr().out.count("starts once more, with a horizon of 2,000") == 1
    assert (results.best["mean"], horizon_of(results)) == (2000, 2000)
    assert results.best["environments"][0]["policy"]["mean"] == 2000
    found = messages(results.summary["warnings"])
    assert "horizon_cuts" not in found and "scored over 2,000" in found["horizon_lengthened"]
    assert replay(results, None, None, 1, None, "auto", None).compared["greedy_return"] == (2000, 2000)

    packs = stored_packs(results.folder)
    again = run(SWEEP, out=None)
    assert (again.folder, again.summary["agents_trained"]) == (results.folder, 0)
    assert again.summary["warnings"] == results.summary["warnings"]
    wider = run(SWEEP | {"parameters": {"alpha": [0, 0.5, 1e-50]}, "confirm": False}, out=None)
    assert (wider.folder, wider.summary["agents_trained"]) == (results.folder, 2)
    assert packs.items() <= stored_packs(results.folder).items()


def test_a_horizon_that_the_user_gives_is_kept_and_never_takes_a_longer_folder(rope, unbroken):
    assert run(rope | {"eval_horizon": 1000}).best["mean"] == 1000
    with pytest.raises(InputError, match="eval_horizon is 2000 there, and 1000 here"):
        run(rope | {"eval_horizon": 1000}, unbroken.folder)
    assert_same_results(run(rope | {"eval_horizon": 2000}, "given"), unbroken)


@pytest.mark.parametrize("packs", [1, 3])
def test_an_interrupted_sweep_gives_the_same_answer_in_one_run(packs, rope, unbroken, monkeypatch):
    tracking = {"track": packs == 3, "tracking_uri": empty_store(".")}
    interrupt_at_pack(packs, monkeypatch, rope, **tracking)
    kept = stored_packs("out")
    agents_kept = agents_in(kept)
    resumed = run(rope, **tracking)
    assert_same_results(resumed, unbroken)
    assert resumed.summary["warnings"] == unbroken.summary["warnings"]
    if packs == 3:  # the first of the second start
        assert kept.items() <= stored_packs("out").items()
        assert resumed.summary["agents_trained"] == resumed.summary["agents"] - agents_kept
        client = open_client(tracking["tracking_uri"])
        parent = client.get_run(resumed.summary["mlflow_run_id"])
        runs = client.search_runs([parent.info.experiment_id])
        assert [(found.info.run_name, found.info.status) for found in runs if found.info.status != "FINISHED"] == []
        assert (parent.data.metrics["score"], len(runs)) == (2000, 1 + 2)
        assert sorted(found.data.metrics["score"] for found in runs)[1:] == [2000, 2000]


def test_a_widening_that_needs_a_longer_horizon_leaves_nothing_of_the_shorter(rope, unbroken, bucket, monkeypatch):
    out = address("rope")
    assert horizon_of(run(rope | {"parameters": {"alpha": 0, "gamma": 0.5}}, out)) == 1000
    interrupt_at_pack(3, monkeypatch, rope, out=out)
    keys = [stored.key for stored in bucket.objects.filter(Prefix="rope/") if stored.size]
    assert [key for key in keys if key.endswith((".parquet", ".html")) or "winner" in key] == []
    assert len([key for key in keys if "/packs/" in key]) == 1
    on_another_machine()
    assert run(rope, out).summary["agents_trained"] == 2
    assert_same_results(analysis.load(out), unbroken)


@pytest.mark.thorough
def test_ray_trains_both_starts_of_a_stepped_simulator():
    results = run(SWEEP | {"env": SWEEP["env"] | {"compile": False}, "confirm": False}, executor="ray")
    assert (results.summary["executor"], results.best["mean"]) == ("ray", 2000)


def test_a_searcher_is_not_told_the_scores_that_were_cut(rope):
    class Follows(Searcher):
        """Its second alpha is the score of its first, in ten thousandths."""

        alpha = 0.5

        def suggest(self, trial_id):
            return {"alpha": self.alpha}

        def on_trial_complete(self, trial_id, result=None, error=False):
            self.alpha = result["greedy_return"] / 10_000

    results = run(rope | {"method": Follows(), "samples": 2, "parameters": {}, "confirm": False})
    assert sorted(results.settings.alpha) == [0.2, 0.5]


def test_a_baseline_is_scored_to_its_end_in_the_sweeps_one_horizon(rope, monkeypatch):
    monkeypatch.setitem(given_policies.PLAYED_STEPS, "compiled", 1)  # so that a baseline gets the fewest episodes
    idle = rope | {"parameters": {"alpha": 0}, "confirm": False}
    assert horizon_of(run(idle)) == 1000
    results = run(idle | {"baselines": {"steady": keep_going}})
    assert results.summary["environments"][0]["baselines"]["steady"]["mean"] == horizon_of(results) == 2000
    assert run(idle | {"baselines": {"steady": keep_going}}).summary["agents_trained"] == 0


def test_a_winner_that_is_stuck_does_not_beat_a_baseline_that_arrives(monkeypatch):
    monkeypatch.setitem(given_policies.PLAYED_STEPS, "compiled", 1)
    env = {"python": Slope, "kwargs": {"length": 1500}}
    results = run(SWEEP | {"env": env, "parameters": FIRST_ACTION, "baselines": {"climb": keep_going}})
    assert (results.best["mean"], results.best["environments"][0]["gains"]["climb"]["mean"]) == (-2000, -500)
    assert "not found to end" in messages(results.summary["warnings"])["horizon_cuts"]


class LongWalk(Tightrope):
    """Each step costs 1, and 3,000 of action 1 end it. Random play, which takes 6,000, is never seen to end."""

    def step(self, action):
        self.age += action
        return 0, -1.0, self.age >= 3000, False, {}


def test_a_winner_that_is_stuck_does_not_hide_a_rival_that_it_tied_with():
    parameters = {"alpha": 0, "epsilon": 0, "tie_break": ["first", "random"]}
    sweep = SWEEP | {"env": load_environment(LongWalk), "steps": 20_000, "parameters": parameters}
    assert run(sweep | {"eval_horizon": 1000}, "cut").best["parameters"]["tie_break"] == "first"
    results = run(sweep)
    assert results.best["parameters"]["tie_break"] == "random"
    assert results.best["mean"] == pytest.approx(-6000, abs=100)  # four standard errors of ten episodes


def test_the_share_of_cut_episodes_counts_each_agent_alike():
    [environment] = make_plan(SWEEP).environments

    def episode(length, has_ended):
        return Episode(np.zeros((length, 1)), np.zeros(length), np.zeros(length), has_ended, 0)

    stuck, quick = [episode(1000, False)], [episode(10, True)] * 100
    [found] = of_play(environment, [stuck, quick], "two agents", has_own_horizon=False, has_bins=True)
    assert found["message"].startswith("50% of the episodes")


def test_a_slow_baseline_in_a_table_is_scored_to_its_end():
    table = one_state(quick=[(1, -1, True)], slow=[(0.999, -1, False), (0.001, -1, True)])
    sweep = {"env": table, "steps": 10, "baselines": {"slow": lambda state: "slow"}}
    [environment] = make_plan(sweep).environments
    assert environment.baselines["slow"].score.mean == pytest.approx(-1000, rel=1e-6)
    [environment] = make_plan(sweep | {"eval_horizon": 2}).environments
    assert environment.baselines["slow"].score.mean == pytest.approx(-1.999)


def test_a_game_starts_once_more():
    sweep = {"env": feud(), "steps": 9, "seeds": 2, "eval_points": 1, "parameters": FIRST_ACTION}
    results = run(sweep)
    assert (results.best["mean"], horizon_of(results)) == (1500, 2000)
    assert "horizon_cuts" not in messages(results.summary["warnings"])
    assert run(sweep).summary["agents_trained"] == 0 and len(list(Path("out/store/packs").iterdir())) == 1


def test_only_a_table_whose_optimum_has_no_end_is_warned_of():
    assert "horizon_cuts" not in messages(make_plan({"env": corridor(1500), "steps": 10**7}).warnings)
    endless = one_state(run=[(1, 1, False)], sell=[(1, 5, True)])
    assert "1,000 steps" in messages(make_plan({"env": endless, "steps": 10}).warnings)["horizon_cuts"]


def ladder(state, action):
    """Ten steps, among 4,000 states."""
    rung, place = state
    return [(0.5, (rung + 1, (2 * place + action + coin) % 600), action, rung == 9) for coin in (0, 2)]


@pytest.mark.parametrize(
    "sweep",
    [
        {"env": {"python": Tightrope, "kwargs": {"length": 5}, "compile": False}},
        {"env": "Blackjack-v1", "eval_episodes": 20},
        {"env": table_from_function(ladder, start=(0, 0), actions=2), "eval_points": 100},
    ],
)
def test_scoring_short_episodes_is_not_said_to_be_costly(sweep):
    assert "scoring_cost" not in messages(make_plan({"steps": 2000} | sweep).warnings)


@pytest.mark.parametrize(("gamma", "is_advised"), [(1, True), (0.9, False)])
def test_a_stuck_policy_is_advised_a_discount_only_if_it_has_none(gamma, is_advised):
    table = one_state(wait=[(1, -1, False)], leave=[(1, -1, True)])
    results = run({"env": table, "steps": 10, "seeds": 2, "parameters": FIRST_ACTION | {"gamma": gamma}})
    assert ("gamma below 1" in messages(results.summary["warnings"])["policy_never_ends"]) == is_advised
