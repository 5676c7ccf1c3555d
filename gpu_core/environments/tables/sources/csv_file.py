"""A CSV file as people and spreadsheets save one: its encoding, its delimiter, its header and its columns of text."""

import csv
import io
import re
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, count, islice, zip_longest
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

import numpy as np
import pandas as pd

from gpu_core.errors import InputError
from gpu_core.text import decode
from gpu_core.validation import Array, unknown

DELIMITERS = ",;\t|"
HEADER_WITHIN = 100  # rows, since a title or notes may come first
BYTES_PER_BLOCK = 2**24
ROWS_PER_BATCH = 512
WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # .xlsx or any other zip, and .xls
BLANKS = "\t\n\r \xa0\u200b\ufeff\x1a"


class Column(NamedTuple):
    """A column's cells. Each distinct text is held once, so that it is parsed once."""

    texts: Array
    codes: Array  # for each row, which of the texts it has

    def is_filled(self) -> Array:
        """Return, for each row, whether its cell holds anything."""
        return (self.texts != "")[self.codes]

    def of_rows(self, rows: Array) -> "Column":
        """Return the column with only these rows, and only the texts that they have."""
        codes, present = pd.factorize(self.codes[rows])
        return Column(self.texts[present], codes)


class Header(NamedTuple):
    """A row that may be the header."""

    delimiter: str
    row: int  # counted from 0
    line: int
    headings: list[str]
    names: list[str | None]  # what each heading means, if it is known

    @property
    def known_names(self) -> int:
        """How many different columns it names."""
        return len(set(self.names) - {None})

    @property
    def width(self) -> int:
        """How many cells it has, up to the last that is not blank."""
        return max(index for index, heading in enumerate(self.headings) if heading.strip()) + 1

    @property
    def positions(self) -> dict[str, int]:
        """The position of each column that it names."""
        return {name: index for index, name in enumerate(self.names) if name}


class CsvFile:
    """A file's text, and the header that was found in it. `spellings` maps plain headings to names."""

    def __init__(self, path: Path, spellings: Mapping[str, str], required: tuple[str, ...], most_lines: int) -> None:
        self.path = path
        self.data = _as_utf8(path, most_lines)
        self.header = self._likeliest_header(spellings)
        self._check_header(spellings, required)

    def _rows(self, delimiter: str) -> Iterator[tuple[int, list[str]]]:
        """Yield each row, after the line that it ends on. A blank one is added, which an unclosed quote swallows."""
        lines = io.TextIOWrapper(io.BytesIO(self.data), "utf-8", newline="")  # StringIO takes four bytes a letter
        reader = csv.reader(chain(lines, ["\n"]), delimiter=delimiter, skipinitialspace=True)
        for row in reader:
            yield reader.line_num, row

    def _rows_below_header(self) -> Iterator[tuple[int, list[str]]]:
        return islice(self._rows(self.header.delimiter), self.header.row + 1, None)

    def line_of(self, row: int) -> int:
        """Return the line on which a row ends. Rows are counted from 0, below the header."""
        line, _ = next(islice(self._rows_below_header(), row, None))
        return line

    def _likeliest_header(self, spellings: Mapping[str, str]) -> Header:
        """Return the earliest of the rows that name the most columns, under any delimiter."""
        candidates = []
        for delimiter in DELIMITERS:
            for row, (line, headings) in enumerate(islice(self._rows(delimiter), HEADER_WITHIN)):
                names = [spellings.get(_plain(heading)) for heading in headings]
                candidates.append(Header(delimiter, row, line, headings, names))
        return min(candidates, key=lambda header: (-header.known_names, header.row))

    def _check_header(self, spellings: Mapping[str, str], required: tuple[str, ...]) -> None:
        header = self.header
        place = f"{self.path}, line {header.line}" if header.known_names else str(self.path)
        missing = [name for name in required if name not in header.names]
        if missing:
            raise InputError(f"{place}: no column {', '.join(missing)}. The header needs {', '.join(required)}.")
        for heading, name in zip(header.headings, header.names, strict=True):
            if name and header.names.count(name) > 1:
                raise InputError(f"{place}: the column {name} is given twice.")
            # Other columns are ignored, but not one that may be a misspelling.
            if not name and _plain(heading).startswith(("ter", "end")) and "terminated" not in header.names:
                raise InputError(f"{place}: {unknown('column', heading, dict.fromkeys(spellings.values()))}")

    def columns(self) -> list[Column]:
        """Read a column for each heading, and one more for any cells beyond the header.

        pandas does not read them, since it takes 1.200 and 007 for numbers.
        """
        width = self.header.width
        # Looking a text up in one of these gives it the next code, if it has none yet.
        codes_by_text = [defaultdict[str, int](count().__next__) for _ in range(width + 1)]
        batches_of_codes = [[np.zeros(0, np.int32)] for _ in range(width + 1)]
        full_row = [""] * (width + 1)  # which leads each batch, so that short rows are padded to its length
        rows = (_within(width, row) for _, row in self._rows_below_header())
        last_row: list[str] = []
        while batch := list(islice(rows, ROWS_PER_BATCH)):
            last_row = batch[-1]
            for index, cells in enumerate(zip_longest(full_row, *batch, fillvalue="")):
                codes = np.fromiter(map(codes_by_text[index].__getitem__, cells), np.int32)
                batches_of_codes[index].append(codes[1:])
        if last_row:  # it should be the blank one that was added
            line_before, _ = deque(self._rows(self.header.delimiter), maxlen=2)[0]
            raise InputError(f"{self.path}, line {line_before + 1}: a quote is opened and never closed.")
        return [
            _stripped(texts, np.concatenate(batches))
            for texts, batches in zip(codes_by_text, batches_of_codes, strict=True)
        ]


def _as_utf8(path: Path, most_lines: int) -> bytes:
    """Read the file. Lines are counted on the way, to refuse one that is too long before it is all in memory."""
    blocks: list[bytes] = []
    lines = 0
    with path.open("rb") as file:
        while block := file.read(BYTES_PER_BLOCK):
            if not blocks and block.startswith(WORKBOOK_SIGNATURES):
                raise InputError(f"{path} is a workbook or an archive. Save it as CSV.")
            lines += block.count(b"\n")
            if lines > most_lines:
                raise InputError(f"{path} has more than {most_lines:,} lines, which is the limit.")
            blocks.append(block)
    return decode(b"".join(blocks), path).encode()


def _plain(heading: str) -> str:
    """Return a heading's letters alone, in lower case, without a unit in brackets."""
    return re.sub(r"\(.*\)|\[.*\]|[^a-z]", "", heading.lower())


def _within(width: int, row: list[str]) -> list[str]:
    """Return the row, with any cells beyond the width joined into one."""
    if len(row) <= width:
        return row
    return [*row[:width], "".join(row[width:])]


def _stripped(texts: Iterable[str], codes: Array) -> Column:
    """Strip the texts of blanks, and merge those that are then the same."""
    clean = [normalize("NFC", text).strip(BLANKS) for text in texts]
    new_codes, distinct = pd.factorize(np.array(clean, object))
    return Column(distinct, new_codes.astype(np.int32)[codes])
