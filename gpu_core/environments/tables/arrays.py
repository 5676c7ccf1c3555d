"""A table from arrays in pymdptoolbox's or QuantEcon's layouts, dense or sparse."""

import re
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from gpu_core.environments.tables.building import Outcomes, build_table, check_size, start_at_first, with_start
from gpu_core.environments.tables.table import Table
from gpu_core.errors import InputError
from gpu_core.validation import Array, refusal

LARGEST_ARCHIVE = 2**32  # bytes, unpacked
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
    from scipy import sparse

    try:
        if s_indices is None and a_indices is None:
            states, actions, (state, action, matrix), rewards = _every_pair(name, P, R, layout)
        else:
            matrix, rewards = sparse.coo_array(P), np.asarray(R, np.float64)
            state, action = (np.asarray(each).astype(np.int64, casting="same_kind") for each in (s_indices, a_indices))
            states, actions = matrix.shape[1], int(action.max()) + 1
            if not state.shape == action.shape == rewards.shape == matrix.shape[:1]:
                raise ValueError(f"P has {matrix.shape[0]} rows, and R, s_indices and a_indices need one value a row")
            if min(state.min(), action.min()) < 0 or state.max() >= states:
                raise ValueError(f"s_indices must be from 0 to {states - 1}, and a_indices from 0")
    except InputError:
        raise
    except (ValueError, TypeError) as error:
        raise InputError(f"{name}: {error}.") from error

    pair, next_state = matrix.coords
    reward = rewards[pair] if rewards.ndim == 1 else np.asarray(rewards[pair, next_state], np.float64)
    marks = (lambda values: np.isinf(values)) if costs else (lambda values: values == -np.inf)
    legal = ~marks(rewards) if rewards.ndim == 1 else np.bincount(pair, marks(reward), len(state)) == 0
    # A legal action with an empty row gets one outcome of probability 0, so that its sum is refused.
    empty = np.flatnonzero(legal & (np.bincount(pair, minlength=len(state)) == 0))
    if isinstance(rewards, np.ndarray) and rewards.ndim == 2:
        empty = empty[~marks(rewards[empty]).any(axis=1)]
    kept = legal[pair]
    pair = np.append(pair[kept], empty)
    probability, next_state, reward = (np.append(each[kept], 0 * empty) for each in (matrix.data, next_state, reward))
    ends = np.zeros(len(pair), bool)
    outcomes = Outcomes(
        state[pair], action[pair], probability.astype(float), next_state, -reward if costs else reward, ends
    )
    first = start_at_first(outcomes, states)
    advice = f". If the action is illegal there, mark it with {'inf' if costs else '-inf'} in R"
    table = build_table(name, outcomes, first, actions, time_limit=time_limit, absorbing_ends=True, if_empty=advice)
    if start is None:
        return table
    if np.shape(start) == (states,) and np.asarray(start).dtype.kind in "biuf":
        return with_start(table, np.asarray(start, np.float64))
    if np.ndim(start) > 0 or start not in range(states):
        raise refusal("start", start, f"a state from 0 to {states - 1}, or a probability for each")
    return with_start(table, (np.arange(states) == start) * 1.0)


def _is_sparse_list(value: Any) -> bool:
    is_list = isinstance(value, list | tuple) or getattr(value, "dtype", None) == np.dtype(object)
    return is_list and len(value) > 0 and hasattr(value[0], "nnz")


def _every_pair(name: str, P: Any, R: Any, layout: str | None) -> tuple[int, int, tuple[Array, Array, Any], Any]:
    """The counts; each row's state and action, and the rows; and a reward for each row or each entry."""
    from scipy import sparse

    shape = (len(P), *P[0].shape) if _is_sparse_list(P) else np.shape(P)
    fitting = [each for each, axis in {"ASS": 1, "SAS": 0}.items() if len(shape) == 3 and shape[axis] == shape[2]]
    fitting = [each for each in fitting if each == "ASS" or not _is_sparse_list(P)]
    if not fitting:
        raise ValueError(
            f"P has shape {shape}, but must be (A, S, S) or (S, A, S), or come with s_indices and a_indices"
        )
    if layout is None and len(fitting) == 2 and shape[0] > 1:
        raise ValueError(
            f"P has shape {shape}, with as many states as actions. Give layout (in a sweep file, under env.kwargs): "
            "ASS for pymdptoolbox's (A, S, S), or SAS for QuantEcon's (S, A, S)"
        )
    chosen = fitting[0] if layout is None else "".join(filter(str.isalpha, str(layout))).upper()
    if chosen not in fitting:
        raise refusal("layout", layout, f"{' or '.join(fitting)} for P of shape {shape}")
    states, actions = shape[2], shape[chosen == "SAS"]
    check_size(name, states=states, actions=actions)
    check_size(name, outcomes=sum(each.nnz for each in P) if _is_sparse_list(P) else int(np.count_nonzero(P)))

    def stacked(value: Any) -> Any:
        return (
            sparse.csr_array(sparse.vstack(list(value))) if _is_sparse_list(value) else np.reshape(value, (-1, states))
        )

    indices = np.indices(shape[:2]).reshape(2, -1)
    state, action = indices if chosen == "SAS" else indices[::-1]
    R = R.toarray() if sparse.issparse(R) else R
    reward_shape = (len(R), *R[0].shape) if _is_sparse_list(R) else np.shape(R)
    if reward_shape == shape:
        rewards = stacked(R).astype(np.float64)
    elif reward_shape in ((states, actions), (states,)):
        rewards = np.broadcast_to(np.asarray(R, np.float64).reshape(states, -1), (states, actions))[state, action]
    else:
        raise ValueError(f"R has shape {reward_shape}, but must be {(states, actions)}, {(states,)} or {shape}")
    return states, actions, (state, action, sparse.coo_array(stacked(P))), rewards


def table_from_npz(path: Path, /, costs: bool = False, layout: str | None = None) -> Table:
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
        if size > LARGEST_ARCHIVE:
            raise ValueError(f"it unpacks to {size:,} bytes, but the limit is {LARGEST_ARCHIVE:,}")
        with np.load(path, allow_pickle=False) as file:
            names = {{"q": "p"}.get(name.lower(), name.lower()): name for name in sorted(file.files, reverse=True)}
            if not {"p", "r"} <= set(names):
                raise ValueError(f"it holds {', '.join(file.files) or 'nothing'}, but needs arrays named P and R")
            if unread := [names[name] for name in names if MEANINGFUL.search(name)]:
                raise ValueError(
                    f"its array {unread[0]} would be ignored. The start is named start, -inf in R marks an illegal "
                    "action, and a state that only loops to itself and pays 0 is terminal"
                )
            arrays = {
                name: file[names[name]] for name in ("p", "r", "s_indices", "a_indices", "start") if name in names
            }
    except (OSError, ValueError, EOFError, MemoryError, zipfile.BadZipFile) as error:
        hint = "it holds Python objects, which are never unpickled" if "allow_pickle" in str(error) else error
        raise InputError(f"{path} cannot be read: {hint}.") from error
    return table_from_arrays(arrays.pop("p"), arrays.pop("r"), layout=layout, costs=costs, name=path.name, **arrays)
