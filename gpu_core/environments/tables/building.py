"""From a flat list of outcomes to a checked table. Every source of tables comes through here."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple, TypedDict, Unpack

import numpy as np

from gpu_core.environments.tables.table import TIME_LIMIT, Table
from gpu_core.errors import InputError
from gpu_core.validation import FLOAT32, Array, show

LIMITS = {"states": 2**20, "actions": 256, "outcomes": 2**26}
SUM_TOLERANCE = 1e-5  # admits float32 rows, and thirds typed to six places

Row = tuple[int, int, float, int, float, bool]  # one outcome, in the order of the columns of `Outcomes`


class Outcomes(NamedTuple):
    """A table's outcomes, as columns. The rows may be in any order."""

    state: Array
    action: Array
    probability: Array
    next_state: Array
    reward: Array
    terminated: Array

    @classmethod
    def from_rows(cls, rows: Iterable[Sequence[float]]) -> "Outcomes":
        """Gather rows into columns, without ever holding them all as Python objects."""
        types = (np.int64, np.int64, np.float64, np.int64, np.float64, bool)
        records = np.fromiter(map(tuple, rows), list(zip(cls._fields, types, strict=True)))
        return cls(*(records[name] for name in cls._fields))

    def has_effect(self) -> Array:
        """Return, for each outcome, whether it leaves its state or pays something."""
        return (self.next_state != self.state) | (self.reward != 0)


class Details(TypedDict, total=False):
    """The attributes of a `Table` that its source may give, beside the outcomes."""

    eval_gamma: float
    grid: tuple[str, ...] | None
    state_names: tuple[str, ...] | None
    action_names: tuple[str, ...] | None
    state_values: tuple[Hashable, ...] | None
    action_values: tuple[Hashable, ...] | None


def check_size(name: str, **counts: int) -> None:
    """Refuse a count of states, actions or outcomes that is over its limit."""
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
    **details: Unpack[Details],
) -> Table:
    """Check the outcomes and sort them into a table. A state with no outcomes is terminal.

    Args:
        name, actions, hidden, time_limit, details: As in `Table`.
        outcomes: What each legal action may lead to.
        start: A probability for every state, the hidden ones included.
        absorbing_ends: Whether a state that only loops to itself and pays 0 is terminal too.
        line_of: Gives an outcome's line in its file, for messages.
        if_empty: Advice for an action whose probabilities are all 0.
    """
    states = len(start)
    check_size(name, states=states, actions=actions, outcomes=len(outcomes.state))

    def refusal_at(row: int, problem: str) -> InputError:
        place = f"{name}, line {line_of(row)}" if line_of else name
        state = _label(outcomes.state[row], details.get("state_names"))
        action = _label(outcomes.action[row], details.get("action_names"))
        return InputError(f"{place}: state {state}, action {action}: {problem}.")

    _check_ranges(outcomes, states, refusal_at)
    cell = outcomes.state.astype(np.int64) * actions + outcomes.action
    total = np.bincount(cell, outcomes.probability, states * actions)[cell]
    row = first_true(np.abs(total - 1) > SUM_TOLERANCE)
    if row is not None:
        advice = if_empty if total[row] == 0 else ""
        raise refusal_at(row, f"probabilities sum to {total[row]:.7g}, not 1{advice}")

    possible = np.flatnonzero(outcomes.probability > 0)
    order = possible[np.argsort(cell[possible], kind="stable")]
    offsets = np.zeros(states * actions + 1, np.int32)
    np.cumsum(np.bincount(cell[order], minlength=states * actions), out=offsets[1:])

    going_on = possible[outcomes.has_effect()[possible]] if absorbing_ends else possible
    is_terminal = np.ones(states, bool)
    is_terminal[outcomes.state[going_on]] = False
    next_state = outcomes.next_state[order]
    table = Table(
        name=name,
        states=states - len(hidden),
        actions=actions,
        offsets=offsets,
        probability=(outcomes.probability / total)[order],
        next_state=next_state.astype(np.int32),
        reward=outcomes.reward[order].astype(np.float64) + 0.0,  # -0.0 becomes 0.0, or the digest would differ
        terminated=outcomes.terminated[order] | is_terminal[next_state],
        start=start,
        hidden=np.asarray(hidden, np.int32),
        time_limit=None if time_limit is None else TIME_LIMIT.check("time_limit", time_limit),
        **details,
    )
    return with_start(table, start)


def first_true(flags: Array) -> int | None:
    """Return the index of the first flag that is set, or None if none is."""
    return int(flags.argmax()) if flags.any() else None


def _label(number: int, names: Sequence[str] | None) -> str:
    """Return what a message calls a state or an action. A hidden state has no name."""
    if names and number < len(names):
        return str(names[number])
    return str(number)


def _check_ranges(outcomes: Outcomes, states: int, refusal_at: Callable[[int, str], InputError]) -> None:
    """Refuse a probability, a reward or a next state that is out of range. The tests are so put that NaN fails."""
    row = first_true(~((outcomes.probability >= 0) & (outcomes.probability <= 1 + SUM_TOLERANCE)))
    if row is not None:
        raise refusal_at(row, f"probability is {show(outcomes.probability[row])}, but must be from 0 to 1")
    row = first_true(~(np.abs(outcomes.reward) <= FLOAT32.high))
    if row is not None:
        raise refusal_at(row, f"reward is {show(outcomes.reward[row])}, but must be {FLOAT32}")
    row = first_true((outcomes.next_state < 0) | (outcomes.next_state >= states))
    if row is not None:
        raise refusal_at(row, f"next state is {outcomes.next_state[row]}, but must be from 0 to {states - 1}")


def start_at_first(outcomes: Outcomes, states: int) -> Array:
    """Return the start that puts all probability on the first state that is not terminal."""
    not_terminal = outcomes.state[outcomes.has_effect()]
    first = not_terminal.min() if len(not_terminal) else 0
    start = np.zeros(states)
    start[first] = 1
    return start


def with_start(table: Table, start: Array) -> Table:
    """Return the table with another start distribution, once that is checked."""
    if not ((start >= 0).all() and abs(start.sum() - 1) <= SUM_TOLERANCE):
        raise InputError(f"{table.name}: start probabilities sum to {start.sum():.7g}; they must be 0 or more, sum 1.")
    stuck = first_true((start > 0) & ~table.legal.any(axis=1))
    if stuck is not None:
        state = _label(stuck, table.state_names)
        raise InputError(f"{table.name}: start is state {state}, which has no actions. Give another start.")
    return replace(table, start=start.astype(np.float64) / start.sum())
