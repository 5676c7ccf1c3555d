"""One pack's inputs and state, in the form that both cores take."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any, NamedTuple

import numpy as np

from gpu_core.agents import records
from gpu_core.agents.allocator import EnvironmentShape
from gpu_core.agents.program import Program, Scoring, Specialisation, program_for, scoring_for
from gpu_core.agents.schedule_columns import schedule_kinds, schedule_rate
from gpu_core.backends.population import CorePopulation
from gpu_core.environments.tables.layout import Layout, layout_of
from gpu_core.environments.tables.sampling import TableShape
from gpu_core.errors import InputError
from gpu_core.learners.algorithms import Algorithm
from gpu_core.learners.exploration import GOLDEN
from gpu_core.learners.schedules import SCHEDULED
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
    table_rows: int  # those of them that hold tables with a column for each action
    has_row_map: bool
    even_outcomes: int
    starts: int
    even_starts: bool
    by_episodes: bool
    caps_episodes: bool
    may_overflow: bool
    can_fault: bool
    has_start: bool  # a compiled function that each agent begins with
    is_short_step: bool  # and so worth unrolling
    scores_in_double: bool
    samples_scores: bool
    is_simulator: bool  # which lays out and fills its own Q. The table's sizes above are then a stand-in's
    tilings: int
    tables: int  # that start as Q does: its own, after any that holds the policy
    scored_tables: int  # the first ones, in whose sum the scored policy is greedy
    writes_policy: bool  # into the first table, by a compiled function, before each scoring
    epsilon_schedule: int
    alpha_schedule: int
    ticks_each_step: bool
    chunk_steps: int
    is_game: bool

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
    guide: Any
    legal_actions: Any
    successor_offsets: Any
    successors: Any
    slots: Any
    weights: Any  # probability × eval_gamma
    expected_reward: Any
    start_probability: Any
    features: Any  # [row, input], for a network
    game_words: Any  # see games/arrays.py
    game_singles: Any
    game_doubles: Any
    # The pack.
    log_points: Any
    settings: Any
    streams: Any
    first_registers: Any  # [setting, word], for a compiled learner
    first_values: Any  # [word]: an agent's memory as it starts, but for Q
    # What training writes.
    agents: Any
    curve_totals: Any
    registers: Any  # [agent, word]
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


WRITTEN = ("agents", "curve_totals", "registers", "memory", "curves")


def mean_of(tables: list[Array]) -> Array:
    return reduce(np.add, tables) / len(tables) if len(tables) > 1 else tables[0]


def values_of(columns: Columns, protocol: Protocol) -> dict[str, Array]:
    """The settings' columns, and those that follow from them."""
    values = dict(columns)
    values["first_of_ties"] = values["tie_break"] == "first"
    values["tie_multiplier"] = np.where(values["first_of_ties"], 0, GOLDEN)
    for name in SCHEDULED:
        values[f"{name}_rate"] = schedule_rate(columns, name, protocol)
    return values


@dataclass(frozen=True)
class Task:
    """Settings of one variant, each to be trained on every stream. `SimulatorTask` is for a simulator."""

    env: Any
    protocol: Protocol
    columns: Columns
    streams: Array
    is_simulator = False
    chunk_steps = records.CHUNK

    @property
    def is_batched(self) -> bool:
        """Whether its agents' tables learn from batches, which kernels of their own do."""
        return bool(self.columns["num_envs"][0] > 1 or self.columns["replay_size"][0])

    @cached_property
    def seats(self) -> list[Columns]:
        """Each player's own settings."""
        return [self.columns]

    @property
    def algorithms(self) -> list[Algorithm]:
        """One for each player."""
        return [self.columns.algorithm]

    @cached_property
    def program(self) -> Program | None:
        """The learner, compiled; None for batches. Raises InputError for code outside the subset."""
        if self.is_batched:
            return None
        program = program_for(
            self.columns.algorithm, self._specialisation(TableShape.of(layout_of(self.env), self.env.states))
        )
        if not program.uses_state_numbers:
            return program
        numbered = self._specialisation(TableShape.of(layout_of(self.env, keeps_numbers=True), self.env.states))
        return replace(program_for(self.columns.algorithm, numbered), uses_state_numbers=True)

    @property
    def layout(self) -> Layout:
        return layout_of(self.env, bool(self.program and self.program.uses_state_numbers))

    @property
    def shape(self) -> EnvironmentShape:
        return TableShape.of(self.layout, self.env.states)

    @property
    def writes_policy(self) -> bool:
        return bool(self.program and self.program.writes_policy)

    @property
    def scored_tables(self) -> int:
        """How many tables, from the start of an agent's memory, add up to the values of its scored policy."""
        return 1 if self.writes_policy else self.columns.algorithm.q_tables

    def check_can_be_scored(self) -> None:
        """Refuse a user's learner that has no one policy to score and save."""
        policies = self.program.policies if self.program else ()
        for algorithm, policy in zip(self.algorithms, policies, strict=False):
            if policy.refusal:
                raise InputError(f"algorithm {algorithm.name} {policy.refusal}.")

    @property
    def scoring(self) -> Scoring | None:
        """None where scores are exact."""
        protocol, tables = self.protocol, self.scored_tables
        if protocol.eval_episodes is None:
            return None
        return scoring_for(
            self._scored_shape(), tables, protocol.eval_episodes, protocol.eval_horizon, protocol.eval_gamma
        )

    @property
    def scored_steps(self) -> int:
        """The most that one thread takes to score an agent, where `scoring` does it."""
        return (self.protocol.eval_episodes or 1) * self.protocol.eval_horizon

    def _scored_shape(self) -> EnvironmentShape:
        return self.shape

    def _largest_reward(self) -> float:
        return float(np.abs(layout_of(self.env).outcomes["reward"]).max())

    @property
    def agent_count(self) -> int:
        return count_settings(self.columns) * len(self.streams)

    @property
    def points(self) -> int:
        return 2 * self.protocol.curve_points + self.protocol.eval_points

    def _specialisation(self, environment: EnvironmentShape, own: Columns | None = None) -> Specialisation:
        """`own` are one player's settings."""
        columns = own or self.columns
        algorithm = columns.algorithm
        caps_episodes = self.protocol.unit == "episodes" and self.env.time_limit is None
        largest = max(self._largest_reward(), np.abs(columns["q_init"]).max())
        return Specialisation(
            environment=environment,
            is_simulator=self.is_simulator,
            time_limit=self.env.time_limit or (EPISODE_CAP if caps_episodes else records.NO_TIME_LIMIT),
            caps_episodes=caps_episodes,
            # A bounded update adds at most one reward to the largest Q, so below this no budget makes it overflow.
            may_overflow=bool(largest > 1e15 or not algorithm.is_bounded or environment.tilings > 1),
            exploration=str(columns["exploration"][0]),
            schedules=schedule_kinds(columns, self.protocol),
            ticks_each_step=bool(columns["schedule_unit"][0] == "step"),
            choices=tuple(
                (name, str(columns[name][0])) for name in algorithm.parameters if columns[name].dtype.kind == "U"
            ),
        )

    @cached_property
    def specialisation(self) -> Specialisation:
        return self._specialisation(self.shape)

    @cached_property
    def variant(self) -> Variant:
        shape, program = self.specialisation, self.program
        table = ("states", "actions", "quads", "rows", "has_row_map", "even_outcomes", "starts", "even_starts")
        return Variant(
            **{name: getattr(self.layout, name) for name in table},
            **{name: value for name, value in shape._asdict().items() if name in Variant._fields},
            memory_rows=program.memory_rows if program else self.layout.rows,
            table_rows=program.table_rows if program else self.layout.rows,
            by_episodes=self.protocol.unit == "episodes",
            can_fault=bool(program and program.can_fault),
            has_start=bool(program and program.has_start),
            is_short_step=bool(program and program.operations < 400),
            scores_in_double=self.protocol.eval_horizon > LONGEST_FLOAT32_HORIZON,
            samples_scores=self.protocol.eval_episodes is not None,
            tilings=shape.environment.tilings,
            tables=0 if self.is_simulator else self.columns.algorithm.q_tables + self.writes_policy,
            scored_tables=self.scored_tables,
            writes_policy=self.writes_policy,
            epsilon_schedule=shape.schedules[SCHEDULED.index("epsilon")],
            alpha_schedule=shape.schedules[SCHEDULED.index("alpha")],
            chunk_steps=self.chunk_steps,
            is_game=False,
        )

    @property
    def width(self) -> int:
        """About how many plain agents' room on a device one of its agents fills."""
        return 32 if self.is_batched else 1

    @property
    def updates_per_step(self) -> int:
        """About what a step costs at most, for sizing slices and packs."""
        if self.program is None:
            return int(8 * self.columns["batch_size"][0]) if self.columns["replay_size"][0] else 8
        return 1 + self._loop_updates(self.columns)

    def _loop_updates(self, columns: Columns) -> int:
        """A whole-number parameter is as a rule the length of a loop."""
        counts = [int(columns[name].max()) for name in columns.algorithm.parameters if columns[name].dtype.kind == "i"]
        return min(max(counts, default=0), 2**12) + 16 * bool(self.program and self.program.has_loops)

    @property
    def bytes_per_agent(self) -> int:
        variant = self.variant
        results = 64 + 12 * self.points // len(self.streams)
        state = (
            records.AGENT.itemsize
            + records.CURVE_TOTALS.itemsize
            + (self.program.registers.itemsize if self.program else 0)
        )
        return 16 * variant.memory_rows * variant.quads + 4 * self.points + state + results

    @property
    def q_shape(self) -> tuple[int, ...]:
        return self.env.states, self.env.actions

    def q_tables(self, memory: Array) -> Array:
        """The values of the scored policy, in the table's own numbering. States that no agent can reach keep q_init."""
        table, layout = self.env, self.layout
        rows = memory.reshape(count_settings(self.columns), len(self.streams), self.variant.memory_rows, -1)
        q = np.empty((*rows.shape[:2], table.states, table.actions), np.float32)
        q[:] = self.columns["q_init"][:, None, None, None]
        q[:, :, ~table.legal[: table.states]] = -np.inf
        firsts = range(0, self.scored_tables * layout.rows, layout.rows)
        q[:, :, layout.visible] = mean_of(
            [rows[:, :, first : first + layout.rows - 1, : table.actions] for first in firsts]
        )
        return q

    def log_points(self) -> Array:
        protocol = self.protocol
        curve_x = protocol.curve_x("online")
        positions = np.unique(np.concatenate([curve_x, protocol.curve_x("greedy"), [protocol.tail_start]]))
        log_points = np.zeros(np.count_nonzero(positions), records.LOG_POINT)
        log_points["position"] = positions = positions[positions > 0]
        log_points["point"] = np.where(np.isin(positions, curve_x), np.searchsorted(curve_x, positions), -1)
        log_points["tail_starts"] = positions == protocol.tail_start
        return log_points

    @cached_property
    def _values(self) -> dict[str, Array]:
        return values_of(self.columns, self.protocol)

    def _settings(self) -> Array:
        settings, values = np.zeros(count_settings(self.columns), records.SETTING), self._values
        for name in records.SETTING.names or ():
            settings[name] = values[name]
        return settings

    def first_registers(self) -> Array:
        """[setting, word]."""
        if self.program is None:
            return np.zeros(0, np.uint64)
        registers, values = np.repeat(self.program.registers, count_settings(self.columns)), self._values
        for name, column in self.program.columns.items():
            registers[name] = values[column]
        return registers.view(np.uint64)

    def _first_values(self) -> Array:
        words = np.zeros(self.variant.memory_rows * self.variant.quads * 4, np.uint32)
        for first, count, value in self.program.first_values if self.program else ():
            words[first:].view(value.dtype)[:count] = value
        return words.view(np.float32)

    def _own_inputs(self) -> dict[str, Array]:
        """The job's arrays that only some kinds of task fill."""
        kinds = {"features": "f4", "game_words": "u4", "game_singles": "f4", "game_doubles": "f8"}
        return {name: np.zeros(0, kind) for name, kind in kinds.items()}

    def own_results(self, population: CorePopulation, has_diverged: Array) -> dict[str, Array]:
        """Columns, [agent], that only this kind of task has."""
        return {}

    def job(self, upload: Callable[[Array], Any], allocate: Callable[[int, Any], Any]) -> Job:
        """Put the inputs on a device, and make room there for the state."""
        self.check_can_be_scored()
        layout, protocol, variant, count = self.layout, self.protocol, self.variant, self.agent_count
        first_start, log_points = int(layout.offsets[-2]), self.log_points()
        first_registers = self.first_registers()
        picks_from_a_list = self.program and self.program.is_summarised and not layout.every_action_is_legal
        return Job(
            row_of=upload(layout.row_of),
            blank=upload(layout.blank.ravel()),
            offsets=upload(layout.offsets),
            outcomes=upload(layout.outcomes),
            thresholds=upload(layout.thresholds),
            guide=upload(layout.guide),
            legal_actions=upload(layout.legal_actions.ravel() if picks_from_a_list else np.zeros(0, np.uint32)),
            successor_offsets=upload(layout.successor_offsets),
            successors=upload(layout.successors),
            slots=upload(layout.slots),
            weights=upload(layout.probability[:first_start] * protocol.eval_gamma),
            expected_reward=upload(layout.expected_reward),
            start_probability=upload(layout.probability[first_start:]),
            **{name: upload(array) for name, array in self._own_inputs().items()},
            log_points=upload(log_points),
            settings=upload(self._settings()),
            streams=upload(self.streams),
            first_registers=upload(first_registers),
            first_values=upload(self._first_values()),
            agents=allocate(count, records.AGENT),
            curve_totals=allocate(count, records.CURVE_TOTALS),
            registers=allocate(len(first_registers) * len(self.streams), np.uint64),
            memory=allocate(count * variant.memory_rows * variant.quads * 4, np.float32),
            curves=allocate(count * self.points, np.float32),
            reward_scale=layout.reward_scale,
            least_reaching=np.inf if protocol.target is None else least_reaching(protocol.target),
            log_points_before_tail=int((log_points["position"] <= protocol.tail_start).sum()),
            log_point_count=len(log_points),
            agent_count=count,
            seeds=len(self.streams),
            time_limit=self.specialisation.time_limit,
            first_start=first_start,
            start_state=int(layout.outcomes["next_state"][first_start]),
            curve_points=protocol.curve_points,
            eval_points=protocol.eval_points,
            horizon=protocol.eval_horizon,
        )
