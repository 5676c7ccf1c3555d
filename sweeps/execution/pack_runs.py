"""Several packs under way at once, so that kernels with few agents each fill a device together."""

import queue
import threading
import time
from collections import deque
from concurrent.futures import CancelledError
from contextlib import closing, suppress
from typing import NamedTuple

from sweeps.execution.pack_run import PackRun, Report

MOST_AT_ONCE = 64
STARTING_SECONDS = 0.5  # a first slice that takes longer is as a rule waiting for the compiler


class Outcome(NamedTuple):
    """What has become of a pack since its last outcome."""

    run: PackRun
    report: Report | None  # None where it failed before it had anything to hand over
    error: Exception | None = None
    is_last: bool = False


def _train_slice(run: PackRun, is_pausing: threading.Event) -> Outcome:
    try:
        run.train_slice()
        is_last = run.is_finished or is_pausing.is_set()
        return Outcome(run, run.report(is_last), is_last=is_last)
    except CancelledError:  # while its agents were being started
        return Outcome(run, run.last_report(), is_last=True)
    except Exception as error:
        return Outcome(run, run.last_report(), error, is_last=True)


class _PackThread:
    """Trains one pack, and puts an outcome in the queue after each slice."""

    def __init__(self, run: PackRun, outcomes: "queue.SimpleQueue[Outcome]", is_pausing: threading.Event) -> None:
        self.run = run
        self.outcomes = outcomes
        self.is_pausing = is_pausing
        self.started = time.monotonic()
        self.is_dropped = False
        self.is_stored = threading.Event()
        threading.Thread(target=self._train, name="qsweep pack", daemon=False).start()

    def _train(self) -> None:
        with closing(self.run):
            with suppress(Exception):  # the first slice meets the same error, and reports it
                self.run.device.adopt_thread()
            outcome = self._next_outcome()
            while not (outcome.is_last or self.is_dropped):
                self._hand_over(outcome)
                outcome = self._next_outcome()
        self.outcomes.put(outcome)  # only now, since the next pack may need its memory

    def _next_outcome(self) -> Outcome:
        if self.is_dropped:
            return Outcome(self.run, None, is_last=True)
        return _train_slice(self.run, self.is_pausing)

    def _hand_over(self, outcome: Outcome) -> None:
        self.outcomes.put(outcome)
        # A saved state is as large as the pack, so no second one is made until it has been stored.
        if outcome.report and outcome.report.remaining is not None:
            self.is_stored.wait()
            self.is_stored.clear()

    def drop(self) -> None:
        self.is_dropped = True
        self.is_stored.set()


class PackRuns:
    """Starts packs in the order in which they are added, as soon as each fits beside those under way.

    A compiled pack has a thread of its own. Stepped ones take turns on the caller's thread, since the user's code
    expects to run there, and has the process's generators and modules to itself.

    Args:
        room_bytes: The device's memory that the compiled packs may take together.
    """

    def __init__(self, room_bytes: int) -> None:
        self.room_bytes = room_bytes
        self.waiting: deque[PackRun] = deque()
        self.stepped: deque[PackRun] = deque()  # the first is under way
        self._threads: dict[PackRun, _PackThread] = {}
        self._outcomes: queue.SimpleQueue[Outcome] = queue.SimpleQueue()
        self._unstored: list[_PackThread] = []
        self._is_pausing = threading.Event()

    @property
    def unfinished(self) -> list[PackRun]:
        return [*self._threads, *self.waiting, *self.stepped]

    def add(self, run: PackRun) -> None:
        if run.is_stepped:
            self.stepped.append(run)
        else:
            self.waiting.append(run)
            self._start_those_that_fit()

    def _fits(self, run: PackRun) -> bool:
        if not self._threads:
            return True
        demands = [together.demand for together in (*self._threads, run)]
        is_busy = sum(demand.share for demand in demands) > 1
        is_full = sum(demand.bytes for demand in demands) > self.room_bytes
        return len(demands) <= MOST_AT_ONCE and not (is_busy or is_full)

    def _start_those_that_fit(self) -> None:
        while self.waiting and self._fits(self.waiting[0]):
            run = self.waiting.popleft()
            run.translate()
            self._threads[run] = _PackThread(run, self._outcomes, self._is_pausing)

    def advance(self, seconds: float) -> list[Outcome]:
        """Return what has happened, after waiting up to so long for anything. Store it before the next call."""
        for stored in self._unstored:
            stored.is_stored.set()
        self._unstored = []
        self._start_those_that_fit()
        outcomes = []
        if self.stepped:
            outcomes.append(self._train_stepped())
            seconds = 0
        for outcome in self._take_outcomes(seconds):
            thread = self._threads.get(outcome.run)
            if thread is None:  # it has been dropped
                continue
            if outcome.is_last:
                del self._threads[outcome.run]
            elif outcome.report and outcome.report.remaining is not None:
                self._unstored.append(thread)
            outcomes.append(outcome)
        return outcomes

    def _train_stepped(self) -> Outcome:
        outcome = _train_slice(self.stepped[0], self._is_pausing)
        if outcome.is_last:
            self.stepped.popleft().close()
        return outcome

    def _take_outcomes(self, seconds: float) -> list[Outcome]:
        try:
            first = self._outcomes.get(timeout=seconds)
        except queue.Empty:
            return []
        return [first, *(self._outcomes.get() for _ in range(self._outcomes.qsize()))]

    def drop(self, run: PackRun) -> None:
        """Give up a compiled pack. Its thread ends after the slice under way, and is not waited for."""
        if run in self._threads:
            self._threads.pop(run).drop()
        else:
            self.waiting.remove(run)

    def pause(self) -> None:
        """Have each pack under way hand over its work, and give up those with none. Call it until all have."""
        self._is_pausing.set()
        self.waiting.clear()
        self.stepped = deque(run for run in self.stepped if run.seconds)
        for device in {run.device for run in self._threads}:
            device.cancel()  # or each would wait behind the others' scorings
        long_ago = time.monotonic() - STARTING_SECONDS
        for run, thread in list(self._threads.items()):
            if not run.seconds and thread.started < long_ago:
                self.drop(run)

    def close(self) -> None:
        """Give up all that is unfinished."""
        for run in list(self._threads):
            self.drop(run)
            run.device.cancel()
        for run in self.stepped:
            run.close()
        self.waiting.clear()
        self.stepped.clear()
