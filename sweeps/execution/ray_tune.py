"""Training as Ray Tune trials, one pack each. One Tune run, on a thread of its own, serves every round."""

import logging
import math
import os
import tempfile
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from typing import Any

import ray
from ray import tune
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from gpu_core import InputError, Training
from sweeps.environments import Environment
from sweeps.errors import SweepError
from sweeps.execution import Executor, Placement, packing
from sweeps.execution.packing import Pack
from sweeps.execution.ray_cluster import connection
from sweeps.execution.ray_dispatch import ATTEMPTS, Dispatcher, TrialsOnDemand
from sweeps.execution.ray_worker import Mailbox, PackTrial, release

TUNE_SETTINGS = {
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000",
    "TUNE_MAX_PENDING_TRIALS_PG": "1000",  # a custom searcher would get one
    "TUNE_WARN_INSUFFICENT_RESOURCE_THRESHOLD_S": "1000000",
    "RAY_AIR_NEW_OUTPUT": "0",
    "RAY_TRAIN_ENABLE_V2_MIGRATION_WARNINGS": "0",
}


class RayExecutor(Executor):
    name = "ray"
    trial: type = PackTrial

    def __init__(
        self, placement: Placement, environments: Sequence[Environment], say: Callable[[str], None] = print
    ) -> None:
        self.placement, self.environments = placement, environments
        with ExitStack() as stack:
            self.device, self.remark = stack.enter_context(connection(placement.device, placement.gpu_timeout, say))
            self.stack = stack.pop_all()
        self.resource = "GPU" if self.device == "cuda" else "CPU"
        self.share = placement.gpus_per_trial or 1 if self.device == "cuda" else 1
        self.most = placement.max_concurrent or 10_000
        self.counted = (-math.inf, 0)
        count = int(ray.cluster_resources().get(self.resource, 0))
        self.hardware = f"{count} {self.resource}{'s' * (count != 1)} through Ray Tune"
        self.workers = max(1, self._slots())
        self.dispatcher = Dispatcher(self._deliver, self._cause_of, self._slots, self.most)
        self.thread: threading.Thread | None = None

    def _slots(self) -> int:
        if time.monotonic() > self.counted[0] + 1:
            slots = sum(int(node["Resources"].get(self.resource, 0)) for node in ray.nodes() if node["Alive"])
            self.counted = (time.monotonic(), slots * int(1 / self.share + 1e-9))
        return min(self.counted[1], self.most)

    def _deliver(self, trial: str, pack: Pack) -> None:
        self.mailbox.deliver.remote(
            trial, (self.tables[pack.environment], pack.settings.columns, pack.phase, pack.seeds, pack.q_tables)
        )

    def _cause_of(self, trial: str) -> str | None:
        cause: Any = ray.get(self.mailbox.take_cause.remote(trial))
        return cause

    def _start(self) -> None:
        name = f"qsweep-{uuid.uuid4().hex}"
        self.tables = [ray.put((each.loaded, each.protocol)) for each in self.environments]
        here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
        mailbox: Any = ray.remote(Mailbox)
        self.mailbox = mailbox.options(name=name, num_cpus=0, scheduling_strategy=here, max_concurrency=10**5).remote()
        for variable in TUNE_SETTINGS.keys() - os.environ.keys():
            os.environ[variable] = TUNE_SETTINGS[variable]
            self.stack.callback(os.environ.pop, variable, None)
        logger = logging.getLogger("ray.tune")
        self.stack.callback(logger.setLevel, logger.level)
        logger.setLevel(logging.CRITICAL)  # failures are reported once, with their cause
        storage = self.stack.enter_context(tempfile.TemporaryDirectory(prefix="qsweep-", ignore_cleanup_errors=True))
        config = {
            "mailbox": name,
            "device": self.device,
            "release": release(),
        }
        self.thread = threading.Thread(target=self._tune, args=(name, config, storage), daemon=True)
        self.thread.start()

    def _tune(self, name: str, config: dict[str, Any], storage: str) -> None:
        try:
            tune.run(
                self.trial,
                name=name,
                config=config,
                resources_per_trial={"cpu": 0, "gpu": self.share} if self.device == "cuda" else {"cpu": 1},
                search_alg=TrialsOnDemand(self.dispatcher),
                num_samples=-1,
                callbacks=[self.dispatcher],
                stop=WhenClosed(self.dispatcher),
                reuse_actors=True,
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
                storage_path=storage,
                raise_on_failed_trial=False,
                verbose=0,
            )
            problem = "it ended early"
        except Exception as error:
            problem = f"{type(error).__name__}: {error}"
        self.dispatcher.events.put((None, SweepError(f"Ray Tune stopped: {problem}")))

    def run(self, wanted: Sequence[Pack], progress: Callable[[float], None]) -> Iterator[tuple[Pack, Training]]:
        wanted = packing.by_variant(wanted)
        for each in wanted:
            # This compiles a user's learner, which then travels as instructions and needs no file.
            _ = each.task(self.environments).variant
        sizes = [
            self.placement.pack_size or packing.usual_size(each, self.environments, self.device) for each in wanted
        ]
        packs = list(
            packing.cut(wanted, sizes, max(1, self._slots()), packing.filling_size(self.environments, self.device))
        )
        if packs and not self.thread:
            self._start()
        self.dispatcher.submit(packs)
        failures = []
        for _ in packs:
            pack, result = self.dispatcher.events.get()
            if pack is None or isinstance(result, InputError):
                raise result
            if isinstance(result, SweepError):
                failures.append(result)
            else:
                progress(pack.agents)
                yield pack, result
        if failures:
            raise SweepError(f"{len(failures)} of {len(packs)} packs failed {ATTEMPTS} times each. {failures[0]}")

    def close(self) -> None:
        with self.stack:
            if self.thread:
                self.dispatcher.closed = True
                self.mailbox.close.remote()
                self.thread.join(10)
                ray.kill(self.mailbox)
                self.thread = None


class WhenClosed(tune.Stopper):
    def __init__(self, dispatcher: Dispatcher) -> None:
        self.dispatcher: Dispatcher | None = dispatcher

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        return False

    def stop_all(self) -> bool:
        return self.dispatcher is None or self.dispatcher.closed

    def __getstate__(self) -> dict[str, Any]:
        return {"dispatcher": None}  # Tune pickles its stopper into a state file that is never read
