"""Reaching a Ray cluster, or starting one on this machine."""

import importlib
import logging
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import psutil
import ray
from ray.util import placement_group, remove_placement_group

from gpu_core import InputError
from gpu_core.engine import open_device
from sweeps.errors import SweepError
from sweeps.execution.ray_private import QUIET, apply_settings, start_private_ray
from sweeps.paths import on_cluster

TUNE_SETTINGS = {
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",
    "TUNE_MAX_PENDING_TRIALS_PG": "1000",  # a custom searcher would get one
    "TUNE_WARN_INSUFFICENT_RESOURCE_THRESHOLD_S": "1000000",
    "RAY_AIR_NEW_OUTPUT": "0",
    "RAY_TRAIN_ENABLE_V2_MIGRATION_WARNINGS": "0",
}
# Its input ends when the driver does. psutil will not kill another process that has come to have the same id.
END_AGENTS = """
import contextlib, psutil, sys
agents = [psutil.Process(int(pid)) for pid in sys.argv[1:]]
sys.stdin.read()
for agent in agents:
    with contextlib.suppress(psutil.NoSuchProcess):
        agent.kill()
"""


@contextmanager
def connection(device: str, gpu_timeout: float, say: Callable[[str], None]) -> Iterator[tuple[str, str]]:
    """Be connected to Ray. Gives the kind of device that trials should ask for, and why if it is not a GPU."""
    with ExitStack() as stack:
        # Before Ray's own threads start. They read the environment, and can crash if a variable is added meanwhile.
        for variable in TUNE_SETTINGS.keys() - os.environ.keys():
            os.environ[variable] = TUNE_SETTINGS[variable]
            stack.callback(os.environ.pop, variable, None)
        if ray.is_initialized():
            yield _cluster_device(device, gpu_timeout, say)
            return
        stack.callback(ray.shutdown)
        if on_cluster():
            with _own_signals():
                _connect()
            yield _cluster_device(device, gpu_timeout, say)
        else:
            # Ray's start is mostly waiting for other processes.
            with ThreadPoolExecutor(1) as meanwhile, _own_signals(), _children_deaf_to_sigterm():
                opening = meanwhile.submit(open_device, device)
                meanwhile.submit(importlib.import_module, "sweeps.execution.ray_worker")
                start_private_ray()
            stack.enter_context(_agents_ended_with_driver())
            stack.callback(ray.shutdown)  # before the agents are ended
            opened = opening.result()
            yield opened.kind, f" (no GPU: {opened.why_not_cuda})" if opened.why_not_cuda else ""


@contextmanager
def _agents_ended_with_driver() -> Iterator[None]:
    """End Ray's two agents when the driver ends. If it is killed, they would outlive the rest of Ray."""
    raylets = [child for child in psutil.Process().children() if child.name().startswith("raylet")]
    agents = [str(agent.pid) for raylet in raylets for agent in raylet.children()]
    command = [sys.executable, "-c", END_AGENTS, *agents]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL, start_new_session=True):
        yield


@contextmanager
def _children_deaf_to_sigterm() -> Iterator[None]:
    """Block SIGTERM in the processes that start within.

    Slurm and `timeout` send it to every process, and Ray must last until the driver has saved the trials' work.
    """
    if sys.platform == "win32":
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


@contextmanager
def _own_signals() -> Iterator[None]:
    """Put back the handler of SIGTERM, which Ray takes over as it starts. It would exit without saying how to go on."""
    handler = signal.getsignal(signal.SIGTERM)
    yield
    if threading.current_thread() is threading.main_thread() and handler is not None:
        signal.signal(signal.SIGTERM, handler)


def _connect() -> None:
    address = os.environ.get("RAY_ADDRESS", "")
    if address.startswith("ray://"):
        raise InputError(
            f"RAY_ADDRESS is {address}, but qsweep cannot work through Ray Client. Use ray job submit, or run it on a "
            "node of the cluster with RAY_ADDRESS=HEAD:6379."
        )
    apply_settings(QUIET)  # a cluster's own address is left to the cluster
    importlib.import_module("ray.tune")  # which adds variables to the environment too
    try:
        ray.init(logging_level=logging.ERROR, log_to_driver=False)
    except (ConnectionError, ValueError, ray.exceptions.RayError) as error:
        raise SweepError(f"cannot reach the Ray cluster at {os.environ.get('RAY_ADDRESS')}: {error}") from error


def _has_gpu() -> bool:
    return bool(ray.cluster_resources().get("GPU", 0) > 0)


def _cluster_device(device: str, gpu_timeout: float, say: Callable[[str], None]) -> tuple[str, str]:
    if device == "cpu":
        return "cpu", ""
    if device == "auto" and not _has_gpu():
        return "cpu", " (no GPU: the cluster has none now. With --device cuda, it is asked for one)"
    if not _has_gpu():
        say(f"the Ray cluster has no GPU yet. Asking for one, for up to {gpu_timeout:g} s.")
        _wait_for_gpu(gpu_timeout)
    return "cuda", ""


def _wait_for_gpu(seconds: float) -> None:
    """Ask for a GPU, and wait for it. An autoscaler does not say what it could add, but adds what is waited for."""
    request = placement_group([{"GPU": 1}])
    deadline = time.monotonic() + seconds
    try:
        while not _has_gpu():
            if time.monotonic() > deadline:
                raise InputError(
                    f"device is 'cuda', but no GPU joined the Ray cluster in {seconds:g} s. Give a longer "
                    "--gpu-timeout, or use device auto or cpu."
                )
            time.sleep(0.5)
    finally:
        remove_placement_group(request)
