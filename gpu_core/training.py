"""`train`, and the loop that drives either core."""

import time
import warnings
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from gpu_core.backends.batches import bytes_per_agent, shape_of
from gpu_core.backends.devices import Device, device_request, open_device
from gpu_core.backends.job import Task
from gpu_core.backends.population import Population
from gpu_core.backends.records import CHUNK
from gpu_core.backends.streams import stream_starts
from gpu_core.backends.tasks import make_task
from gpu_core.environments.loading import Environment, load_with_warnings
from gpu_core.errors import InputError
from gpu_core.metrics import CURVES, DIVERGED, MEASURES
from gpu_core.parameters import Columns, complete, count_settings, refuse_unused, select, variant_groups
from gpu_core.protocol import PHASES, RANDOM_SEED, SEEDS, Protocol
from gpu_core.training_result import Curve, Training, join_seeds, join_settings
from gpu_core.user_learners import UserLearners
from gpu_core.validation import Number

SLICE_SECONDS = 0.25  # desktop GPUs kill long kernels, and Ctrl-C and the progress bar need the gaps

Progress = Callable[[float], None]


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
        eval_horizon: The steps that the score covers. By default the time limit.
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
    protocol = Protocol.resolve(
        loaded,
        steps=steps,
        episodes=episodes,
        random_seed=random_seed,
        curve_points=curve_points,
        eval_points=eval_points,
        eval_gamma=eval_gamma,
        eval_horizon=eval_horizon,
        target=target,
        eval_episodes=eval_episodes,
    )
    seeds = seeds if isinstance(seeds, range) else range(SEEDS.check("seeds", seeds))
    SEEDS.check("the number of seeds", len(seeds))
    Number(0, 2**53, integer=True).column("a seed", [seeds[0], seeds[-1]])
    given, learners = {} if parameters is None else dict(parameters), UserLearners(Path())
    if "algorithm" in given:
        given["algorithm"] = learners.name(given["algorithm"])
    columns = complete(given, declared := learners.declarations("tilings" in given))
    refuse_unused(given, (name for name in given if declared[name].used(columns).any()), declared)
    core = open_device(device_request(device, [loaded]))
    trained = train_settings(loaded, protocol, columns, PHASES.check("phase", phase), seeds, core, q_tables)
    for problem in (*learners.caveats, *trained.overflows):
        warnings.warn(problem, stacklevel=2)
    return trained


def train_settings(
    env: Environment,
    protocol: Protocol,
    columns: Columns,
    phase: str,
    seeds: range,
    device: Device,
    q_tables: bool = False,
    progress: Progress = lambda agents: None,
) -> Training:
    """`train` for checked inputs. `progress` is told of each further piece of work, counted in agents."""
    streams = stream_starts(protocol.random_seed, phase, seeds)
    groups = variant_groups(columns)
    tasks = [
        make_task(env, protocol, select(columns, each) if len(groups) > 1 else columns, streams) for each in groups
    ]
    if q_tables and len({task.shape.rows for task in tasks if task.is_simulator}) > 1:
        raise InputError("q_tables needs one shape of table, and these settings differ in bins or tilings.")
    return join_settings([_train_in_pieces(task, device, q_tables, progress) for task in tasks], groups)


def _train_in_pieces(task: Task, device: Device, q_tables: bool, progress: Progress) -> Training:
    """Halve the task until it fits. Free memory is only a guess where another program shares the device."""
    if (needed := bytes_per_agent(task)) > (free := device.free_bytes()):
        raise MemoryError(f"one agent needs {needed / 1e9:.3g} GB, and {device.name} has {free / 1e9:.3g} GB free")
    # An agent that is stepped in Python has the process's generators and the user's modules to itself.
    if task.agent_count <= (1 if task.env.kind == "python" else device.capacity(task)):
        try:
            return _train_task(task, device, q_tables, progress)
        except MemoryError:
            if task.agent_count == 1:
                raise
    settings = count_settings(task.columns)
    if settings == 1:
        halves = (replace(task, streams=half) for half in np.array_split(task.streams, 2))
        return join_seeds(*(_train_in_pieces(half, device, q_tables, progress) for half in halves))
    positions = np.array_split(np.arange(settings), 2)
    halves = (replace(task, columns=select(task.columns, half)) for half in positions)
    return join_settings([_train_in_pieces(half, device, q_tables, progress) for half in halves], positions)


def _train_task(task: Task, device: Device, q_tables: bool, progress: Progress) -> Training:
    with task.env.prototype.running() if task.env.kind == "python" else nullcontext():
        population = device.start(task)
        _run_slices(population, task, progress)
    protocol, shape = task.protocol, (count_settings(task.columns), len(task.streams))
    metrics, counts, flags = population.measure()
    agents = dict(zip(MEASURES, metrics.reshape(-1, *shape), strict=True))
    first = agents.pop("first_reaching")
    if protocol.target is not None:
        # Point -1 is the budget's end.
        steps = protocol.curve_x("greedy")[np.nan_to_num(first).astype(np.int64)]
        agents |= {
            "reached_target": np.minimum(first + 1, 1),
            "steps_to_target": np.where(np.isnan(first), np.nan, steps),
        }
    agents |= dict(zip(("steps", "episodes"), counts.reshape(-1, *shape), strict=True), flags=flags.reshape(shape))
    moments = population.reduce_curves().reshape(3, shape[0], task.points)
    by_curve = np.split(moments, [protocol.curve_points, 2 * protocol.curve_points], axis=2)
    curves = {
        name: Curve(protocol.curve_x(name), count.astype(np.int32), mean, std)
        for name, (count, mean, std) in zip(CURVES, by_curve, strict=True)
    }
    overflows: tuple[str, ...] = ()
    if task.program and task.columns.algorithm.digest and (flags & DIVERGED).any():
        overflows = tuple(str(task.program.sites[site - 1]) for site in np.unique(population.overflow_sites()) if site)
    return Training(agents, curves, task.q_tables(population.memory()) if q_tables else None, device.kind, overflows)


def _run_slices(population: Population, task: Task, progress: Progress) -> None:
    count, positions = task.agent_count, task.log_points()["position"]
    # The allowance counts chunks; or for batches, single steps, each of which can be much work.
    stride = 1 if shape_of(task) else CHUNK
    updates = count * stride * task.updates_per_step * int(task.columns["num_envs"][0])
    allowance, reported = min(max(population.first_slice_steps // updates, 1), 2**14 // stride), 0.0
    if task.program and task.program.has_loops:  # nothing says how long they are
        allowance = 1
    for point, goal in enumerate(task.protocol.curve_x("greedy").tolist()):
        pending = count
        while pending and not population.fault:
            started = time.perf_counter()
            pending, distance = population.advance(int(np.searchsorted(positions, goal)) + 1, allowance)
            room = SLICE_SECONDS / (time.perf_counter() - started)
            # A slice in which most agents finished says little about how long a full one takes.
            if room < 1 or 2 * pending > count:
                allowance = min(max(int(allowance * min(room, 8)), 1), 2**28 // stride)
            done = (goal * count - distance) / task.protocol.budget
            progress(done - reported)
            reported = done
        if not population.fault:
            population.score(point)
        if population.fault:
            raise _fault_error(task, *population.fault)


def _fault_error(task: Task, site: int, agent: int) -> InputError:
    assert task.program
    columns, row = task.columns, agent // len(task.streams)
    names = ["alpha", "gamma", *columns.algorithm.parameters]
    setting = " ".join(f"{name}={columns[name][row]}" for name in names)
    return InputError(f"{task.program.sites[site - 1]}. That was in {columns.algorithm.name}, with {setting}.")
