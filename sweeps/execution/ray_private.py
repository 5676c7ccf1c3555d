"""Every use of Ray's private names. Most stop Ray from contacting anything that the user did not name."""

import logging
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

# The last version with which the tests of these names have passed. pyproject.toml allows no later one.
LAST_TESTED_RAY = (2, 61)

QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # under `uv run`, Ray would build a new environment for each worker
}
# Despite its name, this keeps a Ray that starts here on 127.0.0.1 on Linux too.
LOOPBACK_RAY = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
# Tune's actors have variables of their own, so they cannot use the workers that Ray would start ahead of them.
NO_SPARE_WORKERS = {"RAY_enable_worker_prestart": "0", "RAY_prestart_worker_first_driver": "0"}
# Ray's constants, and their variables. A program that uses Tune's search spaces has imported it before we set them.
READ_ON_IMPORT = {
    "ENABLE_RAY_CLUSTER": "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "RAY_ENABLE_UV_RUN_RUNTIME_ENV",
}


def apply_settings(settings: dict[str, str]) -> None:
    """Set Ray's environment variables, but for any that the user has set, and the constants that it read of them."""
    from ray._private import ray_constants

    for name, value in settings.items():
        os.environ.setdefault(name, value)
    for constant, name in READ_ON_IMPORT.items():
        if name in settings:
            setattr(ray_constants, constant, ray_constants.env_bool(name, False))


@contextmanager
def _replaced(module: Any, name: str, replacement: Any) -> Iterator[None]:
    original = getattr(module, name)
    setattr(module, name, replacement)
    try:
        yield
    finally:
        setattr(module, name, original)


def start_private_ray(**resources: Any) -> None:
    """Start a Ray on this machine that contacts nothing outside it."""
    import ray
    from ray._private import services

    apply_settings(QUIET | LOOPBACK_RAY | NO_SPARE_WORKERS)
    # The dashboard process asks cloud metadata addresses where it is, and no setting stops it.
    with _replaced(services, "start_api_server", lambda *arguments, **options: ("", None)):
        ray.init("local", include_dashboard=False, logging_level=logging.ERROR, log_to_driver=False, **resources)


def without_callback_statistics() -> AbstractContextManager[None]:
    """Keep Tune from spending a second importing MLflow and other trackers, only to count their callbacks."""
    from ray.air._internal import usage

    return _replaced(usage, "tag_callbacks", lambda callbacks: False)
