"""One agent's Q-table and greedy policy, as .npy and CSV."""

from pathlib import Path

import numpy as np
import pandas as pd

from analysis.export import make_folder, write_csv
from gpu_core import Table
from gpu_core.environments.tables.policies import greedy_policy
from gpu_core.validation import Array

MOST_CSV_CELLS = 2**21
FILES = ("q_table.npy", "policy.npy", "policy_probabilities.npy", "q_table.csv", "policy.csv")


def save_policy(folder: Path, table: Table, q: Array, tie_break: str) -> list[Path]:
    """`policy.npy` has one action a state, the first of any that tie; `policy_probabilities.npy` is what was scored."""
    make_folder(folder)
    policy = greedy_policy(q, tie_break)
    actions = np.where(policy.any(axis=1), policy.argmax(axis=1), -1)
    paths = []
    for name, array in {"q_table": q, "policy": actions, "policy_probabilities": policy}.items():
        np.save(path := folder / f"{name}.npy", array)
        paths.append(path)
    if q.size <= MOST_CSV_CELLS:
        states = np.array(table.state_names or range(table.states))
        names = np.array(table.action_names or range(table.actions))
        values = pd.DataFrame(np.where(q > -np.inf, q, np.nan), columns=names.astype(str))
        values.insert(0, "state", states, allow_duplicates=True)
        state, action = np.nonzero(policy)
        rows = pd.DataFrame({"state": states[state], "action": names[action], "probability": policy[state, action]})
        paths += [write_csv([values], folder / "q_table.csv"), write_csv([rows], folder / "policy.csv")]
    return paths
