"""Starting a sweep once more in its own folder, under a protocol with longer horizons or other conditions."""

import uuid
from collections.abc import Callable, Mapping
from typing import Any

from analysis.format import Folder
from sweeps.spec.plan import Plan
from sweeps.storage.lock import protocol_of, save_environments
from sweeps.storage.pack_store import PackStore
from sweeps.storage.place import Place
from sweeps.storage.records import CHOICES, TYPED_CHOICES, Record, outdated_records, record_of, stored_records


def start_again(
    place: Place, plan: Plan, summary: Mapping[str, Any], announce: Callable[[str], None] = lambda protocol_id: None
) -> None:
    """Remove the outputs and all that was scored over the old horizons, and only then record the plan's protocol.

    So wherever this is interrupted, no result lies beside a protocol that is not its own. `announce` is given the new
    protocol's id just before it is recorded.
    """
    folder = place.folder
    folder.write_summary(summary)  # which says that the folder is not complete
    place.file_changed(folder.summary)
    folder.remove_derived_files(keep=plan.document.path)
    folder.remove_rankings()
    outdated = outdated_records(folder, plan)
    _remove_packs(folder, outdated)
    for path in folder.store.glob(folder.suggestions("*").name):
        path.unlink()
    place.files_changed()

    # A record that still holds is kept to the letter, since its packs are labelled with it.
    records = []
    for stored, environment in zip(stored_records(folder, plan), plan.environments, strict=True):
        if stored is None or stored in outdated:
            records.append(record_of(environment))
        else:
            records.append(stored | {"name": environment.name})
    protocol_id = uuid.uuid4().hex
    announce(protocol_id)
    protocol = protocol_of(plan) | {"environments": records, "id": protocol_id}
    for key in (CHOICES, TYPED_CHOICES):  # the folder has these already, and may have more
        protocol.pop(key, None)
    folder.write_protocol(folder.read_protocol() | protocol)
    place.file_changed(folder.protocol)
    save_environments(folder, plan)


def _remove_packs(folder: Folder, outdated: list[Record]) -> None:
    """Remove the finished and the unfinished packs of the environments that have these records."""
    if not outdated:
        return
    recorded = folder.read_protocol()["environments"]
    store = PackStore(folder)
    for holder in (store, store.for_retraining()):
        for stored in [*holder.packs.values(), *holder.checkpoints.values()]:
            if recorded[stored.environment] in outdated:
                stored.path.unlink()
