"""A table from a CSV file with a row for each outcome."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gpu_core.environments.tables.building import (
    LIMITS,
    SUM_TOLERANCE,
    Outcomes,
    build_table,
    check_size,
    start_at_first,
)
from gpu_core.environments.tables.csv_cells import Cells, read_number
from gpu_core.environments.tables.names import values_named
from gpu_core.environments.tables.table import Table
from gpu_core.errors import InputError
from gpu_core.validation import Array, refusal, show

REQUIRED = ("state", "action", "next_state", "probability", "reward")
NUMBER = "how the number is written"
SPELLINGS = {
    **dict.fromkeys(("state", "idstatefrom"), "state"),
    **dict.fromkeys(("action", "idaction"), "action"),
    **dict.fromkeys(("nextstate", "idstateto"), "next_state"),
    **dict.fromkeys(("probability", "prob"), "probability"),
    "reward": "reward",
    **dict.fromkeys(("terminated", "terminal", "done", "dones", "isterminated", "isterminal", "isdone"), "terminated"),
}


def table_from_csv(path: Path, /, costs: bool = False, where: Mapping[str, Any] | None = None) -> Table:
    if not isinstance(where, Mapping | None):
        raise refusal("env.kwargs.where", where, "a mapping from a column to its value, such as {model: 1}")
    spellings = SPELLINGS | ({"cost": "reward"} if costs else {})
    cells = Cells(path, spellings, REQUIRED, LIMITS["outcomes"] + 100, where or {})
    ends = cells.flags("terminated") if "terminated" in cells.columns else np.zeros(len(cells.rows), bool)
    state_names, (state, next_state) = _number(cells, "states", ("state", "next_state"), ends)
    action_names, (action,) = _number(cells, "actions", ("action",), ends)
    probability, reward = cells.numbers("probability", "reward")
    _refuse_several_models(cells, state.astype(np.int64) * len(action_names) + action, probability)
    if "terminated" not in cells.columns:
        cells.refuse_unnamed_flags()
    outcomes = Outcomes(state, action, probability, next_state, -reward if costs else reward, ends)
    return build_table(
        path.name,
        outcomes,
        start_at_first(outcomes, len(state_names)),
        len(action_names),
        absorbing_ends=True,
        line_of=cells.line_of,
        state_names=state_names,
        action_names=action_names,
        state_values=values_named(state_names),
        action_values=values_named(action_names) or action_names,
    )


def _refuse_several_models(cells: Cells, pairs: Array, probability: Array) -> None:
    """Probabilities that sum to 1 only for each value of other columns are those of several models."""
    keys = {heading: codes[cells.rows] for heading, (_, codes) in cells.others.items()}

    def sums_to_one(headings: list[str]) -> bool:
        sums = pd.Series(probability).groupby([pairs, *(keys[heading] for heading in headings)]).sum()
        return bool(((sums - 1).abs() <= SUM_TOLERANCE).all())

    if not keys or sums_to_one([]):
        return
    # A column with another value on every row is an index, and no model's name.
    candidates = [
        heading for heading, codes in keys.items() if len(np.unique(codes)) < len(codes) or np.ptp(pairs) == 0
    ]
    for headings in [*([heading] for heading in candidates), candidates]:
        if headings and sums_to_one(headings):
            first = ", ".join(f"{heading}: {cells.others[heading][0][keys[heading][0]]}" for heading in headings)
            raise InputError(
                f"{cells.path} holds several models: its probabilities sum to 1 for each value of the column "
                f"{' and '.join(map(show, headings))}. Pick one with kwargs: {{where: {{{first}}}}}."
            )


def _whole_numbers(names: list[str]) -> Iterator[str | None]:
    """The digits of each name that is a whole number. 1.000 may be a thousand, unless its column is all written so."""
    zeros = "0*" if all(name.endswith((".000", ",000")) for name in names) else "0{0,2}|0{4,}"
    plain = re.compile(rf"([-+−]?\d{{1,18}})(?:[.,](?:{zeros}))?")
    scientific = re.compile(r"[-+−]?\d[.,]\d+[eE]\+?0?\d")
    for name in names:
        if match := plain.fullmatch(name):
            yield match[1].replace("−", "-").lstrip("+")
        elif scientific.fullmatch(name) and (value := read_number(name, None)).is_integer():
            yield str(int(value))
        else:
            yield None


def _refuse_two_formats(cells: Cells) -> None:
    """1.5 as a state and 1.50 as a next state. Within one column they may be two cells of a grid."""
    states, next_states = (cells.columns[column][0] for column in ("state", "next_state"))
    only_before, only_after = sorted(set(states) - set(next_states)), set(next_states) - set(states)
    for decimal in ".,":
        spelling = {read_number(text, decimal): text for text in only_before}
        for text in next_states:
            if text in only_after and not np.isnan(value := read_number(text, decimal)) and value in spelling:
                why = f"which differs from {spelling[value]!r} only in {NUMBER}. Spell them alike, or further apart"
                cells.refuse_text("next_state", next_states == text, why)


def _number(cells: Cells, kind: str, columns: tuple[str, ...], ends: Array) -> tuple[tuple[str, ...], list[Array]]:
    """The names in these columns, and each row's number. Ids are put in order, and names stay as they first appear."""
    for column in columns:
        texts, codes = cells.columns[column]
        check_size(cells.path.name, **{kind: len(texts)})
        # Where the episode ends, the next state does not matter.
        cells.refuse((texts == "")[codes] & ~(ends & (column == "next_state")), lambda row: f"{column} is empty")  # noqa: B023
    # A spreadsheet may save the id 3 as 3.0, or as '3.
    names = {text: re.sub(r"^'(?=[-+−]?\d)", "", text) for column in columns for text in cells.columns[column][0]}
    names.pop("", None)
    ids: dict[str, str | None] = {}
    for column in columns:
        listed = [names[text] for text in cells.columns[column][0] if text]
        ids |= zip(listed, _whole_numbers(listed), strict=True)
    digits = {name: whole for name, whole in ids.items() if whole}
    # Among names, 1,0 may be a cell of a grid, so it is left as it is.
    if all_ids := len(digits) == len(ids):
        names = {text: digits[name] for text, name in names.items()}
    ordered = sorted(set(names.values()), key=lambda name: (int(name), len(name))) if all_ids else [*ids]

    first_spelling: dict[int | str, str] = {}
    for name in ordered:
        key = int(name) if all_ids else int(digits[name]) if name in digits else " ".join(name.casefold().split())
        if (other := first_spelling.setdefault(key, name)) != name:
            how = NUMBER if isinstance(key, int) else "letter case or spaces"
            for column in columns:
                why = f"which differs from {other!r} only in {how}. Spell them alike, or further apart"
                cells.refuse_text(column, [names.get(text) == name for text in cells.columns[column][0]], why)
    if kind == "states" and not all_ids:
        _refuse_two_formats(cells)
    numbers = {name: number for number, name in enumerate(ordered)}
    coded = [
        np.array([numbers[names[text]] if text else 0 for text in texts], np.int32)[codes]
        for texts, codes in (cells.columns[column] for column in columns)
    ]
    return tuple(ordered), coded
