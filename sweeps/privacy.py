"""Settings that stop Ray from contacting anything that the user did not name."""

import os

from sweeps.places import on_cluster

QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # under `uv run`, Ray would build a new environment for each worker
}
# Despite its name, this keeps a Ray that starts here on 127.0.0.1 on Linux too.
LOOPBACK_RAY = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}


def keep_local() -> None:
    """Apply them, but for any that the user has set. A cluster's own address is left to the cluster."""
    for name, value in (QUIET | ({} if on_cluster() else LOOPBACK_RAY)).items():
        os.environ.setdefault(name, value)
