"""Policies, as a probability for each state and action."""

import numpy as np

from gpu_core.environments.tables.table import Table
from gpu_core.validation import Array

MOST_STEPS_FOLLOWED = 10_000


def greedy_policy(q: Array, tie_break: str) -> Array:
    """The policy that `greedy_return` scores. A state with no legal action has a row of zeros."""
    greedy = (q == q.max(axis=1, keepdims=True)) & (q > -np.inf)
    if tie_break == "first":
        greedy &= greedy.cumsum(axis=1) == 1
    return greedy / np.maximum(1, greedy.sum(axis=1, keepdims=True))


def share_never_ending(table: Table, policy: Array, horizon: int) -> float:
    """The share of episodes that, within `horizon` steps, come to a state from which the policy has no way to end."""
    from scipy.sparse import csgraph, csr_array

    end = len(table.start)
    chances = np.repeat(np.vstack([policy, policy[table.hidden]]).ravel(), np.diff(table.offsets)) * table.probability
    taken = chances > 0
    sources = np.repeat(np.arange(end), np.diff(table.offsets[:: table.actions]))[taken]
    targets = np.where(table.terminated, end, table.next_state)[taken]
    arrivals = csr_array((chances[taken], (targets, sources)), shape=(end + 1, end + 1))
    trapped = np.ones(end + 1, bool)
    trapped[csgraph.breadth_first_order(arrivals, end, return_predecessors=False)] = False
    if not trapped[table.reachable].any():
        return 0.0

    # Follow the episodes under way, and take out those that are trapped.
    under_way, share = np.append(table.start, 0), 0.0
    for _ in range(min(horizon, MOST_STEPS_FOLLOWED) + 1):
        share += under_way[trapped].sum()
        under_way[trapped] = 0
        if under_way[:end].sum() < 1e-4:
            break
        under_way = arrivals @ under_way
    return float(share)
