"""A table's policies, each of which is a probability for every state and action."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from gpu_core.environments.tables.names import plain, survives_json
from gpu_core.environments.tables.table import Table
from gpu_core.errors import InputError
from gpu_core.validation import Array

MOST_STEPS_FOLLOWED = 10_000
FEW_EPISODES = 1e-4  # a share that is not worth following further


def greedy_policy(q: Array, tie_break: str) -> Array:
    """Return the policy that `greedy_return` scores. A state with no legal action has a row of zeros."""
    is_greedy = (q == q.max(axis=1, keepdims=True)) & (q > -np.inf)
    if tie_break == "first":
        is_greedy &= is_greedy.cumsum(axis=1) == 1
    return is_greedy / np.maximum(1, is_greedy.sum(axis=1, keepdims=True))


def share_never_ending(table: Table, policy: Array, horizon: int) -> float:
    """Return the share of episodes that come, within the horizon, to a state from which the policy cannot end."""
    from scipy.sparse import csgraph, csr_array

    # The policy's steps as a graph, [to, from], with one more node for the end of an episode.
    end = len(table.start)
    with_hidden = np.vstack([policy, policy[table.hidden]])
    chances = np.repeat(with_hidden.ravel(), np.diff(table.offsets)) * table.probability
    is_taken = chances > 0
    outcomes_per_state = np.diff(table.offsets[:: table.actions])
    sources = np.repeat(np.arange(end), outcomes_per_state)[is_taken]
    targets = np.where(table.terminated, end, table.next_state)[is_taken]
    arrivals = csr_array((chances[is_taken], (targets, sources)), shape=(end + 1, end + 1))

    is_trap = np.ones(end + 1, bool)
    is_trap[csgraph.breadth_first_order(arrivals, end, return_predecessors=False)] = False
    if not is_trap[table.reachable].any():
        return 0.0

    # Follow the episodes under way, and take out those that are trapped.
    under_way = np.append(table.start, 0)
    share = 0.0
    for _ in range(min(horizon, MOST_STEPS_FOLLOWED) + 1):
        share += under_way[is_trap].sum()
        under_way[is_trap] = 0
        if under_way[:end].sum() < FEW_EPISODES:
            break
        under_way = arrivals @ under_way
    return float(share)


def check_names_differ(table: Table) -> None:
    """Refuse a table in which two objects share a name, since a saved policy knows an object only by that."""
    _check_names_differ(table, "states", table.state_values, table.state_names)
    _check_names_differ(table, "actions", table.action_values, table.action_names)


def _check_names_differ(table: Table, kind: str, values: Sequence[object] | None, names: Sequence[str] | None) -> None:
    if not values or not names or len(set(names)) == len(names):
        return
    counts = Counter(names)
    for value, name in zip(values, names, strict=True):
        if counts[name] > 1 and not survives_json(plain(value)):
            raise InputError(
                f"env {table.name}: several {kind} print as {name}, so a saved policy could not tell them apart. "
                "Give them a __str__ or a __repr__ that differs, or make them tuples."
            )
