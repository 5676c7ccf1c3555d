"""The finished packs in a results folder, a file each."""

import hashlib
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from analysis.results import STORE
from gpu_core import Curve, Training
from gpu_core.metrics import CURVES
from gpu_core.training_result import pool_curves
from gpu_core.validation import Array
from sweeps.execution.packing import Pack
from sweeps.paths import replacing


@dataclass(frozen=True)
class Stored:
    path: Path
    environment: int
    phase: str
    seeds: range
    ids: Array
    device: str


class PackStore:
    def __init__(self, folder: Path) -> None:
        self.folder = folder / STORE / "packs"
        self.folder.mkdir(parents=True, exist_ok=True)
        self.packs: dict[Path, Stored] = {}
        self.damaged: list[Path] = []
        for path in sorted(self.folder.glob("*.npz")):
            try:
                self.packs[path] = _read_header(path)
            except (zipfile.BadZipFile, ValueError, KeyError, EOFError, NotImplementedError):
                self.damaged.append(path)

    def add(self, pack: Pack, result: Training) -> None:
        digest = hashlib.sha256(pack.settings.ids.tobytes()).hexdigest()[:16]
        path = self.folder / f"{pack.environment}-{pack.phase}-{pack.seeds.start}-{pack.seeds.stop}-{digest}.npz"
        arrays: dict[str, Any] = {
            f"{name}.{field}": values for name in CURVES for field, values in result.curves[name]._asdict().items()
        }
        arrays |= result.agents
        with replacing(path) as file:
            np.savez(file, ids=pack.settings.ids, device=result.device, **arrays)
        self.packs[path] = Stored(path, pack.environment, pack.phase, pack.seeds, pack.settings.ids, result.device)

    def _cover(self, wanted: Pack) -> Iterator[tuple[Stored, Array, Array]]:
        """Stored packs that hold wanted agents, none twice, in order of seeds: the rows there, and in `wanted`.

        Curves are stored for a whole range of seeds, so a range serves only where all of it is wanted.
        """
        order = np.argsort(wanted.settings.ids)
        ids, reached = wanted.settings.ids[order], np.zeros(len(order), np.int64)
        for stored in sorted(self.packs.values(), key=lambda each: (each.seeds.start, -each.seeds.stop)):
            if (stored.environment, stored.phase) == (wanted.environment, wanted.phase) and stored.seeds[
                -1
            ] in wanted.seeds:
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
            with np.load(stored.path) as file:
                for name in names:
                    values = file[name]
                    if name not in columns:
                        columns[name] = np.empty((len(wanted.settings), len(wanted.seeds)), values.dtype)
                    columns[name][rows, stored.seeds.start : stored.seeds.stop] = values[there]
        return columns

    def curve(self, wanted: Pack, name: str) -> Curve:
        whole = None
        for stored, there, rows in self._cover(wanted):
            with np.load(stored.path) as file:
                part = Curve(file[f"{name}.x"], *(file[f"{name}.{field}"][there] for field in Curve._fields[1:]))
            whole = whole or Curve(part.x, *(np.empty((len(wanted.settings), len(part.x)), a.dtype) for a in part[1:]))
            if stored.seeds.start > 0:
                part = pool_curves(Curve(part.x, *(values[rows] for values in whole[1:])), part)
            for values, new in zip(whole[1:], part[1:], strict=True):
                values[rows] = new
        assert whole
        return whole

    def on_gpu(self, wanted: Pack) -> Array:
        """[setting, seed]."""
        found = np.zeros((len(wanted.settings), len(wanted.seeds)), bool)
        for stored, _, rows in self._cover(wanted):
            found[rows, stored.seeds.start : stored.seeds.stop] = stored.device == "cuda"
        return found


def _read_header(path: Path) -> Stored:
    environment, phase, start, stop, _ = path.stem.split("-")
    with zipfile.ZipFile(path) as archive:
        if archive.testzip():
            raise zipfile.BadZipFile(path)
    with np.load(path) as file:
        return Stored(path, int(environment), phase, range(int(start), int(stop)), file["ids"], str(file["device"]))
