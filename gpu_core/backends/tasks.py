"""The task for each kind of environment."""

from gpu_core.backends.job import Task
from gpu_core.environments.loading import Environment
from gpu_core.environments.tables.table import Table
from gpu_core.errors import InputError
from gpu_core.parameters import PARAMETERS, Columns
from gpu_core.protocol import Protocol
from gpu_core.validation import Array


def make_task(env: Environment, protocol: Protocol, columns: Columns, streams: Array) -> Task:
    if not isinstance(env, Table):
        from gpu_core.backends.simulator_task import SimulatorTask

        return SimulatorTask(env, protocol, columns, streams)
    for name in ("bins", "tilings"):
        if (columns[name] != PARAMETERS[name].default).any():
            raise InputError(f"{name} is given, but env {env.name} is a table, which has a row for each state.")
    return Task(env, protocol, columns, streams)
