"""The driver's side of Tune: a trial for some packs at a time, and collecting what the trials report."""

import queue
import threading
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ray import tune
from ray.tune.search import Searcher

from sweeps.errors import SweepError
from sweeps.execution.pack_run import PackProgress, Report, Update
from sweeps.execution.packing import Pack, Packer
from sweeps.execution.ray_worker import MESSAGE, release

ATTEMPTS = 3
MOST_LOST_TRIALS = 3
# Tune ends an actor that no pending trial needs, and a new one takes seconds. So that actors outlive the gap between
# two rounds, a finished trial is stopped only when another can take its actor, or after this long.
LINGER_SECONDS = 10


class TrialRecord:
    def __init__(self, packs: Sequence[PackProgress], device: str) -> None:
        self.unfinished = dict(enumerate(packs))
        self.is_shared = len(packs) > 1  # until it first fails
        self.device = device
        self.is_compiling = False
        self.actor: Any = None  # while it trains
        self.cause = ""  # of its last failure, which Tune does not tell its callbacks
        # Since it last saved any work: the times that a worker took it up, and the trials that Tune gave up on.
        self.attempts = self.lost_trials = 0


class Dispatcher(tune.Callback):
    """Tune's thread calls `suggest`, `should_stop` and the `on_` methods. The driver's calls the rest.

    Args:
        packers: One for each kind of device that trials ask for.
        describe: Gives a trial's config.
        send: Sends an actor the packs of a trial.
        slots: Counts the trials that can train at once on a kind of device.
        most: The most trials at once, on all of them.
    """

    def __init__(
        self,
        packers: Mapping[str, Packer],
        describe: Callable[[TrialRecord], dict[str, Any]],
        send: Callable[[Any, TrialRecord], None],
        slots: Callable[[str], int],
        most: int,
    ) -> None:
        self.packers = packers
        self.describe = describe
        self.send = send
        self.slots = slots
        self.most = most
        self.events: queue.Queue[Update | Exception] = queue.Queue()  # an exception ends the sweep
        self.lock = threading.Lock()
        self.unfinished: dict[str, TrialRecord] = {}
        self.again: list[TrialRecord] = []  # for a new trial, where Tune has given up on one
        self.failures: list[str] = []  # one for each pack that has used up its attempts
        self.devices: dict[str, str] = {}  # of each trial, since an actor serves only trials that ask for the same
        self.pending: set[str] = set()
        self.lingering: dict[str, float] = {}  # since when
        self.freed: Counter[str] = Counter()  # by device, the actors that have been let go for pending trials
        self.packs = 0  # that have been cut in this round
        self.is_pausing = self.is_closed = False

    def __getstate__(self) -> dict[str, Any]:
        return {}  # Tune pickles its callbacks, searcher and stopper into files that are never read

    def begin(self, wanted: Mapping[str, Sequence[Pack]]) -> None:
        """Begin a round, with the packs for each kind of device."""
        with self.lock:
            for device, packer in self.packers.items():
                packer.begin(wanted[device])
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
            is_waiting = any(packer.waiting for packer in self.packers.values())
            return self.events.empty() and not (is_waiting or self.again or self.unfinished)

    def suggest(self, trial: str) -> dict[str, Any] | None:
        """Give a trial's config, until a few more are under way than fit, which make an autoscaler add nodes."""
        with self.lock:
            if self.is_pausing or len(self.unfinished) >= self.most:
                return None
            for device in self.packers:
                if record := self._next_record(device):
                    self.unfinished[trial] = record
                    self.devices[trial] = device
                    self.pending.add(trial)
                    return self.describe(record)
            return None

    def _next_record(self, device: str) -> TrialRecord | None:
        slots = max(1, self.slots(device))
        if sum(record.device == device for record in self.unfinished.values()) >= slots + 1 + slots // 2:
            return None
        for record in self.again:
            if record.device == device:
                self.again.remove(record)
                return record
        packer = self.packers[device]
        if not packer.waiting:
            return None
        # A trial on the CPU has one core, which one pack fills.
        packs = [packer.next(slots)] if device == "cpu" else packer.next_together(slots)
        self.packs += len(packs)
        return TrialRecord([PackProgress(pack) for pack in packs], device)

    def should_stop(self, trial: str, result: dict[str, Any]) -> bool:
        if not result["idle"]:
            return False
        with self.lock:
            since = self.lingering.setdefault(trial, time.monotonic())
            device = self.devices[trial]
            if sum(self.devices[pending] == device for pending in self.pending) > self.freed[device]:
                self.freed[device] += 1
            # With no trial at all, Tune would look for a new one only once a second.
            elif time.monotonic() < since + LINGER_SECONDS or len(self.lingering) + len(self.unfinished) == 1:
                return False
            del self.lingering[trial]
            return True

    def on_trial_start(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        with self.lock:
            self.pending.discard(trial.trial_id)
            device = self.devices[trial.trial_id]
            self.freed[device] = max(0, self.freed[device] - 1)

    def on_trial_result(self, iteration: int, trials: Any, trial: Any, result: dict[str, Any], **info: Any) -> None:
        # Taken out, or Tune would write the arrays into its logs and state.
        [message] = result.pop(MESSAGE, [{}])
        with self.lock:
            record = self.unfinished.get(trial.trial_id)
            if "actor" in message:
                self._hand_over(message["actor"], record)
            if record and "reports" in message:
                record.is_compiling = message["is_compiling"]
                self._take_reports(trial.trial_id, record, message["reports"])
            if record and "cause" in message:
                record.cause = message["cause"]
            if error := message.get("refusal") or _unfit_worker(result["hostname"], message):
                self.events.put(error)
            if record and result["idle"]:
                record.actor = None

    def _hand_over(self, actor: Any, record: TrialRecord | None) -> None:
        """Send an actor its packs, or tell it to rest."""
        # With no record, Tune has started again a trial that was lost after its packs had finished.
        if record is None or self.is_pausing:
            actor.pause.remote()
        else:
            record.actor = actor
            record.cause = "Its worker died."  # unless it says otherwise
            record.attempts += 1
            self.send(actor, record)

    def _take_reports(self, trial: str, record: TrialRecord, reports: list[tuple[int, Report]]) -> None:
        update = Update(is_compiling=any(under_way.is_compiling for under_way in self.unfinished.values()))
        for number, report in reports:
            progress = record.unfinished[number]
            update = update.plus(progress.update(report))
            if report.remaining is not None and not record.is_shared:  # a long pack may outlive any number of nodes
                record.attempts = record.lost_trials = 0
            if not progress.remaining:
                self.packers[record.device].note(progress.pack, report.seconds)
                del record.unfinished[number]
        self.events.put(update)
        if not record.unfinished:
            del self.unfinished[trial]

    def on_trial_recover(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        with self.lock:
            self.lingering.pop(trial.trial_id, None)
            self.pending.add(trial.trial_id)
            self.freed.clear()  # an actor that was let go may have died
            if record := self.unfinished.get(trial.trial_id):
                record.actor = None
                self._part_company(record)

    def _part_company(self, record: TrialRecord) -> None:
        """Give each pack of a failed trial a trial of its own, since one kernel's fault ends all in its process."""
        for number in list(record.unfinished)[1:]:
            self.again.append(TrialRecord([record.unfinished.pop(number)], record.device))
        record.is_shared = False

    def on_trial_error(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        """Fail the packs of a trial that Tune has tried ATTEMPTS times, or give them to another."""
        with self.lock:
            self.lingering.pop(trial.trial_id, None)
            self.pending.discard(trial.trial_id)
            record = self.unfinished.pop(trial.trial_id, None)
            if record is None:
                return
            record.actor = None
            record.lost_trials += 1
            if record.attempts >= ATTEMPTS:
                self.failures += [record.cause] * len(record.unfinished)
            elif record.lost_trials < MOST_LOST_TRIALS:  # actors that died before they had the packs, with their node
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
