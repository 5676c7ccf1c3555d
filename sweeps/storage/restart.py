"""Starting a sweep once more in its own folder, under a protocol with longer horizons."""

import uuid
from collections.abc import Callable, Mapping
from typing import Any

from analysis.format import Folder, pack_paths
from sweeps.spec.plan import Plan
from sweeps.storage.lock import protocol_of
from sweeps.storage.place import Place


def start_again(
    place: Place, plan: Plan, summary: Mapping[str, Any], announce: Callable[[str], None] = lambda protocol_id: None
) -> None:
    """Remove all that was scored over the old horizons, and only then record the plan's.

    So wherever this is interrupted, no result lies beside a protocol that is not its own. `announce` is given the new
    protocol's id just before it is recorded.
    """
    folder = place.folder
    folder.write_summary(summary)  # which says that the folder is not complete
    place.file_changed(folder.summary)
    folder.remove_derived_files(keep=plan.document.path)
    folder.remove_rankings()
    for holder in (folder, Folder(folder.retraining)):
        for path in [*pack_paths(holder.packs), *pack_paths(holder.checkpoints)]:
            path.unlink()
    for path in folder.store.glob(folder.suggestions("*").name):
        path.unlink()
    place.files_changed()

    protocol_id = uuid.uuid4().hex
    announce(protocol_id)
    folder.write_protocol(folder.read_protocol() | protocol_of(plan) | {"id": protocol_id})
    place.file_changed(folder.protocol)
