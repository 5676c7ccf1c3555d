"""A packed table as hand-written code reads it: exact scoring, and the two fast paths of Q-learning."""

from typing import Any, NamedTuple

import numpy as np

from gpu_core.agents.packed_table import PackedTable
from gpu_core.protocol import LONGEST_FLOAT32_HORIZON, Protocol


class TableConstants(NamedTuple):
    """CUDA sees each as a macro in capitals. `PackedTable` says what they are."""

    states: int
    has_row_map: bool
    even_outcomes: int
    starts: int
    even_starts: bool

    @classmethod
    def of(cls, table: PackedTable) -> "TableConstants":
        return cls(*(getattr(table, name) for name in cls._fields))


class TableArrays(NamedTuple):
    """What sampling reads."""

    row_of: Any
    offsets: Any
    outcomes: Any
    thresholds: Any
    first_start: int
    start_state: int

    @classmethod
    def of(cls, table: PackedTable) -> "TableArrays":
        return cls(*(getattr(table, name) for name in cls._fields))


class ScoreArrays(NamedTuple):
    """What exact scoring reads beside those."""

    successor_offsets: Any
    successors: Any
    slots: Any
    weights: Any  # probability × eval_gamma
    expected_reward: Any
    start_probability: Any
    reward_scale: float
    horizon: int

    @classmethod
    def of(cls, table: PackedTable, protocol: Protocol) -> "ScoreArrays":
        return cls(
            successor_offsets=table.successor_offsets,
            successors=table.successors,
            slots=table.slots,
            weights=table.probability[: table.first_start] * protocol.eval_gamma,
            expected_reward=table.expected_reward,
            start_probability=table.probability[table.first_start :],
            reward_scale=table.reward_scale,
            horizon=protocol.eval_horizon,
        )


def score_type(protocol: Protocol) -> np.dtype:
    return np.dtype(np.float64 if protocol.eval_horizon > LONGEST_FLOAT32_HORIZON else np.float32)
