"""Reaching a Ray cluster, or starting one on this machine."""

import logging
import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import ray

from gpu_core import InputError
from gpu_core.engine import open_device
from sweeps.errors import SweepError
from sweeps.execution.ray_private import QUIET, apply_settings, can_add_gpus, start_private_ray
from sweeps.paths import on_cluster

JOINING_SECONDS = 8  # how long a GPU node that is still starting is waited for


@contextmanager
def connection(device: str) -> Iterator[tuple[str, str]]:
    """Be connected to Ray. Gives the kind of device that trials should ask for, and why if it is not a GPU."""
    if ray.is_initialized():
        yield _cluster_device(device)
        return
    try:
        if on_cluster():
            with _own_signals():
                _connect()
            yield _cluster_device(device)
        else:
            core = open_device(device)
            with _own_signals():
                start_private_ray()
            yield core.kind, f" (no GPU: {core.why_not_cuda})" if core.why_not_cuda else ""
    finally:
        ray.shutdown()


@contextmanager
def _own_signals() -> Iterator[None]:
    """Ray takes over SIGTERM as it starts, and would exit without saying how to go on."""
    handler = signal.getsignal(signal.SIGTERM)
    yield
    if threading.current_thread() is threading.main_thread() and handler is not None:
        signal.signal(signal.SIGTERM, handler)


def _connect() -> None:
    apply_settings(QUIET)  # a cluster's own address is left to the cluster
    try:
        ray.init(logging_level=logging.ERROR, log_to_driver=False)
    except (ConnectionError, ValueError, ray.exceptions.RayError) as error:
        raise SweepError(f"cannot reach the Ray cluster at {os.environ.get('RAY_ADDRESS')}: {error}") from error


def _cluster_device(device: str) -> tuple[str, str]:
    deadline = time.monotonic() + (JOINING_SECONDS if device == "cuda" else 0)
    while device != "cpu":
        if ray.cluster_resources().get("GPU", 0) > 0 or can_add_gpus():
            return "cuda", ""
        if time.monotonic() < deadline:
            time.sleep(0.5)
        elif device == "auto":
            return "cpu", " (no GPU: the cluster has none)"
        else:
            raise InputError(
                "device is 'cuda', but the Ray cluster has no GPU and cannot add one. Use device auto or cpu."
            )
    return "cpu", ""
