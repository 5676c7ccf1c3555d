"""Readers go by what a folder declares, which for an earlier folder is derived in one place."""

import copy
import json
import re

import pytest

import analysis
from analysis.format import DeclaredMetric, declarations_of
from analysis.report.single import Report
from analysis.statistics.tasks import task_of
from analysis.verdict import verdict
from gpu_core.environments.tasks import METRICS
from sweeps.spec.plan import make_plan
from tests.support.commands import ROOT

FIXTURES = ROOT / "tests/fixtures"
DILEMMA = {"player1": [[3, 0], [5, 1]], "player2": [[3, 5], [0, 1]]}
RELEASED_METRICS = [
    "greedy_return",
    "mean_greedy_return",
    "online_return",
    "final_online_return",
    "reward_per_step",
    "episode_length",
    "reached_target",
    "steps_to_target",
    "long_run_reward",
    "profit_gain",
    "cycle_length",
]


def summary_of(folder):
    return json.loads((FIXTURES / folder / "summary.json").read_text())


@pytest.mark.parametrize(
    ("folder", "noun", "score", "policy"),
    [
        ("format-1", "table", "exact", "actions"),
        ("3c027de/learner", "table", "exact", "actions"),
        ("3c027de/tiles", "simulator", "sampled", "values"),
        ("3c027de/network", "simulator", "sampled", "values"),
        ("3c027de/game", "game", "long_run", "players"),
    ],
)
def test_a_released_folder_gets_declarations(folder, noun, score, policy):
    summary = summary_of(folder)
    assert "environments" not in summary["declarations"]
    declarations = declarations_of(summary)
    [declared] = declarations.environments.values()
    assert (declared.noun, declared.score, declared.policy) == (noun, score, policy)
    assert list(declarations.metrics) == list(summary["declarations"]["metrics"])


@pytest.mark.parametrize(
    "sweep",
    [
        {"env": "FrozenLake-v1"},
        {"env": "FrozenLake-v1", "eval_episodes": 3},
        {"env": "MountainCar-v0"},
        {"env": {"id": "CartPole-v1", "compile": False}},
        {"env": {"payoffs": DILEMMA}},
        {"env": {"payoffs": DILEMMA, "time_limit": 5}},
        {"env": "Pricing"},
    ],
    ids=["table", "sampled table", "compiled", "stepped", "endless game", "game that ends", "benchmarks"],
)
def test_what_is_derived_of_an_environment_is_what_it_declares_today(sweep):
    [environment] = make_plan(sweep | {"steps": 10}).environments
    undeclared = {"environments": [environment.described()], "declarations": {"metrics": {}}}
    stored = {"environments": [environment.declared.stored()], "metrics": {}}
    for summary in (undeclared, undeclared | {"declarations": stored}):
        declarations = declarations_of(json.loads(json.dumps(summary)))
        assert declarations.environments == {environment.name: environment.declared}


@pytest.mark.parametrize("name", RELEASED_METRICS)
def test_what_is_derived_of_a_metric_is_what_it_declares_today(name):
    metric = METRICS[name]
    summary = {"environments": [], "declarations": {"metrics": {name: {"more_is_better": metric.more_is_better}}}}
    assert declarations_of(summary).metrics[name] == DeclaredMetric(
        metric.more_is_better, metric.curve, metric.depends_on
    )


def test_a_new_kind_of_environment_gets_what_it_declares():
    summary = summary_of("3c027de/learner")
    [table] = declarations_of(summary).environments.values()
    own = {"noun": "market", "score": "sampled", "references": ["random"], "policy_figure": None, "answer": "map"}
    summary["declarations"]["environments"] = [table.stored() | own | {"from_a_later_release": True}]
    summary["environments"][0]["kind"] = "market"
    results = analysis.Results(FIXTURES / "3c027de/learner", summary)

    assert "the best possible return is not known" in dict(verdict(results))["Optimum"]
    report = Report(results)
    assert report.sections()[0].title == "The map"
    assert report.policies == []
    greedy = report.curves[0]
    assert greedy["layout"]["title"]["text"].startswith("The greedy policy, sampled")
    assert not any(trace["name"].startswith("optimum") for trace in greedy["data"])
    with pytest.raises(analysis.ResultsError, match="is a market, whose optimal policy is not known"):
        results.policy(which="optimal")


def test_a_new_metric_is_compared_by_what_it_declares():
    summary = copy.deepcopy(summary_of("format-1"))
    summary["declarations"]["metrics"]["regret"] = {"more_is_better": False, "depends_on": ["curve_points"]}
    results = analysis.Results(FIXTURES / "format-1", summary)
    [env] = results.environments
    assert task_of(results, env, "regret")["curve_points"] == summary["sweep"]["curve_points"]
    assert "curve_points" not in task_of(results, env, "greedy_return")


def test_only_the_environments_and_the_reader_of_earlier_folders_ask_for_a_kind():
    asks = re.compile(
        r"""\.is_game\b|isinstance\([^)]*\b(Table|Simulator|Game)\b|loaded\.kind|get\("kind"|t\["kind"\]"""
    )
    asking = set()
    for package in ("sweeps", "analysis"):
        for path in (ROOT / package).rglob("*.py"):
            code = re.sub(r'(?s)""".*?"""', "", path.read_text())
            if asks.search(code) and not path.is_relative_to(ROOT / "sweeps/environments"):
                asking.add(path.relative_to(ROOT).as_posix())
    assert asking == {"analysis/format/undeclared.py"}
