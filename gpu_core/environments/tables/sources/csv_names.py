"""Numbering the states and actions of a CSV file, and refusing two spellings of what may be one of them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from gpu_core.environments.tables.building import check_size
from gpu_core.environments.tables.sources.csv_cells import Cells
from gpu_core.environments.tables.sources.csv_numbers import read_number
from gpu_core.validation import Array

SCIENTIFIC = re.compile(r"[-+−]?\d[.,]\d+[eE]\+?0?\d")
SPREADSHEET_QUOTE = re.compile(r"^'(?=[-+−]?\d)")  # as in '3
HOW_WRITTEN = "how the number is written"


class Numbering(NamedTuple):
    """States or actions, numbered from 0."""

    names: tuple[str, ...]  # by number
    numbers: dict[str, int]  # by the text of a cell
    are_ids: bool  # whether the names are all whole numbers

    def of_column(self, cells: Cells, column: str) -> Array:
        """Return each row's number. An empty cell gets 0."""
        texts, codes = cells.columns[column]
        return np.array([self.numbers[text] if text else 0 for text in texts], np.int32)[codes]


def number_states(cells: Cells, terminated: Array) -> Numbering:
    """Number the states that the rows come from and go to."""
    _check_column(cells, "states", "state")
    # Where the episode ends, the next state does not matter.
    _check_column(cells, "states", "next_state", may_be_empty=terminated)
    states = _number(cells, ("state", "next_state"))
    if not states.are_ids:
        _refuse_two_formats(cells)
    return states


def number_actions(cells: Cells) -> Numbering:
    """Number the actions of the rows."""
    _check_column(cells, "actions", "action")
    return _number(cells, ("action",))


def _check_column(cells: Cells, kind: str, column: str, may_be_empty: Array | None = None) -> None:
    """Refuse a column that has too many names, or an empty cell."""
    check_size(cells.path.name, **{kind: len(cells.columns[column].texts)})
    is_missing = ~cells.columns[column].is_filled()
    if may_be_empty is not None:
        is_missing &= ~may_be_empty
    cells.refuse_rows(is_missing, f"{column} is empty")


def _number(cells: Cells, columns: Sequence[str]) -> Numbering:
    """Number the names in these columns. Ids are put in order, and other names stay as they first appear."""
    names: dict[str, str] = {}  # by the text of a cell
    ids: dict[str, str | None] = {}  # the digits of each name, if it is a whole number
    for column in columns:
        own_names = {text: SPREADSHEET_QUOTE.sub("", text) for text in cells.columns[column].texts if text}
        names |= own_names
        ids |= zip(own_names.values(), _whole_numbers(list(own_names.values())), strict=True)
    digits = {name: whole for name, whole in ids.items() if whole}

    are_ids = len(digits) == len(ids)
    if are_ids:
        # A spreadsheet may save the id 3 as 3.0. Among other names, 1,0 may be a square of a grid, and is left alone.
        names = {text: digits[name] for text, name in names.items()}
        ordered = sorted(set(names.values()), key=lambda name: (int(name), len(name)))
        whole_values = {name: int(name) for name in ordered}
    else:
        ordered = list(ids)
        whole_values = {name: int(whole) for name, whole in digits.items()}
    _refuse_alike(cells, columns, names, ordered, whole_values)
    numbers = {name: number for number, name in enumerate(ordered)}
    return Numbering(tuple(ordered), {text: numbers[name] for text, name in names.items()}, are_ids)


def _whole_numbers(names: list[str]) -> Iterator[str | None]:
    """Yield the digits of each name that is a whole number, and None for any other."""
    # 1.000 may be a thousand, unless its whole column is written so.
    all_have_three_zeros = all(name.endswith((".000", ",000")) for name in names)
    zeros = "0*" if all_have_three_zeros else "0{0,2}|0{4,}"
    whole = re.compile(rf"([-+−]?\d{{1,18}})(?:[.,](?:{zeros}))?")
    for name in names:
        if match := whole.fullmatch(name):
            yield match[1].replace("−", "-").lstrip("+")
        elif SCIENTIFIC.fullmatch(name) and read_number(name, None).is_integer():
            yield str(int(read_number(name, None)))
        else:
            yield None


def _refuse_alike(
    cells: Cells, columns: Sequence[str], names: Mapping[str, str], ordered: list[str], whole_values: Mapping[str, int]
) -> None:
    """Refuse two names that are the same whole number, or that differ only in letter case or spaces."""
    first_spellings: dict[int | str, str] = {}
    for name in ordered:
        if name in whole_values:
            first = first_spellings.setdefault(whole_values[name], name)
            how = HOW_WRITTEN
        else:
            first = first_spellings.setdefault(" ".join(name.casefold().split()), name)
            how = "letter case or spaces"
        if first != name:
            for column in columns:
                is_this_name = [names.get(text) == name for text in cells.columns[column].texts]
                cells.refuse_texts(column, is_this_name, _differs_only(first, how))


def _refuse_two_formats(cells: Cells) -> None:
    """Refuse 1.5 as a state with 1.50 as a next state. Within one column they may be two squares of a grid."""
    states = cells.columns["state"].texts
    next_states = cells.columns["next_state"].texts
    only_states = sorted(set(states) - set(next_states))
    only_next_states = set(next_states) - set(states)
    for decimal in ".,":
        spellings = {read_number(text, decimal): text for text in only_states}
        for text in next_states:
            if text not in only_next_states:
                continue
            value = read_number(text, decimal)
            if not np.isnan(value) and value in spellings:
                cells.refuse_texts("next_state", next_states == text, _differs_only(spellings[value], HOW_WRITTEN))


def _differs_only(other: str, how: str) -> str:
    return f"which differs from {other!r} only in {how}. Spell them alike, or further apart"
