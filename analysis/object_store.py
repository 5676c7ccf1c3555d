"""A results folder in an object store, such as S3, and the local folder that stands for it."""

import hashlib
import re
import shutil
import threading
from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePosixPath

from pyarrow import ArrowException, fs

from analysis.background import Result, in_background
from analysis.errors import ResultsError
from analysis.files import PARTIAL_FILES, cache_folder, file_stamp, replacing
from analysis.format import Folder
from analysis.redaction import hide_from, with_password_escaped, without_password

SCHEMES = ("s3", "gs", "gcs", "abfs", "abfss")
CLAIM_PREFIX = "claim-"  # of the files in the stored folder's private part by which a writer holds it


def is_address(given: object) -> bool:
    return isinstance(given, str) and bool(re.match(r"[A-Za-z][\w+.-]+://", given))


class Mirror:
    """A stored folder, with its local copy. A writer must hold the address, and readers have a copy of their own."""

    def __init__(self, address: str, is_writer: bool) -> None:
        self.address = without_password(address)
        self._given = address
        self._waiting = threading.local()  # holds each thread's `check`
        if address.partition("://")[0] not in SCHEMES:
            raise ResultsError(f"{self.address} is no object store's address, which begins with {', '.join(SCHEMES)}.")
        connect = partial(fs.FileSystem.from_uri, with_password_escaped(address))
        self.filesystem, root = self.call(connect, ResultsError)
        self.root = root.rstrip("/")
        key = hashlib.sha256(f"{self.root} {self.address.partition('?')[2]} {self.filesystem.type_name}".encode())
        place = cache_folder() / ("written" if is_writer else "read") / key.hexdigest()[:16]
        self.folder = Folder(place / (re.sub(r"\W+", "-", PurePosixPath(self.root).name) or "results"))
        self.is_writer = is_writer
        self.stamps: dict[Path, tuple[int, int]] = {}  # of the files that are there too

    def call(self, request: Callable[[], Result], failure: type[Exception] = OSError) -> Result:
        """Make any request to the store, in such a way that Ctrl-C ends the wait and no error has a password."""
        try:
            return in_background(request, getattr(self._waiting, "check", lambda: None))
        except (OSError, ArrowException) as error:
            raise failure(f"{self.address} cannot be used: {hide_from(str(error), self._given)}") from None

    @contextmanager
    def checking(self, check: Callable[[], None]) -> Iterator[None]:
        """Call `check` whenever this thread waits for the store within. It may raise to end the wait."""
        self._waiting.check = check
        try:
            yield
        finally:
            del self._waiting.check

    def key(self, path: Path) -> str:
        return f"{self.root}/{path.relative_to(self.folder.path).as_posix()}"

    def listing(self) -> dict[Path, fs.FileInfo]:
        """Returns the stored files, by their local paths. Refuses an address that holds anything but results."""
        selector = fs.FileSelector(self.root, allow_not_found=True, recursive=True)
        stored = {}
        for file in self.call(lambda: self.filesystem.get_file_info(selector), ResultsError):
            if not file.is_file:
                continue
            key = PurePosixPath(file.path).relative_to(self.root)
            path = self.folder.path / key
            is_claim = path.parent == self.folder.store and path.name.startswith(CLAIM_PREFIX)
            if ".." not in key.parts and not is_claim:
                stored[path] = file
        if stored and self.folder.protocol not in stored:
            raise ResultsError(f"{self.address} is not empty, and is not a results folder.")
        if not stored and not self.is_writer:
            raise ResultsError(f"{self.address} is not a results folder.")
        return stored

    def _is_same_sweep(self) -> bool:
        with self.filesystem.open_input_stream(self.key(self.folder.protocol)) as stored:
            return self.folder.protocol.exists() and self.folder.protocol.read_bytes() == stored.read()

    def _is_mirrored(self, path: Path) -> bool:
        folder = self.folder
        is_local = path in (folder.lock, folder.tracking_lock) or path.is_relative_to(folder.tune_records)
        return not (is_local or path.match(PARTIAL_FILES))

    def _local_files(self) -> list[Path]:
        return [path for path in self.folder.path.rglob("*") if path.is_file() and self._is_mirrored(path)]

    def _clear(self, stored: Container[Path], is_same_sweep: bool) -> None:
        """Remove the local files that are out of date. Work that never reached the store stays, as do exports."""
        folder = self.folder
        paths = self._local_files() if self.is_writer else folder.portable_files()
        for path in paths:
            if not (is_same_sweep and (path in stored or path.parent in (folder.packs, folder.checkpoints))):
                path.unlink()
        for place in sorted(folder.path.glob("**/"), reverse=True):
            if not place.is_relative_to(folder.store) and not any(place.iterdir()):
                place.rmdir()

    def _fetch(self, path: Path) -> None:
        with self.filesystem.open_input_stream(self.key(path)) as source, replacing(path) as file:
            shutil.copyfileobj(source, file, 2**23)

    def download(self) -> None:
        """Make the local folder like the stored one."""
        folder = self.folder
        stored = self.listing()
        self._clear(stored, bool(stored) and self.call(self._is_same_sweep, ResultsError))
        for path, there in stored.items():
            if not self.is_writer and path.parent in (folder.packs, folder.checkpoints):
                continue
            if path.parent == folder.checkpoints and path.exists() and path.stat().st_mtime_ns > there.mtime_ns:
                self.stamps[path] = there.size, there.mtime_ns  # ours is newer, and is still to be sent
                continue
            # A pack is named after its protocol and its agents, and never changes.
            if not (path.parent == folder.packs and path.exists() and path.stat().st_size == there.size):
                self.call(partial(self._fetch, path), ResultsError)
            self.stamps[path] = file_stamp(path)

    def upload(self, path: Path) -> None:
        """Make the store agree with a local file that has been written or removed."""
        if not path.exists():
            if self.stamps.pop(path, None):
                self.call(lambda: self.filesystem.delete_file(self.key(path)))
            return
        stamp = file_stamp(path)
        if self.stamps.get(path) != stamp:
            self.call(lambda: fs.copy_files(str(path), self.key(path), destination_filesystem=self.filesystem))
            self.stamps[path] = stamp

    def changed_files(self) -> list[Path]:
        """Return the files that are to be uploaded, in order.

        The protocol is first, since it marks a results folder. The summary is last: it says that all is there.
        """
        ends = {self.folder.protocol: -1, self.folder.summary: 1}
        paths = {*self._local_files(), *self.stamps}
        changed = [path for path in paths if not path.exists() or self.stamps.get(path) != file_stamp(path)]
        return sorted(changed, key=lambda path: ends.get(path, 0))


def fetch_folder(address: str) -> Path:
    mirror = Mirror(address, is_writer=False)
    mirror.download()
    return mirror.folder.path
