"""Small tables on which a learner is checked, where its own environment cannot be stepped twice from one state.

Each has its environment's actions, state numbers and rewards, so a rule meets the values that it was written for.
"""

from typing import Any

import numpy as np

from gpu_core.environments.tables.building import Outcomes, build_table
from gpu_core.environments.tables.table import Table

Seen = dict[int, dict[int, list[tuple[int, float, bool]]]]  # [state][action]: next state, reward, terminated


def table_of(name: str, seen: Seen, starts: list[int], states: int, actions: int, time_limit: int | None) -> Table:
    """Build the table. An action that was never tried in a state does what one that was tried there did."""
    rows: list[tuple[Any, ...]] = []
    for state, tried in seen.items():
        others = list(tried.values())
        for action in range(actions):
            outcomes = tried.get(action) or others[action % len(others)]
            rows += [(state, action, 1 / len(outcomes), *outcome) for outcome in outcomes]
    start = np.bincount(starts, minlength=states) / len(starts)
    return build_table(name, Outcomes.from_rows(rows), start, actions, time_limit=time_limit)
