"""A real Ray cluster on loopback, with token authentication."""

import secrets
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.support.commands import QSWEEP, environment, free_port, listening, running, wait_until

RAY = [sys.executable, "-m", "ray.scripts.scripts"]
# `ray start --address` would need the setting that keeps Ray on loopback turned off.
WORKER_NODE = """
import os, signal, sys
from ray._private.node import Node
from ray._private.parameter import RayParams

ports = dict(min_worker_port=0, max_worker_port=0, dashboard_agent_listen_port=0)
sizes = dict(num_cpus=int(sys.argv[2]), num_gpus=int(sys.argv[3]), object_store_memory=200_000_000)
place = dict(gcs_address=sys.argv[1], node_ip_address="127.0.0.1", temp_dir=os.getcwd())  # it shares no files
node = Node(RayParams(**place, **ports, **sizes, include_log_monitor=False), spawn_reaper=False)
print("Ray runtime started")
signal.pause()
"""


class Cluster:
    def __init__(self, home, stack, port):
        self.home, self.stack = Path(home), stack
        # With this file in the home folder, Ray's head does not ask cloud metadata addresses where it is.
        (self.home / "ray_bootstrap_config.yaml").write_text("{}")
        self.port, self.dashboard = port or free_port(), free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.env = environment(HOME=home, RAY_AUTH_MODE="token", RAY_AUTH_TOKEN=secrets.token_hex(32))
        self.env["RAY_health_check_period_ms"] = "1000"  # so that a dead node is noticed sooner
        # Workers that are started ahead of need would never be used: Tune's actors have variables of their own.
        self.env |= {"RAY_enable_worker_prestart": "0", "RAY_prestart_worker_first_driver": "0"}

    def start(self, command, variables):
        """Returns the node's process once it is up."""
        folder = Path(tempfile.mkdtemp(prefix="", dir=self.home))
        log = folder / "log"
        output = {"stdout": self.stack.enter_context(log.open("w")), "stderr": subprocess.STDOUT}
        node = self.stack.enter_context(running(command, env=self.env | variables, cwd=folder, **output))
        wait_until(lambda: "Ray runtime started" in log.read_text() or node.poll() is not None)
        assert node.poll() is None, log.read_text()
        return node

    def add_node(self, cpus=1, gpus=0, **variables):
        return self.start([sys.executable, "-u", "-c", WORKER_NODE, self.address, str(cpus), str(gpus)], variables)

    def job_command(self, *arguments):
        return [*RAY, "job", arguments[0], f"--address=http://127.0.0.1:{self.dashboard}", *arguments[1:]]

    def submit(self, name, *arguments):
        """The command that runs `qsweep` as a job, with the current folder as its working folder."""
        return self.job_command("submit", "--submission-id", name, "--working-dir", ".", "--", *QSWEEP, *arguments)


@contextmanager
def cluster(*head_options, port=None, autoscaling_config=None, **head_variables):
    # Not under pytest's folder: a socket's path may have only 107 bytes.
    with (
        tempfile.TemporaryDirectory(prefix="", dir="/tmp", ignore_cleanup_errors=True) as home,
        ExitStack() as stack,
    ):
        made = Cluster(home, stack, port)
        ports = [f"--port={made.port}", f"--dashboard-port={made.dashboard}", f"--ray-client-server-port={free_port()}"]
        ports += [f"--{name}=0" for name in ("dashboard-agent-listen-port", "min-worker-port", "max-worker-port")]
        head = [*RAY, "start", "--head", "--block", "--node-ip-address=127.0.0.1", "--object-store-memory=200000000"]
        # The monitors of logs and of scaling are processes that take a second or two to start.
        head.append("--include-log-monitor=false")
        head.append(f"--autoscaling-config={autoscaling_config}" if autoscaling_config else "--no-monitor")
        made.start([*head, f"--temp-dir={home}", *ports, *head_options], head_variables)
        wait_until(lambda: listening(made.dashboard))
        yield made
