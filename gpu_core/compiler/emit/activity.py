"""Whether this process is busy compiling, so that a progress bar which stands still can say why."""

import math
import threading
import time

NOTICEABLE_SECONDS = 0.5
LONGEST_GAP_SECONDS = 0.3  # between two compilations of one stretch


class Activity:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._under_way = 0
        self._stretch_began = -math.inf
        self._last_ended = -math.inf

    def _is_in_stretch(self) -> bool:
        return self._under_way > 0 or time.monotonic() < self._last_ended + LONGEST_GAP_SECONDS

    def begin(self) -> None:
        with self._lock:
            if not self._is_in_stretch():
                self._stretch_began = time.monotonic()
            self._under_way += 1

    def end(self) -> None:
        with self._lock:
            self._under_way -= 1
            self._last_ended = time.monotonic()

    @property
    def is_noticeable(self) -> bool:
        return self._is_in_stretch() and time.monotonic() > self._stretch_began + NOTICEABLE_SECONDS


COMPILATION = Activity()
