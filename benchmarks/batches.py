"""Many environments for one table, `VectorEnv`, and DQN beside JAX: python -m benchmarks.batches

Needs a GPU and JAX.
"""

from functools import partial

import cupy
import numpy as np

import gpu_core
from benchmarks.peers import jax_agents
from benchmarks.work import Dense, print_table, timed
from gpu_core.environments.protocols import resolve_protocol
from gpu_core.environments.tasks import make_task
from gpu_core.parameters import complete

ENVIRONMENTS, STEPS = 65_536, 2000
DQN = {"algorithm": "dqn", "epsilon": 0.3, "hidden": 64, "batch_size": 32, "replay_size": 10_000, "target_period": 100}


def one_table(env: str) -> float:
    train = partial(gpu_core.train, env, {"num_envs": ENVIRONMENTS}, seeds=1, device="cuda")
    train(steps=ENVIRONMENTS)
    return ENVIRONMENTS * 5000 / timed(partial(train, steps=ENVIRONMENTS * 5000))[0]


def vector_env(name: str) -> float:
    env = gpu_core.VectorEnv(name, ENVIRONMENTS, device="cuda")
    actions = list(cupy.asarray(np.random.default_rng(0).integers(4, size=(50, ENVIRONMENTS))))

    def run() -> None:
        for step in range(STEPS):
            env.step(actions[step % 50])
        cupy.cuda.Device().synchronize()

    env.reset(seed=0)
    return ENVIRONMENTS * STEPS / timed(run)[0]


def networks() -> None:
    table, rows = gpu_core.load_environment("FrozenLake-v1"), []
    train = partial(gpu_core.train, table, DQN, seeds=16_384, device="cuda")
    train(steps=10)
    seconds, result = timed(partial(train, steps=STEPS))
    rows.append(["qsweep", "16,384", 16_384 * STEPS / seconds, result.reward_per_step.mean()])
    for agents in (1024, 4096, 16_384):
        columns = (
            np.random.default_rng(0).integers(2**32, size=agents, dtype=np.uint32),
            *np.float32([[0.001], [0.99], [0.3]]).repeat(agents, 1),
        )
        learn = partial(jax_agents.network_learner(Dense.of(table), STEPS, 64, 32, 10_000, 100), *columns)
        learn().block_until_ready()
        seconds, rewards = timed(lambda: np.asarray(learn()), 1)  # noqa: B023
        rows.append(["JAX", f"{agents:,}", agents * STEPS / seconds, rewards.mean()])
    header = ["DQN", "agents", "million updates/s", "reward per step"]
    print_table(header, [[label, agents, f"{rate / 1e6:.1f}", f"{reward:.5f}"] for label, agents, rate, reward in rows])
    task = make_task(table, resolve_protocol(table, steps=STEPS), complete(DQN), np.zeros(32))
    print(f"{task.bytes_per_agent:,} bytes an agent")


def main() -> None:
    names = ("FrozenLake-v1", "Arena", "Taxi-v4")
    rates = {"one table learning": one_table, "`VectorEnv`": vector_env}
    print_table(
        ["billion steps/s", *names],
        [[label, *(f"{rate(name) / 1e9:.2f}" for name in names)] for label, rate in rates.items()],
    )
    networks()


if __name__ == "__main__":
    main()
