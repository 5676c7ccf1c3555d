"""The packs in a results folder, a file each: the finished ones, and the checkpoints of those under way."""

import hashlib
import json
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


class PackStore:
    """Each pack has the label of the protocol that it was trained under, and is not read under any other.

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
        self.folder, self.changed = folder, changed
        self.protocol = protocol or (folder.read_protocol() if folder.protocol.exists() else {})
        self.labels = _labels_of(self.protocol)
        self.damaged: list[Path] = []
        self.packs, self.checkpoints = self._open(folder.packs), self._open(folder.checkpoints)

    def _open(self, place: Path) -> dict[Path, PackFile]:
        found = {}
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
        return found

    def for_retraining(self) -> "PackStore":
        """Returns a store for agents of the same protocol that are to be kept apart."""
        return PackStore(Folder(self.folder.retraining), self.changed, self.protocol)

    def _file_for(self, place: Path, pack: Pack, device: str) -> PackFile:
        agents = pack.environment, pack.phase, pack.seeds, pack.settings.ids
        return PackFile.new(place, *agents, device, NETWORK_VERSION, self.labels.get(pack.environment, ""))

    def add(self, pack: Pack, result: Training) -> None:
        stored = self._file_for(self.folder.packs, pack, result.device)
        stored.write(result.agents, result.curves, result.overflows, result.q)
        self.packs[stored.path] = stored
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
        """The checkpoints that hold only wanted agents, each as a pack with its state."""
        for saved in list(self.checkpoints.values()):
            if _is_alike(saved, wanted) and saved.seeds[-1] in wanted.seeds:
                order = np.argsort(wanted.settings.ids)
                if np.isin(saved.ids, wanted.settings.ids).all():
                    settings = wanted.settings[order[np.searchsorted(wanted.settings.ids[order], saved.ids)]]
                    pack = replace(wanted, settings=settings, seeds=saved.seeds)
                    if any(self._cover(pack)):
                        self.remove_checkpoint(saved.path)  # the driver was killed just as it finished
                    else:
                        yield saved, replace(pack, state=saved.state())

    def _cover(self, wanted: Pack, also: Sequence[PackFile] = ()) -> Iterator[tuple[PackFile, Array, Array]]:
        """Stored packs that hold wanted agents, none twice, in order of seeds: the rows there, and in `wanted`.

        Curves are stored for a whole range of seeds, so a range serves only where all of it is wanted.
        """
        order = np.argsort(wanted.settings.ids)
        ids, reached = wanted.settings.ids[order], np.zeros(len(order), np.int64)
        for stored in sorted([*self.packs.values(), *also], key=lambda each: (each.seeds.start, -each.seeds.stop)):
            if _is_alike(stored, wanted) and stored.seeds[-1] in wanted.seeds:
                found = np.minimum(np.searchsorted(ids, stored.ids), len(ids) - 1)
                serves = (ids[found] == stored.ids) & (reached[found] <= stored.seeds.start)
                if stored.network_version != NETWORK_VERSION:  # left by a sweep that wrote no results
                    serves &= ~wanted.settings.columns.is_network[order[found]]
                there = np.flatnonzero(serves)
                if len(there):
                    reached[found[there]] = stored.seeds.stop
                    yield stored, there, order[found[there]]

    def missing(self, wanted: Pack, under_way: Sequence[PackFile] = ()) -> list[Pack]:
        reached = np.zeros(len(wanted.settings), np.int64)
        gaps: dict[range, list[Array]] = {}

        def note_gaps(rows: Array, stop: int) -> None:
            for start in np.unique(reached[rows]).tolist():
                for block in seed_blocks(range(start, stop), wanted.seeds) if start < stop else ():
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
        """Columns shaped [setting, seed]. Nothing may be missing."""
        columns: dict[str, Array] = {}
        for stored, there, rows in self._cover(wanted):
            for name, values in stored.agents(names).items():
                if name not in columns:
                    columns[name] = np.empty((len(wanted.settings), len(wanted.seeds)), values.dtype)
                columns[name][rows, stored.seeds.start : stored.seeds.stop] = values[there]
        return columns

    def finished(self, wanted: Pack, name: str) -> Iterator[tuple[Settings, Array]]:
        """For each stored pack, its wanted settings and their column [setting, seed]. Others may be missing."""
        for stored, there, rows in self._cover(wanted):
            yield wanted.settings[rows], stored.agents([name])[name][there]

    def q_tables(self, wanted: Pack, seeds: int) -> Array | None:
        """Of one setting's first seeds, [seed, state, action]. None where its packs did not keep so many."""
        parts: list[Array] = []
        for stored, [there], _ in self._cover(wanted):
            if stored.seeds.start == sum(map(len, parts)) < seeds and (q := stored.q_tables()) is not None:
                parts.append(q[there])
        return np.concatenate(parts)[:seeds] if sum(map(len, parts)) >= seeds else None

    def curve(self, wanted: Pack, name: str) -> Curve:
        """Nothing may be missing."""
        return _pooled(list(self._cover(wanted)), wanted.seeds, name).curve

    def overflows(self, wanted: Pack) -> set[str]:
        return {line for stored, _, _ in self._cover(wanted) for line in stored.overflows()}

    def on_gpu(self, wanted: Pack) -> Array:
        """[setting, seed]."""
        found = np.zeros((len(wanted.settings), len(wanted.seeds)), bool)
        for stored, _, rows in self._cover(wanted):
            found[rows, stored.seeds.start : stored.seeds.stop] = stored.device == "cuda"
        return found


def _labels_of(protocol: Mapping[str, Any]) -> dict[int, str]:
    """Returns, for each environment, a hash of all that the protocol says of it but its name."""
    labels = {}
    for index, environment in enumerate(protocol.get("environments", ())):
        deciding = {key: value for key, value in environment.items() if key != "name"}
        text = json.dumps([protocol["core_version"], deciding], sort_keys=True)
        labels[index] = hashlib.sha256(text.encode()).hexdigest()[:16]
    return labels


def _is_alike(stored: PackFile, other: Pack | PackFile) -> bool:
    return (stored.environment, stored.phase) == (other.environment, other.phase)


class SomeCurves(NamedTuple):
    rows: Array  # of the wanted settings, in order
    curve: Curve


def _pooled(cover: list[tuple[PackFile, Array, Array]], seeds: range, name: str) -> SomeCurves:
    """Over the packs that begin among these seeds, in the order in which one pack would have pooled them."""
    if len({stored.seeds.start for stored, _, _ in cover}) == 1:  # so they hold different settings
        rows = np.sort(np.concatenate([rows for _, _, rows in cover]))
        whole = None
        for stored, there, its_rows in cover:
            fields = stored.curve(name)
            whole = whole or _blank(fields["x"], len(rows))
            for field in Curve._fields[1:]:
                getattr(whole, field)[np.searchsorted(rows, its_rows)] = fields[field][there]
        assert whole
        return SomeCurves(rows, whole)
    halves = [(half, [each for each in cover if each[0].seeds.start in half]) for half in seed_halves(seeds)]
    parts = [_pooled(packs, half, name) for half, packs in halves if packs]
    return _joined(*parts) if len(parts) == 2 else parts[0]


def _blank(x: Array, settings: int) -> Curve:
    """Over no seeds."""
    return Curve(x, *(np.zeros((settings, len(x)), kind) for kind in (np.int32, np.float32, np.float32)))


def _joined(left: SomeCurves, right: SomeCurves) -> SomeCurves:
    rows = np.union1d(left.rows, right.rows)
    whole, at = _blank(left.curve.x, len(rows)), np.searchsorted(rows, right.rows)
    for values, part in zip(whole[1:], left.curve[1:], strict=True):
        values[np.searchsorted(rows, left.rows)] = part
    pooled = pool_curves(Curve(whole.x, *(values[at] for values in whole[1:])), right.curve)
    for values, part in zip(whole[1:], pooled[1:], strict=True):
        values[at] = part
    return SomeCurves(rows, whole)
