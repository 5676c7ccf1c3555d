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


def read_transitions(path: Path) -> dict[str, Array]:
    """Return a stored table's arrays, which are as `gpu_core.Table` has them."""
    names = ("offsets", "probability", "next_state", "reward", "terminated", "start", "hidden")
    with np.load(path) as file:
        return {name: file[name] for name in names}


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


class Learning(NamedTuple):
    """One agent at each point of its greedy curve."""

    positions: Array  # the steps or episodes so far
    scores: Array
    values: Array  # [point, state]. NaN where the agent never stands
    actions: Array  # [point, state]: the greedy one, or -1 where all tie

    @classmethod
    def read(cls, path: Path) -> "Learning":
        with np.load(path) as file:
            return cls(*(file[name] for name in cls._fields))

    def write(self, path: Path) -> None:
        with replacing(path) as file:
            np.savez(file, **self._asdict())
