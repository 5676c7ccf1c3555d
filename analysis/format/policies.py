"""The files that hold policies: the winner's, a replayed agent's and the optimal one."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

from analysis.arrays import Array
from analysis.files import replacing, write_csv, write_json
from analysis.format.folder import (
    ABOUT_FILE,
    BEST_POLICY_FILE,
    BEST_POLICY_TABLE,
    ENCODING_FILE,
    NETWORK_FILE,
    OPTIMAL_ARRAY,
    OPTIMAL_TABLE,
    POLICY_ARRAY,
    POLICY_TABLE,
    PROBABILITIES_ARRAY,
    Q_ARRAY,
    Q_TABLE,
    Folder,
)

MOST_CSV_CELLS = 2**21


def _write_array(path: Path, array: Array) -> None:
    with replacing(path) as file:
        np.save(file, array)


def write_players_policies(
    folder: Path, q: Array, states: Sequence[str], actions: Sequence[Sequence[Any]], seen: Sequence[Sequence[str]] = ()
) -> None:
    """Write each player's values and greedy actions. `q` is [player, state, action], and `seen` [player, state]."""
    greedy = q.argmax(axis=-1)
    _write_array(folder / Q_ARRAY, q)
    _write_array(folder / POLICY_ARRAY, greedy)
    columns = {"state": states}
    for player, own_actions in enumerate(actions):
        if seen:
            columns[f"player {player + 1} sees"] = seen[player]
        columns[f"player {player + 1}"] = [str(own_actions[action]) for action in greedy[player]]
    write_csv([pd.DataFrame(columns)], folder / POLICY_TABLE)


def write_network(folder: Path, arrays: Mapping[str, Any]) -> None:
    with replacing(folder / NETWORK_FILE) as file:
        np.savez(file, **arrays)


def write_encoding(folder: Path, encoding: Mapping[str, Any]) -> None:
    write_json(folder / ENCODING_FILE, dict(encoding))


def write_best_policy(folder: Path, save: Callable[[IO[bytes]], None], about: Mapping[str, Any]) -> None:
    write_json(folder / ABOUT_FILE, about)
    with replacing(folder / BEST_POLICY_FILE) as file:
        save(file)


def write_compared_states(folder: Path, shown: Path, states: pd.DataFrame, most_shown: int = 200) -> None:
    """Write all the states as CSV, and the first of them for the report."""
    if len(states):
        write_csv([states], folder / BEST_POLICY_TABLE)
    write_json(shown, states.head(most_shown).to_dict("split", index=False) | {"count": len(states)})


def policy_rows(policy: Array, values: Array, states: Iterable[Any], actions: Sequence[Any]) -> pd.DataFrame:
    """Return a row for each state that has an action, with the two by name."""
    live = policy >= 0
    names = {"state": np.array(list(states), object)[live], "action": np.array(actions, object)[policy[live]]}
    return pd.DataFrame(names | {"value": values[live]})


def write_solution(folder: Folder, index: int, environments: int, rows: pd.DataFrame) -> None:
    write_csv([rows], folder.solved_policy(index, environments))


def write_optimal_policy(
    folder: Path, policy: Array, values: Array, states: Iterable[Any], actions: Sequence[Any]
) -> None:
    _write_array(folder / OPTIMAL_ARRAY, policy)
    write_csv([policy_rows(policy, values, states, actions)], folder / OPTIMAL_TABLE)


def write_policy(folder: Path, q: Array, policy: Array | None, states: Iterable[Any], actions: Sequence[Any]) -> None:
    """Write an agent's Q-table and, if it has one, its policy: as arrays, and as CSV where they are small enough.

    `policy.npy` has one action a state, the first of any that tie; `policy_probabilities.npy` is what was scored.
    """
    _write_array(folder / Q_ARRAY, q)
    if policy is not None:
        _write_array(folder / POLICY_ARRAY, np.where(policy.any(axis=1), policy.argmax(axis=1), -1))
        _write_array(folder / PROBABILITIES_ARRAY, policy)
    if q.size > MOST_CSV_CELLS:
        return
    # As objects: an array of text gives every name the room of the longest.
    state_names = np.array(list(states), object)
    action_names = np.array(actions, object)
    values = pd.DataFrame(np.where(q > -np.inf, q, np.nan), columns=list(map(str, actions)))
    values.insert(0, "state", state_names, allow_duplicates=True)
    write_csv([values], folder / Q_TABLE)
    if policy is None:
        return
    state, action = np.nonzero(policy)
    rows = {"state": state_names[state], "action": action_names[action], "probability": policy[state, action]}
    write_csv([pd.DataFrame(rows)], folder / POLICY_TABLE)
