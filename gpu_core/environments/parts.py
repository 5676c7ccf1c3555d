"""The one place that picks an environment's part, and so makes a task."""

from importlib import import_module
from typing import Any

from gpu_core.agents.environment import EnvironmentPart
from gpu_core.agents.task import Task
from gpu_core.environments.games.game import Game
from gpu_core.environments.games.metrics import game_metrics
from gpu_core.environments.loading import Environment
from gpu_core.environments.simulators.simulator import Simulator
from gpu_core.environments.tables.table import Table
from gpu_core.metrics import TARGET_METRICS, TRAINING_METRICS, Metric
from gpu_core.parameters import Columns
from gpu_core.protocol import Protocol
from gpu_core.validation import Array

# Each is imported only when it is needed, since most sweeps are of tables and start sooner without the rest.
PARTS = {
    Table: ("tables.parts.part", "TablePart"),
    Simulator: ("simulators.parts.part", "SimulatorPart"),
    Game: ("games.parts.part", "GamePart"),
}
# Every name that a sweep may rank by, in some environment.
METRICS = {metric.name: metric for metric in (*TRAINING_METRICS, *TARGET_METRICS, *game_metrics())}


def _part_class(env: Any) -> type[EnvironmentPart]:
    module, name = PARTS[type(env)]
    return getattr(import_module(f"gpu_core.environments.{module}"), name)


def make_task(env: Environment, protocol: Protocol, columns: Columns, streams: Array) -> Task:
    """Make the task for settings that share one program, and refuse any that the environment cannot take."""
    task = Task(env, protocol, columns, streams, _part_class(env))
    task.given_environment.check()
    return task


def metrics_of(env: Environment, protocol: Protocol) -> list[Metric]:
    """Return what is measured of each agent."""
    metrics = list(TRAINING_METRICS)
    if protocol.target is not None:
        metrics += TARGET_METRICS
    return metrics + _part_class(env).metrics(env)
