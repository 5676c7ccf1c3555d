"""Many conditions beside one, with as many agents: python -m benchmarks.conditions

The bundled shop is swept at 100 mean demands, and then at one with 100 times the seeds. Each is run twice, and the
second run's training is timed, since its kernel has been compiled by then.
"""

import tempfile
import time
from typing import Any

import numpy as np

import sweeps
from benchmarks.work import print_table
from gpu_core.backends.devices import count_gpus
from sweeps.spec.plan import make_plan

CONDITIONS = 100
SHOP = {"python": "sweeps.examples.shop:Shop", "time_limit": 100}


def count_kernels(sweep: dict[str, Any]) -> int:
    plan = make_plan(sweep)
    return len({environment.task(plan.settings.columns, 1).program.cuda for environment in plan.environments})


def measure(label: str, sweep: dict[str, Any]) -> list[Any]:
    for _ in range(2):
        with tempfile.TemporaryDirectory() as folder:
            started = time.perf_counter()
            summary = sweeps.run(sweep, out=folder, executor="local", track=False, quiet=True).summary
            seconds = time.perf_counter() - started
    rate = summary["agents_trained"] * sweep["steps"] / summary["train_seconds"]
    return [label, count_kernels(sweep), f"{summary['agents_trained']:,}", f"{rate / 1e6:,.1f}", f"{seconds:.1f}"]


def main() -> None:
    seeds, steps = (128, 1_000_000) if count_gpus() else (2, 200_000)
    sweep = {"env": SHOP, "steps": steps, "seeds": seeds, "confirm": False}
    sweep["parameters"] = {"alpha": {"min": 0.02, "max": 0.5, "count": 16}}
    demands = np.linspace(1, 4, CONDITIONS).round(4).tolist()
    rows = [
        measure(f"{CONDITIONS} conditions", sweep | {"conditions": {"mean_demand": demands}}),
        measure("One", sweep | {"seeds": CONDITIONS * seeds, "env": SHOP | {"kwargs": {"mean_demand": 2.5}}}),
    ]
    print_table(["", "Kernels", "Agents", "Millions of steps a second", "Seconds in all"], rows)


if __name__ == "__main__":
    main()
