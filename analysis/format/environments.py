"""What a folder keeps of each environment: the environment itself, and its winner's Q-tables."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from analysis.arrays import Array
from analysis.files import replacing


class StoredEnvironment(NamedTuple):
    grid: list[str] | None
    action_names: list[str] | None
    optimal_values: Array
    optimal_policy: Array  # -1 where the agent never stands


def read_environment(path: Path) -> StoredEnvironment:
    with np.load(path) as file:
        header = json.loads(file["header"].tobytes())
        return StoredEnvironment(header["grid"], header["action_names"], file["optimal_values"], file["optimal_policy"])


def read_header(path: Path) -> dict[str, Any]:
    """Return what a stored environment says of itself, such as its `name` and its `action_names`."""
    with np.load(path) as file:
        return json.loads(file["header"].tobytes())


class WinnerTables(NamedTuple):
    key: str  # the setting, the phase and the count of seeds
    q: Array  # [seed, state, action]
    # For a figure over observations: `x`, `y`, `chosen` and `values`, a map; or `observations`, `actions` and
    # `rewards`, an episode.
    # For a study of play: `in_equilibrium` and `resists_deviation`, for each seed, and `deviation`, [period, player].
    picture: Mapping[str, Array] = {}

    @staticmethod
    def key_of(setting: str, phase: str, seeds: int) -> str:
        return f"{setting} {phase} {seeds}"

    @classmethod
    def read(cls, source: Path | IO[bytes]) -> "WinnerTables":
        with np.load(source) as file:
            return cls(str(file["key"]), file["q"], {name: file[name] for name in file if name not in ("key", "q")})

    def write(self, path: Path) -> None:
        with replacing(path) as file:
            arrays: dict[str, Any] = {"key": self.key, "q": self.q, **self.picture}
            np.savez(file, **arrays)
