"""Tables of the sizes that people bring, beside their peers: python -m benchmarks.tables [gpu] [jax] [cpu]

Rates are of a whole call of `train`, of 100,000 steps an agent.
"""

import os
import sys
from functools import partial
from importlib.util import find_spec
from typing import Any

import gpu_core
from benchmarks import speed
from benchmarks.peers import numba_agents
from benchmarks.speed import SEEDS, STEPS, check_learns_alike
from benchmarks.work import LARGER_TABLES, Dense, Listed, print_table, random_settings, table_of, timed
from gpu_core.backends.devices import count_gpus, open_device
from gpu_core.environments.tables.parts.packing import packed

NEXT_TO_NO_SCORING: dict[str, Any] = {"eval_points": 1, "eval_horizon": 1}


def product(name: str, agents: int, device: str, repeats: int, **scoring: int) -> float:
    train = partial(gpu_core.train, table_of(name), device=device, **scoring)
    train(seeds=1, steps=50)
    work = partial(train, random_settings(agents // SEEDS), seeds=SEEDS, steps=STEPS)
    return agents * STEPS / timed(work, repeats)[0]


def has_even_outcomes(name: str) -> bool:
    """The tighter peers take only such a table."""
    return packed(table_of(name)).even_outcomes > 0


def gpu() -> None:
    rows = []
    for name, (_, agents) in LARGER_TABLES.items():
        rates = [product(name, agents, "cuda", 1, **scoring) for scoring in ({}, NEXT_TO_NO_SCORING)]
        rows.append([name, f"{agents:,}", *(f"{rate / 1e9:.3g}" for rate in rates)])
    print_table(["Billions of steps a second", "agents", "exact scoring", "next to no scoring"], rows)


def jax() -> None:
    rows = []
    for name in filter(has_even_outcomes, LARGER_TABLES):
        rate, steps, rewards = speed.jax(name, sizes=[LARGER_TABLES[name][1]])
        check_learns_alike("JAX", name, steps, rewards)
        rows.append([name, f"{rate / 1e9:.3g}"])
    print_table(["Billions of steps a second", "JAX"], rows)


def cpu() -> None:
    rows, agents = [], 128 * (os.cpu_count() or 1)
    for name in LARGER_TABLES:
        peer, kind = (numba_agents.learn, Dense) if has_even_outcomes(name) else (numba_agents.learn_listed, Listed)
        learn = partial(peer, kind.of(table_of(name)), **random_settings(agents))
        learn(steps=10)
        seconds, rewards = timed(partial(learn, steps=STEPS))
        check_learns_alike("The loop", name, STEPS, rewards[:32])
        ours, loop = product(name, agents, "cpu", 3, **NEXT_TO_NO_SCORING), agents * STEPS / seconds
        rates = (product(name, agents, "cpu", 1), ours, loop)
        rows.append([name, *(f"{rate / 1e6:.3g}" for rate in rates), f"{ours / loop:.2g}"])
    print_table(["Millions of steps a second", "exact scoring", "next to no scoring", "Numba loop", "ratio"], rows)


def main() -> None:
    print(f"{open_device().name}; {os.cpu_count()} cores of {open_device('cpu').name}\n")
    on_gpu = ["gpu", *["jax"] * bool(find_spec("jax"))] if count_gpus() else []
    for part in sys.argv[1:] or [*on_gpu, "cpu"]:
        {"gpu": gpu, "jax": jax, "cpu": cpu}[part]()


if __name__ == "__main__":
    main()
