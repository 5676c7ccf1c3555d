"""The task for each kind of environment and learner."""

from gpu_core.backends.job import Task
from gpu_core.environments.loading import Environment
from gpu_core.environments.tables.table import Table
from gpu_core.errors import InputError
from gpu_core.parameters import PARAMETERS, Columns
from gpu_core.protocol import Protocol
from gpu_core.validation import Array


def make_task(env: Environment, protocol: Protocol, columns: Columns, streams: Array) -> Task:
    is_table = isinstance(env, Table)
    for name in ("bins", "tilings") if is_table else ():
        if (columns[name] != PARAMETERS[name].default).any():
            raise InputError(f"{name} is given, but env {env.name} is a table, which has a row for each state.")
    return _kind(is_table, columns.algorithm.is_network)(env, protocol, columns, streams)


def _kind(is_table: bool, is_network: bool) -> type[Task]:
    """Each is imported only when it is needed, since most sweeps are of tables and start sooner without the rest."""
    if is_network:
        from gpu_core.backends.networks.tasks import SimulatorNetworkTask, TableNetworkTask

        return TableNetworkTask if is_table else SimulatorNetworkTask
    if is_table:
        return Task
    from gpu_core.backends.simulator_task import SimulatorTask

    return SimulatorTask
