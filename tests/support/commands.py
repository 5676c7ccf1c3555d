"""Running the product as its users do."""

import io
import json
import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, redirect_stdout, suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest

import analysis
import sweeps
from sweeps.cli.commands import app
from sweeps.storage.pack_store import PackStore

ROOT = Path(__file__).parents[2]
STARTUP_FILE = ROOT / "tests/support/startup/sitecustomize.py"
QSWEEP = [sys.executable, "-m", "sweeps"]
STARTUP = """
import importlib.machinery

run_module = importlib.machinery.SourceFileLoader.exec_module

def run_and_alter(loader, module):
    run_module(loader, module)
    if module.__name__ == "gpu_core.training":
        exec({code!r}, {{"training": module}})

importlib.machinery.SourceFileLoader.exec_module = run_and_alter
"""
# Packs that hold alpha 0.9 fail, and each attempt leaves a line in a file.
FAILING_PACK = """
from gpu_core import task_run
def slices(run, slices=task_run.TaskRun.slices):
    if 0.9 in run.task.columns["alpha"] and run.task.protocol.random_seed == 13:
        print(file=open({attempts!r}, "a"), flush=True)
        raise RuntimeError("the card fell off the bus")
    return slices(run)
task_run.TaskRun.slices = slices
"""
SMALL = {
    "env": "FrozenLake-v1",
    "steps": 3000,
    "seeds": 6,
    "confirm": False,
    "parameters": {"alpha": [0.1, 0.3, 0.9], "epsilon": [0.2, 1.0]},
}


def run(changes=None, out="out", **options):
    options = {"track": False, "quiet": True, "executor": "local"} | options
    return sweeps.run(SMALL | (changes or {}), out=out, **options)


def interrupted_after(packs, monkeypatch, changes, **options):
    """Run a sweep that is interrupted once it has stored so many packs."""
    add = PackStore.add

    def adding(store, *arguments):
        add(store, *arguments)
        if len(store.packs) == packs:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(PackStore, "add", adding)
        run(changes, **options)
    return stored_packs("out")


def sweep_file(changes=None, path="small.json"):
    Path(path).write_text(json.dumps(SMALL | (changes or {})))
    return str(path)


def environment(**changes):
    paths = [str(ROOT), *filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))]
    return {**os.environ, "PYTHONPATH": os.pathsep.join(paths), **changes}


def qsweep(*arguments, status=0, **options):
    options.setdefault("env", environment())
    done = subprocess.run([*QSWEEP, *map(str, arguments)], capture_output=True, text=True, timeout=300, **options)
    assert done.returncode == status, done.stdout + done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done


def qsweep_here(*arguments):
    """Run a command that succeeds in this process, which saves importing everything again. Return what it prints."""
    with redirect_stdout(io.StringIO()) as printed:
        status = app(list(map(str, arguments)), standalone_mode=False)
    assert not status
    return printed.getvalue()


def assert_same_results(actual, expected, exact_curves=True):
    actual, expected = (
        each if isinstance(each, analysis.Results) else analysis.load(each) for each in (actual, expected)
    )
    pd.testing.assert_frame_equal(actual.agents, expected.agents, check_exact=True)
    pd.testing.assert_frame_equal(actual.settings, expected.settings, check_exact=True)
    assert actual.best == expected.best
    assert_same_curves(actual, expected, exactly=exact_curves)


def assert_same_curves(actual, expected, exactly=False):
    points = [each.curves.explode(["x", "mean", "std", "count"]).infer_objects() for each in (actual, expected)]
    pd.testing.assert_frame_equal(*points, **{"check_exact": True} if exactly else {"rtol": 1e-4, "atol": 1e-5})


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited too long"
        time.sleep(0.02)
    return found


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def kill_tree(process):
    with suppress(psutil.NoSuchProcess):
        for each in [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                each.kill()
    process.wait()


@contextmanager
def running(command, **options):
    options = {"env": environment(), "text": True} | options
    with subprocess.Popen(list(map(str, command)), **options) as process:
        try:
            yield process
        finally:
            kill_tree(process)


def stored_packs(folder):
    """The finished packs, with when each was written."""
    return {path: path.stat().st_mtime_ns for path in Path(folder).glob("store/packs/*.npz")}


def agents_in(packs):
    return sum(np.load(path)["steps"].size for path in packs)


def with_startup_code(folder, code):
    """Variables under which every Python process runs this code once it has imported `training`."""
    Path(folder, "sitecustomize.py").write_text(STARTUP_FILE.read_text() + STARTUP.format(code=code))
    return {"PYTHONPATH": f"{folder}{os.pathsep}{environment()['PYTHONPATH']}"}
