"""The rows that `predict` is given, read by column name where they have names, and otherwise by position."""

import ast
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from .masks import flags_in
from .observations import leaves
from .states import from_stored, is_missing

STATE = "state"  # the column that holds a whole state, or a whole row
MASK_NAMES = ("mask", "action_mask", "info_mask")  # of which the first is taken that the observation has left free
TEXT_KEY = re.compile(r"""\[('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")\]""")
FIRST_INDICES = re.compile(r"(\[0\])+$")


class Record(dict[Any, Any]):
    """A data frame's row, as against a dict that the caller wrote."""


def _spelled_with_dots(dimension: str) -> str:
    """Turn observation['shop']['stock'][0] into shop.stock[0]."""
    return TEXT_KEY.sub(lambda key: f".{ast.literal_eval(key[1])}", dimension).removeprefix("observation.")


def _matching_name(column: str) -> str:
    """Drop a name's last [0], since an array of one number may be given as that number, and the reverse."""
    return FIRST_INDICES.sub("", column)


def column_names(dimensions: Iterable[str]) -> list[str]:
    """Returns the column of each of an observation's numbers, in the order in which an array has them."""
    names = [_spelled_with_dots(dimension) for dimension in dimensions]
    columns = []
    for name in names:
        stem = _matching_name(name)
        is_alone = sum(other.startswith(f"{stem}[") for other in names) == 1
        columns.append(stem if is_alone else name)
    return columns


def rows_of(model_input: Any) -> Iterable[Any]:
    """Returns a `Record` for each row of a data frame or of a structured array, and any other rows as they are."""
    if isinstance(model_input, Mapping):
        raise ValueError("predict was given one dict, but takes many rows. Give a list of dicts, or a data frame.")
    if hasattr(model_input, "columns"):
        names = list(model_input.columns)
    elif isinstance(model_input, np.ndarray) and model_input.dtype.names:
        names = list(model_input.dtype.names)
    else:
        return model_input
    if len(set(names)) < len(names):
        raise ValueError(f"a column is given twice, among {_listed(names)}.")
    rows = zip(*(model_input[name] for name in names), strict=True)
    # MLflow drops the columns that the signature lacks. If that was all of them, the missing ones must be named.
    return [Record(zip(names, row, strict=True)) for row in rows] if names else [Record()]


def _listed(names: Iterable[Any]) -> str:
    return ", ".join(map(repr, names))


def _cells_by_position(record: Mapping[Any, Any]) -> list[Any] | None:
    """Returns the cells where the columns are 0, 1, 2 and so on, as in a data frame that was made of an array."""
    if record and set(record) == set(range(len(record))):
        return [record[position] for position in range(len(record))]
    return None


def state_in(row: Any) -> Any:
    """Returns the state in a row that is given to a table's policy."""
    if not isinstance(row, dict):
        return row
    if STATE in row:
        return row[STATE]
    cells = _cells_by_position(row)
    if cells is None:
        raise ValueError(f"the column {STATE!r} is missing. A row has {_listed(row) or 'no columns'}.")
    return cells if len(cells) > 1 else cells[0]


def _named_cells(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """Yields each number or text within a cell, under the name that it would have as a column of its own."""
    value = value.tolist() if isinstance(value, np.ndarray) else value
    if isinstance(value, Mapping):
        for key, part in value.items():
            yield from _named_cells(f"{name}.{key}" if isinstance(key, str) else f"{name}[{key!r}]", part)
    elif isinstance(value, list | tuple):
        for index, part in enumerate(value):
            yield from _named_cells(f"{name}[{index}]", part)
    elif not is_missing(value):
        yield name, value


class Columns:
    """The columns that a simulator's policy takes.

    Attributes:
        names: One for each number or text of the observation, in the order of an array.
        parts: Those that hold several of these at once: each array or dict in a Dict, or else the whole observation.
        masks: Those that each hold a whole mask. There are none where the observation's numbers say what is legal.
    """

    def __init__(self, description: Mapping[str, Any]) -> None:
        self.description = description
        self.names = column_names(dimension["name"] for dimension in description["dimensions"])
        layout = description["layout"]
        self.keys = [from_stored(key) for key, _ in layout["keys"]] if isinstance(layout, dict) else ["observation"]
        self.parts = [key for key in self.keys if isinstance(key, str) and key not in self.names]
        self.masks: list[str] = []
        if description.get("mask_key") and not description["mask_dimensions"]:
            self.masks.append(description["mask_key"])
        if description["has_masks"] and not description.get("mask_key_is_enough"):
            self.masks.append(next(name for name in MASK_NAMES if name not in [*self.keys, *self.masks]))

    def read(self, row: Any) -> tuple[Any, Any]:
        """Returns the row's observation, and its mask or None."""
        if hasattr(row, "_asdict") and self.keys != ["observation"]:
            row = row._asdict()
        if not isinstance(row, Mapping):
            return self._read_array(row)
        if STATE in row and STATE not in self.keys:
            return self.read(row[STATE])
        if not (isinstance(row, Record) or self.masks) and set(row) == set(self.keys) - {"observation"}:
            return row, None  # a Dict observation as it is, whose keys may be numbers
        cells = _cells_by_position(row)
        return self._read_record(row) if cells is None else self._read_array(cells)

    def _read_array(self, row: Any) -> tuple[Any, Any]:
        if not self.description["has_masks"]:
            return row, None
        values = leaves(row, None)
        return values[: len(self.names)], values[len(self.names) :] or None

    def _read_record(self, record: Mapping[Any, Any]) -> tuple[Sequence[Any], Any]:
        places = {_matching_name(name): place for place, name in enumerate(self.names)}
        values: dict[int, Any] = {}
        unknown = []
        for column, cell in record.items():
            if column in self.masks:
                continue
            for name, value in _named_cells(str(column), cell):
                place = places.get(_matching_name(name))
                if place is None:
                    unknown.append(name)
                elif place in values:
                    raise ValueError(f"the column {self.names[place]!r} is given twice.")
                else:
                    values[place] = value
        missing = [name for place, name in enumerate(self.names) if place not in values]
        missing += [name for name in self.masks if is_missing(record.get(name))]
        if missing or unknown:
            raise ValueError(self._why_refused(missing, unknown))
        flags = [flags_in(self.description, record[name]) for name in self.masks]
        mask = np.all(flags, axis=0).tolist() if flags else None
        return [values[place] for place in range(len(self.names))], mask

    def _why_refused(self, missing: Sequence[str], unknown: Sequence[str]) -> str:
        problems = []
        if missing:
            problems.append(f"lacks {_listed(missing)}")
        if unknown:
            problems.append(f"has the unknown {_listed(unknown)}")
        taken = [*self.names, *self.masks]
        return (
            f"a row {' and '.join(problems)}. The policy for {self.description['env']} takes the columns "
            f"{_listed(taken)}, or an array in that order."
        )
