"""A real MLflow server: its UI in Chromium, and what happens when it fails."""

import http.client
import re
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

import analysis
from sweeps.tracking.client import open_client
from tests.support.browser import browser_page
from tests.support.commands import QSWEEP, assert_same_results, free_port, qsweep_here, run, running
from tests.support.mlflow_runs import contents, empty_store

FEW = {"track": {"runs": 3}}
GROUPED = {"name": "grouped", "steps": 20_000, "confirm": True, "group_by": "epsilon"}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("server"), free_port()
    uri = empty_store(folder)
    results = run({"steps": 20_000, "confirm": True}, folder / "out", track=True, tracking_uri=uri)
    grouped = run(GROUPED, folder / "grouped", track=True, tracking_uri=uri)
    command = [*QSWEEP, "ui", "--port", port, "--no-browser", "--tracking-uri", uri]
    with running(command, stdout=subprocess.PIPE, cwd=folder) as ui:
        links = {}
        for line in ui.stdout:
            if line.startswith("Serving"):
                break
            links |= dict(re.findall(r"^(\w+) +(http\S+)$", line))
        yield SimpleNamespace(port=port, links=links, results=results, grouped=grouped, client=open_client(uri))


def in_first_screen(page, found):
    """Once it has appeared: its box, which must be within the window and clear of MLflow's side panel."""
    found.first.wait_for()
    box = found.first.bounding_box()
    assert box["y"] + box["height"] / 2 < page.viewport_size["height"] and box["x"] + min(box["width"], 30) < 1065
    return box


def open_afresh(page, link):
    page.goto("about:blank")
    page.goto(link)


def assert_curves(page, count):
    lines = page.locator(".js-plotly-plot").first.locator(".scatterlayer path.js-line")
    lines.nth(count - 1).wait_for(state="attached")
    points = re.findall(r"([\d.]+),([\d.]+)", lines.first.get_attribute("d"))
    assert len({x for x, _ in points}) > 4 and len({y for _, y in points}) > 4
    in_first_screen(page, lines)
    in_first_screen(page, page.get_by_text(f"Comparing {count} Runs"))


def test_each_printed_link_shows_what_it_promises_in_the_first_screen(server):
    links, results = server.links, server.grouped
    assert list(links) == ["Answer", "Run", "Settings", "Charts", "Compare", "Groups", "Curves", "Sweeps"]
    names = [f"alpha={row.alpha:g} epsilon={row.epsilon:g}" for row in results.settings.itertuples()]
    with browser_page(1440, 900) as (page, errors):

        def headings(*wanted):
            return [
                in_first_screen(page, page.get_by_role("columnheader").get_by_text(each, exact=True))["x"]
                for each in wanted
            ]

        page.goto(links["Answer"])
        report = page.frame_locator("iframe").first
        in_first_screen(page, report.get_by_text(f"scores greedy_return {results.best['mean']:.4g}"))
        errors.clear()
        report.locator("body[data-drawn]").wait_for()
        assert report.locator(".js-plotly-plot").count() == 9 and not errors

        open_afresh(page, links["Settings"])
        rows = [in_first_screen(page, page.get_by_text(name, exact=True))["y"] for name in names]
        assert rows == sorted(rows) and (columns := headings("rank", "score", "alpha", "epsilon")) == sorted(columns)

        open_afresh(page, links["Charts"])
        in_first_screen(page, page.get_by_text("alpha vs. score"))
        page.locator(".js-plotly-plot").first.locator("path.point").nth(len(names) - 1).wait_for()

        open_afresh(page, links["Compare"])
        assert_curves(page, 5)
        open_afresh(page, links["Curves"])
        assert_curves(page, 2)

        open_afresh(page, links["Groups"])
        for group in results.summary["groups"]:
            in_first_screen(page, page.get_by_text(f"best of epsilon={group['group']['epsilon']:g}", exact=True))
            in_first_screen(page, page.get_by_text(str(group["best"]["mean"])[:8]))
        assert (columns := headings("score", "low", "high", "minus_winner")) == sorted(columns)

        open_afresh(page, links["Sweeps"])
        for sweep in (results, server.results):
            in_first_screen(page, page.get_by_role("link", name=sweep.summary["sweep"]["name"], exact=True).last)
            in_first_screen(page, page.get_by_text(str(sweep.best["mean"])[:8]))

        open_afresh(page, links["Run"])
        in_first_screen(page, page.get_by_text("Finished"))
        page.get_by_role("tab", name="Model metrics").click()
        in_first_screen(page, page.locator("path.js-line"))


@contextmanager
def unreliable(port, fault):
    """A proxy. `fault(path)` gives None to pass a request on, "drop", "500", or "500 after" to do both."""

    class Proxy(BaseHTTPRequestHandler):
        def relay(self):
            body, chosen = self.rfile.read(int(self.headers.get("Content-Length", 0))), fault(self.path)
            if chosen == "drop":
                return
            status, content = 500, b"{}"
            if chosen != "500":
                connection = http.client.HTTPConnection("127.0.0.1", port)
                connection.request(self.command, self.path, body, {"Content-Type": "application/json"})
                answer = connection.getresponse()
                status, content = (500, b"{}") if chosen else (answer.status, answer.read())
            self.send_response(status)
            self.end_headers()
            self.wfile.write(content)

        do_GET = do_POST = do_PUT = relay

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        yield f"http://user:secret@127.0.0.1:{proxy.server_port}"
        proxy.shutdown()


@pytest.mark.parametrize(
    ("fault", "after_runs"), [("drop", 0), ("drop", 3), ("500", 3), ("500 after", 1), ("500 after", 3)]
)
@pytest.mark.thorough(but_one_in=2)
def test_track_completes_what_a_failing_server_missed(server, fault, after_runs, monkeypatch, capsys, request):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR", "0")
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", request.node.name)
    created = []

    def failing(path):
        created.extend([path] * path.endswith("runs/create"))
        return fault if len(created) >= after_runs else None

    with unreliable(server.port, failing) as uri:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
        results = run({"steps": 20_000, "confirm": True} | FEW, track=True, quiet=False)
    output = capsys.readouterr().out
    assert "qsweep track" in output and "secret" not in output
    assert_same_results(results, server.results)

    qsweep_here("track", "out", "--tracking-uri", f"http://127.0.0.1:{server.port}", "--runs", "all")
    client, parent = server.client, analysis.load("out").summary["mlflow_run_id"]
    assert results.summary["mlflow_run_id"] == (parent if after_runs > 1 else None)
    runs = client.search_runs([client.get_run(parent).info.experiment_id])
    assert [each.info.status for each in runs] == ["FINISHED"] * 7
    assert contents(client, parent) == contents(client, server.results.summary["mlflow_run_id"])
