"""Training choices, other environments for scoring and testing, and the user's own metrics, in whole sweeps."""

from pathlib import Path

import numpy as np
import pytest

import analysis
import gpu_core
from analysis.place_sentences import place_lines
from analysis.report import condition_cells, leaderboard_cells, verdict
from gpu_core import InputError
from gpu_core.engine import greedy_policy
from sweeps.errors import AuditError
from sweeps.replay import replay
from sweeps.spec.plan import make_plan
from sweeps.storage.lock import choose_folder
from sweeps.tracking.content import parent_content
from tests.support.commands import SMALL, assert_same_results, interrupted_after, run
from tests.support.stalls import SUMMARIES, Stall, plain_episode, stall

CONFIRMED = {"top": 3, "seeds": 4, "final_seeds": 8}
STALL = {"env": stall(bonus=0), "steps": 2000, "seeds": 4, "confirm": CONFIRMED, "eval_points": 2, "eval_episodes": 2}
# A bonus of 2 pays for making pies that are thrown away. With one of -3, none is made.
SHAPED = STALL | {"parameters": {"env_bonus": [-3, 0, 2], "epsilon": 0.5}}
STEADILY = "tests.support.stalls:steadily"
STEADY = {"baselines": {"steady": {"python": STEADILY, "parameters": {"pies": [0, 1, 2]}}}}
NEXT_YEAR = {"demands": [2, 2, 1], "price": 4.0}


def said(results):
    return " ".join(sentence for _, sentence in verdict(results))


def warned(described, code):
    return " ".join(warning["message"] for warning in described["warnings"] if warning["code"] == code)


def scores_by(results, parameter, metric="greedy_return"):
    return dict(zip(results.settings[parameter], results.settings[metric], strict=True))


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    changes = SHAPED | STEADY | {"info": SUMMARIES, "test_env": {"kwargs": NEXT_YEAR}}
    return run(changes, tmp_path_factory.mktemp("study"))


def test_a_shaping_weight_is_ranked_by_the_unshaped_return(study):
    assert scores_by(study, "env_bonus") == {0: 12, 2: 6, -3: 0}
    assert scores_by(study, "env_bonus", "online_return")[2] > 20
    assert study.best["parameters"]["env_bonus"] == 0
    assert "trained in Stall with bonus=env_bonus" in said(study) and "chosen in Stall with bonus=0" in said(study)
    assert "each from 2 fresh episodes" in said(study)
    recorded = [study.summary["environments"][0] | {"scored_on": "on the whole of its cycle of 2 recorded episodes"}]
    assert "each from 2 episodes" in said(analysis.Results(study.folder, study.summary | {"environments": recorded}))
    assert "took no part in any choice" in said(study) and not warned(study.summary, "environments_alike")


def test_the_test_and_the_info_are_a_plain_loops_for_the_winner_and_the_baseline(study):
    [scores] = study.best["environments"]
    [environment] = study.summary["environments"]
    expected = plain_episode(study.policy(), **NEXT_YEAR)
    assert study.best["test"] == dict.fromkeys(("mean", "low", "high"), expected["greedy_return"])
    assert {name: metric["mean"] for name, metric in scores["test"]["metrics"].items()} == pytest.approx(expected)
    # One pie a day ties with two where it is tuned, and stays though two would be better in the test.
    assert environment["baselines"]["steady"]["parameters"] == {"pies": 1}
    for where, kwargs in ((environment, {}), (environment["test"], NEXT_YEAR)):
        baseline = where["baselines"]["steady"]
        found = {name: baseline.get(name, baseline)["mean"] for name in expected}
        assert found == pytest.approx(plain_episode(lambda observation: 1, **kwargs))
    assert scores["test"]["gains"]["steady"]["mean"] == expected["greedy_return"] - 18
    saved = scores["policy"]["test"]
    assert {name: saved.get(name, saved)["mean"] for name in expected} == pytest.approx(expected)
    lines = dict(verdict(study))
    assert all(lines[label].startswith("Where it was chosen, ") for label in ("Policy", "Info", "Baseline"))
    assert lines["Policy"].endswith("saved policy returns 18.") and "In the test it has info_" in lines["Info"]
    assert all(environment[key]["steps"] for key in ("audit", "training_audit", "test_audit"))
    assert verdict(study)[0][1].startswith("env_bonus=0 scores greedy_return 18 (all seeds scored alike) in the test.")
    points = {point.name: point.value for point in parent_content(study).points}
    assert (points["test"], points["test_gain/steady"], points["info_sold"], points["score"]) == (18, 0, 6, 12)


def test_an_agent_is_replayed_where_it_trained(study):
    setting = study.find({"env_bonus": 2})[0]
    replayed = replay(study, setting, "search", 1, None, "cpu", Path("agent"))
    assert not replayed.differing and {"online_return", "info_sold"} <= replayed.compared.keys()


def test_its_stored_sweep_is_the_same_sweep(study):
    assert choose_folder(make_plan(study.folder / "sweep.yaml"), study.folder).path == study.folder


@pytest.mark.quick
def test_the_test_takes_no_part_in_any_choice_and_adding_one_trains_nothing():
    plain = run(SHAPED)
    agents, best = plain.agents, plain.best
    tested = run(SHAPED | {"test_env": {"kwargs": {"demands": [2, 2, 2], "cost": 0}}})
    assert tested.summary["agents_trained"] == 0 and tested.agents.equals(agents)
    assert tested.best["setting"] == best["setting"] and tested.best["test"]["mean"] == 18


@pytest.mark.quick
def test_more_values_train_only_what_is_new_and_an_edit_to_the_shaping_is_seen():
    source = Path(__file__).parents[1].joinpath("support/stalls.py").read_text()
    # The class that scores never calls this, so its own digest does not change with it.
    source = source.replace(
        "        info = {", "        if self.bonus:\n            reward += hint()\n        info = {"
    )
    source += "\n\ndef hint():\n    return 1\n"
    Path("own.py").write_text(source)
    sweep = STALL | {"env": stall(bonus=0) | {"python": "own:Stall"}, "confirm": False}
    run(sweep | {"parameters": {"env_bonus": [0, 2]}})
    wider = sweep | {"parameters": {"env_bonus": [0.5, 0, 2]}}
    widened = run(wider)
    assert widened.summary["agents_trained"] == 4
    assert widened.best["parameters"]["env_bonus"] == 0 and not warned(widened.summary, "best_at_edge")
    with pytest.raises(InputError, match=r"env_bonus was 0 there, and is 0\.0 here.*as a list.*such as 0\."):
        run(sweep | {"parameters": {"env_bonus": {"min": 0, "max": 0.5, "step": 0.5}}})
    Path("own.py").write_text(source.replace("return 1", "return 10"))
    with pytest.raises(InputError, match=r"the environment of env_bonus=0\.5 there differs"):
        run(wider)


@pytest.mark.quick
@pytest.mark.parametrize("search", [{"method": "tpe", "samples": 6}, {"method": "sobol", "samples": 3}])
def test_a_search_may_choose_them(search):
    bonus = [-3, 0, 2] if search["method"] == "tpe" else {"min": -1, "max": 0.5}
    results = run(STALL | search | {"parameters": {"env_bonus": bonus, "epsilon": 0.5}})
    assert results.best["mean"] == 12


@pytest.mark.quick
def test_the_class_gets_each_value_as_it_was_typed():
    values = {"env_demands": [[1, 2, 0], [2, 2, 2]], "env_price": [3, 2.5], "env_cost": {"min": 1, "max": 2, "step": 1}}
    env = stall(demands=[1, 2, 0], price=3, cost=1)
    plan = make_plan(STALL | {"env": env, "parameters": values})
    built = [env.prototype.fresh(0) for env in plan.environments[0].loaded.trained_in.by_choice.values()]
    assert {repr((env.demands, env.price, env.cost)) for env in built} == {
        repr((demands, price, cost)) for demands in values["env_demands"] for price in (3, 2.5) for cost in (1, 2)
    }
    assert repr(plan.sweep.written()["parameters"]["env_price"]) == "[3, 2.5]"


def lake(rate):
    return {"id": "FrozenLake-v1", "kwargs": {"success_rate": rate}}


LAKES = {"env": lake(1.0), "eval_env": {"kwargs": {"success_rate": 0.8}}, "test_env": lake(0.6), "confirm": CONFIRMED}


@pytest.mark.quick
def test_a_table_is_scored_and_tested_exactly(monkeypatch):
    results = run(LAKES | {"baselines": {"down": lambda state: 1}}, "whole")
    [environment] = results.summary["environments"]
    options = {"steps": SMALL["steps"], "seeds": 8, "phase": "final", "q_tables": True}
    trained = gpu_core.train(lake(1.0), results.best["parameters"], **options)
    policies = [greedy_policy(q, "random") for q in trained.q[0]]
    for found, where, rate in ((results.best, environment, 0.8), (results.best["test"], environment["test"], 0.6)):
        assert found["mean"] == pytest.approx(np.mean([gpu_core.evaluate(lake(rate), own) for own in policies]), 1e-5)
        assert where["optimal_return"] == pytest.approx(gpu_core.solve(lake(rate)).optimal_return)
        assert where["baselines"]["down"]["mean"] == pytest.approx(gpu_core.evaluate(lake(rate), lambda state: 1))
    saved = results.best["environments"][0]["policy"]
    assert saved["test"]["mean"] == pytest.approx(gpu_core.evaluate(lake(0.6), results.policy()))
    assert not replay(results, None, None, 0, None, "cpu", Path("agent")).differing
    with pytest.raises(InputError, match="the environment that agents train in for env FrozenLake-v1 there differs"):
        run(LAKES | {"env": lake(0.9)}, "whole")

    interrupted_after(1, monkeypatch, LAKES, pack_size=12)
    assert run(LAKES, pack_size=12).best["test"] == results.best["test"]


@pytest.mark.quick
def test_conditions_and_groups_each_get_a_test_and_keep_the_constraints():
    changes = SHAPED | STEADY | {"conditions": {"price": [3.0, 5.0]}, "test_env": {"kwargs": {"demands": [2, 2, 2]}}}
    # No policy returns so much at the lower price, where the winners are chosen or in the test.
    constraints = {"info_sold": {"min": 5}, "greedy_return": {"min": 13}}
    changes |= {"group_by": "env_bonus", "info": {"sold": "sum"}, "constraints": constraints}
    results = run(changes)
    for group in results.summary["groups"]:
        label = group["group"]
        policy = results.policy(label["env"], group={"env_bonus": label["env_bonus"]})
        expected = plain_episode(policy, price=label["price"], demands=[2, 2, 2])
        assert group["best"]["test"]["mean"] == expected["greedy_return"]
    header, rows = condition_cells(results)
    columns = dict(zip(header, zip(*rows, strict=True), strict=True))
    assert columns["test greedy_return"] == ("12 (breaks)", "24") and columns["its pies"] == ("2", "2")
    assert columns["saved policy"] == columns["test saved policy"] == ("12 (breaks)", "24")
    lines = dict(verdict(results))
    assert lines["Winners"].startswith("In 1 condition no setting keeps the constraints")
    assert "In 1 condition the winner breaks a constraint in the test." in lines["Winners"]
    assert lines["Policy"].endswith("In 1 condition the saved policy breaks a constraint in the test.")
    assert said(results).count("Agents trained in") == 1
    first, second = results.summary["environments"]
    lines = place_lines([first, second | {"places": second["places"] | {"test": "another"}}])
    assert [line.partition(":")[0] for _, line in lines] == ["For Stall price=3.0", "For Stall price=5.0"]


CONSTRAINED = SHAPED | STEADY | {"info": SUMMARIES}


@pytest.mark.quick
@pytest.mark.parametrize("compile", [True, False])
def test_a_constraint_ranks_the_settings_and_tunes_the_baseline(compile):
    changes = {"constraints": {"info_empty": {"max": 0}}, "env": stall(bonus=0) | {"compile": compile}}
    if not compile:
        changes["baselines"] = {"steady": lambda observation: 0}
    results = run(CONSTRAINED | changes | {"constraints": {"info_empty": {"max": 0}, "info_served": {"min": 0.9}}})
    assert results.settings.env_bonus.tolist() == [2, 0, -3]
    assert results.settings.violation.tolist() == pytest.approx([0, 2, 6 + (0.9 - 1 / 3) / 0.9])
    assert "The winner surely keeps info_empty at most 0, with 0" in said(results)
    assert results.best["environments"][0]["policy"]["info_empty"]["mean"] == 0
    baseline = results.summary["environments"][0]["baselines"]["steady"]
    assert baseline["info_empty"]["mean"] == (0 if compile else 6)
    assert baseline.get("parameters") == ({"pies": 2} if compile else None)
    assert not warned(results.summary, "baseline_at_edge")
    assert ("returns 0, and breaks info_empty" in said(results)) != compile


@pytest.mark.quick
def test_a_better_setting_that_breaks_a_constraint_is_explained_and_puts_no_winner_at_an_edge():
    changes = {"constraints": {"info_empty": {"max": 0}}, "info": SUMMARIES, "group_by": "env_bonus"}
    results = run(SHAPED | changes)
    assert results.best["parameters"]["env_bonus"] == 2 and not warned(results.summary, "best_at_edge")
    assert dict(verdict(results))["Ties"] == (
        "The best of 2 other groups broke a constraint, which counts before any score: rank 2, 3."
    )
    assert results.leaderboard().confirm_breaks.tolist() == ["", "info_empty", "info_empty"]
    header, rows = leaderboard_cells(results, 2)
    assert (header[-1], rows[0][-1], rows[1][-1]) == ("breaks in confirm", "-", "info_empty")


@pytest.mark.quick
def test_where_nothing_keeps_them_the_least_violation_wins_and_the_verdict_opens_with_that():
    results = run(CONSTRAINED | {"constraints": {"info_change": {"min": 2}}})
    assert results.best["parameters"]["env_bonus"] == 2
    assert verdict(results)[0][1].startswith("No setting keeps the constraints")
    assert "above 2" in warned(results.summary, "best_at_edge")


@pytest.mark.quick
@pytest.mark.parametrize(("goal", "winner", "pies", "gain"), [("minimize", 2, 2, 6), ("maximize", -3, 0, 0)])
def test_a_key_of_info_can_rank_and_then_tunes_the_baselines(goal, winner, pies, gain):
    changes = {"info": {"empty": "sum"}, "metric": {"name": "info_empty", "goal": goal}}
    changes["baselines"] = {
        "steady": {"python": STEADILY, "parameters": {"pies": [0, 2, 1]}},
        "idle": "tests.support.stalls:idly",
    }
    results = run(SHAPED | changes | {"test_env": {"kwargs": NEXT_YEAR}})
    # Two pies a day leave no day empty, as one does, and return as much. None leaves every day empty.
    assert results.summary["environments"][0]["baselines"]["steady"]["parameters"] == {"pies": pies}
    [scores] = results.best["environments"]
    for measured in (scores, scores["test"]):
        assert measured["metric_gains"]["steady"]["mean"] == 0 and measured["metric_gains"]["idle"]["mean"] == gain
    assert scores["gains"]["idle"]["mean"] == plain_episode(results.policy())["greedy_return"]
    assert said(results).count("info_empty beats idle by 6") == (2 if gain else 0)
    points = {point.name: point.value for point in parent_content(results).points}
    assert points["metric_gain/idle"] == points["test_metric_gain/idle"] == gain
    assert results.best["parameters"]["env_bonus"] == winner and results.more_is_better() == (goal == "maximize")
    assert make_plan(results.folder / "sweep.yaml").sweep.goal == goal


class Watched(gpu_core.Learner):
    env_scale = gpu_core.Parameter(1.0)

    def update(self, state, action, reward, next_state, terminated):
        error = reward + self.gamma * self.q[next_state].max() - self.q[state, action]
        self.log("td_error", self.env_scale * abs(error))
        self.q[state, action] += self.alpha * error


LOGGED = {"env": "Taxi-v4", "parameters": {"algorithm": [Watched, "sarsa"], "env_scale": [1, 2]}}
LOGGED |= {"metric": {"name": "log_td_error", "goal": "minimize"}, "curve_points": 5}


@pytest.mark.quick
def test_what_a_learner_logs_is_ranked_stored_and_drawn_whatever_the_packs():
    results = run(LOGGED)
    first, second, other = results.settings.log_td_error
    assert second == pytest.approx(2 * first) and np.isnan(other)
    assert "never logged by sarsa. Such a setting has no log_td_error" in warned(results.summary, "metric_not_logged")
    trained = gpu_core.train("Taxi-v4", {"algorithm": Watched}, steps=SMALL["steps"], seeds=6, curve_points=5)
    figure = analysis.plot_curves(results, "log_td_error", settings=[results.best["setting"]])
    np.testing.assert_allclose(figure.data[1].y, trained.curves["log_td_error"].mean[0], 1e-4)
    assert "log_td_error (search seeds)" in (results.folder / "report.html").read_text()
    assert "curve/log_td_error" in {point.name for point in parent_content(results).points}
    assert_same_results(run(LOGGED, "small packs", pack_size=1), results)


@pytest.mark.thorough
def test_ray_tune_gives_the_same_study():
    changes = SHAPED | {"info": SUMMARIES, "test_env": {"kwargs": NEXT_YEAR}, "eval_env": {"kwargs": {"price": 2.0}}}
    changes["parameters"] = changes["parameters"] | {"algorithm": Watched}
    assert_same_results(run(changes, "ray", executor="ray"), run(changes))


@pytest.mark.quick
@pytest.mark.parametrize(("key", "where"), [("env", "where agents trained"), ("test_env", "in test_env")])
def test_the_audit_covers_each_environment(monkeypatch, key, where):
    from sweeps.environments.simulators import SimulatorEnvironment

    def audit(environment, *arguments):
        if environment.loaded.prototype.fresh(0).price == 7:
            raise gpu_core.engine.Disagreement("the reward differed")

    monkeypatch.setattr(SimulatorEnvironment, "audit", audit)
    sweep = STALL | {"parameters": {}, "eval_env": {"kwargs": {"price": 2.0}}, key: stall(price=7.0)}
    with pytest.raises(AuditError, match=f"the audit failed {where}"):
        run(sweep)


@pytest.mark.quick
@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"env": stall()}, "Give the value at which all are scored, as env.kwargs.bonus or eval_env.kwargs.bonus"),
        ({"metric": "reward_per_step"}, "metric has reward_per_step, which is measured in training"),
        ({"constraints": {"online_return": {"min": 1}}}, "constraints has online_return, which is measured in train"),
        ({"env": stall(days=6), "parameters": {"env_days": [6, 9]}}, "with env_days=9, .*may not change the spaces"),
        ({"parameters": [{"env_bonus": 1}, {"alpha": 0.5}]}, "env_bonus is given in only some blocks"),
        ({"parameters": {"env_bonus": list(range(1025))}}, "1,025 combinations, but the limit is 1,024"),
        ({"method": "tpe", "samples": 4, "parameters": {"env_bonus": {"min": 0, "max": 1}}}, "Give a list, or a range"),
        ({"parameters": {"bonus": [0, 1]}}, "under conditions, where each is a problem of its own, or as env_bonus"),
        ({"parameters": {"env_bonus": "${env:HOME}"}}, "env_bonus has a secret or a variable"),
        ({"parameters": {"env_bonnus": [0, 1]}}, "did you mean env_bonus, for the kwarg bonus"),
        ({"info": {"sold": "sum"}, "constraints": {"sold": {"min": 1}}}, "Did you mean info_sold"),
        ({"info": {"sold": "sum"}, "metric": "sold"}, "Did you mean info_sold"),
        (
            {"eval_env": {"kwargs": {"bonus": 1, "price": 2.0, "cost": 0}, "time_limit": 3}, "test_env": stall(cost=2)},
            r"Give test_env.time_limit and test_env.kwargs.price\.$",
        ),
        (
            {"eval_env": stall(bonus=0) | {"python": Stall}, "test_env": {"time_limit": 3}},
            "Give the source in test_env",
        ),
        ({"eval_env": {"kwarg": {}}}, "in eval_env, env: unknown key 'kwarg'"),
        ({"eval_env": {"kwargs": {"colour": 1}}}, "colour"),
        ({"eval_env": {"compile": False}}, "compiled for one of env and eval_env, and stepped"),
        ({"test_env": "FrozenLake-v1"}, "test_env is a table, and agents train in a simulator"),
        ({"metric": "info_sold"}, r"Write metric: \{name: info_sold, goal: maximize\}"),
        ({"constraints": {"info_sold": {"min": 1}}}, r"unknown metric 'info_sold'.*info: \{sold: sum\}"),
        ({"constraints": {"log_error": {"max": 1}}}, r"No learner of this sweep calls self.log\('error'"),
        ({"constraints": {"greedy_return": {"above": 1}}}, "a mapping with min, max or both"),
        ({"constraints": {"greedy_return": {"min": 2, "max": 1}}}, "at most max, 1"),
        ({"env": "Pricing", "parameters": {}, "test_env": {"kwargs": {"mu": 0.5}}}, "test_env cannot be used, since"),
    ],
)
def test_bad_studies_are_refused(changes, message):
    with pytest.raises(InputError, match=message):
        make_plan(SHAPED | changes)


@pytest.mark.quick
@pytest.mark.parametrize(
    ("changes", "use"),
    [
        ({"test_env": stall(bonus=0)}, "are scored and chosen, and in which agents train with env_bonus=0"),
        ({"test_env": stall(bonus=2.0), "parameters": {"env_bonus": 2}}, "train with env_bonus=2"),
        (
            {"parameters": {}, "info": {"sold": "sum"}, "eval_env": stall(price=2.0), "test_env": stall(price=3.0)},
            "train",
        ),
    ],
)
def test_a_test_that_holds_nothing_out_is_warned_of(changes, use):
    described = make_plan(SHAPED | changes).described()
    words = f"the same problem as the one in which agents {use}"
    assert f"{words}, so" in warned(described, "environments_alike")
    [(_, where)] = place_lines(described["environments"])
    assert where.endswith(f"{words}.") and "no part" not in where
