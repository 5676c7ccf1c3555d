"""A table from a CSV file with a row for each outcome."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from gpu_core.environments.tables.building import LIMITS, SUM_TOLERANCE, Outcomes, build_table, start_at_first
from gpu_core.environments.tables.names import values_named
from gpu_core.environments.tables.sources.csv_cells import Cells
from gpu_core.environments.tables.sources.csv_names import number_actions, number_states
from gpu_core.environments.tables.table import Table
from gpu_core.errors import InputError
from gpu_core.validation import Array, refusal, show

REQUIRED = ("state", "action", "next_state", "probability", "reward")
SPELLINGS = {
    **dict.fromkeys(("state", "idstatefrom"), "state"),
    **dict.fromkeys(("action", "idaction"), "action"),
    **dict.fromkeys(("nextstate", "idstateto"), "next_state"),
    **dict.fromkeys(("probability", "prob"), "probability"),
    "reward": "reward",
    **dict.fromkeys(("terminated", "terminal", "done", "dones", "isterminated", "isterminal", "isdone"), "terminated"),
}


def table_from_csv(path: Path, /, costs: bool = False, where: Mapping[str, object] | None = None) -> Table:
    """Read a table. With `costs` the rewards are minus the file's, and `where` picks rows by their other columns."""
    if not isinstance(where, Mapping | None):
        raise refusal("env.kwargs.where", where, "a mapping from a column to its value, such as {model: 1}")
    spellings = dict(SPELLINGS)
    if costs:
        spellings["cost"] = "reward"
    cells = Cells(path, spellings, REQUIRED, LIMITS["outcomes"], where or {})
    marks_ends = "terminated" in cells.columns
    terminated = cells.flags("terminated") if marks_ends else np.zeros(len(cells.rows), bool)
    states = number_states(cells, terminated)
    actions = number_actions(cells)
    probability, reward = cells.numbers("probability", "reward")
    outcomes = Outcomes(
        state=states.of_column(cells, "state"),
        action=actions.of_column(cells, "action"),
        probability=probability,
        next_state=states.of_column(cells, "next_state"),
        reward=-reward if costs else reward,
        terminated=terminated,
    )
    pairs = outcomes.state.astype(np.int64) * len(actions.names) + outcomes.action
    _refuse_several_models(cells, pairs, probability)
    if not marks_ends:
        cells.refuse_unnamed_flags()
    return build_table(
        path.name,
        outcomes,
        start_at_first(outcomes, len(states.names)),
        len(actions.names),
        absorbing_ends=True,
        line_of=cells.line_of,
        state_names=states.names,
        action_names=actions.names,
        state_values=values_named(states.names),
        action_values=values_named(actions.names) or actions.names,
    )


def _refuse_several_models(cells: Cells, pairs: Array, probability: Array) -> None:
    """Refuse a file whose probabilities sum to 1 only for each value of other columns: it holds several models.

    `pairs` has a number for each row's state and action together.
    """
    codes = {heading: column.codes[cells.rows] for heading, column in cells.others.items()}

    def sums_to_one(headings: list[str]) -> bool:
        groups = [pairs, *(codes[heading] for heading in headings)]
        sums = pd.Series(probability).groupby(groups).sum()
        return bool(((sums - 1).abs() <= SUM_TOLERANCE).all())

    if not codes or sums_to_one([]):
        return
    # A column with another value on every row is an index, and no model's name.
    has_one_pair = np.ptp(pairs) == 0
    candidates = [heading for heading in codes if len(np.unique(codes[heading])) < len(pairs) or has_one_pair]
    groupings = [[heading] for heading in candidates]
    if len(candidates) > 1:
        groupings.append(candidates)
    for headings in groupings:
        if sums_to_one(headings):
            first_model = [f"{heading}: {cells.others[heading].texts[codes[heading][0]]}" for heading in headings]
            raise InputError(
                f"{cells.path} holds several models: its probabilities sum to 1 for each value of the column "
                f"{' and '.join(map(show, headings))}. Pick one with kwargs: {{where: {{{', '.join(first_model)}}}}}."
            )
