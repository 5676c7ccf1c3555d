"""Whole commands, cold and then warm: python -m benchmarks.whole_sweeps [NAME ...] [--beside CHECKOUT]

Cold is with an empty cache of kernels. Python's bytecode and Numba's own cache are warm.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import analysis
from benchmarks.work import print_table
from sweeps.cli.plan_text import describe_time
from sweeps.spec.plan import make_plan

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
NAMES = ("algorithms", "bins", "tiles", "long", "dqn")


class Timing(NamedTuple):
    seconds: float
    stages: str
    agents: bytes  # the stored table of them


def time_command(checkout: Path, name: str, cache: str, options: list[str]) -> Timing:
    """Run a sweep into a new folder, with the code of that checkout."""
    variables = {**os.environ, "PYTHONPATH": str(checkout), "XDG_CACHE_HOME": cache, "CUDA_CACHE_DISABLE": "1"}
    if "PYTHONPATH" in os.environ:
        variables["PYTHONPATH"] += os.pathsep + os.environ["PYTHONPATH"]
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "sweeps", "run", str(HERE / f"{name}.yaml"), "--out", "out", "--no-track"]
        started = time.perf_counter()
        printed = subprocess.check_output([*command, *options], cwd=folder, env=variables, text=True)
        seconds = time.perf_counter() - started
        agents = analysis.load(Path(folder, "out")).agents.to_csv().encode()
    return Timing(seconds, "".join(re.findall(r"(?m)^Seconds +(.*)", printed)), agents)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=NAMES, metavar="NAME")
    parser.add_argument("--beside", type=Path, help="another checkout, which is timed too")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--executor", default="local")
    parser.add_argument("--shorter", type=int, default=1, help="divides each sweep's steps")
    arguments = parser.parse_args()
    checkouts = [ROOT]
    if arguments.beside:
        checkouts.append(arguments.beside.absolute())

    rows = []
    for name in arguments.names:
        sweep = HERE / f"{name}.yaml"
        steps = make_plan(sweep).environments[0].protocol.budget // arguments.shorter
        print(name, describe_time(make_plan(sweep, [f"steps={steps}"]), 1), "is the plan's estimate", file=sys.stderr)
        options = ["--device", arguments.device, "--executor", arguments.executor, "--set", f"steps={steps}"]
        first_agents = None
        for checkout in checkouts:
            with tempfile.TemporaryDirectory() as cache:
                cold = time_command(checkout, name, cache, options)
                warm = time_command(checkout, name, cache, options)
            first_agents = first_agents or cold.agents
            agreement = "yes" if first_agents == cold.agents == warm.agents else "NO"
            rows.append([name, checkout.name, f"{cold.seconds:.1f}", f"{warm.seconds:.1f}", agreement, warm.stages])
            print(*rows[-1], file=sys.stderr)
    print_table(["sweep", "checkout", "cold, s", "warm, s", "same agents", "where the warm seconds went"], rows)


if __name__ == "__main__":
    main()
