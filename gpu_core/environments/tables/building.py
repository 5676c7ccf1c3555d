"""From a flat list of outcomes to a checked table. Every source of tables comes through here."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from gpu_core.environments.tables.table import TIME_LIMIT, Table
from gpu_core.errors import InputError
from gpu_core.validation import FLOAT32, Array, show

LIMITS = {"states": 2**20, "actions": 256, "outcomes": 2**26}
SUM_TOLERANCE = 1e-5  # admits float32 rows, and thirds typed to six places


class Outcomes(NamedTuple):
    """A column each, in any order of rows."""

    state: Array
    action: Array
    probability: Array
    next_state: Array
    reward: Array
    terminated: Array

    @classmethod
    def from_rows(cls, rows: Iterable[Sequence[Any]]) -> "Outcomes":
        types = (np.int64, np.int64, np.float64, np.int64, np.float64, bool)
        records = np.fromiter(map(tuple, rows), list(zip(cls._fields, types, strict=True)))
        return cls(*(records[name] for name in cls._fields))


def check_size(name: str, **counts: int) -> None:
    for what, count in counts.items():
        if count > LIMITS[what]:
            raise InputError(f"{name} has {count:,} {what} or more, but the limit is {LIMITS[what]:,}.")


def build_table(
    name: str,
    outcomes: Outcomes,
    start: Array,
    actions: int,
    *,
    hidden: Sequence[int] = (),
    time_limit: int | None = None,
    absorbing_ends: bool = False,
    line_of: Callable[[int], int] | None = None,
    if_empty: str = "",
    **details: Any,
) -> Table:
    """Check the outcomes and sort them into a table. `start` has a probability for every state.

    A state with no outcomes is terminal. With `absorbing_ends`, so is one that only loops to itself and pays 0.
    `line_of` gives an outcome's line in its file, and `if_empty` is advice for an action whose probabilities are all 0.
    """
    count = len(start)
    check_size(name, states=count, actions=actions, outcomes=len(outcomes.state))
    state_names, action_names = details.get("state_names"), details.get("action_names")

    def label(index: int, names: Sequence[str] | None) -> str:
        return str(names[index] if names and index < len(names) else index)

    def refuse_any(bad: Array, problem: Callable[[int], str]) -> None:
        if bad.any():
            row = int(bad.argmax())
            line = f", line {line_of(row)}" if line_of else ""
            state, action = label(outcomes.state[row], state_names), label(outcomes.action[row], action_names)
            raise InputError(f"{name}{line}: state {state}, action {action}: {problem(row)}.")

    probability, reward, next_state = outcomes.probability, outcomes.reward, outcomes.next_state
    refuse_any(
        ~((probability >= 0) & (probability <= 1 + SUM_TOLERANCE)),
        lambda row: f"probability is {show(probability[row])}, but must be from 0 to 1",
    )
    refuse_any(~(np.abs(reward) <= FLOAT32.high), lambda row: f"reward is {show(reward[row])}, but must be {FLOAT32}")
    refuse_any(
        (next_state < 0) | (next_state >= count),
        lambda row: f"next state is {next_state[row]}, but must be from 0 to {count - 1}",
    )
    cell = outcomes.state.astype(np.int64) * actions + outcomes.action
    total = np.bincount(cell, probability, count * actions)[cell]
    refuse_any(
        np.abs(total - 1) > SUM_TOLERANCE,
        lambda row: f"probabilities sum to {total[row]:.7g}, not 1" + if_empty * int(total[row] == 0),
    )

    order = np.flatnonzero(probability > 0)
    order = order[np.argsort(cell[order], kind="stable")]
    state, next_state, reward = outcomes.state[order], next_state[order], reward[order]
    goes_on = np.zeros(count, bool)
    goes_on[state[(next_state != state) | (reward != 0)] if absorbing_ends else state] = True
    offsets = np.zeros(count * actions + 1, np.int32)
    np.cumsum(np.bincount(cell[order], minlength=count * actions), out=offsets[1:])
    table = Table(
        name,
        count - len(hidden),
        actions,
        offsets,
        (probability / total)[order],
        next_state.astype(np.int32),
        reward.astype(np.float64) + 0.0,
        outcomes.terminated[order] | ~goes_on[next_state],
        start,
        np.asarray(hidden, np.int32),
        None if time_limit is None else TIME_LIMIT.check("time_limit", time_limit),
        **details,
    )
    return with_start(table, start)


def start_at_first(outcomes: Outcomes, states: int) -> Array:
    """All probability on the first state that is not terminal."""
    moving = outcomes.state[(outcomes.next_state != outcomes.state) | (outcomes.reward != 0)]
    start = np.zeros(states)
    start[moving.min() if len(moving) else 0] = 1
    return start


def with_start(table: Table, start: Array) -> Table:
    """The table with another start distribution, checked."""
    if not ((start >= 0).all() and abs(start.sum() - 1) <= SUM_TOLERANCE):
        raise InputError(f"{table.name}: start probabilities sum to {start.sum():.7g}; they must be 0 or more, sum 1.")
    stuck = (start > 0) & ~table.legal.any(axis=1)
    if stuck.any():
        index = int(stuck.argmax())
        state = table.state_names[index] if table.state_names else index
        raise InputError(f"{table.name}: start is state {state}, which has no actions. Give another start.")
    return replace(table, start=start.astype(np.float64) / start.sum())
