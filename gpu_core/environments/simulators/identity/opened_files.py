"""Noting the data files that a user's code opens."""

import inspect
import os
import sys
import sysconfig
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from types import FrameType
from typing import Any

SYSTEM_FOLDERS = (sysconfig.get_path("stdlib"), "/proc", "/sys", "/dev", "/etc", "/usr/share", "/usr/lib")
INSTALLED_FOLDERS = frozenset({"site-packages", "dist-packages", "__pycache__"})
# Python opens files for itself to import a module, and to show a line of source in a warning.
PYTHONS_READERS = ("importlib._bootstrap", "_frozen_importlib", "linecache")
WRITING_FLAGS = os.O_WRONLY | os.O_APPEND | os.O_TRUNC | os.O_EXCL


class OpenedFiles:
    """The files that an environment has opened to read and to write, since the time at which this was `started`."""

    def __init__(self) -> None:
        self.read: set[Path] = set()
        self.written: set[Path] = set()
        self.started = time.time()

    @contextmanager
    def recording(self) -> Iterator[None]:
        """Note what the thread opens through Python within the block. Libraries in C open files unseen."""
        _add_hook()
        token = _recording.set((self, set(_callers())))
        try:
            yield
        finally:
            _recording.reset(token)

    def is_output(self, path: Path) -> bool:
        """Say whether the file has been written since the recording began, by Python or by a library in C."""
        return path in self.written or self.started < path.stat().st_mtime <= time.time()


def is_data_file(path: Path) -> bool:
    """Say whether this is a file, and belongs neither to the system nor to an installed package."""
    if any(path.is_relative_to(folder) for folder in SYSTEM_FOLDERS):
        return False
    return INSTALLED_FOLDERS.isdisjoint(path.parts) and path.is_file()


# The files so far, and the frames that were running when the recording began.
_recording: ContextVar[tuple[OpenedFiles, set[FrameType]] | None] = ContextVar("recording", default=None)


def _callers() -> Iterator[FrameType]:
    frame = inspect.currentframe()
    while frame is not None and frame.f_back is not None:
        frame = frame.f_back
        yield frame


def _note(event: str, arguments: tuple[Any, ...]) -> None:
    """Hear one of Python's audit events."""
    if event != "open":
        return
    recording = _recording.get()
    if recording is None:
        return
    files, outer_frames = recording
    name, _, flags = arguments
    with suppress(TypeError, ValueError, OSError):  # it was given a descriptor, or a name that `open` will refuse
        path = Path(os.fsdecode(name)).resolve()
        if flags & WRITING_FLAGS:
            files.written.add(path)
        elif not _is_for_python(outer_frames):
            files.read.add(path)


def _is_for_python(outer_frames: set[FrameType]) -> bool:
    """Say whether a file is being opened by Python for itself, or by a module as it is imported.

    A module is imported only once in a process, so what it opens then would count in some runs and not others.
    """
    modules = (frame.f_globals.get("__name__", "") for frame in _callers() if frame not in outer_frames)
    return any(module.startswith(PYTHONS_READERS) for module in modules)


@cache
def _add_hook() -> None:
    """Add the one hook. It cannot be removed, so it does nothing outside a recording."""
    sys.addaudithook(_note)
