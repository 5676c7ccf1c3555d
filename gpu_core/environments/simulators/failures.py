"""Reporting an exception in the user's simulator as an error in their input."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gpu_core.errors import InputError

OUR_FOLDER = str(Path(__file__).parents[2])


def _is_users_frame(frame: traceback.FrameSummary) -> bool:
    return not frame.filename.startswith(OUR_FOLDER) and "contextlib" not in frame.filename


def failure(name: str, error: BaseException) -> InputError:
    """Return the error to raise for the simulator of this name. Its traceback shows only the user's own code."""
    report = traceback.TracebackException.from_exception(error)
    report.stack[:] = [frame for frame in report.stack if _is_users_frame(frame)]
    if not report.stack:  # we raised it ourselves, about a value that the simulator gave
        return InputError(f"env {name}: {error}.")
    return InputError(f"env {name} raised an exception.\n{''.join(report.format()).rstrip()}")


@contextmanager
def reporting_failures(name: str) -> Iterator[None]:
    """Turn whatever the simulator of this name raises within the block into an InputError."""
    try:
        yield
    except InputError:
        raise
    except (Exception, SystemExit) as error:  # the user's code may fail in any way at all
        raise failure(name, error) from error
