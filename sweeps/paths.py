"""Where things go by default."""

import os
import re
from pathlib import Path

from analysis.mlflow_store import JOB_RESULTS, LOCAL_RESULTS


def in_ray_job() -> bool:
    return "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ


def on_cluster() -> bool:
    """An http address is the dashboard's, which Ray's own guide exports for `ray job submit`."""
    address = os.environ.get("RAY_ADDRESS", "")
    return in_ray_job() or not (address in ("", "local") or address.startswith(("http://", "https://")))


def results_root() -> Path:
    # A job's working folder is a cache that Ray may delete.
    return JOB_RESULTS.expanduser() if in_ray_job() else LOCAL_RESULTS


def folder_name(name: str) -> str:
    """A sweep's name as one harmless part of a path."""
    return re.sub(r"[^\w.+=-]+", "_", name).strip("._-")[:60] or "sweep"
