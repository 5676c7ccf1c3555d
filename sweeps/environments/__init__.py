"""A sweep's environments. Whatever differs between a table, a simulator and a game is behind `Environment`."""

from gpu_core import Game, Simulator, Table
from gpu_core.engine import Protocol
from sweeps.environments.base import Environment
from sweeps.environments.games import GameEnvironment
from sweeps.environments.simulators import SimulatorEnvironment
from sweeps.environments.tables import TableEnvironment

__all__ = ["Environment", "environment_of"]


KINDS: dict[type, type[Environment]] = {Table: TableEnvironment, Simulator: SimulatorEnvironment, Game: GameEnvironment}


def environment_of(loaded: Table | Simulator | Game, protocol: Protocol) -> Environment:
    return KINDS[type(loaded)](loaded, protocol)
