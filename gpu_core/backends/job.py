"""One pack's inputs and state, in the form that both cores take."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from gpu_core.backends import records
from gpu_core.backends.layout import Layout, layout_of
from gpu_core.environments.tables.table import Table
from gpu_core.learners.algorithms import ALGORITHMS, algorithm_number
from gpu_core.learners.schedules import SCHEDULES, exp_of_minus
from gpu_core.parameters import Columns, count_settings
from gpu_core.protocol import EPISODE_CAP, LONGEST_FLOAT32_HORIZON, Protocol, least_reaching
from gpu_core.validation import Array


class Variant(NamedTuple):
    """What a kernel is specialised on. CUDA sees each as a macro in capitals; on the CPU most are plain values."""

    states: int
    actions: int
    quads: int
    rows: int
    memory_rows: int  # all that an agent keeps: its Q-table, and whatever its rule adds
    has_hidden_states: bool
    even_outcomes: int
    starts: int
    even_starts: bool
    by_episodes: bool
    caps_episodes: bool
    may_overflow: bool
    scores_in_double: bool
    algorithm: int
    tables: int
    chooses_ahead: bool
    epsilon_schedule: int
    alpha_schedule: int
    ticks_each_step: bool
    visits_row: int  # where the update counts begin, a row for each row of Q
    model_row: int  # where the model begins, a row for each row of Q and then the list of states seen

    @property
    def score_type(self) -> np.dtype:
        return np.dtype(np.float64 if self.scores_in_double else np.float32)


class Job(NamedTuple):
    """Arrays are flat, and live on the core's device. Agent = setting × seeds + seed."""

    # The table: see Layout.
    row_of: Any
    blank: Any
    offsets: Any
    outcomes: Any
    thresholds: Any
    successor_offsets: Any
    successors: Any
    slots: Any
    weights: Any  # probability × eval_gamma
    expected_reward: Any
    start_probability: Any
    # The pack.
    log_points: Any
    settings: Any
    streams: Any
    # What training writes.
    agents: Any
    curve_totals: Any
    memory: Any  # [agent, memory row, padded action]
    curves: Any  # [point, agent]: the online points, the length points, the greedy points
    reward_scale: float
    least_reaching: float  # the lowest score that counts as the target
    log_points_before_tail: int
    log_point_count: int
    agent_count: int
    seeds: int
    time_limit: int
    first_start: int  # where the starts lie among the outcomes
    start_state: int  # where there is only one
    curve_points: int
    eval_points: int
    horizon: int


@dataclass(frozen=True)
class Task:
    """Settings of one variant, each to be trained on every stream."""

    table: Table
    protocol: Protocol
    columns: Columns
    streams: Array

    @property
    def layout(self) -> Layout:
        return layout_of(self.table)

    @property
    def agent_count(self) -> int:
        return count_settings(self.columns) * len(self.streams)

    @property
    def points(self) -> int:
        return 2 * self.protocol.curve_points + self.protocol.eval_points

    @cached_property
    def variant(self) -> Variant:
        layout, by_episodes = self.layout, self.protocol.unit == "episodes"
        largest = max(np.abs(layout.outcomes["reward"]).max(), np.abs(self.columns["q_init"]).max())
        name, epsilon_schedule, alpha_schedule, unit = (
            self.columns[key][0] for key in ("algorithm", "epsilon_schedule", "alpha_schedule", "schedule_unit")
        )
        algorithm = ALGORITHMS[name]
        visits_row = algorithm.tables * layout.rows
        model_row = visits_row * (2 if alpha_schedule == "visits" else 1)
        model_rows = layout.rows + -(-layout.rows // (4 * layout.quads))
        return Variant(
            states=layout.states,
            actions=layout.actions,
            quads=layout.quads,
            rows=layout.rows,
            memory_rows=model_row + algorithm.keeps_model * model_rows,
            has_hidden_states=len(self.table.hidden) > 0,
            even_outcomes=layout.even_outcomes,
            starts=layout.starts,
            even_starts=layout.even_starts,
            by_episodes=by_episodes,
            caps_episodes=by_episodes and self.table.time_limit is None,
            # An update adds at most one reward to the largest Q, so below this no budget reaches float32's limit.
            may_overflow=bool(largest > 1e15 or name == "dqn"),
            scores_in_double=self.protocol.eval_horizon > LONGEST_FLOAT32_HORIZON,
            algorithm=algorithm_number(name),
            tables=algorithm.tables,
            chooses_ahead=algorithm.chooses_ahead,
            epsilon_schedule=SCHEDULES.index(epsilon_schedule),
            alpha_schedule=SCHEDULES.index(alpha_schedule),
            ticks_each_step=bool(unit == "step"),
            visits_row=visits_row,
            model_row=model_row,
        )

    @property
    def updates_per_step(self) -> int:
        """At most: what a step costs, for sizing slices and packs."""
        first = {name: column[0] for name, column in self.columns.items()}
        if first["algorithm"] == "dqn":
            return int(2 * first["hidden"] * (first["batch_size"] + self.layout.rows // 4))
        if first["replay_size"] or first["num_envs"] > 1:
            return int(8 * first["batch_size"]) if first["replay_size"] else 8
        return 1 + int(self.columns["planning_steps"].max()) * ALGORITHMS[first["algorithm"]].keeps_model

    @property
    def bytes_per_agent(self) -> int:
        variant = self.variant
        results = 64 + 12 * self.points // len(self.streams)
        state = records.AGENT.itemsize + records.CURVE_TOTALS.itemsize
        return 16 * variant.memory_rows * variant.quads + 4 * self.points + state + results

    def log_points(self) -> Array:
        protocol = self.protocol
        curve_x = protocol.curve_x("online")
        positions = np.unique(np.concatenate([curve_x, protocol.curve_x("greedy"), [protocol.tail_start]]))
        log_points = np.zeros(np.count_nonzero(positions), records.LOG_POINT)
        log_points["position"] = positions = positions[positions > 0]
        log_points["point"] = np.where(np.isin(positions, curve_x), np.searchsorted(curve_x, positions), -1)
        log_points["tail_starts"] = positions == protocol.tail_start
        return log_points

    def settings(self) -> Array:
        settings = np.zeros(count_settings(self.columns), records.SETTING)
        for name in records.SETTING.names or ():
            if name in self.columns:
                settings[name] = self.columns[name]
        settings["first_of_ties"] = self.columns["tie_break"] == "first"
        for name in ("alpha", "epsilon"):
            decay = self.columns[f"{name}_decay"]
            is_exponential = self.columns[f"{name}_schedule"][0] == "exponential"
            settings[f"{name}_rate"] = exp_of_minus(decay) if is_exponential else decay
        return settings

    def job(self, upload: Callable[[Array], Any], allocate: Callable[[int, Any], Any]) -> Job:
        """Put the inputs on a device, and make room there for the state."""
        layout, protocol, variant, count = self.layout, self.protocol, self.variant, self.agent_count
        first_start, log_points = int(layout.offsets[-2]), self.log_points()
        return Job(
            row_of=upload(layout.row_of),
            blank=upload(layout.blank.ravel()),
            offsets=upload(layout.offsets),
            outcomes=upload(layout.outcomes),
            thresholds=upload(layout.thresholds),
            successor_offsets=upload(layout.successor_offsets),
            successors=upload(layout.successors),
            slots=upload(layout.slots),
            weights=upload(layout.probability[:first_start] * protocol.eval_gamma),
            expected_reward=upload(layout.expected_reward),
            start_probability=upload(layout.probability[first_start:]),
            log_points=upload(log_points),
            settings=upload(self.settings()),
            streams=upload(self.streams),
            agents=allocate(count, records.AGENT),
            curve_totals=allocate(count, records.CURVE_TOTALS),
            memory=allocate(count * variant.memory_rows * variant.quads * 4, np.float32),
            curves=allocate(count * self.points, np.float32),
            reward_scale=layout.reward_scale,
            least_reaching=np.inf if protocol.target is None else least_reaching(protocol.target),
            log_points_before_tail=int((log_points["position"] <= protocol.tail_start).sum()),
            log_point_count=len(log_points),
            agent_count=count,
            seeds=len(self.streams),
            time_limit=self.table.time_limit or (EPISODE_CAP if variant.caps_episodes else records.NO_TIME_LIMIT),
            first_start=first_start,
            start_state=int(layout.outcomes["next_state"][first_start]),
            curve_points=protocol.curve_points,
            eval_points=protocol.eval_points,
            horizon=protocol.eval_horizon,
        )
