"""Reading `P` and `R` in any of pymdptoolbox's and QuantEcon's layouts, dense or sparse, into one form.

A shape that does not fit raises ValueError, as it does in NumPy and SciPy, and the caller adds the table's name.
"""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from gpu_core.environments.tables.building import check_size
from gpu_core.validation import Array, refusal

if TYPE_CHECKING:
    from scipy.sparse import coo_array, csr_array


class Pairs(NamedTuple):
    """Transitions and rewards, with a row for each pair of a state and an action."""

    states: int
    actions: int
    state: Array  # [pair]
    action: Array  # [pair]
    transitions: "coo_array"  # [pair, next state]
    rewards: "Array | csr_array"  # [pair], or [pair, next state]


def listed_pairs(P: Any, R: Any, s_indices: Any, a_indices: Any) -> Pairs:
    """Read QuantEcon's layout in which each row of `P` comes with its state and its action."""
    from scipy import sparse

    transitions = sparse.coo_array(P)
    rewards = np.asarray(R, np.float64)
    state = np.asarray(s_indices).astype(np.int64, casting="same_kind")
    action = np.asarray(a_indices).astype(np.int64, casting="same_kind")
    states = transitions.shape[1]
    actions = int(action.max()) + 1
    if not state.shape == action.shape == rewards.shape == transitions.shape[:1]:
        raise ValueError(f"P has {transitions.shape[0]} rows, and R, s_indices and a_indices need one value a row")
    if min(state.min(), action.min()) < 0 or state.max() >= states:
        raise ValueError(f"s_indices must be from 0 to {states - 1}, and a_indices from 0")
    return Pairs(states, actions, state, action, transitions, rewards)


def every_pair(name: str, P: Any, R: Any, layout: str | None) -> Pairs:
    """Read a `P` that has every action in every state: (A, S, S), or (S, A, S)."""
    from scipy import sparse

    shape = _shape_of(P)
    is_by_state = _layout_of(P, shape, layout) == "SAS"
    states = shape[2]
    actions = shape[1] if is_by_state else shape[0]
    check_size(name, states=states, actions=actions)
    check_size(name, outcomes=_count_nonzero(P))
    if is_by_state:
        state, action = np.indices((states, actions)).reshape(2, -1)
    else:
        action, state = np.indices((actions, states)).reshape(2, -1)

    if sparse.issparse(R):
        R = R.toarray()
    reward_shape = _shape_of(R)
    if reward_shape == shape:
        rewards = _stacked(R, states).astype(np.float64)
    elif reward_shape in ((states, actions), (states,)):
        by_state = np.asarray(R, np.float64).reshape(states, -1)
        rewards = np.broadcast_to(by_state, (states, actions))[state, action]
    else:
        raise ValueError(f"R has shape {reward_shape}, but must be {(states, actions)}, {(states,)} or {shape}")
    return Pairs(states, actions, state, action, sparse.coo_array(_stacked(P, states)), rewards)


def _layout_of(P: Any, shape: tuple[int, ...], given: str | None) -> str:
    """Return "ASS" or "SAS": the layout that is given, or else the only one that the shape allows."""
    fitting = []
    if len(shape) == 3 and shape[1] == shape[2]:
        fitting.append("ASS")
    if len(shape) == 3 and shape[0] == shape[2] and not _is_sparse_list(P):
        fitting.append("SAS")
    if not fitting:
        raise ValueError(
            f"P has shape {shape}, but must be (A, S, S) or (S, A, S), or come with s_indices and a_indices"
        )
    if given is None:
        if len(fitting) == 2 and shape[0] > 1:
            raise ValueError(
                f"P has shape {shape}, with as many states as actions. Give layout (in a sweep file, under "
                "env.kwargs): ASS for pymdptoolbox's (A, S, S), or SAS for QuantEcon's (S, A, S)"
            )
        return fitting[0]
    letters = "".join(filter(str.isalpha, str(given))).upper()
    if letters not in fitting:
        raise refusal("layout", given, f"{' or '.join(fitting)} for P of shape {shape}")
    return letters


def _is_sparse_list(matrices: Any) -> bool:
    """Return whether it is a sparse matrix for each action, in a list or in an array of objects."""
    is_list = isinstance(matrices, list | tuple) or getattr(matrices, "dtype", None) == np.dtype(object)
    return is_list and len(matrices) > 0 and hasattr(matrices[0], "nnz")


def _shape_of(matrices: Any) -> tuple[int, ...]:
    if _is_sparse_list(matrices):
        return (len(matrices), *matrices[0].shape)
    return np.shape(matrices)


def _count_nonzero(matrices: Any) -> int:
    if _is_sparse_list(matrices):
        return sum(matrix.nnz for matrix in matrices)
    return int(np.count_nonzero(matrices))


def _stacked(matrices: Any, states: int) -> "Array | csr_array":
    """Return the matrices one below another, as [pair, next state]."""
    from scipy import sparse

    if _is_sparse_list(matrices):
        return sparse.csr_array(sparse.vstack(list(matrices)))
    return np.reshape(matrices, (-1, states))
