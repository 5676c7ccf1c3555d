"""Making a task in any kind of environment, and saying what will be measured there."""

from gpu_core.agents.task import Task
from gpu_core.environments.games.metrics import game_metrics
from gpu_core.environments.kinds import Environment, traits_of
from gpu_core.errors import InputError
from gpu_core.metrics import TARGET_METRICS, TRAINING_METRICS, Metric
from gpu_core.parameters import Columns
from gpu_core.protocol import Protocol
from gpu_core.validation import Array

# Every name that a sweep may rank by, in some environment.
METRICS = {metric.name: metric for metric in (*TRAINING_METRICS, *TARGET_METRICS, *game_metrics())}


def _refuse_names_of_metrics(env: Environment, columns: Columns) -> None:
    own = [metric.name for metric in traits_of(env).part.metrics(env)]
    for algorithm in columns.declared.users:
        for name in algorithm.parameters:
            if name in METRICS or name in own:
                raise InputError(
                    f"algorithm {algorithm.name} declares {name}, which is a name that qsweep uses. Rename it."
                )


def _refuse_points_within_a_step(protocol: Protocol, columns: Columns) -> None:
    """Refuse a target where a point of the greedy curve would be scored only after the next one's steps."""
    copies = int(columns["num_envs"][0])
    spacing = protocol.budget // protocol.eval_points
    if protocol.target is not None and copies > spacing:
        raise InputError(
            f"num_envs is {copies:,}, but scores are only {spacing:,} steps apart, so steps_to_target would count "
            "too few steps. Lower num_envs or eval_points, raise steps, or leave target out."
        )


def make_task(env: Environment, protocol: Protocol, columns: Columns, streams: Array) -> Task:
    """Make the task for settings that share one program, and refuse any that the environment cannot take."""
    _refuse_names_of_metrics(env, columns)
    _refuse_points_within_a_step(protocol, columns)
    task = Task(env, protocol, columns, streams, traits_of(env).part)
    task.given_environment.check()
    return task


def metrics_of(env: Environment, protocol: Protocol) -> list[Metric]:
    """Return what is measured of each agent."""
    metrics = list(TRAINING_METRICS)
    if protocol.target is not None:
        metrics += TARGET_METRICS
    return metrics + traits_of(env).part.metrics(env)
