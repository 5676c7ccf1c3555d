"""A table's process and its policies' chains, against plain dense arithmetic."""

import numpy as np
import pytest

from gpu_core import table_from_arrays
from gpu_core.environments.tables.exact.table_process import TableProcess

pytestmark = pytest.mark.quick

# State 0 is never reached, and state 3 is terminal. From 1, action 0 goes to 2 or stays, and action 1 ends.
P = [
    [[0, 1, 0, 0], [0, 0.5, 0.5, 0], [0, 0, 1, 0], [0, 0, 0, 1]],
    [[0, 1, 0, 0], [0, 0, 0, 1], [0, 1, 0, 0], [0, 0, 0, 1]],
]
R = [[9, 9], [1, 5], [2, -np.inf], [0, 0]]


@pytest.fixture(scope="module")
def process():
    return TableProcess(table_from_arrays(P, R, start=1))


def test_a_process_has_a_row_for_each_legal_action_of_each_live_state(process):
    assert process.live.tolist() == [1, 2]
    assert process.choices.tolist() == [2, 1]
    assert process.onward.toarray().tolist() == [[0.5, 0.5], [0, 0], [0, 1]]
    assert process.rewards.tolist() == [1, 5, 2]
    assert process.may_end.tolist() == [False, True, False]
    assert process.actions_of(np.array([1, 2])).tolist() == [-1, 1, 0, -1]


def test_a_mixed_policy_earns_the_rewards_of_the_states_that_it_visits(process):
    policy = np.array([[0, 0], [0.5, 0.5], [1, 0], [0, 0]])
    assert process.visits(policy, 3).tolist() == [0, 1 + 1 / 4 + 1 / 16, 1 / 4 + 5 / 16, 0]
    assert process.score(policy, 1.0, 3) == process.visits(policy, 3) @ [0, 3, 2, 0]
    chain = process.chain(policy)
    assert chain.start @ chain.lengths(3) == process.visits(policy, 3).sum()
    assert chain.can_end.tolist() == [True, False]
    assert chain.share_cut(1) == 1 / 2
    assert chain.share_ending_after(1) == 1 / 4


def test_a_policy_reaches_only_the_states_that_its_own_actions_lead_to(process):
    ends_at_once = np.array([[0, 0], [0, 1], [1, 0], [0, 0]])
    assert process.reached(ends_at_once).tolist() == [False, True, False, False]


def test_taking_rows_gives_the_chain_of_mixing_them_with_certainty(process):
    taken = process.chain_taking(np.array([0, 2]))
    mixed = process.chain_mixing(np.array([1.0, 0.0, 1.0]))
    assert taken.onward.toarray().tolist() == mixed.onward.toarray().tolist()
    assert taken.rewards.tolist() == mixed.rewards.tolist() == [1, 2]
    assert taken.may_end.tolist() == mixed.may_end.tolist() == [False, False]
