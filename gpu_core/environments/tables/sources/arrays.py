"""A table from arrays of probabilities and rewards, in memory or in an .npz file."""

import re
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from gpu_core.environments.tables.building import Outcomes, build_table, start_at_first, with_start
from gpu_core.environments.tables.sources.array_layouts import Pairs, every_pair, listed_pairs
from gpu_core.environments.tables.table import Table
from gpu_core.errors import InputError
from gpu_core.validation import Array, refusal

LARGEST_ARCHIVE = 2**32  # bytes, unpacked
ARRAY_NAMES = ("p", "r", "s_indices", "a_indices", "start")
# Other arrays are ignored, but not one whose name says that it changes the table.
MEANINGFUL = re.compile(
    r"(?<!de)term|done|^end|final|absorb|goal|(?<!f)init|start.|^isd$|^(s|p|mu|rho)_?0$|mask|legal|valid"
)


def table_from_arrays(
    P: Any,
    R: Any,
    *,
    layout: str | None = None,
    s_indices: Any = None,
    a_indices: Any = None,
    start: Any = None,
    costs: bool = False,
    time_limit: int | None = None,
    name: str = "arrays",
) -> Table:
    """Build a table from arrays in pymdptoolbox's or QuantEcon's layouts, dense or sparse.

    Args:
        P: Probabilities shaped (A, S, S), or a sparse (S, S) matrix for each action; or (S, A, S); or (L, S).
        R: Rewards shaped (S, A), (S,), (L,), or like `P`. An illegal action is marked with -inf.
        layout: "ASS" or "SAS", which is needed where the shape of `P` allows both.
        s_indices, a_indices: The state and the action of each of L rows.
        start: A state, or a probability for each. By default the first that is not terminal.
        costs: Whether `R` holds costs. Scores are then minus the cost.
        time_limit: The steps after which an episode is cut.
        name: What results call it.

    Returns:
        The `Table`.

    Example:
        >>> table_from_arrays([[[0, 1], [1, 0]]], [[1], [2]], time_limit=10)
        Table('arrays', states=2, actions=1, time_limit=10)
    """
    try:
        if s_indices is None and a_indices is None:
            pairs = every_pair(name, P, R, layout)
        else:
            pairs = listed_pairs(P, R, s_indices, a_indices)
    except InputError:
        raise
    except (ValueError, TypeError) as error:
        raise InputError(f"{name}: {error}.") from error

    outcomes = _outcomes_of(pairs, costs)
    table = build_table(
        name,
        outcomes,
        start_at_first(outcomes, pairs.states),
        pairs.actions,
        time_limit=time_limit,
        absorbing_ends=True,
        if_empty=f". If the action is illegal there, mark it with {'inf' if costs else '-inf'} in R",
    )
    if start is None:
        return table
    return with_start(table, _start_chances(start, pairs.states))


def _marks_illegal(rewards: Array, costs: bool) -> Array:
    """Return, for each reward, whether it is the mark of an illegal action."""
    return np.isinf(rewards) if costs else rewards == -np.inf


def _outcomes_of(pairs: Pairs, costs: bool) -> Outcomes:
    """List the outcomes of the legal actions."""
    pair, next_state = pairs.transitions.coords
    count = len(pairs.state)
    rewards = pairs.rewards
    if rewards.ndim == 1:
        reward = rewards[pair]
        is_legal = ~_marks_illegal(rewards, costs)
    else:
        reward = np.asarray(rewards[pair, next_state], np.float64)
        is_legal = np.bincount(pair, _marks_illegal(reward, costs), count) == 0

    # A legal action with an empty row gets one outcome of probability 0, so that its sum is refused.
    empty = np.flatnonzero(is_legal & (np.bincount(pair, minlength=count) == 0))
    if isinstance(rewards, np.ndarray) and rewards.ndim == 2:
        empty = empty[~_marks_illegal(rewards[empty], costs).any(axis=1)]
    zeros = np.zeros_like(empty)

    is_kept = is_legal[pair]
    pair = np.append(pair[is_kept], empty)
    reward = np.append(reward[is_kept], zeros)
    return Outcomes(
        state=pairs.state[pair],
        action=pairs.action[pair],
        probability=np.append(pairs.transitions.data[is_kept], zeros).astype(float),
        next_state=np.append(next_state[is_kept], zeros),
        reward=-reward if costs else reward,
        terminated=np.zeros(len(pair), bool),
    )


def _start_chances(start: Any, states: int) -> Array:
    """Return each state's probability of being the first, from one state or from those probabilities."""
    if np.shape(start) == (states,) and np.asarray(start).dtype.kind in "biuf":
        return np.asarray(start, np.float64)
    if np.ndim(start) > 0 or start not in range(states):
        raise refusal("start", start, f"a state from 0 to {states - 1}, or a probability for each")
    return np.where(np.arange(states) == start, 1.0, 0.0)


def table_from_npz(path: Path, /, costs: bool = False, layout: str | None = None) -> Table:
    """Build a table from a file that holds the arrays that `table_from_arrays` takes."""
    try:
        arrays = _read_npz(path)
    except (OSError, ValueError, EOFError, MemoryError, zipfile.BadZipFile) as error:
        problem = "it holds Python objects, which are never unpickled" if "allow_pickle" in str(error) else error
        raise InputError(f"{path} cannot be read: {problem}.") from error
    return table_from_arrays(
        arrays["p"],
        arrays["r"],
        layout=layout,
        s_indices=arrays.get("s_indices"),
        a_indices=arrays.get("a_indices"),
        start=arrays.get("start"),
        costs=costs,
        name=path.name,
    )


def _read_npz(path: Path) -> dict[str, Array]:
    """Return those of the `ARRAY_NAMES` that the file has, in any letter case. QuantEcon's Q serves as P."""
    with zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
    if size > LARGEST_ARCHIVE:
        raise ValueError(f"it unpacks to {size:,} bytes, but the limit is {LARGEST_ARCHIVE:,}")
    with np.load(path, allow_pickle=False) as file:
        spellings = {}
        for spelling in sorted(file.files, reverse=True):  # so that P replaces Q, where there are both
            name = spelling.lower()
            spellings["p" if name == "q" else name] = spelling
        if "p" not in spellings or "r" not in spellings:
            raise ValueError(f"it holds {', '.join(file.files) or 'nothing'}, but needs arrays named P and R")
        for name, spelling in spellings.items():
            if MEANINGFUL.search(name):
                raise ValueError(
                    f"its array {spelling} would be ignored. The start is named start, -inf in R marks an illegal "
                    "action, and a state that only loops to itself and pays 0 is terminal"
                )
        return {name: file[spellings[name]] for name in ARRAY_NAMES if name in spellings}
