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
from tests.support.commands import QSWEEP, assert_same_results, free_port, qsweep, run, running
from tests.sweeps.test_tracking import contents

FEW = {"track": {"runs": 3}}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("server"), free_port()
    uri = f"sqlite:///{folder}/mlflow.db"
    results = run({"steps": 20_000, "confirm": True}, folder / "out", track=True, tracking_uri=uri)
    command = [*QSWEEP, "ui", "--port", port, "--no-browser", "--tracking-uri", uri]
    with running(command, stdout=subprocess.PIPE, cwd=folder) as ui:
        links = {}
        for line in ui.stdout:
            if line.startswith("Serving"):
                break
            links |= dict(re.findall(r"^(\w+) +(http\S+)$", line))
        yield SimpleNamespace(port=port, links=links, results=results, client=open_client(uri))


def test_the_printed_links_land_on_the_answer(server):
    links, results = server.links, server.results
    names = [f"alpha={row.alpha:g} epsilon={row.epsilon:g}" for row in results.settings.itertuples()]
    with browser_page(1900, 1100) as (page, errors):
        page.goto(links["Settings"])
        page.get_by_role("columnheader", name="greedy_return").first.wait_for()
        page.get_by_text(names[-1]).wait_for()
        places = [page.get_by_text(name, exact=True).bounding_box()["y"] for name in names]
        assert places == sorted(places)

        page.goto(links["Compare"])
        page.get_by_text("Comparing 5 Runs").first.wait_for()

        page.goto(links["Run"])
        page.get_by_text(f"scores greedy_return {results.best['mean']:.4g}").wait_for()
        page.get_by_role("tab", name="Model metrics").click()
        points = re.findall(r"([\d.]+),([\d.]+)", page.locator("path.js-line").first.get_attribute("d"))
        assert len({x for x, _ in points}) > 4 and len({y for _, y in points}) > 4

        page.get_by_role("tab", name="Artifacts").click()
        page.get_by_text("report.html").first.wait_for()
        errors.clear()
        page.get_by_text("report.html").first.click()
        report = page.frame_locator("iframe").first
        report.locator("body[data-drawn]").wait_for()
        assert report.locator(".js-plotly-plot").count() == 9
        # The viewer itself first asks for a signed address, which a local artifact store does not give.
        assert [error for error in errors if "501 (Not Implemented)" not in error] == []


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

    qsweep("track", "out", "--tracking-uri", f"http://127.0.0.1:{server.port}", "--runs", "all")
    client, parent = server.client, analysis.load("out").summary["mlflow_run_id"]
    assert results.summary["mlflow_run_id"] == (parent if after_runs > 1 else None)
    runs = client.search_runs([client.get_run(parent).info.experiment_id])
    assert [each.info.status for each in runs] == ["FINISHED"] * 7
    assert contents(client, parent) == contents(client, server.results.summary["mlflow_run_id"])
