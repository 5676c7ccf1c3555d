"""Every use of Ray's private names. Most stop Ray from contacting anything that the user did not name."""

import logging
import os
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # under `uv run`, Ray would build a new environment for each worker
}
# Despite its name, this keeps a Ray that starts here on 127.0.0.1 on Linux too.
LOOPBACK_RAY = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
# Tune's actors have variables of their own, so they cannot use the workers that Ray would start ahead of them.
NO_SPARE_WORKERS = {"RAY_enable_worker_prestart": "0", "RAY_prestart_worker_first_driver": "0"}
# Ray imports this just before it starts its node, which then takes a second to answer.
IMPORTED_BEFORE_NODE = "ray.dashboard.optional_deps"
NODE_START_SECONDS = 5  # after which the waiting is left to Ray
# Ray's constants, and their variables. A program that uses Tune's search spaces has imported it before we set them.
READ_ON_IMPORT = {
    "ENABLE_RAY_CLUSTER": "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "RAY_ENABLE_UV_RUN_RUNTIME_ENV",
}


def apply_settings(settings: dict[str, str]) -> None:
    """But for any that the user has set."""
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
    import ray
    from ray._private import services
    from ray._raylet import GcsClient  # type: ignore[attr-defined]

    def node_once_started(address: str, node: str, get_node: Any = services.get_node) -> Any:
        """Ray itself looks only once a second."""
        client, deadline = GcsClient(address=address), time.monotonic() + NODE_START_SECONDS
        while not client.get_all_node_info() and time.monotonic() < deadline:
            time.sleep(0.02)
        return get_node(address, node)

    apply_settings(QUIET | LOOPBACK_RAY | NO_SPARE_WORKERS)
    # The dashboard process asks cloud metadata addresses where it is, and no setting stops it.
    no_dashboard = _replaced(services, "start_api_server", lambda *arguments, **options: ("", None))
    with no_dashboard, _replaced(services, "get_node", node_once_started):
        ray.init("local", include_dashboard=False, logging_level=logging.ERROR, log_to_driver=False, **resources)


def without_callback_statistics() -> AbstractContextManager[None]:
    """Tune would spend a second importing MLflow and other trackers, only to count their callbacks for its makers."""
    from ray.air._internal import usage

    return _replaced(usage, "tag_callbacks", lambda callbacks: False)
