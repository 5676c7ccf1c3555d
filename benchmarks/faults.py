"""Killing the driver, a worker or a node at random moments: python -m benchmarks.faults [KILLS]

It starts a cluster on loopback, and uses no GPU. Each sweep is run again until it ends, and is then compared with an
unbroken run.
"""

import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import psutil

import analysis
import sweeps
from analysis.mlflow_store import store_uri
from sweeps.execution.ray_private import LOOPBACK_RAY, QUIET
from sweeps.tracking.client import open_client
from tests.support.cluster import Cluster, cluster
from tests.support.commands import QSWEEP, kill_tree

LONGEST_CALM_SECONDS = 12  # about twice what the driver and its workers take to start
SWEEP = {"env": "FrozenLake-v1", "seeds": 12, "halving": "seeds", "confirm": {"top": 2, "seeds": 16, "final_seeds": 40}}
SWEEP |= {"parameters": {"algorithm": ["q_learning", "sarsa"], "alpha": [0.05, 0.2], "epsilon": 0.3}}


@dataclass
class Tally:
    kills: Counter[str] = field(default_factory=Counter)
    sweeps: int = 0
    same: int = 0  # sweeps whose agents, curves and winner's tables have an unbroken run's bits
    one_parent: int = 0  # sweeps that have exactly one parent run in MLflow, which is FINISHED
    gave_up: int = 0  # commands that ended with an error or crashed, and were run again


def is_same(folder: Path, unbroken: Path) -> bool:
    files = ("agents.parquet", "settings.parquet", "curves.parquet", "winner/q_table.npy")
    has_same_files = all((folder / name).read_bytes() == (unbroken / name).read_bytes() for name in files)
    return has_same_files and analysis.load(folder).best == analysis.load(unbroken).best


def has_one_finished_parent(place: Path) -> bool:
    parents = open_client(store_uri(place / "results")).search_runs(["1"], "tags.`qsweep.sweep` != ''")
    return [run.info.status for run in parents] == ["FINISHED"]


def kill_worker(node: Any, choices: random.Random) -> bool:
    with suppress(psutil.Error):
        children = psutil.Process(node.pid).children(recursive=True)
        titles = {each: " ".join(each.cmdline()) for each in children}
        if workers := [each for each, title in titles.items() if title.startswith("ray::") and "Agent" not in title]:
            choices.choice(workers).kill()
            return True
    return False


def kill_at_random(ray: Cluster, victims: list[str], seed: int, steps: int, calm: float) -> Tally:
    """Up to `calm` seconds pass between two kills."""
    choices, tally, victims, node = random.Random(seed), Tally(), list(victims), ray.add_node(cpus=2)
    with tempfile.TemporaryDirectory() as scratch:
        (sweep := Path(scratch, "sweep.json")).write_text(json.dumps(SWEEP | {"steps": steps}))
        sweeps.run(sweep, out=(unbroken := Path(scratch, "unbroken")), executor="local", track=False, quiet=True)
        command = [*QSWEEP, "run", str(sweep), "--out", "out", "--device", "cpu", "--checkpoint-seconds", "0.5"]
        while victims:
            place, driver = Path(tempfile.mkdtemp(dir=scratch)), None
            while driver is None or driver.poll() != 0:
                if driver is None or driver.returncode is not None:
                    tally.gave_up += bool(driver and driver.returncode != -signal.SIGKILL)
                    assert tally.gave_up <= tally.kills.total(), "the sweep fails with nothing killed"
                    env = ray.env | {"RAY_ADDRESS": ray.address}
                    driver = subprocess.Popen(command, cwd=place, env=env, stdout=subprocess.DEVNULL)
                with suppress(subprocess.TimeoutExpired):
                    driver.wait(choices.uniform(0, calm) if victims else None)
                if driver.returncode is not None:
                    continue
                if victims[0] == "driver":
                    driver.kill()
                    driver.wait()
                elif victims[0] == "node":
                    kill_tree(node)
                    node = ray.add_node(cpus=2)
                elif not kill_worker(node, choices):
                    continue
                tally.kills[victims.pop(0)] += 1
            tally.sweeps += 1
            tally.same += is_same(place / "out", unbroken)
            tally.one_parent += has_one_finished_parent(place)
    kill_tree(node)
    return tally


def main() -> None:
    victims = random.Random(0).choices(["driver", "worker", "node"], k=int(sys.argv[1]) if sys.argv[1:] else 100)
    os.environ.update(QUIET | LOOPBACK_RAY)
    started = time.monotonic()
    with cluster("--num-cpus=0") as ray:
        tally = kill_at_random(ray, victims, seed=0, steps=10**7, calm=LONGEST_CALM_SECONDS)
    print(f"{dict(tally.kills)} killed over {tally.sweeps} sweeps, in {time.monotonic() - started:.0f} s")
    print(f"{tally.same} have an unbroken run's bits, and {tally.one_parent} have one FINISHED parent run")
    print(f"{tally.gave_up} commands gave up, and were run again")
    sys.exit(not tally.sweeps == tally.same == tally.one_parent)


if __name__ == "__main__":
    main()
