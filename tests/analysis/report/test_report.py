"""report.html in a real browser, the same figures for notebooks, and tables as CSV."""

import csv
import re
from itertools import pairwise
from pathlib import Path

import pandas as pd
import pytest

import analysis
from analysis.report import write_report
from tests.support.browser import browser_page
from tests.support.commands import qsweep, qsweep_here, run

HOSTILE = '=1+1 </script><img src=x onerror="alert(1)"> $\\x$ [a](b)'


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    changes = {
        "name": HOSTILE,
        "env": [{"id": "FrozenLake-v1", "name": HOSTILE}, "DynaMaze"],
        "target": 0.9,
        "confirm": True,
    }
    return run(changes, tmp_path_factory.mktemp("two"))


def test_the_report_opens_offline_in_order_with_names_as_text(results):
    other = run({"name": "other", "steps": 1000, "confirm": True})
    sentence, budgets, path = qsweep("report", results.folder, other.folder).stdout.splitlines()
    assert "budgets_differ" in budgets
    assert path == "comparison.html" and re.search(r"beats other by 0\.\d+ \(95% interval 0", sentence)
    with browser_page() as (page, errors):
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto((results.folder / "report.html").as_uri())
        page.wait_for_selector("body[data-drawn]")
        assert page.inner_text("h1") == HOSTILE and not page.locator("img[onerror]").count()
        assert page.locator("img").count() == page.get_by_alt_text("Episodes of the saved policy").count() == 2
        assert f"{results.best['mean']:.4g}" in page.inner_text(".answer")
        assert "target_unreachable" in page.locator(".warning").first.inner_text()
        headings = ["Environments", "Leaderboard", "Learning curves", "Watch and play", "Pairs of hyperparameters"]
        assert page.locator("h2").all_inner_texts() == [
            *headings,
            "Response and importance",
            "Parallel coordinates",
            "Policy",
        ]
        assert page.locator(".panel.js-plotly-plot").count() == 4 + 1 + 3 + 1 + 4
        assert page.locator(".gtitle").first.text_content().startswith(HOSTILE)
        for expected in ([0.1, 0.1, 0.3, 0.3, 0.9, 0.9], [0.9, 0.9, 0.3, 0.3, 0.1, 0.1]):
            page.click("th:text-is('alpha')")
            assert (
                list(map(float, page.locator("table").nth(1).locator("td:nth-child(3)").all_inner_texts())) == expected
            )

        page.goto(Path("comparison.html").absolute().as_uri())
        page.wait_for_selector("body[data-drawn]")
        gap = analysis.compare_sweeps(other, results, env=("FrozenLake-v1", HOSTILE))
        assert f"{abs(gap.mean):.4g}" in page.inner_text(".answer") and "budgets_differ" in page.inner_text("body")
        assert errors == [] and all(url.startswith(("file:", "data:")) for url in requests)
    assert (results.folder / "report.html").stat().st_size < 10**7


def test_long_tables_unfold_and_a_grids_letters_fit_a_phone():
    space = {"alpha": {"min": 0.1, "max": 1, "count": 15}}
    cliff = run({"env": "CliffWalking-v1", "parameters": space})
    run({"env": "CliffWalking-v1", "parameters": space | {"q_init": -1}}, "other")
    qsweep_here("report", "out", "other")
    with browser_page(390, 800) as (page, errors):
        page.goto((cliff.folder / "report.html").as_uri())
        page.wait_for_selector("body[data-drawn]")
        rows = page.locator("table").first.locator("tbody tr:visible")
        assert rows.count() == 12
        page.get_by_text("Show all 15 rows").click()
        assert rows.count() == 15
        boxes = [each.bounding_box() for each in page.locator(".panel").last.locator(".textpoint text").all()[36:]]
        assert len(boxes) == 12 and all(a["x"] + a["width"] <= b["x"] for a, b in pairwise(boxes)) and not errors
    assert re.findall(r"q_init=(-?\d)", Path("comparison.html").read_text()) in (["0", "-1"], ["-1", "0"])


def test_a_task_that_never_ends_has_no_empty_chart():
    Path("table.csv").write_text("state,action,next_state,probability,reward\na,x,a,1,1\na,y,a,1,0\n")
    page = (run({"env": {"file": "table.csv"}, "eval_gamma": 0.5}).folder / "report.html").read_text()
    assert "The greedy policy, scored" in page and "Episode length" not in page and "While learning" not in page


def test_figures_for_notebooks(results):
    winner = results.rows_of("curves", [results.best["setting"]])
    expected = winner.query("phase == 'confirm' and curve == 'greedy' and env == 'DynaMaze'").iloc[0]["mean"]
    assert analysis.plot_curves(results, env="DynaMaze").data[1].y == pytest.approx(expected, rel=1e-5)
    means = results.setting_scores().pivot(index="epsilon", columns="alpha", values="mean")
    assert pd.DataFrame(analysis.plot_heat_map(results, "alpha", "epsilon").data[0].z).to_numpy() == pytest.approx(
        means.to_numpy(), rel=1e-5
    )
    assert analysis.plot_response(results, "alpha").data[0].y == pytest.approx(means.max().tolist(), rel=1e-5)
    assert analysis.plot_importance(results).data[0].x[::-1] == pytest.approx(
        analysis.importance(results).tolist(), rel=1e-5
    )
    assert analysis.plot_parallel_coordinates(results).data[-1].name == "rank 1"
    assert analysis.plot_policy(results, optimal=True).data[1].text[:6] == ("S ←", "↑", "↑", "↑", "←", "H")
    write_report(results, pictures=True)
    for name in ("curves", "heat_map", "response", "policy"):
        assert (results.folder / f"figures/{name}.png").read_bytes().startswith(b"\x89PNG")


def test_csv_holds_the_tables_and_no_formulas(results):
    qsweep("export", results.folder, "--out", "csv")
    agents = pd.read_csv("csv/agents.csv", converters={"greedy_return": float})
    assert agents.greedy_return.tolist() == results.agents.greedy_return.tolist()
    assert set(agents.env) == {"'" + HOSTILE, "DynaMaze"}
    assert len(pd.read_csv("csv/curves.csv")) == results.curves.x.map(len).sum()


def test_state_and_action_names_are_not_formulas_either():
    Path("table.csv").write_text("state,action,next_state,probability,reward\n-1,=cmd,@x,1,1\n@x,+a,-1,1,0\n")
    results = run({"env": {"file": "table.csv", "time_limit": 4}})
    with (results.folder / "winner/q_table.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.reader(file))
    assert (rows[0], [row[0] for row in rows[1:]]) == (["state", "'=cmd", "'+a"], ["-1", "'@x"])


def test_out_may_be_a_folder_and_a_file_in_the_way_is_bad_input(results):
    assert qsweep_here("report", results.folder, "--out", ".") == "report.html\n"
    assert qsweep_here("report", results.folder, "--out", "new/") == "new/report.html\n"
    assert "a file is in its way" in qsweep("export", results.folder, "--out", "report.html", status=2).stderr
