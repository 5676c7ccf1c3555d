"""Reaching a Ray cluster, or starting one on this machine."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from unittest import mock

import ray

from gpu_core.devices import open_device
from gpu_core.errors import InputError
from sweeps.errors import SweepError
from sweeps.places import on_cluster


@contextmanager
def connection(device: str) -> Iterator[str]:
    """Be connected to Ray. Gives the kind of device that trials should ask for."""
    if ray.is_initialized():
        yield _cluster_device(device)
        return
    try:
        if on_cluster():
            _connect()
            yield _cluster_device(device)
        else:
            kind = open_device(device).kind
            # The dashboard process asks cloud metadata addresses where it is, and no setting stops it.
            with mock.patch("ray._private.services.start_api_server", return_value=("", None)):
                ray.init("local", include_dashboard=False, logging_level=logging.ERROR, log_to_driver=False)
            yield kind
    finally:
        ray.shutdown()


def _connect() -> None:
    try:
        ray.init(logging_level=logging.ERROR, log_to_driver=False)
    except (ConnectionError, ValueError, ray.exceptions.RayError) as error:
        raise SweepError(f"cannot reach the Ray cluster at {os.environ.get('RAY_ADDRESS')}: {error}") from error


def _cluster_device(device: str) -> str:
    has_gpus = ray.cluster_resources().get("GPU", 0) > 0
    if device == "cuda" and not has_gpus:
        raise InputError("device is 'cuda', but the Ray cluster has no GPU. Use device auto or cpu.")
    return "cuda" if has_gpus and device != "cpu" else "cpu"
