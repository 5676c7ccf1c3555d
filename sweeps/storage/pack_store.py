"""The packs in a results folder, a file each: the finished ones, and the checkpoints of those under way."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from analysis.format import DAMAGE, Folder, PackFile, pack_paths
from gpu_core import Curve, Training
from gpu_core.engine import NETWORK_VERSION, pool_curves, seed_halves
from gpu_core.validation import Array
from sweeps.execution.packing import Pack, seed_blocks
from sweeps.search.settings import Settings


class Covering(NamedTuple):
    """A stored pack that holds some of the wanted settings."""

    stored: PackFile
    there: Array  # their rows in it
    rows: Array  # and among the wanted


class PackStore:
    """A folder's packs. Each has the label of the protocol that it was trained under, and is read under no other.

    Args:
        folder: Where the packs are.
        changed: It is told of each file that is written or removed.
        protocol: As the folder records it, which is the default.
    """

    def __init__(
        self,
        folder: Folder,
        changed: Callable[[Path], None] = lambda path: None,
        protocol: Mapping[str, Any] | None = None,
    ) -> None:
        self.folder = folder
        self.changed = changed
        if not protocol and folder.protocol.exists():
            protocol = folder.read_protocol()
        self.protocol = protocol or {}
        self.labels = labels_of(self.protocol)
        self.damaged: list[Path] = []
        self.packs = self._open(folder.packs)
        self.checkpoints = self._open(folder.checkpoints)
        # By environment and phase, since a sweep of many conditions has thousands.
        self.shelves: dict[tuple[int, str], dict[Path, PackFile]] = defaultdict(dict)
        for stored in self.packs.values():
            self._shelve(stored)

    def _shelve(self, stored: PackFile) -> None:
        self.shelves[stored.environment, stored.phase][stored.path] = stored

    def _open(self, place: Path) -> dict[Path, PackFile]:
        found = {}
        indices = {label: index for index, label in self.labels.items()}
        for path in pack_paths(place):
            try:
                stored = PackFile.open(path)
            except DAMAGE:
                self.damaged.append(path)
                continue
            # A folder that an earlier release began has packs with no label.
            is_older = not stored.protocol and not self.protocol.get("labels_packs")
            if is_older or stored.protocol == self.labels.get(stored.environment):
                found[path] = stored
            elif stored.protocol in indices:  # conditions have been added before its own, or removed
                found[path] = replace(stored, environment=indices[stored.protocol])
        return found

    def for_retraining(self) -> "PackStore":
        """Returns a store for agents of the same protocol that are to be kept apart."""
        return PackStore(Folder(self.folder.retraining), self.changed, self.protocol)

    def _file_for(self, place: Path, pack: Pack, device: str) -> PackFile:
        label = self.labels.get(pack.environment, "")
        return PackFile.new(
            place, pack.environment, pack.phase, pack.seeds, pack.settings.ids, device, NETWORK_VERSION, label
        )

    def add(self, pack: Pack, result: Training) -> None:
        stored = self._file_for(self.folder.packs, pack, result.device)
        stored.write(result.agents, result.curves, result.overflows, result.q)
        self.packs[stored.path] = stored
        self._shelve(stored)
        self.changed(stored.path)
        self._remove_checkpoints_within(stored)

    def save(self, pack: Pack, device: str) -> None:
        assert pack.state is not None
        saved = self._file_for(self.folder.checkpoints, pack, device)
        saved.write_arrays(pack.state)
        self.changed(saved.path)
        self.checkpoints.pop(saved.path, None)
        self._remove_checkpoints_within(saved)
        self.checkpoints[saved.path] = saved

    def _remove_checkpoints_within(self, newer: PackFile) -> None:
        for saved in list(self.checkpoints.values()):
            shares_seeds = saved.seeds.start < newer.seeds.stop and newer.seeds.start < saved.seeds.stop
            if _is_alike(saved, newer) and shares_seeds and np.isin(saved.ids, newer.ids).any():
                self.remove_checkpoint(saved.path)

    def remove_checkpoint(self, path: Path) -> None:
        del self.checkpoints[path]
        path.unlink()
        self.changed(path)

    def under_way(self, wanted: Pack) -> Iterator[tuple[PackFile, Pack]]:
        """Yield the checkpoints that hold only wanted agents, each with the pack that has its state."""
        for saved in list(self.checkpoints.values()):
            if not (_is_within(saved, wanted) and np.isin(saved.ids, wanted.settings.ids).all()):
                continue
            order = np.argsort(wanted.settings.ids)
            rows = order[np.searchsorted(wanted.settings.ids[order], saved.ids)]
            pack = replace(wanted, settings=wanted.settings[rows], seeds=saved.seeds)
            if any(self._cover(pack)):
                self.remove_checkpoint(saved.path)  # the driver was killed just as it finished
            else:
                yield saved, replace(pack, state=saved.state())

    def _cover(self, wanted: Pack, also: Sequence[PackFile] = ()) -> Iterator[Covering]:
        """Yield the stored packs that hold wanted agents, none twice, in the order of their seeds."""
        order = np.argsort(wanted.settings.ids)
        ids = wanted.settings.ids[order]
        reached = np.zeros(len(order), np.int64)  # for each of those, the first seed that is not yet covered
        shelf = self.shelves[wanted.environment, wanted.phase]
        for stored in sorted([*shelf.values(), *also], key=lambda file: (file.seeds.start, -file.seeds.stop)):
            if not _is_within(stored, wanted):
                continue
            found = np.minimum(np.searchsorted(ids, stored.ids), len(ids) - 1)
            serves = (ids[found] == stored.ids) & (reached[found] <= stored.seeds.start)
            if stored.network_version != NETWORK_VERSION:  # left by a sweep that wrote no results
                serves &= ~wanted.settings.columns.is_network[order[found]]
            there = np.flatnonzero(serves)
            if len(there):
                reached[found[there]] = stored.seeds.stop
                yield Covering(stored, there, order[found[there]])

    def missing(self, wanted: Pack, under_way: Sequence[PackFile] = ()) -> list[Pack]:
        """Return the wanted agents that are neither stored nor under way, as a pack for each block of seeds."""
        reached = np.zeros(len(wanted.settings), np.int64)
        gaps: dict[range, list[Array]] = {}

        def note_gaps(rows: Array, stop: int) -> None:
            for start in np.unique(reached[rows]).tolist():
                if start >= stop:
                    continue
                for block in seed_blocks(range(start, stop), wanted.seeds):
                    gaps.setdefault(block, []).append(rows[reached[rows] == start])

        for stored, _, rows in self._cover(wanted, under_way):
            note_gaps(rows, stored.seeds.start)
            reached[rows] = stored.seeds.stop
        note_gaps(np.arange(len(reached)), wanted.seeds.stop)
        return [
            replace(wanted, settings=wanted.settings[np.sort(np.concatenate(rows))], seeds=seeds)
            for seeds, rows in gaps.items()
        ]

    def agents(self, wanted: Pack, names: Sequence[str]) -> dict[str, Array]:
        """Return the named columns, shaped [setting, seed]. No agent may be missing."""
        columns: dict[str, Array] = {}
        for stored, there, rows in self._cover(wanted):
            for name, values in stored.agents(names).items():
                if name not in columns:
                    columns[name] = np.empty((len(wanted.settings), len(wanted.seeds)), values.dtype)
                columns[name][rows, stored.seeds.start : stored.seeds.stop] = values[there]
        return columns

    def finished(self, wanted: Pack, name: str) -> Iterator[tuple[Settings, Array]]:
        """Yield each stored pack's wanted settings, and their column [setting, seed]. Others may be missing."""
        for stored, there, rows in self._cover(wanted):
            yield wanted.settings[rows], stored.agents([name])[name][there]

    def q_tables(self, wanted: Pack, seeds: int) -> Array | None:
        """Return one setting's first Q-tables, [seed, state, action], or None where its packs did not keep so many."""
        parts = []
        found = 0
        for stored, [there], _ in self._cover(wanted):
            if found >= seeds or stored.seeds.start != found:
                continue
            q = stored.q_tables()
            if q is not None:
                parts.append(q[there])
                found += len(q[there])
        return np.concatenate(parts)[:seeds] if found >= seeds else None

    def curve(self, wanted: Pack, name: str) -> Curve:
        """Return one curve of each setting, over all the wanted seeds. No agent may be missing."""
        return _pooled(list(self._cover(wanted)), wanted.seeds, name).curve

    def overflows(self, wanted: Pack) -> set[str]:
        return {line for stored, _, _ in self._cover(wanted) for line in stored.overflows()}

    def on_gpu(self, wanted: Pack) -> Array:
        """Say of each agent, [setting, seed], whether a GPU trained it."""
        found = np.zeros((len(wanted.settings), len(wanted.seeds)), bool)
        for stored, _, rows in self._cover(wanted):
            found[rows, stored.seeds.start : stored.seeds.stop] = stored.device == "cuda"
        return found


def labels_of(protocol: Mapping[str, Any]) -> dict[int, str]:
    """Returns, for each environment, a hash of all that the protocol says of it but its name."""
    labels = {}
    for index, environment in enumerate(protocol.get("environments", ())):
        deciding = {key: value for key, value in environment.items() if key != "name"}
        text = json.dumps([protocol["core_version"], deciding], sort_keys=True)
        labels[index] = hashlib.sha256(text.encode()).hexdigest()[:16]
    return labels


def _is_alike(stored: PackFile, other: Pack | PackFile) -> bool:
    return (stored.environment, stored.phase) == (other.environment, other.phase)


def _is_within(stored: PackFile, wanted: Pack) -> bool:
    """Say whether all its seeds are wanted. Its curves are of the whole range, so only then does it serve."""
    return _is_alike(stored, wanted) and stored.seeds[-1] in wanted.seeds


class SomeCurves(NamedTuple):
    rows: Array  # of the wanted settings, in order
    curve: Curve


def _pooled(cover: list[Covering], seeds: range, name: str) -> SomeCurves:
    """Pool the curves of the packs that begin among these seeds, in the order in which one pack would have."""
    if len({covering.stored.seeds.start for covering in cover}) == 1:
        return _side_by_side(cover, name)
    parts = []
    for half in seed_halves(seeds):
        within = [covering for covering in cover if covering.stored.seeds.start in half]
        if within:
            parts.append(_pooled(within, half, name))
    return _joined(*parts) if len(parts) == 2 else parts[0]


def _side_by_side(cover: list[Covering], name: str) -> SomeCurves:
    """Gather the curves of packs that begin at one seed, and so hold different settings."""
    rows = np.sort(np.concatenate([covering.rows for covering in cover]))
    whole = None
    for stored, there, its_rows in cover:
        fields = stored.curve(name)
        if whole is None:
            whole = _blank(fields["x"], len(rows))
        for field in Curve._fields[1:]:
            getattr(whole, field)[np.searchsorted(rows, its_rows)] = fields[field][there]
    assert whole
    return SomeCurves(rows, whole)


def _blank(x: Array, settings: int) -> Curve:
    """Return curves over no seeds."""
    return Curve(x, *(np.zeros((settings, len(x)), kind) for kind in (np.int32, np.float32, np.float32)))


def _joined(left: SomeCurves, right: SomeCurves) -> SomeCurves:
    rows = np.union1d(left.rows, right.rows)
    whole = _blank(left.curve.x, len(rows))
    at = np.searchsorted(rows, right.rows)
    for values, part in zip(whole[1:], left.curve[1:], strict=True):
        values[np.searchsorted(rows, left.rows)] = part
    pooled = pool_curves(Curve(whole.x, *(values[at] for values in whole[1:])), right.curve)
    for values, part in zip(whole[1:], pooled[1:], strict=True):
        values[at] = part
    return SomeCurves(rows, whole)
