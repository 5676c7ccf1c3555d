"""A results folder in an object store, such as S3, and the local folder that stands for it."""

import hashlib
import re
import shutil
from collections.abc import Container, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from pyarrow import ArrowException, fs

from analysis.errors import ResultsError
from analysis.files import PARTIAL_FILES, cache_folder, file_stamp, replacing
from analysis.format import Folder
from analysis.mlflow_store import without_password

SCHEMES = ("s3", "gs", "gcs", "abfs", "abfss")


def is_address(given: object) -> bool:
    return isinstance(given, str) and bool(re.match(r"[A-Za-z][\w+.-]+://", given))


class Mirror:
    """One writer is assumed, since an object store has no locks. Readers have a local folder of their own."""

    def __init__(self, address: str, is_writer: bool) -> None:
        self.address = without_password(address)
        if address.partition("://")[0] not in SCHEMES:
            raise ResultsError(f"{self.address} is no object store's address, which begins with {', '.join(SCHEMES)}.")
        with self._naming_address(ResultsError):
            self.filesystem, root = fs.FileSystem.from_uri(address)
        self.root = root.rstrip("/")
        key = hashlib.sha256(f"{self.root} {self.address.partition('?')[2]} {self.filesystem.type_name}".encode())
        place = cache_folder() / ("written" if is_writer else "read") / key.hexdigest()[:16]
        self.folder = Folder(place / (re.sub(r"\W+", "-", PurePosixPath(self.root).name) or "results"))
        self.is_writer, self.stamps = is_writer, dict[Path, tuple[int, int]]()  # of the files that are there too

    @contextmanager
    def _naming_address(self, kind: type[Exception]) -> Iterator[None]:
        try:
            yield
        except (OSError, ArrowException) as error:
            raise kind(without_password(f"{self.address} cannot be used: {error}")) from error

    def _key(self, path: Path) -> str:
        return f"{self.root}/{path.relative_to(self.folder.path).as_posix()}"

    def _listing(self) -> dict[Path, fs.FileInfo]:
        """The stored files, by their local paths."""
        found = {}
        for each in self.filesystem.get_file_info(fs.FileSelector(self.root, allow_not_found=True, recursive=True)):
            if each.is_file and ".." not in (key := PurePosixPath(each.path).relative_to(self.root)).parts:
                found[self.folder.path / key] = each
        return found

    def _is_same_sweep(self) -> bool:
        with self.filesystem.open_input_stream(self._key(self.folder.protocol)) as stored:
            return self.folder.protocol.exists() and self.folder.protocol.read_bytes() == stored.read()

    def _is_mirrored(self, path: Path) -> bool:
        folder = self.folder
        is_local = path in (folder.lock, folder.tracking_lock) or path.is_relative_to(folder.tune_records)
        return not (is_local or path.match(PARTIAL_FILES))

    def _local_files(self) -> list[Path]:
        return [path for path in self.folder.path.rglob("*") if path.is_file() and self._is_mirrored(path)]

    def _clear(self, stored: Container[Path], is_same_sweep: bool) -> None:
        """Work that never reached the store is kept, and so is what a reader has exported."""
        folder = self.folder
        for path in self._local_files() if self.is_writer else folder.portable_files():
            if not (is_same_sweep and (path in stored or path.parent in (folder.packs, folder.checkpoints))):
                path.unlink()
        for place in sorted(folder.path.glob("**/"), reverse=True):
            if not place.is_relative_to(folder.store) and not any(place.iterdir()):
                place.rmdir()

    def download(self) -> None:
        """Make the local folder like the stored one."""
        folder = self.folder
        with self._naming_address(ResultsError):
            stored = self._listing()
            if folder.protocol not in stored and (stored or not self.is_writer):
                raise ResultsError(f"{self.address} is {'not empty, and is ' * bool(stored)}not a results folder.")
            self._clear(stored, bool(stored) and self._is_same_sweep())
            for path, there in stored.items():
                if not self.is_writer and path.parent in (folder.packs, folder.checkpoints):
                    continue
                if path.parent == folder.checkpoints and path.exists() and path.stat().st_mtime_ns > there.mtime_ns:
                    self.stamps[path] = there.size, there.mtime_ns  # ours is newer, and is still to be sent
                    continue
                # A pack is named after its agents, and never changes.
                if not (path.parent == folder.packs and path.exists() and path.stat().st_size == there.size):
                    with self.filesystem.open_input_stream(self._key(path)) as source, replacing(path) as file:
                        shutil.copyfileobj(source, file, 2**23)
                self.stamps[path] = file_stamp(path)

    def upload(self, path: Path) -> None:
        """A file that has been written or removed."""
        with self._naming_address(OSError):
            if not path.exists():
                if self.stamps.pop(path, None):
                    self.filesystem.delete_file(self._key(path))
            elif self.stamps.get(path) != (stamp := file_stamp(path)):
                fs.copy_files(str(path), self._key(path), destination_filesystem=self.filesystem)
                self.stamps[path] = stamp

    def upload_all(self) -> None:
        """The protocol is first, since it marks a results folder. The summary is last: it says that all is there."""
        ends = {self.folder.protocol: -1, self.folder.summary: 1}
        for path in sorted({*self._local_files(), *self.stamps}, key=lambda path: ends.get(path, 0)):
            self.upload(path)


def fetch_folder(address: str) -> Path:
    mirror = Mirror(address, is_writer=False)
    mirror.download()
    return mirror.folder.path
