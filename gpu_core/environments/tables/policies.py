"""Policies, as a probability for each state and action."""

import numpy as np

from gpu_core.environments.tables.table import Table
from gpu_core.validation import Array


def greedy_policy(q: Array, tie_break: str) -> Array:
    """The policy that `greedy_return` scores. A state with no legal action has a row of zeros."""
    greedy = (q == q.max(axis=1, keepdims=True)) & (q > -np.inf)
    if tie_break == "first":
        greedy &= greedy.cumsum(axis=1) == 1
    return greedy / np.maximum(1, greedy.sum(axis=1, keepdims=True))


def share_that_cannot_end(table: Table, policy: Array) -> float:
    """The probability of starting in a state from which the policy has no way to a terminated outcome."""
    from scipy.sparse import csgraph, csr_array

    end = len(table.start)
    taken = np.repeat(np.vstack([policy, policy[table.hidden]]).ravel() > 0, np.diff(table.offsets))
    sources = np.repeat(np.arange(end), np.diff(table.offsets[:: table.actions]))[taken]
    targets = np.where(table.terminated, end, table.next_state)[taken]
    backward = csr_array((np.ones(len(sources)), (targets, sources)), shape=(end + 1, end + 1))
    return float(1 - table.start[csgraph.breadth_first_order(backward, end, return_predecessors=False)[1:]].sum())
