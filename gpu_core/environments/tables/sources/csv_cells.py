"""The cells of a CSV file's named columns, read as text, flags or numbers. A bad one is refused with its line."""

import csv
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from gpu_core.environments.tables.building import first_true
from gpu_core.environments.tables.sources.csv_file import Column, CsvFile
from gpu_core.environments.tables.sources.csv_numbers import (
    THOUSANDS_OR_DECIMALS,
    certain_decimal_marks,
    read_number,
    read_numbers,
)
from gpu_core.errors import InputError
from gpu_core.validation import Array, show, unknown

ONE = {"1", "1.0", "1,0"}
TRUE = ONE | {"true", "t", "yes", "y", "x", "wahr", "vrai", "verdadero", "ja", "oui"}
FALSE = {"", "0", "0.0", "0,0", "false", "f", "no", "n", "falsch", "faux", "falso", "nein", "non"}
SPARE_LINES = 100  # beside the rows of data, for the header and notes
MOST_COMMENT_CELLS = 3  # a row that begins with # and fills more cells is data


class Cells:
    """The rows of data in a file. `spellings` maps plain headings to names, and `where` picks rows.

    Attributes:
        rows: Which of the rows below the header hold data, and were picked.
        columns: The cells of those rows, in each column that has a name.
        others: The columns that have none, by heading. They hold every row below the header.
    """

    def __init__(
        self,
        path: Path,
        spellings: Mapping[str, str],
        required: tuple[str, ...],
        most_rows: int,
        where: Mapping[str, object],
    ) -> None:
        self.path = path
        try:
            self.file = CsvFile(path, spellings, required, most_rows + SPARE_LINES)
            columns = self.file.columns()
        except OSError as error:
            raise InputError(f"{path} cannot be read: {error.strerror}.") from error
        except csv.Error as error:
            raise InputError(f"{path} cannot be read as CSV: {str(error).strip()}") from error
        header = self.file.header
        self.rows = self._rows_of_data(columns)
        self.refuse_rows(
            columns[-1].is_filled()[self.rows],
            "more cells than the header has. Quote a decimal comma, or separate cells with semicolons",
        )
        self.others: dict[str, Column] = {}
        for position, heading in enumerate(header.headings):
            if heading.strip() and not header.names[position]:
                self.others[heading.strip()] = columns[position]
        for heading, value in where.items():
            self._keep_rows(heading, value)
        self.columns = {name: columns[position].of_rows(self.rows) for name, position in header.positions.items()}

    def _rows_of_data(self, columns: list[Column]) -> Array:
        """Return the rows that fill a named column, and are no comment."""
        filled = [column.is_filled() for column in columns]
        first = columns[0]
        begins_with_hash = np.array([text.startswith("#") for text in first.texts], bool)[first.codes]
        is_comment = begins_with_hash & (sum(filled) <= MOST_COMMENT_CELLS)
        fills_named = np.any([filled[position] for position in self.file.header.positions.values()], axis=0)
        rows = np.flatnonzero(fills_named & ~is_comment)
        if not len(rows):
            raise InputError(f"{self.path} has no rows below its header.")
        return rows

    def _keep_rows(self, wanted: str, value: object) -> None:
        """Keep only the rows that have this value in one of the other columns, which then plays no further part."""
        headings = [heading for heading in self.others if heading.casefold() == str(wanted).casefold()]
        if not headings:
            raise InputError(f"env.kwargs.where: {self.path} has an {unknown('extra column', wanted, self.others)}")
        column = self.others.pop(headings[0])
        is_kept = np.array([_is_written(value, text) for text in column.texts])[column.codes[self.rows]]
        if not is_kept.any():
            raise InputError(f"env.kwargs.where: {self.path} has an {unknown(headings[0], value, self._in(column))}")
        self.rows = self.rows[is_kept]

    def _in(self, other: Column) -> Array:
        """Return the distinct texts that the rows of data have in one of the other columns."""
        return other.texts[np.unique(other.codes[self.rows])]

    def line_of(self, row: int) -> int:
        """Return the line of one of the rows of data."""
        return self.file.line_of(self.rows[row])

    def refusal_at(self, row: int, problem: str) -> InputError:
        """Return the error for a problem in one of the rows of data."""
        return InputError(f"{self.path}, line {self.line_of(row)}: {problem}.")

    def refuse_rows(self, is_bad: Array, problem: str) -> None:
        """Refuse the first row that is bad, if any is."""
        row = first_true(is_bad)
        if row is not None:
            raise self.refusal_at(row, problem)

    def refuse_texts(self, name: str, is_bad: Sequence[bool] | Array, why: str) -> None:
        """Refuse the first row that has a bad text in this column. `is_bad` has a flag for each of its texts."""
        texts, codes = self.columns[name]
        row = first_true(np.asarray(is_bad, bool)[codes])
        if row is not None:
            raise self.refusal_at(row, f"{name} is {show(texts[codes[row]] or None)}, {why}")

    def refuse_unnamed_flags(self) -> None:
        """Refuse an unknown column of true and false, which may be `terminated` by another name."""
        for heading, column in self.others.items():
            found = {text.lower() for text in self._in(column)}
            is_total = found <= ONE  # as of the probabilities
            if found <= TRUE | FALSE and found & TRUE and not is_total:
                raise InputError(
                    f"{self.path}: the column {show(heading)} holds only true and false. If it marks where an episode "
                    "ends, name it terminated. If not, remove it, or add a column named terminated."
                )

    def texts(self, name: str) -> Array:
        """Return each row's text in a column."""
        texts, codes = self.columns[name]
        return texts[codes]

    def flags(self, name: str) -> Array:
        """Return each row's true or false in a column."""
        texts, codes = self.columns[name]
        self.refuse_texts(name, [text.lower() not in TRUE | FALSE for text in texts], "but must be true or false")
        return np.array([text.lower() in TRUE for text in texts])[codes]

    def numbers(self, *names: str) -> list[Array]:
        """Return each row's number in each of some columns, which share one decimal mark."""
        lines = "\n".join(text for name in names for text in self.columns[name].texts)
        certain = certain_decimal_marks(lines)
        if len(certain) == 1:
            decimal = certain[0]
            doubtful = ""
        elif not certain and self.file.header.delimiter == ",":
            # Where commas separate cells, 1.200 is a decimal. But a quoted "1,200" may still be either.
            decimal = "."
            doubtful = ","
        else:
            decimal = None
            doubtful = ".,"
        columns = []
        for name in names:
            texts, codes = self.columns[name]
            if any(mark in lines for mark in doubtful):
                is_unclear = [_is_unclear(text, doubtful) for text in texts]
                self.refuse_texts(
                    name, is_unclear, "which could be thousands or decimals. Write it without a separator"
                )
            values = read_numbers(texts, decimal)
            self.refuse_texts(name, np.isnan(values), "but must be a number")
            columns.append(values[codes])
        return columns


def _is_unclear(text: str, doubtful_marks: str) -> bool:
    """Return whether the text's number depends on the meaning of one of these marks."""
    return bool(THOUSANDS_OR_DECIMALS.fullmatch(text)) and any(mark in text for mark in doubtful_marks)


def _is_written(value: object, text: str) -> bool:
    """Return whether a cell holds a value from a sweep file, in which 1.50 has become 1.5, and yes has become true."""
    if isinstance(value, bool):
        return text.lower() in (TRUE if value else FALSE)
    if isinstance(value, str):
        return text == value
    return read_number(text, None) == value
