"""Holding Ctrl-C back until the work under way has been saved."""

import os
import signal
import threading
import time
from typing import Any

LEAST_WAIT_SECONDS = 2
MOST_WAIT_SECONDS = 60
IS_HELD = threading.Event()  # set while a Ctrl-C is held back, for work that might stall


def worth_waiting(seconds_of_work: float) -> float:
    """Return how long to wait for work to be saved: as long as it has taken, within limits."""
    return min(max(LEAST_WAIT_SECONDS, seconds_of_work), MOST_WAIT_SECONDS)


class Interruption:
    """Within the block, Ctrl-C only sets `is_wanted`, and is raised as the block ends. A second is raised at once.

    So is the first, if nothing asks about it for a while: a kernel may be compiling, or the user's code hanging.
    """

    def __init__(self) -> None:
        self.handler = signal.getsignal(signal.SIGINT)
        self.numbers: list[signal.Signals] = []
        self.timer: threading.Timer | None = None
        self.started = self.asked = time.monotonic()

    def __enter__(self) -> "Interruption":
        if threading.current_thread() is threading.main_thread() and callable(self.handler):
            # The command treats SIGTERM as Ctrl-C. A program's own handler for it is left alone.
            self.numbers = [
                number for number in (signal.SIGINT, signal.SIGTERM) if signal.getsignal(number) is self.handler
            ]
        for number in self.numbers:
            signal.signal(number, self._hold)
        return self

    def _hold(self, number: int, frame: Any) -> None:
        if self.timer:
            self._raise()
        IS_HELD.set()
        wait = worth_waiting(self.asked - self.started)
        self.timer = threading.Timer(wait, os.kill, (os.getpid(), number))
        self.timer.start()

    def _raise(self) -> None:
        assert callable(self.handler)
        self.handler(signal.SIGINT, None)
        raise KeyboardInterrupt

    def is_wanted(self) -> bool:
        self.asked = time.monotonic()
        if self.timer:
            self.timer.cancel()
        return self.timer is not None

    def __exit__(self, kind: type[BaseException] | None, *details: Any) -> None:
        for number in self.numbers:
            signal.signal(number, self.handler)
        IS_HELD.clear()
        if self.is_wanted() and kind is not KeyboardInterrupt:
            self._raise()
