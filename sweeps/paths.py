"""Where things go by default, and how files get there whole."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from analysis.mlflow_store import JOB_RESULTS, LOCAL_RESULTS


def in_ray_job() -> bool:
    return "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ


def on_cluster() -> bool:
    return in_ray_job() or os.environ.get("RAY_ADDRESS", "") not in ("", "local")


def results_root() -> Path:
    # A job's working folder is a cache that Ray may delete.
    return JOB_RESULTS.expanduser() if in_ray_job() else LOCAL_RESULTS


def folder_name(name: str) -> str:
    """A sweep's name as one harmless part of a path."""
    return re.sub(r"[^\w.+=-]+", "_", name).strip("._-")[:60] or "sweep"


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` only once it is whole and on the disk."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error
    finally:
        with suppress(OSError):
            partial.unlink()


def write_text(path: Path, text: str) -> None:
    with replacing(path) as file:
        file.write(text.encode())
