"""The policies of a results folder."""

import ast
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from analysis.arrays import Array
from analysis.errors import ResultsError
from analysis.format import Folder, read_environment, read_header
from analysis.policy import Policy


def _spelled(name: str) -> Any:
    """Return the number or the tuple that prints as this name, or else the name."""
    with suppress(ValueError, SyntaxError, TypeError):
        value = ast.literal_eval(name)
        if str(value) == name and not isinstance(value, dict | set | list | bytes | complex):
            return value
    return name


def _with_names(values: Any, names: Sequence[str] | None) -> Any:
    """Keep each object under the table's name for it, which tells it from others that print alike."""
    if not values or not names:
        return values
    return [{"name": name} if isinstance(value, dict) else value for value, name in zip(values, names, strict=True)]


def table_policy(header: Mapping[str, Any], actions: Array, **origin: Any) -> Policy:
    """Return the policy that takes these `actions`: a number for each state, or -1. `header` is the table's."""
    states = header.get("state_values") or header["state_names"]
    values = header.get("action_values")
    if "state_values" not in header and states:  # an older folder, which kept only the names
        is_built_in = header["name"] in ("Blackjack-v1", "MaximizationBias")
        states = list(map(_spelled, states))
        values = None if is_built_in else list(map(_spelled, header["action_names"]))
    states = _with_names(states, header["state_names"])
    values = _with_names(values, header.get("action_names"))
    numbering = {"states": states, "actions": values or list(range(header["actions"]))}
    return Policy({"env": header["name"], **origin, **numbering}, actions.astype(np.int16))


def first_greedy_actions(q: Array) -> Array:
    """Return each state's first greedy action, or -1 where no action is legal."""
    return np.where((q > -np.inf).any(axis=1), q.argmax(axis=1), -1)


def environment_file(folder: Path, summary: Mapping[str, Any], index: int) -> Path:
    """Return the file of one of the summary's environments. A later run may have put another condition there."""
    path = Folder(folder).environment(index)
    if "conditions" in summary["sweep"] and read_header(path)["name"] != summary["environments"][index]["name"]:
        raise ResultsError(
            f"the conditions in {folder} have changed. Let that sweep finish, and load the folder again."
        )
    return path


def optimal_policy(environment: Path) -> Policy:
    return table_policy(read_header(environment), read_environment(environment).optimal_policy, which="optimal")


def best_of_older_folder(environment: Path, q_tables: Array, scores: Array) -> Policy:
    """Choose the best policy among the winner's Q-tables, for a folder from before that choice was saved."""
    seed = np.nan_to_num(scores[: len(q_tables)], nan=-np.inf).argmax()
    return table_policy(read_header(environment), first_greedy_actions(q_tables[seed]), which="best")
