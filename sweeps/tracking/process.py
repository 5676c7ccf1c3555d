"""The process that talks to MLflow while a sweep runs. The driver calls it through a `multiprocessing` manager."""

import gc
import os
import signal
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from multiprocessing.managers import BaseManager
from pathlib import Path
from typing import Any

import filelock

import analysis
from analysis.format import Folder
from analysis.mlflow_store import client_class
from sweeps.tracking.content import choose_children
from sweeps.tracking.destination import Destination
from sweeps.tracking.runs import SweepRuns, explain

MOST_PREVIEWED_RUNS = 100  # progress is not shown while they are sent


@contextmanager
def _in_plain_words() -> Iterator[None]:
    """Raise any error as a RuntimeError, since MLflow's own would make the driver import it."""
    try:
        yield
    except Exception as error:
        raise RuntimeError(explain(error)) from None


class Tracking:
    """The methods that the driver calls, in this order."""

    runs: SweepRuns

    def __init__(self) -> None:
        self.changing_status = threading.Lock()
        self.is_open = False

    @_in_plain_words()
    def open(self, destination: Destination, path: Path, summary: Mapping[str, Any]) -> str:
        # Held until this process ends, so that a killed sweep's tracking ends before the next begins.
        self.lock = filelock.FileLock(Folder(path).tracking_lock, thread_local=False)
        self.lock.acquire()
        with self.changing_status:
            self.runs = SweepRuns(destination, Folder(path), summary)
            self.is_open = True
            self.runs.begin()
        # The collector has been off since the process began, and need never walk all that has been imported. That
        # saves a second on the longest path through a small sweep.
        gc.freeze()
        gc.enable()
        return self.runs.parent.run_id

    @_in_plain_words()
    def run_link(self) -> str:
        return self.runs.links()["Run"]

    @_in_plain_words()
    def show_progress(self, share: float, best: Mapping[str, Any] | None) -> None:
        self.runs.show_progress(share, best)

    @_in_plain_words()
    def send_preview(self, path: Path, finalists: int) -> None:
        """Send the children that confirmation will not reorder, from results that hold the search alone."""
        results = analysis.load(path)
        ranks = results.setting_scores().set_index("setting")["rank"]
        children = choose_children(results, results.summary["sweep"]["track"]["runs"])
        chosen = [setting for setting in children if ranks[setting] > finalists]
        if not self.runs.was_finished:
            self.runs.send_children(results, chosen[:MOST_PREVIEWED_RUNS], stopping=lambda: not self.is_open)

    @_in_plain_words()
    def start_again(self, protocol_id: str, summary: Mapping[str, Any]) -> None:
        self.runs.start_again(protocol_id, summary)

    @_in_plain_words()
    def send_runs(self) -> None:
        results = analysis.load(self.runs.folder.path)
        self.runs.send_runs(results, results.summary["sweep"]["track"]["runs"], stopping=lambda: not self.is_open)

    @_in_plain_words()
    def send_models(self) -> list[str]:
        return self.runs.send_models(analysis.load(self.runs.folder.path))

    @_in_plain_words()
    def send_files(self) -> None:
        results = analysis.load(self.runs.folder.path)
        if results.summary["agents_trained"] or not self.runs.was_finished:
            self.runs.send_files(results)

    @_in_plain_words()
    def withdraw(self, failure: str) -> None:
        self.runs.withdraw(failure)

    @_in_plain_words()
    def end(self, status: str) -> None:
        with self.changing_status:
            if self.is_open:
                self.is_open = False
                self.runs.set_status(status)

    @_in_plain_words()
    def links(self) -> dict[str, str]:
        return self.runs.links()


def main() -> None:
    """Reads the manager's key from stdin, and writes its port to stdout."""
    # The driver says how the sweep ended. If it is interrupted or killed, stdin closes.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    client_class()  # the slow import, while the driver plans

    tracking = Tracking()
    BaseManager.register("tracking", lambda: tracking)
    server: Any = BaseManager(("127.0.0.1", 0), sys.stdin.buffer.readline().strip()).get_server()
    threading.Thread(target=server.serve_forever, daemon=True).start()
    with suppress(OSError):
        print(server.address[1], flush=True)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())

    sys.stdin.buffer.read()
    try:
        tracking.end("KILLED")
    except RuntimeError:
        os._exit(1)
    os._exit(0)  # unloading MLflow takes a second
