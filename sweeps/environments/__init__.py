"""A sweep's environments. Whatever differs between a table and a simulator is behind `Environment`."""

from gpu_core import Simulator, Table
from gpu_core.engine import Protocol
from sweeps.environments.base import Environment
from sweeps.environments.simulators import SimulatorEnvironment
from sweeps.environments.tables import TableEnvironment

__all__ = ["Environment", "environment_of"]


def environment_of(loaded: Table | Simulator, protocol: Protocol) -> Environment:
    return TableEnvironment(loaded, protocol) if isinstance(loaded, Table) else SimulatorEnvironment(loaded, protocol)
