"""How busy Ray Tune keeps 8 logical GPUs: python -m benchmarks.scheduling

No GPU is used. The packs are stand-ins that sleep for 2 s, 400 of them in three rounds.
"""

import time
from typing import Any

import numpy as np

from sweeps.execution import Placement
from sweeps.execution.packing import Pack
from sweeps.execution.ray_private import start_private_ray
from sweeps.execution.ray_tune import RayExecutor
from sweeps.spec.plan import make_plan

GPUS, SECONDS, ROUNDS = 8, 2, (256, 96, 48)


def stand_in(trial: Any, *order: Any) -> tuple[float, float]:
    started = time.time()
    time.sleep(SECONDS)
    return started, time.time()


def main() -> None:
    plan = make_plan({"env": "FrozenLake-v1", "steps": 1})
    start_private_ray(num_gpus=GPUS)
    RayExecutor.trial = type(
        "StandIn", (RayExecutor.trial,), {"train_pack": stand_in, "device_problem": lambda trial: None}
    )
    executor, spans, asked = RayExecutor(Placement(pack_size=1), plan.environments), [], time.time()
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
