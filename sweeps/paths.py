"""Where things go by default."""

import json
import os
import re
from pathlib import Path

from analysis.mlflow_store import JOB_RESULTS, LOCAL_RESULTS

JOB_VARIABLE = "RAY_JOB_CONFIG_JSON_ENV_VAR"  # which `ray job submit` sets for its command
# Where Ray unpacks a job's working folder, within JSON. The name is a hash of every file in it.
JOB_FOLDER = re.compile(r'(?<=")[^"]*[/\\]_ray_pkg_[0-9a-f]+')


def in_ray_job() -> bool:
    return JOB_VARIABLE in os.environ


def is_in_job_cache(path: Path) -> bool:
    """Say whether the path lies in a job's working folder, which Ray deletes."""
    return in_ray_job() and path.resolve().is_relative_to(Path.cwd()) and "runtime_resources" in Path.cwd().parts


def ray_job_id() -> str | None:
    """Returns the submission id, which `ray job logs` and `ray job stop` take. Outside a job there is none."""
    config = json.loads(os.environ.get(JOB_VARIABLE) or "{}")
    return config.get("metadata", {}).get("job_submission_id")


def portable_json(value: object) -> str:
    """Returns JSON that is the same in every job of a project, even if it holds paths into the working folder."""
    return JOB_FOLDER.sub(".", json.dumps(value, sort_keys=True))


def on_cluster() -> bool:
    """Say whether there is a cluster to join. An http address is only a dashboard's, as for `ray job submit`."""
    address = os.environ.get("RAY_ADDRESS", "")
    return in_ray_job() or not (address in ("", "local") or address.startswith(("http://", "https://")))


def results_root() -> Path:
    # A job's working folder is a cache that Ray may delete.
    return JOB_RESULTS.expanduser() if in_ray_job() else LOCAL_RESULTS


def folder_name(name: str) -> str:
    """Return a sweep's name as one harmless part of a path."""
    return re.sub(r"[^\w.+=-]+", "_", name).strip("._-")[:60] or "sweep"
