"""A policy that the user gives for a table: a function, a mapping, an array or a file."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from gpu_core.environments.tables.csv_cells import Cells
from gpu_core.environments.tables.names import plain
from gpu_core.environments.tables.table import Table
from gpu_core.environments.tables.table_process import TableProcess
from gpu_core.errors import InputError
from gpu_core.validation import UNIT, Array, show, unknown

COLUMNS = {"state": "state", "action": "action", "probability": "probability", "prob": "probability"}
ASKINGS = 3  # of a function in each state, and more where there are few, to notice one that draws


def own_states(table: Table) -> Any:
    return table.state_values or table.state_names or range(table.states)


def _numbering(values: Any, names: Any) -> Callable[[Any], int | None]:
    """By value, and failing that by name."""
    by_name = {name: at for at, name in enumerate(names or map(str, values))}
    by_name = {
        spelling: at for at, value in enumerate(values) for spelling in (str(value).removesuffix(".0"), str(value))
    } | by_name
    by_value = {plain(value): at for at, value in enumerate(values)}
    return lambda given: by_value.get(plain(given), by_name.get(str(given)))


def policy_matrix(model: TableProcess, given: Any, name: str) -> Array:
    """[state, action] probabilities. It need give a legal action only in the states that it comes to."""
    table = model.table
    if isinstance(given, Path):
        given = _from_file(table, given)
    problems: dict[int, str] = {}
    if callable(given) or isinstance(given, Mapping):
        policy = _from_function(model, given if callable(given) else given.__getitem__, problems)
    else:
        policy = _from_array(table, given, name)
    for state in np.flatnonzero(((policy > 0) & ~table.legal[: table.states]).any(axis=1)).tolist():
        action = int(np.flatnonzero((policy[state] > 0) & ~table.legal[state])[0])
        problems[state] = f"it takes {(table.action_names or range(table.actions))[action]}, which is illegal there"
        policy[state] = 0
    stuck = model.reached(policy) & (np.abs(policy.sum(axis=1) - 1) > 1e-6)
    if stuck.any():
        state = int(stuck.argmax())
        problem = problems.get(state, f"its probabilities sum to {policy[state].sum():g}")
        raise InputError(f"{name} comes to state {show(own_states(table)[state])}, where {problem}.")
    return policy


def _from_function(model: TableProcess, function: Callable[[Any], Any], problems: dict[int, str]) -> Array:
    table, states = model.table, own_states(model.table)
    number_of = _numbering(table.action_values or range(table.actions), table.action_names)
    policy, live = np.zeros((table.states, table.actions)), model.live[model.live < table.states].tolist()
    for state in live:
        try:
            first, *others = (plain(function(states[state])) for _ in range(max(ASKINGS, 2_000 // len(live))))
            if any(each != first for each in others):
                problems[state] = "it does not always take the same action. Return {action: probability} instead"
                continue
            for action, share in first.items() if isinstance(first, Mapping) else [(first, 1)]:
                if (number := number_of(action)) is None:
                    known = table.action_names or list(map(str, range(table.actions)))
                    raise InputError(f"it takes an {unknown('action', action, known)}".rstrip("."))
                policy[state, number] += UNIT.check(f"the probability of {action}", share)
        except Exception as error:  # the user's code may fail in any way at all, in a state that it never meets
            cause = "it gives no action" if isinstance(error, KeyError) and error.args == (states[state],) else None
            raised = str(error) if isinstance(error, InputError) else f"it raised {type(error).__name__}: {error}"
            problems[state], policy[state] = cause or raised, 0
    return policy


def _from_array(table: Table, given: Any, name: str) -> Array:
    try:
        array = np.asarray(given)
    except ValueError:  # its rows differ in length
        array = np.zeros(0)
    if array.shape == (table.states,) and array.dtype.kind in "iu" and -1 <= array.min() <= array.max() < table.actions:
        return np.eye(table.actions)[array] * (array >= 0)[:, None]
    if array.shape == (table.states, table.actions) and array.dtype.kind in "fiub" and (array >= 0).all():
        return array.astype(np.float64)
    raise InputError(
        f"{name} is {show(given)}, but must be a function or a mapping from states to actions, an array of "
        f"{table.states:,} action numbers, or one of {table.states:,} × {table.actions} probabilities."
    )


def _from_file(table: Table, path: Path) -> Any:
    if path.suffix.lower() == ".npz":
        raise InputError(f"{path} must first be opened, with analysis.Policy.read.")
    if path.suffix.lower() == ".npy":
        try:
            return np.load(path)
        except (OSError, ValueError, EOFError) as error:
            raise InputError(
                f"{path} cannot be read as an array: {getattr(error, 'strerror', None) or error}"
            ) from error
    cells = Cells(path, COLUMNS, ("state", "action"), table.legal.size + 100, {})
    states, number_of = own_states(table), _numbering(own_states(table), table.state_names)
    named_states, actions = (
        [_unquoted(text) for text in cells.columns[column][0][cells.columns[column][1]]]
        for column in ("state", "action")
    )
    shares = cells.numbers("probability")[0] if "probability" in cells.columns else np.ones(len(actions))
    policy: dict[Any, dict[Any, float]] = {}
    for row, (state, action, share) in enumerate(zip(named_states, actions, shares.tolist(), strict=True)):
        if (number := number_of(state)) is None:
            raise InputError(f"{path}, line {cells.line_of(row)}: {table.name} has no state {show(state)}.")
        if action != "":
            chances = policy.setdefault(states[number], {})
            chances[action] = chances.get(action, 0) + share
    return policy


def _unquoted(cell: str) -> Any:
    """Without the mark that keeps a spreadsheet from running it, or the .0 that one may add to a whole number."""
    cell = cell.removeprefix("'")
    return cell.removesuffix(".0") if cell.removesuffix(".0").lstrip("-").isdecimal() else cell
