"""Well-known classes, unchanged: python -m benchmarks.public_classes [load] [wrapper] [minatar] [agree]

It needs the development dependencies. `load` and `wrapper` count processor time, on one core.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import gymnasium
import numpy as np
from gymnasium import wrappers

import gpu_core
from benchmarks.work import print_table, random_settings, timed
from gpu_core.backends.devices import count_gpus, open_device
from gpu_core.environments.protocols import resolve_protocol
from gpu_core.environments.simulators.stepping import at_random, play
from gpu_core.parameters import complete
from gpu_core.training import train_settings

GAMES = ("asterix", "breakout", "freeway", "seaquest", "space_invaders")
CARTPOLE_BOUNDS = np.float32([2.4, 3, 0.21, 3.5])
GPU_COPIES = 2**18
CPU_COPIES = 2**10
VECTOR_STEPS = 200
PYTHON_STEPS = 20_000


def cartpole() -> Any:
    return gymnasium.make("CartPole-v1")


def scaled_cartpole() -> Any:
    return wrappers.TransformReward(cartpole(), lambda reward: reward / 10)


def discretised_cartpole() -> Any:
    env = cartpole()
    env.observation_space = gymnasium.spaces.Box(-CARTPOLE_BOUNDS, CARTPOLE_BOUNDS)  # the wrapper needs finite ones
    return wrappers.DiscretizeObservation(env, 5)


def _within(wrapper: Callable[..., Any], *arguments: Any) -> Any:
    return wrapper(cartpole(), *arguments)


def minatar_game(game: str) -> dict[str, Any]:
    return {"python": "minatar:Environment", "kwargs": {"env_name": game}}


CLASSES: dict[str, dict[str, Any]] = {
    "AcrobotEnv": {"python": "gymnasium.envs.classic_control:AcrobotEnv", "time_limit": 500},
    "TransformReward": {"python": scaled_cartpole},
    "DiscretizeObservation": {"python": discretised_cartpole},
    "NormalizeObservation": {"python": partial(_within, wrappers.NormalizeObservation)},
    "FlattenObservation": {"python": partial(_within, wrappers.FlattenObservation)},
    "FrameStackObservation": {"python": partial(_within, wrappers.FrameStackObservation, 4)},
    "RecordEpisodeStatistics": {"python": partial(_within, wrappers.RecordEpisodeStatistics)},
    "catch": {"python": "bsuite.environments.catch:Catch"},
    "deep_sea": {"python": "bsuite.environments.deep_sea:DeepSea", "kwargs": {"size": 10, "deterministic": False}},
    **{game: minatar_game(game) for game in GAMES},
}


def seconds_to_load(name: str) -> float:
    """Load one class in this process. The time includes importing its package, and the check against its Python."""
    started = time.process_time()
    gpu_core.load_environment(CLASSES[name] | {"compile": True})
    return time.process_time() - started


def load() -> None:
    """Load each class in a new process, with an empty cache.

    MinAtar imports Matplotlib, whose list of fonts would be in that cache too. It is not qsweep's, so it is kept.
    """
    import matplotlib.font_manager  # which makes the list, if there is none

    rows = []
    for name in CLASSES:
        program = f"from benchmarks.public_classes import seconds_to_load; print(seconds_to_load({name!r}))"
        with tempfile.TemporaryDirectory() as cache:
            variables = os.environ | {"XDG_CACHE_HOME": cache, "MPLCONFIGDIR": matplotlib.get_cachedir()}
            finished = subprocess.run([sys.executable, "-c", program], env=variables, capture_output=True, text=True)
        rows.append([name, f"{float(finished.stdout):.1f}" if finished.returncode == 0 else "not compiled"])
    print_table(["Loaded cold", "seconds"], rows)


def training_rate(env: Any, parameters: dict[str, Any], agents: int, steps: int) -> float:
    """Return the steps that one core trains in a second of its time, at the best of three."""
    loaded = gpu_core.load_environment(env)
    columns = complete(random_settings(agents) | parameters)
    protocol = resolve_protocol(loaded, steps=steps, eval_points=1, eval_episodes=1)
    seconds = []
    for _ in range(3):  # of which the first compiles
        started = time.process_time()
        train_settings(loaded, protocol, columns, "search", range(1), open_device("cpu", threads=1))
        seconds.append(time.process_time() - started)
    return agents * steps / min(seconds)


def wrapper() -> None:
    rows = []
    for label, make in {"Gymnasium's class": cartpole, "within TransformReward": scaled_cartpole}.items():
        rate = training_rate({"python": make, "compile": True}, {"bins": "3x3x6x3"}, agents=128, steps=100_000)
        rows.append([label, f"{rate / 1e6:.3g}"])
    print_table(["CartPole on one core", "millions of steps a second"], rows)


def _vector_rate(simulator: gpu_core.Simulator, device: str) -> float:
    """Return the steps a second of random play through `VectorEnv`."""
    count = GPU_COPIES if device == "cuda" else CPU_COPIES
    copies = gpu_core.VectorEnv(simulator, count, device=device)
    copies.reset(seed=0)
    actions = np.random.default_rng(0).integers(simulator.actions, size=(VECTOR_STEPS, count), dtype=np.int32)
    if device == "cuda":
        import cupy

        actions = cupy.asarray(actions)

    def play_steps() -> float:
        for row in actions:
            _, rewards, *_ = copies.step(row)
        return float(rewards.sum())  # which waits for a GPU

    seconds, _ = timed(play_steps)
    return count * VECTOR_STEPS / seconds


def _python_rate(game: str) -> float:
    """Return the steps a second of MinAtar's own loop."""
    from minatar import Environment

    env = Environment(game)
    actions = np.random.default_rng(0).integers(env.num_actions(), size=PYTHON_STEPS).tolist()

    def play_steps() -> None:
        for action in actions:
            _, is_over = env.act(action)
            if is_over:
                env.reset()
            env.state()

    seconds, _ = timed(play_steps)
    return PYTHON_STEPS / seconds


def minatar() -> None:
    device = "cuda" if count_gpus() else "cpu"
    rows = []
    for game in GAMES:
        simulator = gpu_core.load_environment(minatar_game(game))
        vector = "not compiled" if simulator.is_stepped else f"{_vector_rate(simulator, device) / 1e6:.3g}"
        rows.append([game, vector, f"{_python_rate(game) / 1e6:.3g}"])
    print_table(["Millions of steps a second", f"VectorEnv, on {open_device(device).name}", "its own Python"], rows)


def random_returns(simulator: gpu_core.Simulator, episodes: int, python_steps: int, horizon: int) -> list[np.ndarray]:
    """Return the random policy's returns: compiled, with the agents' own draws, and then in the class's Python."""
    horizon = min(horizon, simulator.time_limit or horizon)
    copies = gpu_core.VectorEnv(simulator, episodes, device="cpu")
    copies.reset(seed=0)
    generator = np.random.default_rng(0)
    compiled = np.zeros(episodes)
    is_playing = np.ones(episodes, bool)
    for _ in range(horizon):
        _, rewards, terminated, truncated, _ = copies.step(generator.integers(simulator.actions, size=episodes))
        compiled += rewards * is_playing
        is_playing &= ~(terminated | truncated)
        if not is_playing.any():
            break
    played = play(simulator, at_random(simulator.actions), horizon, python_steps)
    return [compiled, np.array([episode.rewards.sum() for episode in played])]


def agree() -> None:
    """Loading compares each step on shared draws. This compares the returns, for which each side draws its own."""
    rows = []
    for name, env in CLASSES.items():
        simulator = gpu_core.load_environment(env)
        if simulator.is_stepped:
            rows.append([name, "not compiled", ""])
            continue
        samples = random_returns(simulator, episodes=2_000, python_steps=60_000, horizon=500)
        rows.append([name, *(f"{sample.mean():.4g} ± {sample.std() / len(sample) ** 0.5:.2g}" for sample in samples)])
    print_table(["The random policy's return, with its standard error", "compiled", "Python"], rows)


def main() -> None:
    parts = {"load": load, "wrapper": wrapper, "minatar": minatar, "agree": agree}
    for name in sys.argv[1:] or parts:
        parts[name]()


if __name__ == "__main__":
    main()
