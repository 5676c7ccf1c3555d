"""The finished packs in a results folder, a file each."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from analysis.format import DAMAGE, Folder, PackFile, pack_paths
from gpu_core import Curve, Training
from gpu_core.engine import pool_curves
from gpu_core.validation import Array
from sweeps.execution.packing import Pack
from sweeps.search.settings import Settings


class PackStore:
    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        self.packs: dict[Path, PackFile] = {}
        self.damaged: list[Path] = []
        for path in pack_paths(folder):
            try:
                self.packs[path] = PackFile.open(path)
            except DAMAGE:
                self.damaged.append(path)

    def add(self, pack: Pack, result: Training) -> None:
        stored = PackFile.new(self.folder, pack.environment, pack.phase, pack.seeds, pack.settings.ids, result.device)
        stored.write(result.agents, result.curves, result.overflows)
        self.packs[stored.path] = stored

    def _cover(self, wanted: Pack) -> Iterator[tuple[PackFile, Array, Array]]:
        """Stored packs that hold wanted agents, none twice, in order of seeds: the rows there, and in `wanted`.

        Curves are stored for a whole range of seeds, so a range serves only where all of it is wanted.
        """
        order = np.argsort(wanted.settings.ids)
        ids, reached = wanted.settings.ids[order], np.zeros(len(order), np.int64)
        for stored in sorted(self.packs.values(), key=lambda each: (each.seeds.start, -each.seeds.stop)):
            is_alike = (stored.environment, stored.phase) == (wanted.environment, wanted.phase)
            if is_alike and stored.seeds[-1] in wanted.seeds:
                found = np.minimum(np.searchsorted(ids, stored.ids), len(ids) - 1)
                there = np.flatnonzero((ids[found] == stored.ids) & (reached[found] <= stored.seeds.start))
                if len(there):
                    reached[found[there]] = stored.seeds.stop
                    yield stored, there, order[found[there]]

    def missing(self, wanted: Pack) -> list[Pack]:
        reached = np.zeros(len(wanted.settings), np.int64)
        gaps: dict[range, list[Array]] = {}

        def note_gaps(rows: Array, stop: int) -> None:
            for start in np.unique(reached[rows]).tolist():
                if start < stop:
                    gaps.setdefault(range(start, stop), []).append(rows[reached[rows] == start])

        for stored, _, rows in self._cover(wanted):
            note_gaps(rows, stored.seeds.start)
            reached[rows] = stored.seeds.stop
        note_gaps(np.arange(len(reached)), wanted.seeds.stop)
        return [
            Pack(wanted.environment, wanted.phase, wanted.settings[np.sort(np.concatenate(rows))], seeds)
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

    def curve(self, wanted: Pack, name: str) -> Curve:
        whole = None
        for stored, there, rows in self._cover(wanted):
            fields = stored.curve(name)
            part = Curve(fields.pop("x"), **{field: values[there] for field, values in fields.items()})
            whole = whole or Curve(part.x, *(np.empty((len(wanted.settings), len(part.x)), a.dtype) for a in part[1:]))
            if stored.seeds.start > 0:
                part = pool_curves(Curve(part.x, *(values[rows] for values in whole[1:])), part)
            for values, new in zip(whole[1:], part[1:], strict=True):
                values[rows] = new
        assert whole
        return whole

    def overflows(self, wanted: Pack) -> set[str]:
        return {line for stored, _, _ in self._cover(wanted) for line in stored.overflows()}

    def on_gpu(self, wanted: Pack) -> Array:
        """[setting, seed]."""
        found = np.zeros((len(wanted.settings), len(wanted.seeds)), bool)
        for stored, _, rows in self._cover(wanted):
            found[rows, stored.seeds.start : stored.seeds.stop] = stored.device == "cuda"
        return found
