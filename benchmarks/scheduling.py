"""How busy Ray Tune keeps 8 logical GPUs: python -m benchmarks.scheduling

No GPU is used. The packs are stand-ins that sleep for 2 s: 400 in three rounds, and then 80 in ten short rounds.
"""

import os
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import numpy as np

from sweeps.execution import Placement, ray_dispatch
from sweeps.execution.pack_run import Order, Report
from sweeps.execution.packing import Pack
from sweeps.execution.ray_cluster import TUNE_SETTINGS
from sweeps.execution.ray_private import start_private_ray
from sweeps.execution.ray_tune import RayExecutor
from sweeps.spec.plan import make_plan

GPUS, SECONDS = 8, 2
LONG_ROUNDS, SHORT_ROUNDS = (256, 96, 48), (8,) * 10


def stand_in(trial: Any) -> dict[str, Any]:
    started = time.time()
    time.sleep(SECONDS)
    trial.is_idle = True
    reports = []
    for number, order in trial.orders.items():
        reports.append((number, Report(1, SECONDS, [(order.remaining[0], (started, time.time()))], [])))
    return {"reports": reports, "is_compiling": False}


def receive(trial: Any, orders: dict[int, Order], environments: Any) -> None:
    trial.orders = orders


def measure(label: str, rounds: tuple[int, ...]) -> None:
    plan, spans = make_plan({"env": "FrozenLake-v1", "steps": 1}), []
    with tempfile.TemporaryDirectory() as folder:
        executor = RayExecutor(Placement("cuda", pack_size=1), plan.environments, Path(folder, "tune"), "", ExitStack())
        asked = time.time()
        with closing(executor):
            for packs in rounds:
                updates = executor.run([Pack(0, "search", plan.settings, range(packs))], lambda: False)
                spans += [span for update in updates for _, span in update.finished]
            ended = time.time()
    starts, stops = np.array(spans).T
    busy = (stops - starts).sum() / GPUS
    share, wait = busy / (ended - starts.min()), starts.min() - asked
    print(f"{label}: {share:.1%} busy from the first pack's start, which took {wait:.1f} s")


def main() -> None:
    os.environ.update(TUNE_SETTINGS)
    start_private_ray(num_gpus=GPUS)
    methods = {"_train": stand_in, "receive": receive, "device_problem": lambda trial: None}
    RayExecutor.trial = type("StandIn", (RayExecutor.trial,), methods)
    measure("three long rounds", LONG_ROUNDS)
    measure("ten short rounds", SHORT_ROUNDS)
    ray_dispatch.LINGER_SECONDS = 0
    measure("ten short rounds, if finished trials did not wait for the next", SHORT_ROUNDS)


if __name__ == "__main__":
    main()
