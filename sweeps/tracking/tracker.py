"""Tracking beside a running sweep.

A second process does the work, so MLflow's slow import overlaps training, and no failure of MLflow's stops a sweep.
"""

import json
import subprocess
import sys
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from analysis.mlflow_store import without_password

OPENING_SECONDS = 60
PROGRESS_SECONDS = 2
PARTING_SECONDS = 2  # after Ctrl-C
START = "import sys; sys.path[:] = sys.argv[1:]; from sweeps.tracking.process import main; main()"


class Tracker:
    """With no URI it does nothing. Once closed it has `links`, or a `problem`."""

    def __init__(self, uri: str | None, folder: Path, summary: Mapping[str, Any]) -> None:
        self.replies: dict[str, Any] = {}
        self.answered = threading.Event()
        self.ended = threading.Event()  # Thread.join, once interrupted, returns at once ever after
        self.process, self.shown_at = None, time.monotonic()
        if uri:
            command = [sys.executable, "-W", "ignore", "-c", START, *sys.path]
            pipe = subprocess.PIPE
            self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, bufsize=0, start_new_session=True)
            threading.Thread(target=self._listen, args=(self.process.stdout,), daemon=True).start()
            self.send("open", uri=uri, folder=str(folder.absolute()), summary=summary)

    def _listen(self, lines: Any) -> None:
        try:
            with lines:
                for line in lines:
                    self.replies |= json.loads(line)
                    self.answered.set()
        finally:
            self.answered.set()
            self.ended.set()

    def send(self, do: str, **details: Any) -> None:
        if self.process and self.process.stdin:
            with suppress(OSError):
                self.process.stdin.write(json.dumps({"do": do, **details}).encode() + b"\n")

    def progress(self, share: float, best: Mapping[str, Any] | None) -> None:
        if time.monotonic() > self.shown_at + PROGRESS_SECONDS:
            self.shown_at = time.monotonic()
            self.send("progress", share=min(share, 0.999), best=best)

    def run_id(self) -> str | None:
        if self.process and not self.answered.wait(OPENING_SECONDS):
            self.replies["problem"] = f"no answer within {OPENING_SECONDS} s"
            self.process.kill()
        return self.replies.get("run_id")

    @property
    def links(self) -> dict[str, str]:
        return self.replies.get("links", {})

    @property
    def problem(self) -> str | None:
        if not self.process or self.links:
            return None
        return without_password(self.replies.get("problem", "the process that writes to it ended early"))

    def __enter__(self) -> "Tracker":
        return self

    def __exit__(self, kind: Any, error: Any, traceback: Any) -> None:
        if not self.process:
            return
        with self.process:
            try:
                self._end(error)
            except KeyboardInterrupt as interruption:  # writing many runs can outlast the sweep by minutes
                self._end(interruption)
                raise
            finally:
                self.process.kill()
                self.ended.wait()

    def _end(self, error: BaseException | None) -> None:
        interrupted = isinstance(error, KeyboardInterrupt)
        self.send("end", status="KILLED" if interrupted else "FAILED" if error else "FINISHED")
        self.ended.wait(PARTING_SECONDS if interrupted else OPENING_SECONDS if error else None)
