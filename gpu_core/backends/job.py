"""A task's inputs and state, in the form that both devices take."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gpu_core.agents import records
from gpu_core.agents.task import Task
from gpu_core.parameters import count_settings
from gpu_core.protocol import Protocol, least_reaching
from gpu_core.validation import Array


class Constants(NamedTuple):
    """What a device's loops are compiled for. CUDA sees each as a macro in capitals; on the CPU they are values."""

    # An agent's memory.
    quads: int  # a row's length, in fours of words
    actions: int  # the most that a row holds, where tables are kept in rows
    rows: int  # of one table
    memory_rows: int
    table_rows: int  # those of them that hold tables with a column for each action
    filled_rows: int  # those that the device starts at q_init
    scored_tables: int  # the first ones, in whose sum the scored policy is greedy
    # Its steps.
    chunk_steps: int
    by_episodes: bool
    caps_episodes: bool
    keeps_totals: bool
    may_overflow: bool
    stops_on_overflow: bool
    can_fault: bool
    can_become_stable: bool
    writes_policy: bool

    @classmethod
    def of(cls, task: Task) -> "Constants":
        program = task.program
        shapes = task.values.view.shapes
        return cls(
            quads=program.row_words // 4,
            actions=max(shape.actions for shape in shapes) if shapes[0].pads_rows else 1,
            rows=shapes[0].rows,
            memory_rows=program.memory_rows,
            table_rows=program.table_rows,
            filled_rows=_filled_tables(task) * shapes[0].rows,
            scored_tables=len(program.scored_rows[0]) if program.scored_rows else 0,
            chunk_steps=task.experience.chunk_steps,
            by_episodes=task.options.by_episodes,
            caps_episodes=task.options.caps_episodes,
            keeps_totals=task.experience.keeps_totals,
            may_overflow=any(parts.options.may_overflow for parts in task.parts),
            stops_on_overflow=task.environment.stops_on_overflow,
            can_fault=program.can_fault,
            can_become_stable=program.can_become_stable,
            writes_policy=program.writes_policy,
        )


class Job(NamedTuple):
    """Arrays are flat, and live on the device. The environment's own are apart from these."""

    log_points: Any
    settings: Any
    streams: Any
    first_registers: Any  # [setting, word]
    first_values: Any  # [word]: an agent's memory as it starts, before q_init is added
    # What training writes.
    agents: Any
    curve_totals: Any
    registers: Any  # [agent, word]
    memory: Any  # [agent, word]
    curves: Any  # [point, agent]: the online points, the length points, the greedy points
    least_reaching: float  # the lowest score that counts as the target
    log_points_before_tail: int
    log_point_count: int
    agent_count: int
    seeds: int
    time_limit: int
    curve_points: int
    eval_points: int


WRITTEN = ("agents", "curve_totals", "registers", "memory", "curves")


def log_points_of(protocol: Protocol) -> Array:
    """Return the places in the budget at which an agent stops to note something."""
    curve_x = protocol.curve_x("online")
    positions = np.unique(np.concatenate([curve_x, protocol.curve_x("greedy"), [protocol.tail_start]]))
    positions = positions[positions > 0]
    log_points = np.zeros(len(positions), records.LOG_POINT)
    log_points["position"] = positions
    log_points["point"] = np.where(np.isin(positions, curve_x), np.searchsorted(curve_x, positions), -1)
    log_points["tail_starts"] = positions == protocol.tail_start
    return log_points


def first_registers_of(task: Task) -> Array:
    """Return a record for each setting."""
    registers = np.repeat(task.program.registers, count_settings(task.columns))
    for name, column in task.program.columns.items():
        registers[name] = task.run_time_columns[column]
    return registers


def _settings(task: Task) -> Array:
    settings = np.zeros(count_settings(task.columns), records.SETTING)
    for name in records.SETTING.names or ():
        settings[name] = task.run_time_columns[name]
    return settings


def _filled_tables(task: Task) -> int:
    """Return how many tables start as the view's first rows: those of Q, after any that holds the policy."""
    if task.values.view.first_rows is None:
        return 0
    return task.options.q_tables + task.program.policies[0].has_table


def _first_values(task: Task) -> Array:
    words = np.zeros(task.program.memory_words, np.float32)
    for first, count, value in task.program.first_values:
        words[first:].view(value.dtype)[:count] = value
    first_rows = task.values.view.first_rows
    if first_rows is not None:
        tables = np.tile(first_rows.ravel(), _filled_tables(task))
        words[: len(tables)] = tables
    return words


def make_job(task: Task, upload: Callable[[Array], Any], allocate: Callable[[int, Any], Any]) -> Job:
    """Put the inputs on a device, and make room there for the state."""
    task.check_can_be_scored()
    protocol = task.protocol
    count = task.agent_count
    log_points = log_points_of(protocol)
    first_registers = first_registers_of(task).view(np.uint64)
    return Job(
        log_points=upload(log_points),
        settings=upload(_settings(task)),
        streams=upload(task.streams),
        first_registers=upload(first_registers),
        first_values=upload(_first_values(task)),
        agents=allocate(count, records.AGENT),
        curve_totals=allocate(count, records.CURVE_TOTALS),
        registers=allocate(len(first_registers) * len(task.streams), np.uint64),
        memory=allocate(count * task.program.memory_words, np.float32),
        curves=allocate(count * task.points, np.float32),
        least_reaching=np.inf if protocol.target is None else least_reaching(protocol.target),
        log_points_before_tail=int((log_points["position"] <= protocol.tail_start).sum()),
        log_point_count=len(log_points),
        agent_count=count,
        seeds=len(task.streams),
        time_limit=task.options.time_limit,
        curve_points=protocol.curve_points,
        eval_points=protocol.eval_points,
    )
