"""Training as Ray Tune trials. One Tune run, on a thread of its own, serves every round."""

import logging
import math
import queue
import shutil
import threading
import time
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import numpy as np
import ray
from ray import tune
from ray.tune.logger import JsonLoggerCallback

from analysis.wording import counted, parameter_value
from sweeps.environments import Environment
from sweeps.errors import SweepError
from sweeps.execution.executor import Executor
from sweeps.execution.pack_run import Update
from sweeps.execution.packing import Pack, Packer
from sweeps.execution.placement import Placement
from sweeps.execution.ray_dispatch import ATTEMPTS, Dispatcher, PacksAsTrials, TrialRecord, WhenIdle
from sweeps.execution.ray_private import without_callback_statistics
from sweeps.execution.ray_waiting import WaitingNotice
from sweeps.execution.ray_worker import PackTrial, release
from sweeps.search.settings import Settings

PAUSING_SECONDS = 60  # for the trials to hand over their work, after Ctrl-C. One on a lost node never will
RESOURCES = {"cuda": "GPU", "cpu": "CPU"}


class RayExecutor(Executor):
    """Trains packs on a Ray cluster that has been joined already.

    The placement's device is "cuda" or "cpu". `stack` holds the connection to Ray. `say` is told of waits.
    """

    name = "ray"
    trial: type = PackTrial

    def __init__(
        self,
        placement: Placement,
        environments: Sequence[Environment],
        records: Path,
        remark: str,
        stack: ExitStack,
        say: Callable[[str], None] = lambda text: None,
    ) -> None:
        self.placement = placement
        self.environments = environments
        self.records = records.absolute()
        self.device = placement.device
        self.remark = remark
        self.stack = stack
        self.shares = {"cuda": placement.gpus_per_trial or 1, "cpu": 1}  # of a device, for each trial
        resource = RESOURCES[self.device]
        self.waiting = WaitingNotice(resource, self.shares[self.device], say)
        self.most = placement.max_concurrent or 10_000
        self.nodes: list[dict[str, float]] = []  # the resources of each, when the cluster was last asked
        self.nodes_listed_at = -math.inf
        count = int(ray.cluster_resources().get(resource, 0))
        self.hardware = f"{counted(count, resource)} through Ray Tune"
        self.workers = max(1, self._slots("cpu"))
        devices = [self.device]
        if any(environment.is_stepped for environment in environments):
            devices.append("cpu")
        self.packers = {device: Packer(environments, device, placement.pack_size) for device in devices}
        self.dispatcher = Dispatcher(self.packers, self._describe, self._send, self._slots, self.most)
        self.thread: threading.Thread | None = None
        self.closing = threading.Lock()

    def _slots(self, device: str) -> int:
        """Count the trials that may train at once on a kind of device. The cluster is asked at most once a second."""
        if time.monotonic() > self.nodes_listed_at + 1:
            self.nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
            self.nodes_listed_at = time.monotonic()
        devices = sum(int(resources.get(RESOURCES[device], 0)) for resources in self.nodes)
        return min(devices * int(1 / self.shares[device] + 1e-9), self.most)

    def _describe(self, record: TrialRecord) -> dict[str, Any]:
        """Return a trial's config: its agents, and the value or the span of each parameter."""
        packs = [progress.pack for progress in record.unfinished.values()]
        settings = packs[0].settings
        if len(packs) > 1:
            settings = Settings.union([pack.settings for pack in packs])
        parameters = settings.parameters(0)
        for name in parameters:
            values = np.unique(settings.columns[name]).tolist()
            if len(values) > 1:
                parameters[name] = f"{parameter_value(values[0])} to {parameter_value(values[-1])}"
        first_seed = min(pack.seeds.start for pack in packs)
        return {
            "env": ", ".join(dict.fromkeys(self.environments[pack.environment].name for pack in packs)),
            "phase": packs[0].phase,
            "packs": len(packs),
            "settings": len(settings),
            "first_seed": first_seed,
            "seeds": max(pack.seeds.stop for pack in packs) - first_seed,
            "parameters": parameters,
            "device": record.device,
            "release": release(),
        }

    def _send(self, actor: Any, record: TrialRecord) -> None:
        orders = {}
        for number, progress in record.unfinished.items():
            demand = self.packers[record.device].demand(progress.pack)
            orders[number] = progress.order(demand, self.placement.checkpoint_seconds)
        actor.receive.remote(orders, dict(enumerate(self.stored)))

    def _start(self) -> None:
        self.stored = [ray.put((environment.loaded, environment.protocol)) for environment in self.environments]
        logger = logging.getLogger("ray.tune")
        self.stack.callback(logger.setLevel, logger.level)
        logger.setLevel(logging.CRITICAL)  # failures are reported once, with their cause
        shutil.rmtree(self.records, ignore_errors=True)  # of an earlier run
        self.thread = threading.Thread(target=self._tune, daemon=True)
        self.thread.start()

    def _tuner(self) -> tune.Tuner:
        bundles: dict[str, dict[str, float]] = {"cuda": {"GPU": self.shares["cuda"]}, "cpu": {"CPU": 1}}
        return tune.Tuner(
            tune.with_resources(self.trial, lambda config: tune.PlacementGroupFactory([bundles[config["device"]]])),
            tune_config=tune.TuneConfig(
                search_alg=PacksAsTrials(self.dispatcher),
                num_samples=-1,
                reuse_actors=True,
                trial_name_creator=_trial_name,
                trial_dirname_creator=_trial_name,
            ),
            run_config=tune.RunConfig(
                name=self.records.name,
                storage_path=str(self.records.parent),
                callbacks=[self.dispatcher, JsonLoggerCallback()],
                stop=WhenIdle(self.dispatcher),
                failure_config=tune.FailureConfig(max_failures=ATTEMPTS - 1),
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
                verbose=0,
            ),
        )

    def _tune(self) -> None:
        try:
            with without_callback_statistics():
                self._tuner().fit()
            problem = "it ended early"
        except Exception as error:
            problem = f"{type(error).__name__}: {error}"
        self.dispatcher.events.put(SweepError(f"Ray Tune stopped: {problem}"))

    def run(
        self, wanted: Sequence[Pack], is_stopping: Callable[[], bool], ahead: Sequence[Pack] = ()
    ) -> Generator[Update, None, None]:
        for pack in wanted:
            # This compiles a user's learner, which then travels as instructions and needs no file.
            _ = self.environments[pack.environment].task(pack.settings.columns, 1).program
        self.dispatcher.begin(
            {device: [pack for pack in wanted if self.device_for(pack) == device] for device in self.packers}
        )
        self.waiting.restart()
        if wanted and not self.thread:
            self.waiting.before_first_trial()
            self._start()
        errors: list[Exception] = []
        deadline = math.inf
        while not self.dispatcher.is_drained and time.monotonic() < deadline:
            if errors or is_stopping():
                self.dispatcher.pause()
                deadline = min(deadline, time.monotonic() + PAUSING_SECONDS)
            if self.dispatcher.has_worker:
                self.waiting.restart()
            else:
                self.waiting.still_waiting()
            with suppress(queue.Empty):
                event = self.dispatcher.events.get(timeout=0.05)
                self.waiting.restart()
                if isinstance(event, Exception):
                    errors.append(event)
                    if not (self.thread and self.thread.is_alive()):  # nothing more will come
                        break
                else:
                    yield event
        if errors:
            raise errors[0]
        if failures := self.dispatcher.failures:
            counts = f"{len(failures)} of {self.dispatcher.packs} packs"
            raise SweepError(f"{counts} failed {ATTEMPTS} times each. {failures[0]}")

    def release(self) -> None:
        threading.Thread(target=self.close, daemon=True).start()

    def close(self) -> None:
        with self.closing, self.stack:
            self.dispatcher.is_closed = True
            if self.thread:
                self.thread.join(10)
                self.thread = None


def _trial_name(trial: Any) -> str:
    return f"{trial.config['phase']}_{trial.trial_id}"
