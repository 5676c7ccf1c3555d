"""The manual's recipe for a cluster, on two network namespaces that are joined to each other and to nothing else."""

import re
import shlex
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

import analysis
from tests.support.commands import ROOT, assert_same_results, environment, run, running, sweep_file, wait_until

HEAD, WORKER = "10.77.0.1", "10.77.0.2"
WAIT = ["sh", "-c", "echo; exec sleep 600"]


def within(holder):
    return ["nsenter", "--target", str(holder.pid), "--user", "--net", "--preserve-credentials"]


@pytest.fixture
def machines():
    """The prefixes that run a command on each."""
    probe = "unshare --map-root-user --net ip link add name left type veth peer name right"
    if subprocess.run(probe, shell=True, capture_output=True).returncode:
        pytest.skip("cannot make network namespaces here")
    with running(["unshare", "--map-root-user", "--net", *WAIT], stdout=subprocess.PIPE) as head:
        head.stdout.readline()
        with running([*within(head), "unshare", "--net", *WAIT], stdout=subprocess.PIPE) as worker:
            worker.stdout.readline()
            subprocess.run(
                [*within(head), *shlex.split(f"ip link add name wire type veth peer name wire netns {worker.pid}")],
                check=True,
            )
            for holder, address in ((head, HEAD), (worker, WORKER)):
                script = f"ip link set lo up && ip address add {address}/24 dev wire && ip link set wire up"
                subprocess.run([*within(holder), "sh", "-c", script], check=True)
            yield within(head), within(worker)


@pytest.mark.thorough
def test_the_documented_recipe_runs_a_job_from_a_second_machine(machines):
    block = re.search(
        r"```sh\n(export RAY_AUTH_MODE.*?)```", (ROOT / "docs/jobs/run-on-a-cluster.md").read_text(), re.S
    )[1]
    lines = [shlex.split(line.replace("HEAD", HEAD), comments=True) for line in block.splitlines() if line]
    (_, assignment), make_token, start_head, start_worker, submit = lines
    on_head, on_worker = machines
    with tempfile.TemporaryDirectory(prefix="", dir="/tmp", ignore_cleanup_errors=True) as home, ExitStack() as stack:
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")  # so that the head asks no cloud where it is
        env = environment(HOME=home, RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="1", PYTHONUNBUFFERED="1")
        env |= dict([assignment.split("=")]) | {"PATH": f"{Path(sys.executable).parent}:{env['PATH']}"}
        subprocess.run([*on_head, *make_token], env=env, check=True, capture_output=True)
        for machine, command, address, cpus in ((on_head, start_head, HEAD, 0), (on_worker, start_worker, WORKER, 1)):
            options = [
                "--block",
                f"--node-ip-address={address}",
                f"--num-cpus={cpus}",
                "--object-store-memory=200000000",
            ]
            options += [f"--temp-dir={home}/{cpus}"]  # they share no files of Ray's
            log = Path(home, address)
            output = {"stdout": stack.enter_context(log.open("w")), "stderr": subprocess.STDOUT}
            node = stack.enter_context(running([*machine, *command, *options], env=env, **output))
            wait_until(lambda: "Ray runtime started" in log.read_text() or node.poll() is not None)  # noqa: B023
            assert node.poll() is None, log.read_text()

        job = [*on_worker, *submit[:-1], sweep_file(), "--no-track"]
        stranger = subprocess.run(job, env=env | {"RAY_AUTH_TOKEN": "0" * 64}, capture_output=True, text=True)
        assert stranger.returncode and "token" in stranger.stderr.lower()
        done = subprocess.run(job, env=env, capture_output=True, text=True, timeout=300)
        assert done.returncode == 0, done.stdout + done.stderr
        assert_same_results(analysis.load(Path(home, "qsweep/results/small")), run())
