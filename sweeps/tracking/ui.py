"""`qsweep ui`: MLflow's server, small and on loopback."""

import os
import sys
import time
import webbrowser
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from tempfile import TemporaryFile
from typing import IO, Any

import psutil

from analysis.mlflow_store import FOR_CALLS, existing_store, mlflow_defaults
from analysis.redaction import without_password
from gpu_core import InputError
from sweeps.errors import SweepError
from sweeps.tracking.client import SWEEP_TAG, find_experiment, open_client
from sweeps.tracking.destination import Destination, choose_destination, is_server
from sweeps.tracking.links import free_port, is_taken, links, port_file
from sweeps.tracking.runs import LAST_RUN_TAG, explain

SHOWN_LINES = 20  # of the output of a server that has ended


def last_sweep(client: Any, destination: Destination) -> str | None:
    """Find the parent of the sweep last run: in the experiment named, or else in any. Failing that, the newest."""
    named = find_experiment(client, destination)
    experiments = [named] if named else []
    if not (destination.experiment_id or destination.experiment_name):
        experiments += client.search_experiments(filter_string=f"tags.`{LAST_RUN_TAG}` != ''")
    if not experiments:
        return None
    noted = [experiment.tags[LAST_RUN_TAG].split() for experiment in experiments if LAST_RUN_TAG in experiment.tags]
    ids = list({experiment.experiment_id for experiment in experiments})
    searches = [f"attributes.run_id = '{run_id}'" for _, run_id in sorted(noted, reverse=True) if run_id.isalnum()]
    for search in [*searches, f"tags.`{SWEEP_TAG}` != ''"]:
        if runs := client.search_runs(ids, search, max_results=1):
            return runs[0].info.run_id
    return None


@mlflow_defaults(FOR_CALLS)
def _last_links(destination: Destination, port: int) -> dict[str, str]:
    place = without_password(destination.uri)
    try:
        client = open_client(destination.uri)
        parent = last_sweep(client, destination)
    except Exception as error:
        raise SweepError(f"cannot read MLflow at {place}: {explain(error)}") from error
    if parent is None:
        named = destination.experiment_id or destination.experiment_name
        raise InputError(f"MLflow at {place} has no sweep{f' in experiment {named}' if named else ''}.")
    return dict(links(client, destination.uri, parent, port))


def serve(given: str | None, port: int | None, browser: bool, show: Callable[[str, str], None]) -> None:
    destination = choose_destination(existing_store(given))
    port = port or free_port()
    found = _last_links(destination, port)

    def announce() -> None:
        for label, link in found.items():
            show(label, link)
        first = next(iter(found.values()))
        if browser and is_server(first):
            webbrowser.open(first)

    def announce_serving() -> None:
        announce()
        show("Serving", "until Ctrl-C")

    if is_server(destination.uri) or not found["Run"].startswith("http://127.0.0.1"):
        announce()
        return
    if is_taken(port):
        raise InputError(f"port is {port}, which is in use. Choose another with --port.")
    # MLflow's server prints tracebacks of what it recovers from, so its output is shown only if it ends.
    with TemporaryFile("w+", errors="replace") as output:
        server = _start_server(destination.uri, port, output)
        status = _serve_until_interrupted(server, destination.uri, port, announce_serving)
        if status is not None:
            output.seek(0)
            last_lines = without_password("".join(deque(output, SHOWN_LINES)))
            raise SweepError(f"MLflow's server ended with status {status}.\n{last_lines}".rstrip())


def _serve_until_interrupted(server: psutil.Popen, uri: str, port: int, announce: Callable[[], None]) -> int | None:
    """Return the server's exit status, or None where it was stopped by Ctrl-C."""
    noted = port_file(uri)
    try:
        while not is_taken(port) and server.poll() is None:
            time.sleep(0.1)
        if server.poll() is None:
            if noted:
                with suppress(OSError):  # the store's folder may be read-only
                    noted.write_text(str(port))
            announce()
        return server.wait()
    except KeyboardInterrupt:
        return None
    finally:
        if noted:
            with suppress(OSError):
                noted.unlink()
        _stop(server)


def _start_server(uri: str, port: int, output: IO[str]) -> psutil.Popen:
    options = ["--host", "127.0.0.1", "--port", str(port), "--workers", "1", "--uvicorn-opts", "--log-level warning"]
    # In the environment, where no other user's `ps` shows a password. The default server takes 3.4 GB.
    settings = {"PYTHONWARNINGS": "ignore", "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", **os.environ}
    settings["MLFLOW_BACKEND_STORE_URI"] = uri
    command = [sys.executable, "-m", "mlflow", "server", *options]
    return psutil.Popen(command, env=settings, stdout=output, stderr=output, start_new_session=True)


def _stop(server: psutil.Popen) -> None:
    """End the server with its workers, one by one, since Windows has no process groups to signal."""
    with suppress(psutil.NoSuchProcess):
        processes = [*server.children(recursive=True), server]
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.terminate()
        psutil.wait_procs(processes, timeout=10)
