"""qsweep beside its peers: python -m benchmarks.speed [peers] [features] [learners] [sizes]

Rates are billions of learning steps a second, of a whole call of `train`: curves, scoring and copies back included.
What needs a GPU or JAX is left out where there is none.
"""

import os
import sys
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np

import gpu_core
from benchmarks.peers import gymnasium_loop, numba_agents
from benchmarks.work import ENVIRONMENTS, Dense, print_table, random_settings, table_of, timed
from gpu_core.backends.devices import count_gpus, open_device
from gpu_core.learners.algorithms import BUILT_IN
from gpu_core.validation import Array
from sweeps.execution.ray_private import start_private_ray

STEPS, SEEDS = 100_000, 32
LAKE = next(iter(ENVIRONMENTS))
Contender = Callable[[str], tuple[float, int, Array]]  # gives its rate, its steps an agent, and their rewards per step


def full_pack(name: str) -> int:
    return 2 ** (18 if name == "Taxi" else 20)


def product(name: str, agents: int, device: str, extra: Any = None, repeats: int = 3, **budget: int) -> float:
    seeds = min(SEEDS, agents)
    given = random_settings(agents // seeds) | (extra or {})
    parameters = {key: value for key, value in given.items() if value is not None}
    train = partial(gpu_core.train, table_of(name), parameters, seeds=seeds, device=device)
    budget = budget or {"steps": STEPS}
    train(**dict.fromkeys(budget, 50))
    seconds, result = timed(partial(train, **budget), repeats)
    return float(result.steps.sum()) / seconds


def numba(name: str) -> tuple[float, int, Array]:
    learn = partial(numba_agents.learn, Dense.of(table_of(name)), **random_settings(1024))
    learn(steps=10)
    seconds, rewards = timed(partial(learn, steps=STEPS // 2))
    return 1024 * STEPS / 2 / seconds, STEPS // 2, rewards


def jax(name: str, steps: int = 2000, sizes: Sequence[int] = (2**15, 2**17, 2**19)) -> tuple[float, int, Array]:
    """At the best of those batch sizes."""
    from benchmarks.peers import jax_agents

    results = []
    for agents in sizes if count_gpus() else (2**10,):
        seeds = np.random.default_rng(0).integers(2**32, size=agents, dtype=np.uint32)
        learn = partial(
            jax_agents.table_learner(Dense.of(table_of(name)), steps), seeds, *random_settings(agents).values()
        )
        learn().block_until_ready()
        seconds, rewards = timed(lambda: np.asarray(learn()), 1)  # noqa: B023
        results.append((agents * steps / seconds, steps, rewards[:4096]))
    return max(results, key=lambda each: each[0])


def rows_of(count: int) -> list[dict[str, float]]:
    return [{key: float(column[row]) for key, column in random_settings(count).items()} for row in range(count)]


def loop(name: str, steps: int, on_gpu: bool = False) -> tuple[float, int, Array]:
    learn = partial(gymnasium_loop.learn, ENVIRONMENTS[name], xp=__import__("cupy") if on_gpu else np)
    learn(**rows_of(1)[0], steps=20)
    seconds, rewards = timed(lambda: [learn(**setting, steps=steps) for setting in rows_of(4)], 1)
    return 4 * steps / seconds, steps, np.array(rewards)


def trials(name: str) -> tuple[float, int, Array]:
    settings = rows_of(os.cpu_count() or 1)
    seconds, rewards = timed(lambda: gymnasium_loop.learn_as_trials(ENVIRONMENTS[name], settings, STEPS), 1)
    return len(settings) * STEPS / seconds, STEPS, np.array(rewards)


def check_learns_alike(label: str, name: str, steps: int, rewards: Array) -> None:
    """The mean reward per step must be qsweep's on the same settings and budget, within five standard errors."""
    count, seeds = min(len(rewards), 256), 256 if count_gpus() or len(rewards) < 64 else 16
    ours = gpu_core.train(
        table_of(name), random_settings(count), seeds=seeds, steps=steps, eval_horizon=1
    ).reward_per_step
    error = np.sqrt(ours.var(axis=1).mean() / count + ours.mean(axis=0).var() / seeds)
    if abs(rewards[:count].mean() - ours.mean()) > 5 * error:
        raise AssertionError(f"{label} earns {rewards[:count].mean()} a step on {name}, and qsweep {ours.mean()}")


def peers() -> None:
    rates = {"qsweep, CPU": [product(name, 4096 if count_gpus() else 1024, "cpu") for name in ENVIRONMENTS]}
    if count_gpus():
        rates = {"qsweep, GPU": [product(name, full_pack(name), "cuda") for name in ENVIRONMENTS]} | rates
    contenders: dict[str, Contender] = {"JAX `vmap` and `scan`": jax} if find_spec("jax") else {}
    contenders |= {"Numba, one agent at a time": numba, "Gymnasium loop, NumPy": partial(loop, steps=10_000)}
    if count_gpus():
        contenders["Gymnasium loop, CuPy"] = partial(loop, steps=500, on_gpu=True)
    contenders["Ray Tune, a trial a setting"] = trials
    for label, contender in contenders.items():
        if contender is trials:
            start_private_ray()
        results = {name: contender(name) for name in ENVIRONMENTS}
        for name, (_, steps, rewards) in results.items():
            check_learns_alike(label, name, steps, rewards)
        rates[label] = [rate for rate, _, _ in results.values()]
    print_table(["", *ENVIRONMENTS], [[label, *(f"{rate / 1e9:.3g}" for rate in row)] for label, row in rates.items()])


def schedule(name: str, kind: str, unit: str) -> dict[str, Any]:
    decay = {"multiplicative": 0.99999, "visits": 0.6}.get(kind, 1e-5)
    return {f"{name}_schedule": kind, f"{name}_decay": decay} | ({} if kind == "visits" else {"schedule_unit": unit})


def features() -> None:
    """Each as a share of plain Q-learning's rate."""
    variants: dict[str, dict[str, Any]] = {}
    for kind, unit in (
        ("linear", "step"),
        ("exponential", "episode"),
        ("multiplicative", "step"),
        ("cyclic", "episode"),
    ):
        variants[f"epsilon {kind}, per {unit}"] = {"extra": schedule("epsilon", kind, unit)}
    variants |= {"alpha by visits": {"extra": schedule("alpha", "visits", "")}, "5,000 episodes": {"episodes": 5000}}
    rate = partial(product, device="cuda", repeats=1)
    plain = {name: rate(name, full_pack(name)) for name in ENVIRONMENTS}
    rows = [
        [label, *(f"{rate(name, full_pack(name), **options) / plain[name]:.0%}" for name in plain)]
        for label, options in variants.items()
    ]
    print_table(["", *ENVIRONMENTS], rows)


class UsersQLearning(gpu_core.Learner):
    def update(self, state: int, action: int, reward: float, next_state: int, terminated: bool) -> None:
        target = gpu_core.fma(self.gamma, self.q[next_state].max(), reward)
        self.q[state, action] = gpu_core.fma(self.alpha, target - self.q[state, action], self.q[state, action])


def learners() -> None:
    """On FrozenLake, as a share of plain Q-learning's rate; and the seconds that a first, tiny call takes."""
    cases: dict[str, dict[str, Any]] = {"q_learning": {}, "a user's Q-learning": {"algorithm": UsersQLearning}}
    cases |= {name: {"exploration": name, "epsilon": None} for name in ("softmax", "ucb")}
    for name, algorithm in BUILT_IN.items():
        if name != "q_learning" and not algorithm.is_network:
            cases[name] = {"algorithm": name} | ({} if algorithm.explores else {"epsilon": None})
    agents = ({"cuda": full_pack(LAKE)} if count_gpus() else {}) | {"cpu": 256 * (os.cpu_count() or 1)}
    rows, plain = [], {}
    for label, extra in cases.items():
        rows.append(row := [label])
        for device, count in agents.items():
            first, _ = timed(partial(product, LAKE, 1, device, extra, repeats=1, steps=50), 1)
            rate = product(LAKE, count, device, extra, repeats=3 if device == "cpu" else 1)
            row += [f"{rate / 1e9:.3g}", f"{rate / plain.setdefault(device, rate):.0%}", f"{first:.1f}"]
    print_table(["", *(f"{device}, {each}" for device in agents for each in ("rate", "share", "first call"))], rows)


def sizes() -> None:
    rows = []
    for agents in (4**power for power in range(11)):
        rates = [
            product(LAKE, agents, device) if device == "cuda" or agents <= 2**12 else None for device in ("cuda", "cpu")
        ]
        rows.append([f"{agents:,}", *(f"{rate / 1e9:.3g}" if rate else "" for rate in rates)])
    print_table(["agents", "GPU", "CPU"], rows)


def main() -> None:
    os.environ["XDG_CACHE_HOME"] = (cache := tempfile.TemporaryDirectory()).name  # so that first calls compile
    print(f"{open_device().name}; {os.cpu_count()} cores of {open_device('cpu').name}\n")
    for part in sys.argv[1:] or ["peers", "learners", *("features", "sizes") * bool(count_gpus())]:
        {"peers": peers, "features": features, "learners": learners, "sizes": sizes}[part]()
    cache.cleanup()


if __name__ == "__main__":
    main()
