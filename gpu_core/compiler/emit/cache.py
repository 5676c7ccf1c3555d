"""Compiled code, kept on disk by a hash of its source."""

import hashlib
import os
import tempfile
import threading
from collections.abc import Callable
from functools import cache
from pathlib import Path

from gpu_core.compiler.emit.activity import COMPILATION

_locks: dict[Path, threading.Lock] = {}  # a thread waits for a file that another is making


@cache
def _cache_folder() -> Path:
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "qsweep"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return Path(tempfile.mkdtemp(prefix="qsweep-"))
    return folder


def _checksum(content: bytes) -> bytes:
    return hashlib.sha256(content).hexdigest().encode()


def _is_intact(path: Path, checksum_path: Path) -> bool:
    try:
        return _checksum(path.read_bytes()) == checksum_path.read_bytes()
    except OSError:
        return False


def _write_at_once(path: Path, content: bytes) -> None:
    """Write a file by renaming, since several workers may compile the same source, and none must see half of it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
        file.write(content)
    Path(file.name).replace(path)


def cached_file(key: str, suffix: str, make: Callable[[], bytes]) -> Path:
    """Return the file of what `make` gives. A damaged one is made again, since loading it could crash the process."""
    path = _cache_folder() / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}{suffix}"
    # The checksum has a file of its own, because CUDA's driver reads a cubin from its path.
    checksum_path = path.with_name(f"{path.name}.sha256")
    with _locks.setdefault(path, threading.Lock()):
        if not _is_intact(path, checksum_path):
            COMPILATION.begin()
            try:
                content = make()
            finally:
                COMPILATION.end()
            _write_at_once(path, content)
            _write_at_once(checksum_path, _checksum(content))
    return path
