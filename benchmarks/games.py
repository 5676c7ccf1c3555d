"""The pricing duopoly beside its peers: python -m benchmarks.games [gpu] [core] [values]

A period is one step of both firms. Rates are of a whole call of `train`. The peers keep no curves, watch for no
stability and score nothing.
"""

import sys
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np

import gpu_core
from benchmarks.peers.numba_agents import play_duopoly
from benchmarks.work import print_table, timed
from gpu_core.backends.devices import count_gpus, open_device
from gpu_core.environments.games.play import study
from gpu_core.environments.protocols import resolve_protocol
from gpu_core.inputs import check_parameters
from gpu_core.training import train_settings

GAME = gpu_core.load_environment("Pricing")
PROFITS = GAME.rewards[:, 0].reshape(GAME.actions)
ALPHA, GAMMA, BETA, STEPS = 0.15, 0.95, 4e-6, 2_000_000
SETTING: dict[str, Any] = {"alpha": ALPHA, "gamma": GAMMA, "q_start": "uniform_rivals", "tie_break": "first"}
SETTING |= {"epsilon": 1, "epsilon_schedule": "exponential", "epsilon_decay": BETA}


def check_learns_alike(label: str, rewards: Any, steps: int, beta: float) -> None:
    """The mean reward a step must be qsweep's, within five standard errors."""
    ours = gpu_core.train(GAME, SETTING | {"epsilon_decay": beta}, seeds=64, steps=steps).reward_per_step
    if abs(np.mean(rewards) - ours.mean()) > 5 * ours.std() * np.sqrt(1 / len(rewards) + 1 / ours.size):
        raise AssertionError(f"{label} earns {np.mean(rewards)} a step, and qsweep {ours.mean()}")


def jax(shorter: int = 200) -> float:
    """At the better of two batch sizes. Its games are shorter, and epsilon falls as far in them."""
    from benchmarks.peers import jax_games

    steps, rates = STEPS // shorter, []
    play = jax_games.duopoly(PROFITS, ALPHA, GAMMA, BETA * shorter, steps)
    for games in (2**15, 2**17):
        seeds = np.random.default_rng(0).integers(2**32, size=games, dtype=np.uint32)
        compiled = play.lower(seeds).compile()  # type: ignore[attr-defined]
        seconds, rewards = timed(lambda: np.asarray(compiled(seeds)), 1)  # noqa: B023
        rates.append(games * steps / seconds)
    check_learns_alike("JAX", rewards, steps, BETA * shorter)
    return max(rates)


def gpu(games: int = 2**15) -> None:
    train = partial(gpu_core.train, GAME, SETTING, seeds=games, device="cuda")
    train(steps=50)
    rates = {"qsweep": games * STEPS / timed(partial(train, steps=STEPS), 1)[0]}
    if find_spec("jax"):
        rates["JAX"] = jax()
    print_table(["", "billions of periods a second"], [[label, f"{rate / 1e9:.3g}"] for label, rate in rates.items()])


def core(games: int = 16) -> None:
    def train(steps: int) -> None:
        protocol, columns = resolve_protocol(GAME, steps=steps), check_parameters(SETTING, GAME)
        train_settings(GAME, protocol, columns, "search", range(games), open_device("cpu", threads=1))

    def loop(steps: int) -> list[float]:
        seeds = np.random.default_rng(0).integers(2**62, size=games)
        return [play_duopoly(PROFITS, ALPHA, GAMMA, BETA, steps, seed) for seed in seeds]

    rows = []
    for label, work in {"qsweep": train, "Numba, one game at a time": loop}.items():
        work(50)
        seconds, rewards = timed(partial(work, STEPS))
        rows.append([label, f"{games * STEPS / seconds / 1e6:.3g}"])
    check_learns_alike("The loop", rewards, STEPS, BETA)
    print_table(["One core", "millions of periods a second"], rows)


def values(games: int = 1000) -> None:
    setting = SETTING | {"stable_steps": 100_000}
    trained = gpu_core.train(GAME, setting, seeds=games, steps=10**8, eval_points=1, q_tables=True)
    assert trained.q is not None
    studied = study(GAME, trained.q[0], trained["state"][0], [GAMMA] * 2)
    found = {"profit_gain": trained.profit_gain, "steps until stable": trained.steps}
    found |= {f"cycles of length {length}": trained.cycle_length == length for length in (1, 2)}
    found |= {name: studied[name] for name in ("in_equilibrium", "resists_deviation")}
    rows = [[name, f"{each.mean():.4g}", f"{each.std() / games**0.5:.2g}"] for name, each in found.items()]
    print_table([f"Over {games:,} games", "mean", "standard error"], rows)


def main() -> None:
    print(f"{open_device().name}; {open_device('cpu').name}\n")
    for part in sys.argv[1:] or [*["gpu"] * bool(count_gpus()), "core", "values"]:
        {"gpu": gpu, "core": core, "values": values}[part]()


if __name__ == "__main__":
    main()
