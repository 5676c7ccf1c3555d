"""Whole commands, with their memory: python -m benchmarks.commands size|trillion|ten-trillion|reporting|start"""

import json
import re
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from benchmarks.work import print_table

SPACE = {"alpha": {"min": 0.01, "max": 0.9}, "gamma": {"min": 0.8, "max": 0.999}, "epsilon": {"min": 0.01, "max": 0.5}}


def measure(folder: str, *arguments: str) -> list[str]:
    """The seconds to its answer and to its end, the peak GB of the driver and of all, and where the time went."""
    with tempfile.NamedTemporaryFile("w+") as output:
        started, driver, everything, answered = time.perf_counter(), 0, 0, ""
        process = psutil.Popen([sys.executable, "-m", "sweeps", *arguments], cwd=folder, stdout=output)
        while True:
            with suppress(psutil.Error):
                sizes = [each.memory_info().rss for each in (process, *process.children(recursive=True))]
                driver, everything = max(driver, sizes[0]), max(everything, sum(sizes))
            if not answered and b"\nWinner" in Path(output.name).read_bytes():
                answered = f"{time.perf_counter() - started:.2f}"
            with suppress(psutil.TimeoutExpired):
                if process.wait(0.05):
                    raise subprocess.SubprocessError(f"qsweep {' '.join(arguments)} failed")
                break
        seconds = time.perf_counter() - started
        output.seek(0)
        printed = output.read()
    spent = "".join(re.findall(r"(?m)^Seconds +(.*)", printed))
    # From the first line of progress, so that the workers' start is left out.
    if (progress := re.findall(r"(\d+)% after ([\d.]+) s", printed)) and float(progress[-1][1]) > 20:
        (first, began), (last, ended) = (map(float, each) for each in (progress[0], progress[-1]))
        spent += f"; once under way, {(last - first) / (ended - began):.2f}% of the agents a second"
    return [answered, f"{seconds:.2f}", f"{driver / 1e9:.2f}", f"{everything / 1e9:.2f}", spent]


def sweep_row(folder: str, settings: int, seeds: int, steps: int, *options: str) -> list[str]:
    sweep: dict[str, Any] = {"env": "FrozenLake-v1", "steps": steps, "seeds": seeds, "parameters": SPACE}
    Path(folder, "sweep.json").write_text(json.dumps(sweep | {"method": "random", "samples": settings}))
    label = f"{settings:,} settings × {seeds} seeds × {steps:,} steps {' '.join(options)}"
    return [label.strip(), *measure(folder, "run", "sweep.json", "--out", tempfile.mkdtemp(dir=folder), *options)]


def main() -> None:
    sweeps: dict[str, list[tuple[Any, ...]]] = {
        "size": [(10_000, 100, 1000), (100_000, 100, 1000)],
        "trillion": [(32_768, 32, 10**6, "--executor", executor) for executor in ("local", "ray")],
        "ten-trillion": [(32_768, 32, 10**7, "--executor", executor) for executor in ("local", "ray")],
        "reporting": [(100_000, 2, 5000)],
        "start": [],
    }
    with tempfile.TemporaryDirectory() as folder:
        for executor in ("local", "ray") if {"trillion", "ten-trillion"} & set(sys.argv) else ("local",):
            sweep_row(folder, 2, 2, 1000, "--executor", executor)  # fills the caches of compiled code, and of files
        rows = [sweep_row(folder, *each) for name in sys.argv[1:] for each in sweeps[name]]
        for command in ("--help", "check frozenlake", "run frozenlake") if "start" in sys.argv else ():
            rows.append([f"`qsweep {command}`", *measure(folder, *command.split())])
    print_table(["command", "answer", "end", "driver, GB", "all processes, GB", "where the seconds went"], rows)


if __name__ == "__main__":
    main()
