"""How busy Ray Tune keeps 8 logical GPUs: python -m benchmarks.scheduling

No GPU is used. The packs are stand-ins that sleep for 2 s, 400 of them in three rounds.
"""

import time
from typing import Any
from unittest import mock

from sweeps.privacy import keep_local

keep_local()

import numpy as np  # noqa: E402
import ray  # noqa: E402

from sweeps.executors import Placement  # noqa: E402
from sweeps.executors.ray_tune import RayExecutor  # noqa: E402
from sweeps.executors.ray_worker import PackTrial  # noqa: E402
from sweeps.packing import Pack  # noqa: E402
from sweeps.plan import make_plan  # noqa: E402

GPUS, SECONDS, ROUNDS = 8, 2, (256, 96, 48)


class StandIn(PackTrial):
    def train_pack(self, *order: Any) -> Any:
        started = time.time()
        time.sleep(SECONDS)
        return started, time.time()


class StandInExecutor(RayExecutor):
    trial = StandIn


def main() -> None:
    plan = make_plan({"env": "FrozenLake-v1", "steps": 1})
    with mock.patch("ray._private.services.start_api_server", return_value=("", None)):
        ray.init("local", num_gpus=GPUS, include_dashboard=False, log_to_driver=False)
    executor, spans, asked = StandInExecutor(Placement(pack_size=1), plan.environments), [], time.time()
    for packs in ROUNDS:
        spans += [
            span for _, span in executor.run([Pack(0, "search", plan.settings, range(packs))], lambda agents: None)
        ]
    ended = time.time()
    executor.close()
    starts, stops = np.array(spans).T
    busy = (stops - starts).sum() / GPUS
    print(f"{len(spans)} packs: {busy / (ended - starts.min()):.1%} busy from the first pack's start to the end,")
    print(
        f"{busy / (ended - asked):.1%} counting the {starts.min() - asked:.1f} s that Tune and its workers take to "
        "start"
    )


if __name__ == "__main__":
    main()
