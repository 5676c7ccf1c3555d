"""A real MLflow server, and what happens when it fails."""

import http.client
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

import analysis
from sweeps.tracking.client import open_client
from tests.support.commands import QSWEEP, assert_same_results, free_port, qsweep_here, run, running
from tests.support.mlflow_runs import contents, empty_store

FEW = {"track": {"runs": 3}}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("server"), free_port()
    uri = empty_store(folder)
    results = run({"steps": 20_000, "confirm": True}, folder / "out", track=True, tracking_uri=uri)
    command = [*QSWEEP, "ui", "--port", port, "--no-browser", "--tracking-uri", uri]
    with running(command, stdout=subprocess.PIPE, cwd=folder) as ui:
        assert any(line.startswith("Serving") for line in ui.stdout)
        yield SimpleNamespace(port=port, results=results, client=open_client(uri))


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
