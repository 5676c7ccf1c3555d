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


class OpenedFiles:
    def __init__(self) -> None:
        self.read: set[Path] = set()
        self.written: set[Path] = set()
        self.started = time.time()

    @contextmanager
    def recording(self) -> Iterator[None]:
        """Within, this notes what the thread opens through Python. Libraries in C open files unseen."""
        _add_hook()
        token = _recording.set((self, set(_callers())))
        try:
            yield
        finally:
            _recording.reset(token)

    def is_output(self, path: Path) -> bool:
        """Says whether the file has been written since the recording began, by Python or by a library in C."""
        return path in self.written or self.started < path.stat().st_mtime <= time.time()


def is_data_file(path: Path) -> bool:
    is_installed = any(map(path.is_relative_to, SYSTEM_FOLDERS)) or not INSTALLED_FOLDERS.isdisjoint(path.parts)
    return not is_installed and path.is_file()


# The files so far, and the frames that were running when the recording began.
_recording: ContextVar[tuple[OpenedFiles, set[FrameType]] | None] = ContextVar("recording", default=None)


def _callers() -> Iterator[FrameType]:
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        yield frame


def _note(event: str, arguments: tuple[Any, ...]) -> None:
    if event != "open" or not (recording := _recording.get()):
        return
    files, outer_frames = recording
    name, _, flags = arguments
    with suppress(TypeError, ValueError, OSError):  # it was given a descriptor, or a name that `open` will refuse
        path = Path(os.fsdecode(name)).resolve()
        if flags & (os.O_WRONLY | os.O_APPEND | os.O_TRUNC | os.O_EXCL):
            files.written.add(path)
        elif not _is_for_python(outer_frames):
            files.read.add(path)


def _is_for_python(outer_frames: set[FrameType]) -> bool:
    """A module is imported only once in a process, so what it opens then would count in some runs and not others."""
    modules = (frame.f_globals.get("__name__", "") for frame in _callers() if frame not in outer_frames)
    return any(module.startswith(PYTHONS_READERS) for module in modules)


@cache
def _add_hook() -> None:
    """A hook cannot be removed, so there is one, which does nothing outside a recording."""
    sys.addaudithook(_note)
