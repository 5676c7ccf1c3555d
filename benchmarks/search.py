"""What each search method loses against the full sweep, for an eighth of its agents: python -m benchmarks.search

Needs a GPU. Every winner is scored again on 16,384 seeds that no search has seen.
"""

import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np

import gpu_core
from analysis.format import Folder
from benchmarks.work import print_table
from sweeps.execution import Placement
from sweeps.execution.local import LocalExecutor
from sweeps.rounds import Rounds
from sweeps.spec.plan import make_plan
from sweeps.storage.pack_store import PackStore

ENVIRONMENTS = ("FrozenLake-v1", "FrozenLake8x8-v1")
STEPS, REPEATS = 100_000, 20
SPACE = {
    "alpha": {"min": 0.01, "max": 1, "scale": "log", "count": 16},
    "gamma": {"min": 0.8, "max": 0.999, "scale": "log_complement", "count": 16},
    "epsilon": {"min": 0.02, "max": 1, "scale": "log", "count": 16},
}
METHODS: dict[str, dict[str, Any]] = {
    "full grid, 4,096 × 256 seeds": {"seeds": 256},
    "the same with `halving: seeds`": {"seeds": 256, "halving": "seeds"},
    "the same grid × 28 seeds": {"seeds": 28},
    **{
        f"`{name}`, 448 × 256 seeds": {"seeds": 256, "method": name, "samples": 448}
        for name in ("random", "sobol", "tpe")
    },
}


def one_sweep(env: str, method: str, random_seed: int) -> tuple[int, float]:
    """The agents trained, and what the winner is worth."""
    plan = make_plan({"env": env, "steps": STEPS, "random_seed": random_seed, "parameters": SPACE} | METHODS[method])
    with tempfile.TemporaryDirectory() as folder:
        rounds = Rounds(plan, PackStore(Folder(Path(folder))), LocalExecutor(Placement(), plan.environments))
        best = rounds.search()[0].best
    assert best
    again = gpu_core.train(env, best["parameters"], seeds=16_384, steps=STEPS, random_seed=10**6 + random_seed)
    return rounds.agents_trained, float(again.greedy_return.mean())


def main() -> None:
    repeats = int(sys.argv[1]) if len(sys.argv) > 1 else REPEATS
    # Several processes share the GPU, since TPE and the small rounds leave it idle.
    with ProcessPoolExecutor(8, get_context("spawn")) as pool:
        futures = {
            (method, env): [pool.submit(one_sweep, env, method, seed) for seed in range(repeats)]
            for method in METHODS
            for env in ENVIRONMENTS
        }
        results = {key: np.array([each.result() for each in values]) for key, values in futures.items()}
    rows = []
    for method in METHODS:
        rows.append([method, f"{max(results[method, env][:, 0].max() for env in ENVIRONMENTS):,.0f}"])
        for env in ENVIRONMENTS:
            worth = results[method, env][:, 1]
            loss = results[next(iter(METHODS)), env][:, 1] - worth
            rows[-1] += [f"{worth.mean():.4f}", f"{loss.mean():.4f} ± {loss.std(ddof=1) / np.sqrt(repeats):.4f}"]
    print_table(["method", "agents", "4×4 winner", "loss", "8×8 winner", "loss"], rows)


if __name__ == "__main__":
    main()
