"""The `qsweep` command."""

import json
import os
import pty
import re
import shutil
import subprocess
import sys
import zipfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pytest

import analysis
from analysis.mlflow_store import SETTINGS, store_uri
from gpu_core import InputError
from gpu_core.engine import open_device
from sweeps.cli.commands import check
from sweeps.execution.ray_private import LOOPBACK_RAY, QUIET
from sweeps.spec import plan as plans
from sweeps.spec.plan import make_plan
from sweeps.tracking.client import open_client
from tests.support.commands import QSWEEP, ROOT, environment, qsweep, running, sweep_file


def test_the_readmes_sweep():
    output = qsweep("run", "frozenlake").stdout
    results = analysis.load("results/frozenlake")
    assert len(results.settings) >= 200 and results.settings.seeds.min() >= 16
    assert 0.70 < results.best["mean"] <= 0.74419 and not results.summary["warnings"]
    expected = ["240 settings × 16 seeds", "optimum 0.7442", "Device", "100%", "95% interval", "results/frozenlake"]
    places = [output.index(part) for part in [*expected, "\nAnswer"]]
    assert re.search(rf"(?m)^Watch +http\S+{results.summary['mlflow_run_id']}", output[: output.index("\nAnswer")])
    assert places == sorted(places) and "\x1b" not in output
    assert len(output.splitlines()) <= 30 and output.count("http://") == 2
    parent = open_client(store_uri(Path("results"))).get_run(results.summary["mlflow_run_id"])
    assert "99 of the 240 settings" in parent.data.tags["mlflow.note.content"]


def test_a_terminal_gets_a_bar_and_names_stay_text():
    reader, writer = pty.openpty()
    command = [*QSWEEP, "run", sweep_file({"name": "[red]x\x1b]0;"}), "--no-track"]
    output = b""
    with running(command, stdout=writer, env=environment(TERM="xterm")) as process:
        os.close(writer)
        with suppress(OSError):
            while chunk := os.read(reader, 4096):
                output += chunk
        assert process.wait() == 0
    assert "━" in output.decode() and "[red]x?]0;" in output.decode()


def test_check_trains_and_writes_nothing():
    Path("mine.yaml").write_text(qsweep("examples", "frozenlake").stdout)
    plan = json.loads(qsweep("check", "mine.yaml", "--set", "seeds=2", "--json").stdout)
    assert (plan["settings"], plan["search_agents"], plan["warnings"]) == (240, 480, [])
    assert plan["environments"][0]["optimal_return"] == pytest.approx(0.74419)
    assert [path.name for path in Path().iterdir()] == ["mine.yaml"]
    assert {"frozenlake", "prisoners-dilemma"} <= set(qsweep("examples").stdout.split())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "frozenlak"], "Did you mean frozenlake"),
        (["run", "frozenlake", "--set", "parameters.alpha=7"], "parameters.alpha is 7"),
        (["run", "frozenlake", "--executor", "dask"], "one of auto, local, ray"),
        (["run", "frozenlake", "--tracking-uri", "./mlruns"], "sqlite:///"),
        (["ui"], "no MLflow store"),
    ],
)
def test_bad_input_exits_2_with_one_message_and_writes_nothing(arguments, message):
    done = qsweep(*arguments, status=2)
    assert message in done.stderr and done.stderr.count("\n") == 1
    assert not list(Path().iterdir())


@pytest.mark.skipif(not shutil.which("strace"), reason="no strace")
@pytest.mark.parametrize("executor", ["auto", "ray"])
def test_a_run_stays_on_loopback(executor, tmp_path):
    # Ray is imported first, as in any program that uses Tune's search spaces.
    program = f"from ray import tune; import sweeps; sweeps.run('{sweep_file()}', executor='ray')"
    command = [sys.executable, "-c", program] if executor == "ray" else [*QSWEEP, "run", sweep_file()]
    # The product must apply these itself.
    bare = {
        name: value
        for name, value in environment(HOME=str(tmp_path)).items()
        if name not in QUIET | LOOPBACK_RAY | SETTINGS
    }
    trace = ["strace", "-f", "--seccomp-bpf", "-o", "trace", "-e", "trace=connect,bind,sendto,sendmsg,listen", "-yy"]
    subprocess.run([*trace, *command], env=bare, check=True, timeout=300)
    # Ray finds free ports by binding a socket that it closes without listening.
    calls = [line for line in Path("trace").read_text().splitlines() if " bind(" not in line]
    addresses = re.findall(
        r'(?:inet_addr\(|AF_INET6, )"([^"]+)"|listen\(\d+<TCP(?:v6)?:\[\[?(.*?)\]?:\d+\]', "\n".join(calls)
    )
    found = {address for pair in addresses for address in pair if address}
    assert found <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
    assert found or executor == "auto"
    assert analysis.load("results/small").summary["mlflow_run_id"]


def test_the_wheel_holds_the_kernels_and_the_examples():
    pytest.importorskip("hatchling")
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", Path.cwd()], cwd=ROOT, check=True)
    packed = set(zipfile.ZipFile(next(Path().glob("*.whl"))).namelist())
    sources = [path for package in ("sweeps", "gpu_core", "analysis") for path in (ROOT / package).rglob("*.*")]
    assert {str(path.relative_to(ROOT)) for path in sources if "__pycache__" not in path.parts} <= packed
    assert {"sweeps/py.typed", "gpu_core/py.typed", "analysis/py.typed"} <= packed


def test_check_refuses_an_agent_that_this_machine_cannot_hold(monkeypatch):
    plan = make_plan(
        {
            "env": {"id": "Arena", "kwargs": {"width": 100, "height": 100}},
            "steps": 9,
            "parameters": {"algorithm": "dqn", "hidden": 1024},
        }
    )
    monkeypatch.setattr(plans, "open_device", lambda: replace(open_device("cpu"), free_bytes=lambda: 10**8))
    monkeypatch.setattr(plans, "make_plan", lambda *arguments: plan)
    with pytest.raises(InputError, match=r"one agent needs 0.207 GB, and .* has 0.1 GB free"):
        check("any")


@pytest.mark.skipif(not shutil.which("make"), reason="no make")
@pytest.mark.parametrize(
    ("banner", "extra"),
    [
        ("Driver Version: 550.1  CUDA Version: 12.4", "cuda12"),
        ("KMD Version: 610.43  CUDA UMD Version: 13.3", "cuda13"),
    ],
)
def test_make_picks_the_gpu_support_that_the_driver_shows(banner, extra, tmp_path):
    Path("nvidia-smi").write_text(f'#!/bin/sh\n[ -z "$1" ] && echo "| NVIDIA-SMI 1  {banner} |" || echo 9.0\n')
    Path("nvidia-smi").chmod(0o755)
    Path("pyproject.toml").touch()
    variables = environment(PATH=f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    assert f".[{extra}]" in subprocess.check_output(
        ["make", "-nf", ROOT / "Makefile", "demo"], text=True, env=variables
    )
