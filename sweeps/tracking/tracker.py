"""Tracking beside a running sweep.

A second process does the work, so MLflow's slow import overlaps training, and no failure of MLflow's stops a sweep.
"""

import secrets
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from multiprocessing.managers import BaseManager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from sweeps.tracking.destination import Destination

OPENING_SECONDS = 60
PROGRESS_SECONDS = 2
PARTING_SECONDS = 2  # after Ctrl-C
OPTIONAL_CALLS = ("run_link", "show_progress", "send_preview")
# Not multiprocessing.Process, which would run the user's main script again.
START = "import gc, sys; gc.disable(); sys.path[:] = sys.argv[1:]; from sweeps.tracking.process import main; main()"


class Manager(BaseManager):
    pass


Manager.register("tracking")


class Tracker:
    """The driver's side of tracking. Calls return at once, and are made in order, or with no destination not at all."""

    def __init__(self, destination: Destination | None) -> None:
        self.destination = destination
        self.links: dict[str, str] = {}
        self.has_failed = self.has_warned = self.is_closing = False
        self.shown_at = time.monotonic()
        self.key = secrets.token_hex().encode()
        self.calls = ThreadPoolExecutor(1)
        self.cleanup = ExitStack()
        self.proxy: Any = None
        self.process: Any = None
        if destination:
            command = [sys.executable, "-W", "ignore", "-c", START, *sys.path]
            pipe = subprocess.PIPE
            self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, bufsize=0, start_new_session=True)
            self.process.stdin.write(self.key + b"\n")

    def _call(self, method: str, *arguments: Any) -> Any:
        """Call a method of the other process, and return None where MLflow fails."""
        if not self.process:
            return None
        # After a failure, the only call left to make is the one that marks the run.
        if self.has_failed and (method != "end" or self.proxy is None):
            return None
        try:
            if self.proxy is None:
                manager: Any = Manager(("127.0.0.1", int(self.process.stdout.readline())), self.key)
                manager.connect()
                self.proxy = manager.tracking()
            return getattr(self.proxy, method)(*arguments)
        except (RuntimeError, OSError, EOFError, ValueError) as error:
            problem = str(error) if isinstance(error, RuntimeError) else "the process that writes to it ended early"
            self._report(problem, is_final=method not in OPTIONAL_CALLS)
            return None

    def _report(self, problem: str, is_final: bool = True) -> None:
        """Warn of a failure, once. A server that only misses some progress may be back by the end."""
        is_news = not self.has_failed if is_final else not self.has_warned
        if is_news and not self.is_closing:
            self.warn(f"MLflow did not get the {'results' if is_final else 'progress'}: {problem}")
        self.has_warned = True
        if is_final:
            self.has_failed = True

    def send(self, method: str, *arguments: Any) -> Future[Any]:
        self.last = self.calls.submit(self._call, method, *arguments)
        return self.last

    def progress(self, share: float, best: Mapping[str, Any] | None) -> None:
        if time.monotonic() > self.shown_at + PROGRESS_SECONDS and self.last.done():
            self.shown_at = time.monotonic()
            self.send("show_progress", min(share, 0.999), best)

    def announce(self, show: Callable[[str], None]) -> None:
        """Give `show` the link to the run, as soon as there is one."""

        def find_link() -> None:
            if link := self._call("run_link"):
                show(link)

        self.last = self.calls.submit(find_link)

    def scratch_folder(self) -> Path:
        """Make a folder for files that the other process is to read. It is removed on closing."""
        return Path(self.cleanup.enter_context(TemporaryDirectory(prefix="qsweep-", ignore_cleanup_errors=True)))

    def run_id(self) -> str | None:
        try:
            return self.opening.result(OPENING_SECONDS)
        except TimeoutError:
            self._report(f"no answer within {OPENING_SECONDS} s")
            self.process.kill()
            return None

    @contextmanager
    def following(self, folder: Path, summary: Mapping[str, Any], warn: Callable[[str], None]) -> Iterator[None]:
        """Begin the sweep's run, and end it as the block ends. `warn` is told of a failure when it happens."""
        self.warn = warn
        self.opening = self.send("open", self.destination, folder.absolute(), dict(summary))
        try:
            try:
                yield
            except Exception:
                with suppress(TimeoutError):
                    self.send("end", "FAILED").result(OPENING_SECONDS)
                raise
            self.last.result()  # writing many runs can outlast the sweep by minutes
            self.send("end", "FAILED" if self.has_failed else "FINISHED")
            self.links = self.send("links").result() or {}
        except KeyboardInterrupt:
            self._abandon()
            raise

    def _abandon(self) -> None:
        if not self.process:
            return
        self.is_closing = True
        self.process.stdin.close()  # on which it marks the run KILLED
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(PARTING_SECONDS)
        if self.process.returncode != 0 and self.proxy is not None and not self.has_warned:
            self.warn("MLflow did not answer, so it may not show that the sweep was interrupted.")

    def close(self) -> None:
        self.is_closing = True
        if self.process:
            self.process.kill()
        self.calls.shutdown(cancel_futures=True)
        if self.process:
            with self.process:  # which closes its pipes, and waits for it
                self.proxy = None
        self.cleanup.close()
