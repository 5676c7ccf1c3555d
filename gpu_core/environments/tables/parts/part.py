"""A table as a part of an agent."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Self

import numpy as np

from gpu_core.agents.environment import EnvironmentPart, Workload
from gpu_core.agents.packed_table import PackedTable
from gpu_core.agents.program import Program
from gpu_core.agents.scoring import ExactScoring, Sampling, Scoring, table_scorer
from gpu_core.agents.view import TabularView, mean_of
from gpu_core.environments.tables.parts.packing import packed
from gpu_core.environments.tables.parts.sampling import INPUTS, TableShape
from gpu_core.environments.tables.table import Table
from gpu_core.errors import InputError
from gpu_core.parameters import Columns
from gpu_core.protocol import Protocol
from gpu_core.validation import Array


class TableView(TabularView):
    shapes: Sequence[TableShape]

    def __init__(self, part: "TablePart", shape: TableShape) -> None:
        self.env = part.env
        self.table = part.table
        self.scored_table = part.scored_table
        self.protocol = part.protocol
        self.shapes = [shape]

    @property
    def first_rows(self) -> Array:
        return self.table.blank

    @property
    def q_shape(self) -> tuple[int, ...]:
        return self.env.states, self.env.actions

    def scoring(self, program: Program) -> Scoring:
        if self.protocol.eval_episodes is None:
            return ExactScoring(self.scored_table)
        # Whatever a network observes, it is scored by its table.
        shape = TableShape.of(self.scored_table, self.env.states)
        return table_scorer(shape, len(program.scored_rows[0]), Sampling.of(self.protocol))

    def export_q(self, memory: Array, program: Program, q_init: Array) -> Array:
        """Return Q in the table's own numbering. States that no agent can reach keep q_init."""
        env = self.env
        q = np.empty((len(memory), *self.q_shape), np.float32)
        q[:] = q_init[:, None, None]
        q[:, ~env.legal[: env.states]] = -np.inf
        rows = memory.reshape(len(memory), -1, program.row_words)
        count = len(self.table.visible)
        tables = [rows[:, first : first + count, : env.actions] for first in program.scored_rows[0]]
        q[:, self.table.visible] = mean_of(tables)
        return q


class TablePart(EnvironmentPart):
    env: Table
    noun = "a table"
    input_names = INPUTS
    stops_on_overflow = False

    def __init__(self, env: Table, protocol: Protocol, columns: Columns, keeps_numbers: bool = False) -> None:
        super().__init__(env, protocol, columns)
        self.keeps_numbers = keeps_numbers
        if self.env is not env:  # both must find a state in the same row of Q
            self.keeps_numbers |= not np.array_equal(packed(self.env).visible, packed(env).visible)

    @property
    def table(self) -> PackedTable:
        return packed(self.env, self.keeps_numbers)

    @property
    def scored_table(self) -> PackedTable:
        return packed(self.scored_env, self.keeps_numbers)

    @property
    def largest_reward(self) -> float:
        return self.table.largest_reward

    @property
    def workload(self) -> Workload:
        table = self.table
        hot_inputs = ["outcomes"]
        if not (table.even_outcomes and table.even_starts):
            hot_inputs.append("thresholds")
        if table.action_slices or table.start_slices:
            hot_inputs.append("guide")
        if not (table.even_outcomes or table.action_slices):
            hot_inputs.append("offsets")
        if table.has_row_map:
            hot_inputs.append("row_of")
        return Workload(computes=False, searches=not table.even_outcomes, hot_inputs=tuple(hot_inputs))

    def as_states(self) -> TableView:
        return TableView(self, TableShape.of(self.table, self.env.states))

    def as_observations(self) -> TableView:
        from gpu_core.environments.tables.parts.observed import ObservedTable

        if self.env.features_problem:
            raise InputError(self.env.features_problem)
        features = 0 if self.env.features is None else self.env.features.shape[1]
        shape = ObservedTable(**asdict(TableShape.of(self.table, self.env.states)), features=features)
        return TableView(self, shape)

    def with_state_numbers(self) -> Self:
        return type(self)(self.scored_env, self.protocol, self.columns, keeps_numbers=True)

    def input(self, name: str) -> Array:
        if name == "features":
            features = np.zeros(0) if self.env.features is None else self.env.features[self.table.visible]
            return features.astype(np.float32).ravel()
        return getattr(self.table, name).ravel()

    def scoring_input(self, name: str) -> Array:
        return getattr(self.scored_table, name).ravel()

    def table_for_checks(self, player: int) -> Table:
        return self.env
