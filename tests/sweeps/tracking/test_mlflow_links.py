"""Each link of a sweep shows what it promises, in the first screen of a browser that has never opened MLflow."""

import json
import re
import subprocess
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

import sweeps
from analysis.report import setting_name
from sweeps.tracking.client import open_client
from sweeps.tracking.links import links
from tests.support.browser import browser_page
from tests.support.commands import QSWEEP, free_port, running
from tests.support.mlflow_runs import empty_store

SWEEPS = {
    "table": {
        "env": "FrozenLake-v1",
        "parameters": {"alpha": [0.1, 0.3, 0.9], "epsilon": [0.2, 1.0], "gamma": [0.9, 0.99]},
    },
    "conditions": {
        "env": "FrozenLake-v1",
        "conditions": {"success_rate": [0.4, 0.6, 0.8]},
        "parameters": {"alpha": [0.1, 0.3], "epsilon": 1},
    },
    "game": {"env": "PrisonersDilemma", "parameters": {"alpha": [0.1, 0.3], "gamma": [0.5, 0.95]}},
    "simulator": {
        "env": {"python": "sweeps.examples.shop:Shop", "time_limit": 20},
        "group_by": "algorithm",
        "parameters": {"algorithm": ["q_learning", "sarsa"], "alpha": [0.05, 0.3]},
    },
}
LABELS = {
    "table": ["Answer", "Run", "Settings", "Charts", "Compare", "Sweeps"],
    "conditions": ["Answer", "Run", "Groups", "Curves", "Sweeps"],
    "game": ["Answer", "Run", "Settings", "Charts", "Compare", "Sweeps"],
    "simulator": ["Answer", "Run", "Settings", "Charts", "Compare", "Groups", "Curves", "Sweeps"],
}
WINDOW = {"width": 1440, "height": 900}
PANELS_EDGE = 1065  # where the Assistant's panel begins, which MLflow opens for a new visitor


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("server"), free_port()
    uri = empty_store(folder)
    results = {}
    for name, sweep in SWEEPS.items():
        sweep = sweep | {"name": name, "steps": 20_000, "seeds": 4}
        results[name] = sweeps.run(sweep, out=folder / name, tracking_uri=uri, quiet=True, executor="local")
    client = open_client(uri)
    found = {name: links(client, uri, each.summary["mlflow_run_id"], port) for name, each in results.items()}
    command = [*QSWEEP, "ui", "--port", port, "--no-browser", "--tracking-uri", uri]
    with running(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, cwd=folder) as ui:
        printed = []
        for line in ui.stdout:
            if line.startswith("Serving"):
                break
            printed.append(tuple(line.split()))
        with browser_page() as (page, _):
            yield SimpleNamespace(
                port=port, results=results, links=found, printed=printed, browser=page.context.browser
            )


@contextmanager
def opened_afresh(browser, link):
    with browser.new_context(viewport=WINDOW) as profile:
        page = profile.new_page()
        page.set_default_timeout(90_000)
        page.goto(link)
        yield page


def in_first_screen(found):
    """Once it has appeared: its box, which must be within the window and clear of the Assistant's panel."""
    found.first.wait_for()
    box = found.first.bounding_box()
    assert box["y"] + box["height"] / 2 < WINDOW["height"] and box["x"] + min(box["width"], 30) < PANELS_EDGE
    return box


def assert_columns(page, *wanted):
    headings = page.get_by_role("columnheader")
    places = [in_first_screen(headings.get_by_text(each, exact=True))["x"] for each in wanted]
    assert places == sorted(places)


def assert_curves(page, count):
    # Under each line is a faint copy, which is not smoothed.
    lines = page.locator(".js-plotly-plot").first.locator(".scatterlayer path.js-line[style*='stroke-opacity: 1;']")
    lines.nth(count - 1).wait_for(state="attached")
    assert lines.count() == len(set(lines.evaluate_all("lines => lines.map(line => line.style.stroke)"))) == count
    for line in lines.all():
        box = line.bounding_box()
        assert box["y"] + box["height"] < WINDOW["height"] and box["x"] + box["width"] < PANELS_EDGE
    # A poor setting's curve may be flat, so this is the line with the most corners.
    points = max((re.findall(r"([\d.]+),([\d.]+)", line.get_attribute("d")) for line in lines.all()), key=len)
    assert len({x for x, _ in points}) > 4 and len({y for _, y in points}) > 4


def check_answer(page, results, served):
    report = page.frame_locator("iframe").first
    metric = results.summary["sweep"]["metric"]
    answer = f"scores {metric} {results.best['mean']:.4g}" if results.best else "its own winner"
    in_first_screen(report.get_by_text(answer))
    errors = []
    page.on("pageerror", errors.append)
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    report.locator("body[data-drawn]").wait_for()
    assert report.locator(".js-plotly-plot").count() == report.locator(".panel").count() > 0 and not errors


def check_run(page, results, served):
    in_first_screen(page.get_by_text("Finished"))
    winner = setting_name(results, results.best["parameters"]) if results.best else "one for each condition"
    # The description has it too, further down.
    in_first_screen(page.get_by_role("status").filter(has_text=winner))
    in_description = page.get_by_role("link", name="Sweeps", exact=True).get_attribute("href")
    assert served.links["table"]["Sweeps"].endswith(f"/{in_description}")
    if results.best:
        page.get_by_role("tab", name="Model metrics").click()
        in_first_screen(page.locator("path.js-line"))


def check_settings(page, results, served):
    names = [setting_name(results, row) for row in results.settings[results.varied].to_dict("records")]
    rows = [in_first_screen(page.get_by_text(name, exact=True))["y"] for name in names[:8]]
    assert rows == sorted(rows)
    assert_columns(page, "rank", "score", *results.varied[:2])


def check_charts(page, results, served):
    in_first_screen(page.get_by_text("alpha vs. score"))
    page.locator(".js-plotly-plot").first.locator("path.point").nth(len(results.settings) - 1).wait_for()


def check_compare(page, results, served):
    assert_curves(page, min(5, len(results.settings)))


def check_groups(page, results, served):
    for group in results.summary["groups"]:
        in_first_screen(page.get_by_text(str(group["best"]["mean"])[:8]))
    if results.conditions:
        assert_columns(page, *results.conditions, "score", "low", "high")
    else:
        assert_columns(page, "score", "low", "high", "minus_winner")
        for group in results.summary["groups"]:
            in_first_screen(page.get_by_text(f"best of {group['group']['algorithm']}", exact=True))


def check_curves(page, results, served):
    assert_curves(page, len(results.summary["groups"]))


def check_sweeps(page, results, served):
    for name, each in served.results.items():
        in_first_screen(page.get_by_role("link", name=name, exact=True).last)
        if each.best:
            in_first_screen(page.get_by_text(str(each.best["mean"])[:8]))
            in_first_screen(page.get_by_text(setting_name(each, each.best["parameters"]), exact=True))


CHECKS = {
    "Answer": check_answer,
    "Run": check_run,
    "Settings": check_settings,
    "Charts": check_charts,
    "Compare": check_compare,
    "Groups": check_groups,
    "Curves": check_curves,
    "Sweeps": check_sweeps,
}


def test_the_ui_prints_the_links_of_the_last_sweep_and_nothing_else(served):
    assert {name: list(found) for name, found in served.links.items()} == LABELS
    assert served.printed == list(served.links["simulator"].items())
    assert len({found["Sweeps"] for found in served.links.values()}) == 1


@pytest.mark.parametrize(
    ("name", "label"),
    [(name, label) for name in SWEEPS for label in LABELS[name] if label != "Sweeps" or name == "table"],
)
def test_a_link_shows_what_it_promises(served, name, label):
    with opened_afresh(served.browser, served.links[name][label]) as page:
        CHECKS[label](page, served.results[name], served)


def test_comparing_two_sweeps_opens_on_their_scores(served):
    runs = json.dumps([served.results[name].summary["mlflow_run_id"] for name in ("table", "game")])
    link = f'http://127.0.0.1:{served.port}/#/compare-runs?runs={runs}&experiments=["1"]'
    with opened_afresh(served.browser, link) as page:
        in_first_screen(page.locator(".axis-title").get_by_text("best_so_far"))
