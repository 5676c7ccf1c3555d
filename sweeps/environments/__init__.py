"""A sweep's environments. Whatever differs between a table, a simulator and a game is behind `Environment`."""

from gpu_core import Game, Simulator, Table
from gpu_core.engine import Protocol
from sweeps.environments.base import Environment
from sweeps.environments.games import GameEnvironment
from sweeps.environments.simulators import SimulatorEnvironment
from sweeps.environments.tables import TableEnvironment

__all__ = ["Environment", "environment_of"]


KINDS: dict[type, type[Environment]] = {Table: TableEnvironment, Simulator: SimulatorEnvironment, Game: GameEnvironment}


def environment_of(loaded: Table | Simulator | Game, protocol: Protocol, has_own_horizon: bool = True) -> Environment:
    """`has_own_horizon` is false where the protocol's horizon is only the default, which may prove too short."""
    return KINDS[type(loaded)](loaded, protocol, has_own_horizon=has_own_horizon)
