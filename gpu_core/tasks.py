"""The task for each kind of environment and learner."""

from gpu_core.agents.task import Task
from gpu_core.backends.batches import refuse_blurred_rewards
from gpu_core.environments.games.game import Game
from gpu_core.environments.kinds import Environment, kind_of
from gpu_core.environments.simulators.simulator import Simulator
from gpu_core.environments.tables.table import Table
from gpu_core.errors import InputError
from gpu_core.parameters import PARAMETERS, Columns
from gpu_core.protocol import Protocol
from gpu_core.validation import Array


def make_task(env: Environment, protocol: Protocol, columns: Columns, streams: Array) -> Task:
    _refuse_parameters(env, columns)
    task = _kind(env, columns.algorithm.is_network)(env, protocol, columns, streams)
    if isinstance(env, Table) and task.is_batched:
        refuse_blurred_rewards(task)
    return task


def _refuse_parameters(env: Environment, columns: Columns) -> None:
    """Those that are for another kind of environment."""
    for name in () if isinstance(env, Simulator) else ("bins", "tilings"):
        if (columns[name] != PARAMETERS[name].default).any():
            raise InputError(f"{name} is given, but env {env.name} is {kind_of(env)}, which has a row for each state.")
    for name, each in () if isinstance(env, Game) else columns.declared.items():
        if each.player or (name in ("q_start", "stable_steps") and (columns[name] != each.default).any()):
            raise InputError(f"{name} is given, but it is for games, and env {env.name} is {kind_of(env)}.")


def _kind(env: Environment, is_network: bool) -> type[Task]:
    """Each is imported only when it is needed, since most sweeps are of tables and start sooner without the rest."""
    if isinstance(env, Game):
        from gpu_core.environments.games.parts.task import GameTask

        return GameTask
    is_table = isinstance(env, Table)
    if is_network:
        from gpu_core.agents.values.network.tasks import SimulatorNetworkTask, TableNetworkTask

        return TableNetworkTask if is_table else SimulatorNetworkTask
    if is_table:
        return Task
    from gpu_core.environments.simulators.parts.task import SimulatorTask

    return SimulatorTask
