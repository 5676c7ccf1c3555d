"""`train`: every setting on every seed, in as many pieces as memory needs."""

import warnings
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from gpu_core.backends.devices import Device, device_request, open_device
from gpu_core.environments.kinds import Environment
from gpu_core.environments.loading import load_with_warnings
from gpu_core.environments.protocols import resolve_protocol
from gpu_core.inputs import Tasks, check_learners, check_parameters, check_seeds
from gpu_core.parameters import Columns, select
from gpu_core.pieces import train_in_pieces
from gpu_core.protocol import RANDOM_SEED, Protocol
from gpu_core.rescoring.cut_flags import without_cut_flags
from gpu_core.rescoring.horizons import is_open_ended, may_lengthen, protocol_with_horizon
from gpu_core.rescoring.lengthening import horizon_for_training, lengthening_notice, still_cut_notice
from gpu_core.rescoring.statistics import with_statistics_apart
from gpu_core.task_run import TaskRun
from gpu_core.training_result import Training, join_settings
from gpu_core.validation import Array


def train(
    env: Any,
    parameters: Mapping[str, Any] | None = None,
    *,
    seeds: int | range = 32,
    steps: int | None = None,
    episodes: int | None = None,
    device: str = "auto",
    phase: str = "search",
    random_seed: int = 0,
    curve_points: int = 50,
    eval_points: int = 10,
    eval_gamma: float | None = None,
    eval_horizon: int | None = None,
    target: float | None = None,
    q_tables: bool = False,
    eval_episodes: int | None = None,
) -> Training:
    """Train every setting on every seed, with no files, Ray or MLflow.

    Args:
        env: Anything that `load_environment` takes.
        parameters: One value, or a list of values, for each hyperparameter. The lists are zipped, so row i is setting
            i; a sweep would cross them.
        seeds: A count, or a range of seeds.
        steps: Each agent's budget in steps.
        episodes: Or its budget in episodes. Give exactly one of the two.
        device: "auto", "cuda" or "cpu".
        phase: "search", "confirm" or "final". Each has random streams of its own.
        random_seed: The key of every random stream.
        curve_points: Points on the online and length curves.
        eval_points: Points on the greedy curve.
        eval_gamma: The discount of the score. By default the environment's.
        eval_horizon: The steps that the score covers. By default the time limit. With neither that nor a discount it
            is at least 1,000, and where that cuts episodes which would end, training starts once more with more.
        target: A greedy return, which adds the metrics `reached_target` and `steps_to_target`.
        q_tables: Whether to return the Q-tables too.
        eval_episodes: Greedy episodes at each scoring. By default 20 in a simulator, and a table is scored exactly.

    Returns:
        A `Training`, whose metrics are arrays shaped [setting, seed].

    Example:
        >>> train("FrozenLake-v1", {"alpha": [0.1, 0.5], "gamma": [0.9, 1]}, seeds=8, steps=1000).greedy_return.shape
        (2, 8)
    """
    loaded = load_with_warnings(env, RANDOM_SEED.check("random_seed", random_seed))
    options: dict[str, Any] = {
        "steps": steps,
        "episodes": episodes,
        "random_seed": random_seed,
        "curve_points": curve_points,
        "eval_points": eval_points,
        "eval_gamma": eval_gamma,
        "eval_horizon": eval_horizon,
        "target": target,
        "eval_episodes": eval_episodes,
    }
    protocol = resolve_protocol(loaded, **options)
    seeds = check_seeds(seeds)
    columns = check_parameters(parameters, loaded)
    opened = open_device(device_request(device, [loaded]))
    check_learners(loaded, protocol, columns)
    trained = train_settings(loaded, protocol, columns, phase, seeds, opened, q_tables)

    def tables_of(row: int, positions: Array) -> Array:
        """Return some of one setting's Q-tables. Agents whose tables were not kept are trained again."""
        if trained.q is not None:
            return trained.q[row, positions]
        [task] = Tasks.of(loaded, protocol, select(columns, np.array([row])), phase, seeds).each
        again = train_in_pieces(replace(task, streams=task.streams[positions]), opened, q_tables=True)
        assert again.q is not None
        return again.q[0]

    while may_lengthen(loaded, protocol, eval_horizon):
        horizon = horizon_for_training(loaded, protocol, columns, trained, tables_of)
        if horizon is None:
            break
        longer = protocol_with_horizon(loaded, options, horizon)
        warnings.warn(lengthening_notice(loaded, protocol.eval_horizon, horizon), stacklevel=2)
        protocol = longer
        trained = train_settings(loaded, protocol, columns, phase, seeds, opened, q_tables)
    if is_open_ended(loaded, protocol, eval_horizon):
        notice = still_cut_notice(loaded, protocol, trained)
        if notice:
            warnings.warn(notice, stacklevel=2)
    for overflow in trained.overflows:
        warnings.warn(overflow, stacklevel=2)
    return with_statistics_apart(without_cut_flags(trained), loaded)


def train_settings(
    env: Environment,
    protocol: Protocol,
    columns: Columns,
    phase: str,
    seeds: range,
    device: Device,
    q_tables: bool = False,
) -> Training:
    """Train as `train` does, from inputs that have been checked, and with the protocol's horizon as it is."""
    tasks = Tasks.of(env, protocol, columns, phase, seeds)
    if q_tables:
        tasks.check_one_shape()
    return join_settings([train_in_pieces(task, device, q_tables) for task in tasks.each], tasks.positions)


def train_point_by_point(
    env: Environment, protocol: Protocol, columns: Columns, phase: str, seed: int, points: Iterable[int], device: Device
) -> Iterator[Training]:
    """Train one agent of one setting, and yield it as it stands at these points of its greedy curve."""
    [task] = Tasks.of(env, protocol, columns, phase, range(seed, seed + 1)).each
    run = TaskRun(task, device)
    for point in points:
        for _ in run.slices(point + 1):
            pass
        yield run.result(tables=1)
