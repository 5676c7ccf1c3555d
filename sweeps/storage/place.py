"""Where a sweep's results go: a folder, which may be mirrored to an object store."""

from pathlib import Path

from analysis.format import Folder
from analysis.object_store import Mirror, is_address
from sweeps.spec.plan import Plan
from sweeps.storage.lock import choose_folder, locked


class Place:
    """A local folder, which has nothing to be told."""

    def __init__(self, folder: Folder) -> None:
        self.folder, self.name = folder, str(folder.path.absolute())

    def file_changed(self, path: Path) -> None:
        pass

    def files_changed(self) -> None:
        pass


class MirroredPlace(Place):
    def __init__(self, mirror: Mirror) -> None:
        self.folder, self.name, self.mirror = mirror.folder, mirror.address, mirror

    def file_changed(self, path: Path) -> None:
        self.mirror.upload(path)

    def files_changed(self) -> None:
        self.mirror.upload_all()


def choose_place(plan: Plan, out: str | Path | None) -> Place:
    if not is_address(out):
        return Place(choose_folder(plan, out))
    mirror = Mirror(str(out), is_writer=True)
    with locked(mirror.folder):
        mirror.download()
    choose_folder(plan, mirror.folder.path, mirror.address)
    return MirroredPlace(mirror)
