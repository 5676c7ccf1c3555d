"""A baseline with `python` and `parameters`."""

from pathlib import Path

import pytest

from analysis.figures.curves import Chart
from analysis.report import verdict
from gpu_core import InputError, table_from_function
from sweeps.examples.lost_sales import LostSales, base_stock
from sweeps.spec.plan import make_plan
from sweeps.spec.tuned_baselines import read_grid
from tests.support.commands import SMALL, qsweep_here, run, sweep_file
from tests.support.long_episodes import Tightrope

RULES = """
import gpu_core

def grow(size, action):
    if action == "sell" or size == 9:
        return [(1, size, size, True)]
    return [(0.75, size + 1, 0, False), (0.25, size, 0, True)]

def field():
    return gpu_core.table_from_function(grow, start=0, actions=["wait", "sell"])

def sell_at(size, least, unused=0):
    return "sell" if size >= least else "wait"
"""


def field(**parameters):
    Path("farm.py").write_text(RULES)
    return {
        "env": {"python": "farm:field"},
        "baselines": {"rule": {"python": "farm:sell_at", "parameters": parameters}},
    }


def test_a_table_is_tuned_exactly_and_the_answer_is_shown():
    # Selling at n returns n × 0.75^n, which is the same for 3 and 4.
    sweep = field(least={"min": 1, "max": 6, "step": 1}, unused=[5, 6, 7]) | {"steps": 50}
    assert "rule returns 1.266, with least 3, unused 5" in qsweep_here("check", sweep_file(sweep))
    results = run(sweep)
    rule = results.summary["environments"][0]["baselines"]["rule"]
    assert rule["parameters"] == {"least": 3, "unused": 5} and rule["mean"] == pytest.approx(3 * 0.75**3)
    assert "baseline_at_edge" not in [warning["code"] for warning in results.summary["warnings"]]
    assert "returns 1.266, with least 3, unused 5." in dict(verdict(results))["Baseline"]
    assert results.summary["sweep"]["baselines"] == sweep["baselines"]
    lines = {trace["name"]: trace["y"] for trace in Chart.of(results, results.environments[0]).panel("greedy")["data"]}
    assert lines["baseline rule 1.266"] == pytest.approx([rule["mean"]] * 2, rel=1e-4)


@pytest.mark.parametrize(
    ("values", "words"), [([2, 0, 1], "least 2, the greatest"), (range(5, 9), "least 5, the least")]
)
def test_a_best_value_at_an_edge_is_warned_of(values, words):
    [message] = [
        w["message"] for w in make_plan(SMALL | field(least=values)).warnings if w["code"] == "baseline_at_edge"
    ]
    assert words in message


@pytest.mark.quick
@pytest.mark.parametrize(
    ("given", "values"),
    [
        ({"min": 0, "max": 4, "count": 3}, (0, 2, 4)),
        ({"min": 0, "max": 1, "count": 3}, (0.0, 0.5, 1.0)),
        ({"min": 1.0, "max": 2.0, "step": 1}, (1.0, 2.0)),
        ({"min": 1, "max": 100, "count": 3, "scale": "log"}, (1, 10, 100)),
        ([3, "a", None, 3, True, [1, 2]], (3, "a", None, True, (1, 2))),
        ("text", ("text",)),
    ],
)
def test_values_keep_their_types(given, values):
    assert repr(read_grid("it", {"x": given})["x"]) == repr(values)


@pytest.mark.quick
@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"parameters": {"level": {"min": 0, "max": 1e9, "step": 1}}}, "level makes a grid of 1,000,000,001"),
        ({"parameters": {"level": range(101), "max_order": range(100)}}, "grid of 10,100, but the limit is 10,000"),
        ({"parameters": {"level": {"min": 0, "max": 9}}}, "either count or step"),
        ({"parameters": {"level": {"min": 9, "max": 0, "step": 1}}}, "baselines.rule.parameters.level.min"),
        ({"parameters": {"level": []}}, "at least one value"),
        ({"parameters": {"level": float("nan")}}, "a finite number"),
        ({"parameters": {"levle": 1}}, "Did you mean level"),
        ({"parameters": {}}, "missing a required argument"),
        ({"parameters": [1]}, "a mapping from up to 20 names"),
        ({"kwargs": {}}, "Did you mean parameters"),
        ({"python": "rule", "parameters": {}}, "module:function"),
    ],
)
def test_bad_input_is_named(changes, message):
    table = table_from_function(lambda state, action: [(1, 0, 0, True)], start=0, actions=[0])
    with pytest.raises(InputError, match=message):
        make_plan(SMALL | {"env": table, "baselines": {"rule": {"python": base_stock} | changes}})


@pytest.mark.parametrize(("lead_time", "level", "cost"), [(1, 12, 4.163), (4, 25, 5.198)])
def test_the_base_stock_rule_is_tuned_to_zipkins_levels_and_costs(lead_time, level, cost):
    env = {"python": LostSales, "kwargs": {"lead_time": lead_time}, "time_limit": 1000}
    rule = {"python": base_stock, "parameters": {"level": range(level - 1, level + 2)}}
    [described] = make_plan(SMALL | {"env": env, "baselines": {"rule": rule}}).described()["environments"]
    tuned = described["baselines"]["rule"]
    assert tuned["parameters"] == {"level": level} and tuned["episodes"] == 2000
    assert -tuned["mean"] / 1000 == pytest.approx(cost, abs=0.015)


def test_it_is_tuned_again_under_the_longer_horizon_that_it_needs():
    rule = {"python": lambda seen, action: action, "parameters": {"action": [0, 1]}}
    plan = make_plan(SMALL | {"env": {"python": Tightrope}, "baselines": {"rule": rule}})
    [described] = plan.described()["environments"]
    assert described["eval_horizon"] == described["baselines"]["rule"]["mean"] == 2000
