"""The driver's side of Tune: asking for trials, handing them packs, and collecting what comes back."""

import queue
import threading
from collections import Counter, deque
from collections.abc import Callable, Sequence
from typing import Any

from ray import tune
from ray.tune.search import Searcher

from sweeps.errors import SweepError
from sweeps.execution.packing import Pack
from sweeps.execution.ray_worker import RESULT, release

ATTEMPTS = 3
MOST_IDLE_FAILURES = 8  # trials in a row that fail before they have a pack


class Dispatcher(tune.Callback):
    """Tune's thread calls the `on_` methods; the driver's calls `submit` and reads `events`."""

    def __init__(
        self,
        deliver: Callable[[str, Pack], None],
        cause_of: Callable[[str], str | None],
        slots: Callable[[], int],
        most: int,
    ) -> None:
        self.deliver, self.cause_of, self.slots, self.most = deliver, cause_of, slots, most
        self.events: queue.Queue[tuple[Pack | None, Any]] = queue.Queue()  # a pack's result or error; or a fatal error
        self.lock = threading.Lock()
        self.waiting: deque[Pack] = deque()
        self.idle: deque[str] = deque()
        self.busy: dict[str, Pack] = {}
        self.live: set[str] = set()
        self.failures: Counter[int] = Counter()
        self.idle_failures = self.most_packs = self.most_live = 0
        self.closed = False

    def submit(self, packs: Sequence[Pack]) -> None:
        with self.lock:
            self.failures.clear()
            self.waiting.extend(packs)
            self.most_packs = max(self.most_packs, len(packs))
            self._hand_out()

    def _hand_out(self) -> None:
        while self.waiting and self.idle:
            trial = self.idle.popleft()
            self.busy[trial] = self.waiting.popleft()
            self.deliver(trial, self.busy[trial])

    def admit(self, trial: str) -> bool:
        """Whether there is a use for one more trial. Those beyond the cluster's size wait for nodes to join."""
        with self.lock:
            slots = self.slots()
            wanted = max(min(self.most_packs, slots), min(len(self.waiting) + len(self.busy), 2 * slots + 1), 1)
            if len(self.live) >= min(wanted, self.most):
                return False
            self.live.add(trial)
            self.most_live = max(self.most_live, len(self.live))
            return True

    def _retire(self, trial: str) -> Pack | None:
        with self.lock:
            self.live.discard(trial)
            if trial in self.idle:
                self.idle.remove(trial)
            return self.busy.pop(trial, None)

    def on_trial_start(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        with self.lock:
            self.idle.append(trial.trial_id)
            self._hand_out()

    def on_trial_result(self, iteration: int, trials: Any, trial: Any, result: dict[str, Any], **info: Any) -> None:
        # Taken out, or Tune would write the arrays into its logs and state.
        pack, report = self._retire(trial.trial_id), result.pop(RESULT, None)
        if "refused" in result:
            message = f"a worker on {result['hostname']} has qsweep {result['refused']}, and the driver {release()}"
            self.events.put((None, SweepError(f"{message}. Install the same version on every node.")))
        elif "no_gpu" in result:
            message = f"a worker on {result['hostname']} cannot use the GPU that Ray gave it: {result['no_gpu']}"
            self.events.put((None, SweepError(f"{message}. Mend that node, or use device cpu.")))
        elif pack and report:
            self.idle_failures = 0
            self.events.put((pack, report[0]))

    def on_trial_error(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        pack, problem = self._retire(trial.trial_id), self.cause_of(trial.trial_id)
        if pack is None:
            self.idle_failures += 1
            # A node that is lost takes all its idle trials with it.
            if self.idle_failures > MOST_IDLE_FAILURES + max(self.slots(), self.most_live):
                self.events.put((None, SweepError("Ray's workers fail to start. Is qsweep installed on every node?")))
            return
        with self.lock:
            # With no cause, it was dead before it was handed the pack, as the other trials of a lost node are.
            self.failures[id(pack)] += problem is not None
            if self.failures[id(pack)] < ATTEMPTS:
                self.waiting.append(pack)
                self._hand_out()
            else:
                self.events.put((pack, SweepError(problem)))


class TrialsOnDemand(Searcher):
    def __init__(self, dispatcher: Dispatcher) -> None:
        super().__init__()
        self.dispatcher = dispatcher

    def suggest(self, trial_id: str) -> Any:
        if self.dispatcher.closed:
            return Searcher.FINISHED
        return {} if self.dispatcher.admit(trial_id) else None

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        pass

    def save(self, checkpoint_path: str) -> None:
        pass  # the results folder is the only state
