"""The CPU's threads, which all the packs that train side by side share."""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import nullcontext, suppress

MOST_SCRATCH_BYTES = 2**32  # over all threads; scoring a dense table takes a gigabyte for each
COMPILING = threading.Lock()  # so that two packs do not each make the same kernel of Numba's

Work = Callable[[int, int], None]  # for the agents from the first number to before the second


def count_cores() -> int:
    from numba import config

    return int(config.NUMBA_NUM_THREADS)


class Cores:
    def __init__(self, threads: int | None = None) -> None:
        self.threads = threads or count_cores()
        self._working: set[int] = set()  # the threads of the packs that have work here now
        self._queued: set[Future[None]] = set()
        self._large_scratch = threading.Lock()
        self._new_pool()

    def _new_pool(self) -> None:
        self._pool = ThreadPoolExecutor(self.threads)
        self._process = os.getpid()

    @property
    def fair_share(self) -> int:
        """Return how many threads one more pack can count on."""
        return max(1, self.threads // (len(self._working) + 1))

    def run(self, work: Work, pieces: Sequence[range], scratch_bytes: int) -> None:
        """Do the work for each piece of a pack's agents. Each needs so much scratch while it runs."""
        if os.getpid() != self._process:  # a forked process has none of its parent's threads
            self._new_pool()
        affordable = max(1, MOST_SCRATCH_BYTES // scratch_bytes)
        is_large = affordable < self.threads
        at_once = affordable if is_large else len(pieces)
        self._working.add(threading.get_ident())
        try:
            with self._large_scratch if is_large else nullcontext():
                for first in range(0, len(pieces), at_once):
                    self._run_at_once(work, pieces[first : first + at_once])
        finally:
            self._working.discard(threading.get_ident())

    def _run_at_once(self, work: Work, pieces: Sequence[range]) -> None:
        futures = [self._pool.submit(work, piece.start, piece.stop) for piece in pieces]
        self._queued.update(futures)
        try:
            for future in futures:
                with suppress(CancelledError):  # the pieces that have begun must end before the agents are saved
                    future.result()
            if any(future.cancelled() for future in futures):
                raise CancelledError
        finally:
            self._queued.difference_update(futures)
            for future in futures:  # Ctrl-C must not wait for the rest
                future.cancel()

    def cancel(self) -> None:
        """Drop all work that has not begun. Whoever waits for it gets a `CancelledError`."""
        for future in self._queued.copy():
            future.cancel()
