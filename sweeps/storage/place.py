"""Where a sweep's results go: a folder, which may be mirrored to an object store."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from analysis.format import Folder
from analysis.object_store import Mirror, is_address
from sweeps.execution.interruption import IS_HELD
from sweeps.spec.plan import Plan
from sweeps.storage.lease import Lease
from sweeps.storage.lock import choose_folder, locked

# After Ctrl-C, how long a file may take to reach the store.
PARTING_SECONDS, PARTING_BYTES_PER_SECOND = 5, 10**7


class Place:
    """A local folder, which has nothing to be told."""

    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        self.name = str(folder.path.absolute())

    def file_changed(self, path: Path) -> None:
        pass

    def files_changed(self) -> None:
        pass


class GivenUp(Exception):
    """The store is too slow to be waited for after Ctrl-C."""


class MirroredPlace(Place):
    def __init__(self, mirror: Mirror, lease: Lease) -> None:
        self.folder = mirror.folder
        self.name = mirror.address
        self.mirror = mirror
        self.lease = lease
        self.has_given_up = False

    def file_changed(self, path: Path) -> None:
        """Send the file to the store. What Ctrl-C keeps back stays here, and the next run from here sends it."""
        if self.has_given_up:
            return
        size = path.stat().st_size if path.exists() else 0
        deadline = time.monotonic() + PARTING_SECONDS + size / PARTING_BYTES_PER_SECOND

        def check() -> None:
            if IS_HELD.is_set() and time.monotonic() > deadline:
                raise GivenUp

        try:
            with self.mirror.checking(check):
                # These two say whose results the address holds.
                self.lease.confirm(afresh=path in (self.folder.protocol, self.folder.summary))
                self.mirror.upload(path)
        except GivenUp:
            self.has_given_up = True

    def files_changed(self) -> None:
        self.lease.confirm(afresh=True)
        for path in self.mirror.changed_files():
            self.file_changed(path)


@contextmanager
def open_place(plan: Plan, out: str | Path | None, say: Callable[[str], None]) -> Iterator[Place]:
    """Give the place for `out`. An address is this sweep's alone until the block ends, and `say` is told of waits."""
    if not is_address(out):
        yield Place(choose_folder(plan, out))
        return
    mirror = Mirror(str(out), is_writer=True)
    mirror.listing()  # refuses an address that holds something else, before a claim is put there
    lease = Lease(mirror)
    with lease.held(say):
        with locked(mirror.folder):
            mirror.download()
        choose_folder(plan, mirror.folder.path, mirror.address)
        yield MirroredPlace(mirror, lease)
