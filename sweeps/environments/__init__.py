"""A sweep's environments. Whatever differs between a table, a simulator and a game is behind `Environment`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from analysis.format import read_header
from gpu_core import Game, Simulator, Table
from gpu_core.engine import Protocol
from gpu_core.parameters import Declarations
from sweeps.environments.base import Environment, Loaded
from sweeps.environments.games import GameEnvironment
from sweeps.environments.simulators import SimulatorEnvironment
from sweeps.environments.tables import TableEnvironment

__all__ = ["Environment", "Loaded", "digest_covers_kwargs", "environment_of", "restore"]

BY_TYPE: dict[type, type[Environment[Any]]] = {
    Table: TableEnvironment,
    Simulator: SimulatorEnvironment,
    Game: GameEnvironment,
}
# The kinds that a results folder holds whole. Any other is known only by its code.
READERS: dict[str, Callable[[Any], Loaded]] = {"table": Table.read, "game": Game.read}


def environment_of(
    loaded: Loaded, protocol: Protocol, declared: Declarations, has_own_horizon: bool = True
) -> Environment:
    """Return it as part of a sweep. `has_own_horizon` is false where the protocol's is only the default."""
    rules = {name: algorithm.network for name, algorithm in declared.algorithms.items() if algorithm.network}
    return BY_TYPE[type(loaded)](loaded, protocol, has_own_horizon=has_own_horizon, network_rules=rules)


def digest_covers_kwargs(loaded: Loaded) -> bool:
    """Say whether its digest may depend on the text of the arguments that it was built with."""
    return BY_TYPE[type(loaded)].digest_covers_kwargs


def restore(path: Path, from_code: Callable[[], Loaded]) -> Loaded:
    """Read an environment that a results folder has stored, or call `from_code` if the file only describes it."""
    read = READERS.get(read_header(path).get("kind", "table"))
    if read is None:
        return from_code()
    with path.open("rb") as file:
        return read(file)
