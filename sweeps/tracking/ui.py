"""`qsweep ui`: MLflow's server, small and on loopback."""

import os
import signal
import socket
import subprocess
import sys
import time
import webbrowser
from contextlib import suppress

from analysis.mlflow_store import existing_store, without_password
from gpu_core.errors import InputError
from sweeps.cli.terminal import Terminal
from sweeps.errors import SweepError
from sweeps.tracking import addresses
from sweeps.tracking.client import experiment_name, open_client


def _latest_links(uri: str, port: int) -> dict[str, str]:
    try:
        client = open_client(uri)
        experiment = client.get_experiment_by_name(experiment_name())
        runs = experiment and client.search_runs([experiment.experiment_id], "tags.`qsweep.sweep` != ''", max_results=1)
    except Exception as error:
        raise SweepError(without_password(f"cannot read MLflow at {uri}: {error}")) from error
    if not runs:
        raise InputError(f"MLflow at {without_password(uri)} has no sweep in experiment {experiment_name()}.")
    return dict(addresses.links(client, uri, runs[0].info.run_id, port))


def _listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def serve(given: str | None, port: int, browser: bool, terminal: Terminal) -> None:
    uri = addresses.resolve_uri(existing_store(given))
    links = _latest_links(uri, port)

    def announce() -> None:
        for label, link in links.items():
            terminal.line(label, link)
        if browser:
            webbrowser.open(next(iter(links.values())))

    if addresses.is_server(uri):
        announce()
        return
    if _listening(port):
        raise InputError(f"port is {port}, which is in use. Choose another with --port.")
    options = ["--host", "127.0.0.1", "--port", str(port), "--workers", "1", "--uvicorn-opts", "--log-level warning"]
    # In the environment, where no other user's `ps` shows a password. The default server takes 3.4 GB.
    settings = {
        "PYTHONWARNINGS": "ignore",
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        **os.environ,
        "MLFLOW_BACKEND_STORE_URI": uri,
    }
    server = subprocess.Popen(
        [sys.executable, "-m", "mlflow", "server", *options], env=settings, start_new_session=True
    )
    try:
        while not _listening(port) and server.poll() is None:
            time.sleep(0.1)
        if server.poll() is None:
            announce()
            terminal.line("Serving", "until Ctrl-C")
        raise SweepError(f"MLflow's server ended with status {server.wait()}.")
    except KeyboardInterrupt:
        pass
    finally:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGTERM)
        server.wait()
