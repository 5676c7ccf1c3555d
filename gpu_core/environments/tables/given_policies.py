"""A policy that the user gives for a table: a function, a mapping, an array or a file."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gpu_core.environments.tables.building import first_true
from gpu_core.environments.tables.exact.table_process import TableProcess
from gpu_core.environments.tables.names import plain
from gpu_core.environments.tables.sources.csv_cells import Cells
from gpu_core.environments.tables.table import Table
from gpu_core.errors import InputError
from gpu_core.validation import UNIT, Array, show, unknown

COLUMNS = {"state": "state", "action": "action", "probability": "probability", "prob": "probability"}
# A function is asked several times in each state, to notice one that draws: more where there are few states.
LEAST_ASKINGS = 3
ASKINGS_IN_ALL = 2_000
SUM_TOLERANCE = 1e-6


def _own_states(table: Table) -> Sequence[Hashable]:
    """Return the states as the user knows them."""
    return table.state_values or table.state_names or range(table.states)


class _Numbers:
    """Finds the number of a state or an action by its value, and failing that by its name."""

    def __init__(self, values: Sequence[Hashable], names: Sequence[str] | None) -> None:
        self.by_value = {plain(value): number for number, value in enumerate(values)}
        self.by_name = {}
        for number, value in enumerate(values):
            self.by_name[str(value).removesuffix(".0")] = number
            self.by_name[str(value)] = number
        for number, name in enumerate(names or map(str, values)):
            self.by_name[name] = number

    def find(self, given: object) -> int | None:
        return self.by_value.get(plain(given), self.by_name.get(str(given)))


def policy_matrix(process: TableProcess, given: object, name: str, may_draw: bool = True) -> Array:
    """Return the policy as [state, action] probabilities. It needs a legal action only in the states it comes to.

    Unless it `may_draw` at random, which is then refused, a function is asked only once in each state.
    """
    table = process.table
    if isinstance(given, Path):
        given = _from_file(table, given)
    problems: dict[int, str] = {}  # by state. The policy has a row of zeros there
    if callable(given):
        policy, problems = _from_function(process, given, may_draw)
    elif isinstance(given, Mapping):
        policy, problems = _from_function(process, given.__getitem__, may_draw)
    else:
        policy = _from_array(table, given, name)

    action_names = table.action_names or range(table.actions)
    takes_illegal = (policy > 0) & ~table.legal[: table.states]
    for state in np.flatnonzero(takes_illegal.any(axis=1)).tolist():
        action = int(takes_illegal[state].argmax())
        problems[state] = f"it takes {action_names[action]}, which is illegal there"
        policy[state] = 0

    stuck = first_true(process.reached(policy) & (np.abs(policy.sum(axis=1) - 1) > SUM_TOLERANCE))
    if stuck is not None:
        problem = problems.get(stuck, f"its probabilities sum to {policy[stuck].sum():g}")
        raise InputError(f"{name} comes to state {show(_own_states(table)[stuck])}, where {problem}.")
    return policy


def _from_function(
    process: TableProcess, function: Callable[[Any], object], may_draw: bool
) -> tuple[Array, dict[int, str]]:
    """Ask the function in every live state. Return the policy, and what went wrong in each state where anything did."""
    table = process.table
    states = _own_states(table)
    action_numbers = _Numbers(table.action_values or range(table.actions), table.action_names)
    live = process.live[process.live < table.states].tolist()
    policy = np.zeros((table.states, table.actions))
    problems = {}
    for state in live:
        askings = max(LEAST_ASKINGS, ASKINGS_IN_ALL // len(live)) if may_draw else 1
        try:
            for action, share in _ask(function, states[state], askings).items():
                number = action_numbers.find(action)
                if number is None:
                    known = table.action_names or list(map(str, range(table.actions)))
                    raise InputError(f"it takes an {unknown('action', action, known)}".rstrip("."))
                policy[state, number] += UNIT.check(f"the probability of {action}", share)
        except Exception as error:  # the user's code may fail in any way at all, in a state that it never meets
            problems[state] = _problem_of(error, states[state])
            policy[state] = 0
    return policy, problems


def _ask(function: Callable[[Any], object], state: Hashable, askings: int) -> Mapping[object, object]:
    """Return the probability of each action that the function takes in a state, which must always be the same."""
    first, *others = (plain(function(state)) for _ in range(askings))
    if any(answer != first for answer in others):
        raise InputError("it does not always take the same action. Return {action: probability} instead")
    if isinstance(first, Mapping):
        return first
    return {first: 1}


def _problem_of(error: Exception, state: Hashable) -> str:
    """Say what a policy did wrong in a state."""
    if isinstance(error, KeyError) and error.args == (state,):
        return "it gives no action"
    if isinstance(error, InputError):
        return str(error)
    return f"it raised {type(error).__name__}: {error}"


def _from_array(table: Table, given: object, name: str) -> Array:
    """Read an action for each state, which is -1 for none; or a probability for each state and action."""
    try:
        array = np.asarray(given)
    except ValueError:  # its rows differ in length
        array = np.zeros(0)
    if array.shape == (table.states,) and array.dtype.kind in "iu" and -1 <= array.min() <= array.max() < table.actions:
        policy = np.eye(table.actions)[array]
        policy[array < 0] = 0
        return policy
    if array.shape == (table.states, table.actions) and array.dtype.kind in "fiub" and (array >= 0).all():
        return array.astype(np.float64)
    raise InputError(
        f"{name} is {show(given)}, but must be a function or a mapping from states to actions, an array of "
        f"{table.states:,} action numbers, or one of {table.states:,} × {table.actions} probabilities."
    )


def _from_file(table: Table, path: Path) -> Array | dict[Hashable, dict[str, float]]:
    """Read an array from a .npy file, or a mapping from any other."""
    if path.suffix.lower() == ".npz":
        raise InputError(f"{path} must first be opened, with analysis.Policy.read.")
    if path.suffix.lower() != ".npy":
        return _from_csv(table, path)
    try:
        return np.load(path)
    except (OSError, ValueError, EOFError) as error:
        raise InputError(f"{path} cannot be read as an array: {getattr(error, 'strerror', None) or error}") from error


def _from_csv(table: Table, path: Path) -> dict[Hashable, dict[str, float]]:
    """Return, for each state that the file gives an action, the probability of each action's name."""
    cells = Cells(path, COLUMNS, ("state", "action"), table.legal.size, {})
    states = _own_states(table)
    state_numbers = _Numbers(states, table.state_names)
    state_names = map(_unquoted, cells.texts("state"))
    action_names = map(_unquoted, cells.texts("action"))
    shares = cells.numbers("probability")[0] if "probability" in cells.columns else np.ones(len(cells.rows))
    policy: dict[Hashable, dict[str, float]] = {}
    for row, (state, action, share) in enumerate(zip(state_names, action_names, shares.tolist(), strict=True)):
        number = state_numbers.find(state)
        if number is None:
            raise cells.refusal_at(row, f"{table.name} has no state {show(state)}")
        if action != "":
            chances = policy.setdefault(states[number], {})
            chances[action] = chances.get(action, 0) + share
    return policy


def _unquoted(cell: str) -> str:
    """Drop the mark that keeps a spreadsheet from running a cell, and the .0 that one may add to a whole number."""
    cell = cell.removeprefix("'")
    whole = cell.removesuffix(".0")
    return whole if whole.lstrip("-").isdecimal() else cell
