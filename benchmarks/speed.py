"""Learning steps a second, beside per-agent Numba: python -m benchmarks.speed"""

from functools import partial

import gpu_core
from benchmarks.peers import numba_agents
from benchmarks.work import ENVIRONMENTS, Dense, print_table, random_settings, table_of, timed
from gpu_core.devices import count_gpus, open_device

STEPS = 100_000


def product_rate(name: str, agents: int, device: str) -> float:
    train = partial(gpu_core.train, table_of(name), random_settings(agents // 32), seeds=32, device=device)
    train(steps=10)
    return agents * STEPS / timed(partial(train, steps=STEPS))[0]


def numba_rate(name: str, agents: int) -> float:
    learn = partial(numba_agents.learn, Dense.of(table_of(name)), **random_settings(agents))
    learn(steps=10)
    return agents * STEPS / timed(partial(learn, steps=STEPS))[0]


def main() -> None:
    rates = {"qsweep, CPU": [product_rate(name, 1024, "cpu") for name in ENVIRONMENTS]}
    rates["Numba, one agent at a time"] = [numba_rate(name, 1024) for name in ENVIRONMENTS]
    if count_gpus():
        gpu = [product_rate(name, 2 ** (18 if name == "Taxi" else 20), "cuda") for name in ENVIRONMENTS]
        rates[f"qsweep, {open_device('cuda').name}"] = gpu
    rows = [[label, *(f"{rate / 1e9:.3g}" for rate in row)] for label, row in rates.items()]
    print_table(["billion steps/s", *ENVIRONMENTS], rows)


if __name__ == "__main__":
    main()
