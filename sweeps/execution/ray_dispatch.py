"""The driver's side of Tune: a trial for each pack, and collecting what the trials report."""

import queue
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from ray import tune
from ray.tune.search import Searcher

from sweeps.errors import SweepError
from sweeps.execution.pack_run import PackProgress, Update
from sweeps.execution.packing import Pack, Packer
from sweeps.execution.ray_worker import MESSAGE, release

ATTEMPTS = 3
MOST_LOST_TRIALS = 3
# Tune ends an actor that no pending trial needs, and a new one takes seconds. So that actors outlive the gap between
# two rounds, a finished trial is stopped only when another can take its actor, or after this long.
LINGER_SECONDS = 10


class TrialRecord:
    def __init__(self, progress: PackProgress) -> None:
        self.progress = progress
        self.actor: Any = None  # while it trains
        self.cause = ""  # of its last failure, which Tune does not tell its callbacks
        # Since it last saved any work: the times that a worker took it up, and the trials that Tune gave up on.
        self.attempts = self.lost_trials = 0


class Dispatcher(tune.Callback):
    """Tune's thread calls `suggest`, `should_stop` and the `on_` methods. The driver's calls the rest."""

    def __init__(
        self,
        packer: Packer,
        describe: Callable[[Pack], dict[str, Any]],
        send: Callable[[Any, PackProgress], None],
        slots: Callable[[], int],
        most: int,
    ) -> None:
        self.packer = packer
        self.describe = describe
        self.send = send
        self.slots = slots
        self.most = most
        self.events: queue.Queue[Update | Exception] = queue.Queue()  # an exception ends the sweep
        self.lock = threading.Lock()
        self.unfinished: dict[str, TrialRecord] = {}
        self.again: deque[TrialRecord] = deque()  # for a new trial, where Tune has given up on one
        self.failures: list[str] = []  # of the packs that have used up their attempts
        self.pending: set[str] = set()
        self.lingering: dict[str, float] = {}  # since when
        self.freed = 0  # actors that have been let go for the pending trials
        self.packs = 0  # that have been cut in this round
        self.is_pausing = self.is_closed = False

    def __getstate__(self) -> dict[str, Any]:
        return {}  # Tune pickles its callbacks, searcher and stopper into files that are never read

    def begin(self, wanted: Sequence[Pack]) -> None:
        with self.lock:
            self.packer.begin(wanted)
            self.failures = []
            self.packs = 0

    def pause(self) -> None:
        with self.lock:
            if not self.is_pausing:
                self.is_pausing = True
                for record in self.unfinished.values():
                    if record.actor:
                        record.actor.pause.remote()

    @property
    def has_worker(self) -> bool:
        """Whether any pack is being trained."""
        with self.lock:
            return any(record.actor for record in self.unfinished.values())

    @property
    def is_drained(self) -> bool:
        """Whether the round's last event has been taken."""
        with self.lock:
            if self.is_pausing:
                return self.events.empty() and not any(record.actor for record in self.unfinished.values())
            return self.events.empty() and not (self.packer.waiting or self.again or self.unfinished)

    def suggest(self, trial: str) -> dict[str, Any] | None:
        """Give a trial's config, until a few more are under way than fit, which make an autoscaler add nodes."""
        with self.lock:
            slots = max(1, self.slots())
            if self.is_pausing or len(self.unfinished) >= min(slots + 1 + slots // 2, self.most):
                return None
            if self.again:
                record = self.again.popleft()
            elif self.packer.waiting:
                record = TrialRecord(PackProgress(self.packer.next(slots)))
                self.packs += 1
            else:
                return None
            self.unfinished[trial] = record
            self.pending.add(trial)
            return self.describe(record.progress.pack)

    def should_stop(self, trial: str, result: dict[str, Any]) -> bool:
        if not result["idle"]:
            return False
        with self.lock:
            since = self.lingering.setdefault(trial, time.monotonic())
            if len(self.pending) > self.freed:
                self.freed += 1
            # With no trial at all, Tune would look for a new one only once a second.
            elif time.monotonic() < since + LINGER_SECONDS or len(self.lingering) + len(self.unfinished) == 1:
                return False
            del self.lingering[trial]
            return True

    def on_trial_start(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        with self.lock:
            self.pending.discard(trial.trial_id)
            self.freed = max(0, self.freed - 1)

    def on_trial_result(self, iteration: int, trials: Any, trial: Any, result: dict[str, Any], **info: Any) -> None:
        # Taken out, or Tune would write the arrays into its logs and state.
        [message] = result.pop(MESSAGE, [{}])
        with self.lock:
            record = self.unfinished.get(trial.trial_id)
            if "actor" in message:
                self._hand_over(message["actor"], record)
            if record and "report" in message:
                self._take_report(trial.trial_id, record, message["report"])
            if record and "cause" in message:
                record.cause = message["cause"]
            if error := message.get("refusal") or _unfit_worker(result["hostname"], message):
                self.events.put(error)
            if record and result["idle"]:
                record.actor = None

    def _hand_over(self, actor: Any, record: TrialRecord | None) -> None:
        """Send an actor its pack, or tell it to rest."""
        # With no record, Tune has started again a trial that was lost after its pack had finished.
        if record is None or self.is_pausing:
            actor.pause.remote()
        else:
            record.actor = actor
            record.cause = "Its worker died."  # unless it says otherwise
            record.attempts += 1
            self.send(actor, record.progress)

    def _take_report(self, trial: str, record: TrialRecord, report: Any) -> None:
        self.events.put(record.progress.update(report))
        if report.remaining is not None:  # a long pack may outlive any number of nodes
            record.attempts = record.lost_trials = 0
        if not record.progress.remaining:
            self.packer.note(record.progress.pack, report.seconds)
            del self.unfinished[trial]

    def on_trial_recover(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        with self.lock:
            self.lingering.pop(trial.trial_id, None)
            self.pending.add(trial.trial_id)
            self.freed = 0  # an actor that was let go may have died
            if record := self.unfinished.get(trial.trial_id):
                record.actor = None

    def on_trial_error(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        """Fail the pack of a trial that Tune has tried ATTEMPTS times, or give it to another."""
        with self.lock:
            self.lingering.pop(trial.trial_id, None)
            self.pending.discard(trial.trial_id)
            record = self.unfinished.pop(trial.trial_id, None)
            if record is None:
                return
            record.actor = None
            record.lost_trials += 1
            if record.attempts >= ATTEMPTS:
                self.failures.append(record.cause)
            elif record.lost_trials < MOST_LOST_TRIALS:  # actors that died before they had the pack, with their node
                self.again.append(record)
            else:
                cause = Path(trial.error_file).read_text(errors="replace").strip().splitlines()[-1]
                self.events.put(SweepError(f"Ray's workers fail to start. Is qsweep installed on every node? {cause}"))


def _unfit_worker(host: str, message: dict[str, Any]) -> SweepError | None:
    if "release" in message:
        versions = f"qsweep {message['release']}, and the driver {release()}"
        return SweepError(f"a worker on {host} has {versions}. Install the same version on every node.")
    if "no_gpu" in message:
        problem = f"cannot use the GPU that Ray gave it: {message['no_gpu']}"
        return SweepError(f"a worker on {host} {problem}. Mend that node, or use device cpu.")
    return None


class PacksAsTrials(Searcher):
    def __init__(self, dispatcher: Dispatcher) -> None:
        super().__init__()
        self.dispatcher = dispatcher

    def suggest(self, trial_id: str) -> Any:
        return Searcher.FINISHED if self.dispatcher.is_closed else self.dispatcher.suggest(trial_id)

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        pass

    def save(self, checkpoint_path: str) -> None:
        pass  # the results folder is the only state

    def __getstate__(self) -> dict[str, Any]:
        return {}


class WhenIdle(tune.Stopper):
    def __init__(self, dispatcher: Dispatcher) -> None:
        self.dispatcher = dispatcher

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        return self.dispatcher.should_stop(trial_id, result)

    def stop_all(self) -> bool:
        return self.dispatcher.is_closed

    def __getstate__(self) -> dict[str, Any]:
        return {}
