"""The files of packs, which hold trained agents.

A finished pack is store/packs/ENVIRONMENT-PHASE-FIRST_SEED-STOP_SEED-HASH.npz. One that is under way has such a name in
store/checkpoints.
"""

import hashlib
import re
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from analysis.arrays import Array
from analysis.files import replacing
from analysis.format.environments import read_header
from analysis.format.folder import Folder
from analysis.format.tables import CURVE_FIELDS

PLAYERS_PROFIT_GAIN = re.compile(r"profit_gain_(?P<player>\d)")


@dataclass(frozen=True)
class PackFile:
    """One pack's file. Agents' columns are [setting, seed]. Curves are [setting, point], over all its seeds."""

    path: Path
    environment: int
    phase: str
    seeds: range
    ids: Array
    device: str
    network_version: int
    protocol: str  # a hash of the one that it was trained under; empty in a pack of an earlier release

    @classmethod
    def new(
        cls,
        place: Path,
        environment: int,
        phase: str,
        seeds: range,
        ids: Array,
        device: str,
        network_version: int,
        protocol: str,
    ) -> "PackFile":
        digest = hashlib.sha256(protocol.encode() + ids.tobytes()).hexdigest()[:16]
        path = place / f"{environment}-{phase}-{seeds.start}-{seeds.stop}-{digest}.npz"
        return cls(path, environment, phase, seeds, ids, device, network_version, protocol)

    @classmethod
    def open(cls, path: Path) -> "PackFile":
        """Read what a pack's file says of itself. Raises one of DAMAGE where the file is damaged."""
        environment, phase, start, stop, _ = path.stem.split("-")
        with zipfile.ZipFile(path) as archive:
            if archive.testzip():
                raise zipfile.BadZipFile(path)
        with np.load(path) as file:
            return cls(
                path=path,
                environment=int(environment),
                phase=phase,
                seeds=range(int(start), int(stop)),
                ids=file["ids"],
                device=str(file["device"]),
                network_version=int(file.get("network_version", 1)),
                protocol=str(file.get("protocol", "")),
            )

    def write(
        self, agents: Mapping[str, Array], curves: Mapping[str, Any], overflows: Sequence[str], q: Array | None
    ) -> None:
        """Write a finished pack. `q` is [setting, seed, state, action], for the first few seeds."""
        arrays: dict[str, Any] = {
            f"{name}.{field}": getattr(curves[name], field) for name in curves for field in CURVE_FIELDS
        }
        arrays |= agents
        if overflows:
            arrays["overflows"] = np.array(overflows)
        if q is not None:
            arrays["q"] = q
        self.write_arrays(arrays)

    def write_arrays(self, arrays: Mapping[str, Any]) -> None:
        with replacing(self.path) as file:
            np.savez(
                file,
                ids=self.ids,
                device=self.device,
                network_version=self.network_version,
                protocol=self.protocol,
                **arrays,
            )

    def state(self) -> dict[str, Array]:
        """Return a checkpoint's state. Only the version of qsweep that wrote it can go on from it."""
        with np.load(self.path) as file:
            return {name: file[name] for name in file if name not in ("ids", "device", "network_version", "protocol")}

    def q_tables(self) -> Array | None:
        with np.load(self.path) as file:
            return file.get("q")

    def agents(self, names: Sequence[str]) -> dict[str, Array]:
        """Return these columns. A metric that the pack lacks is NaN, unless it follows from those that it has."""
        with np.load(self.path) as file:
            return {name: file[name] if name in file else self._lacking(name, file) for name in names}

    def _lacking(self, name: str, file: Mapping[str, Array]) -> Array:
        """Return a metric that was not measured when the pack was written."""
        undefined = np.full((len(self.ids), len(self.seeds)), np.nan, np.float32)
        gain = PLAYERS_PROFIT_GAIN.fullmatch(name)
        if gain is None or f"long_run_reward_{gain['player']}" not in file:
            return undefined
        # Left undefined, it would rank the older agents last. Their game's players all share its benchmarks.
        benchmarks = read_header(Folder(self.path.parents[2]).environment(self.environment))["benchmarks"]
        if benchmarks is None:
            return undefined
        competitive, cooperative = benchmarks
        rewards = file[f"long_run_reward_{gain['player']}"].astype(np.float64)
        return ((rewards - competitive) / (cooperative - competitive)).astype(np.float32)

    def overflows(self) -> list[str]:
        """Return the lines of a user's learner at which its agents diverged."""
        with np.load(self.path) as file:
            return file["overflows"].tolist() if "overflows" in file else []

    def curve(self, name: str) -> dict[str, Array]:
        """Return a curve's fields. One that only another learner logs has the online curve's points, and no values."""
        with np.load(self.path) as file:
            if f"{name}.x" in file:
                return {field: file[f"{name}.{field}"] for field in CURVE_FIELDS}
            undefined = np.full_like(file["online.mean"], np.nan)
            return {"x": file["online.x"], "mean": undefined, "std": undefined, "count": 0 * file["online.count"]}


def pack_paths(place: Path) -> list[Path]:
    return sorted(place.glob("*.npz"))
