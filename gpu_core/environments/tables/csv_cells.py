"""The cells of a CSV file, as people and spreadsheets save one. Each distinct text is parsed once."""

import csv
import io
import re
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain, count, islice, zip_longest
from pathlib import Path
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd

from gpu_core.errors import InputError
from gpu_core.text import decode
from gpu_core.validation import Array, show, unknown

ROWS_PER_BATCH = 512
TRUE = {"1", "1.0", "1,0", "true", "t", "yes", "y", "x", "wahr", "vrai", "verdadero", "ja", "oui"}
FALSE = {"", "0", "0.0", "0,0", "false", "f", "no", "n", "falsch", "faux", "falso", "nein", "non"}


def _plain(heading: str) -> str:
    """Letters alone, in lower case, without a unit in brackets."""
    return re.sub(r"\(.*\)|\[.*\]|[^a-z]", "", heading.lower())


def _stripped(texts: Iterable[str], codes: Array) -> tuple[Array, Array]:
    """The distinct texts once stripped, and which each row has."""
    clean = [normalize("NFC", text).strip("\t\n\r \xa0\u200b\ufeff\x1a") for text in texts]
    merged, distinct = pd.factorize(np.array(clean, object))
    return distinct, merged.astype(np.int32)[codes]


def _is_written(value: Any, text: str) -> bool:
    """Whether a cell holds a value from a sweep file, in which 1.50 has become 1.5, and yes has become true."""
    if isinstance(value, bool):
        return text.lower() in (TRUE if value else FALSE)
    return text == value if isinstance(value, str) else read_number(text, None) == value


class Cells:
    """The named columns of a file. `spellings` maps plain headings to names, and `where` picks rows."""

    def __init__(
        self,
        path: Path,
        spellings: Mapping[str, str],
        required: tuple[str, ...],
        most_rows: int,
        where: Mapping[str, Any],
    ) -> None:
        self.path = path
        try:
            self.data = self._as_utf8(most_rows)
            positions, width = self._find_header(spellings, required)
            self._read(positions, width, where)
        except OSError as error:
            raise InputError(f"{path} cannot be read: {error.strerror}.") from error
        except csv.Error as error:
            raise InputError(f"{path} cannot be read as CSV: {str(error).strip()}") from error

    def _as_utf8(self, most_rows: int) -> bytes:
        """Lines are counted on the way, to refuse a file that is too long before it is all in memory."""
        blocks, lines = list[bytes](), 0
        with self.path.open("rb") as file:
            while block := file.read(2**24):
                if not blocks and block.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
                    raise InputError(f"{self.path} is a workbook or an archive. Save it as CSV.")
                if (lines := lines + block.count(b"\n")) > most_rows:
                    raise InputError(f"{self.path} has more than {most_rows:,} lines, which is the limit.")
                blocks.append(block)
        return decode(b"".join(blocks), self.path).encode()

    def _rows(self) -> Iterator[tuple[int, list[str]]]:
        """Each row with the line that it ends on. A blank one is added, which only an unclosed quote swallows."""
        lines = io.TextIOWrapper(io.BytesIO(self.data), "utf-8", newline="")  # StringIO takes four bytes a letter
        reader = csv.reader(chain(lines, ["\n"]), delimiter=self.delimiter, skipinitialspace=True)
        for row in reader:
            yield reader.line_num, row

    def _find_header(self, spellings: Mapping[str, str], required: tuple[str, ...]) -> tuple[dict[str, int], int]:
        candidates = []
        for self.delimiter in ",;\t|":
            for index, (line, row) in enumerate(islice(self._rows(), 100)):
                names = [spellings.get(_plain(cell)) for cell in row]
                candidates.append((-len(set(names) - {None}), index, line, self.delimiter, row, names))
        found, self.header_row, line, self.delimiter, row, names = min(
            candidates, key=lambda each: each[:2], default=(0, 0, 1, ",", [], [])
        )
        place = f"{self.path}, line {line}" if found else str(self.path)
        if missing := [name for name in required if name not in names]:
            raise InputError(f"{place}: no column {', '.join(missing)}. The header needs {', '.join(required)}.")
        for cell, name in zip(row, names, strict=True):
            if name and names.count(name) > 1:
                raise InputError(f"{place}: the column {name} is given twice.")
            # Other columns are ignored, but not one that may be a misspelling.
            if not name and _plain(cell).startswith(("ter", "end")) and "terminated" not in names:
                raise InputError(f"{place}: {unknown('column', cell, dict.fromkeys(spellings.values()))}")
        self.headings = row
        width = max(at for at, cell in enumerate(row) if cell.strip()) + 1
        return {name: at for at, name in enumerate(names) if name}, width

    def _every_column(self, width: int) -> list[tuple[Array, Array]]:
        """And one more, for any cells beyond the header. Not read by pandas, which takes 1.200 and 007 for numbers."""
        numbering = [defaultdict[str, int](count().__next__) for _ in range(width + 1)]
        parts = [[np.zeros(0, np.int32)] for _ in numbering]
        rows = (
            (row if len(row) <= width else [*row[:width], "".join(row[width:])])
            for _, row in islice(self._rows(), self.header_row + 1, None)
        )
        last: list[str] = []
        while batch := list(islice(rows, ROWS_PER_BATCH)):
            last = batch[-1]
            cells = zip_longest([""] * (width + 1), *batch, fillvalue="")
            for numbers, part, column in zip(numbering, parts, cells, strict=True):
                part.append(np.fromiter(map(numbers.__getitem__, column), np.int32)[1:])
        if last:
            before, _ = deque(self._rows(), 2)[0]
            raise InputError(f"{self.path}, line {before + 1}: a quote is opened and never closed.")
        return [_stripped(numbers, np.concatenate(part)) for numbers, part in zip(numbering, parts, strict=True)]

    def _read(self, positions: dict[str, int], width: int, where: Mapping[str, Any]) -> None:
        columns = self._every_column(width)
        filled = [(texts != "")[codes] for texts, codes in columns]
        first_texts, first_codes = columns[0]
        comment = np.array([text.startswith("#") for text in first_texts], bool)[first_codes] & (sum(filled) < 4)
        self.rows = np.flatnonzero(np.any([filled[at] for at in positions.values()], axis=0) & ~comment)
        if not len(self.rows):
            raise InputError(f"{self.path} has no rows below its header.")
        self.refuse(
            filled[width][self.rows],
            lambda row: "more cells than the header has. Quote a decimal comma, or separate cells with semicolons",
        )
        self.others = {
            heading.strip(): columns[at]
            for at, heading in enumerate(self.headings[:width])
            if heading.strip() and at not in positions.values()
        }
        for heading, value in where.items():
            self._keep_rows(heading, value)
        self.columns = {}
        for name, at in positions.items():
            texts, codes = columns[at]
            codes, present = pd.factorize(codes[self.rows])
            self.columns[name] = texts[present], codes

    def _keep_rows(self, wanted: str, value: Any) -> None:
        """Only those that have this value in one of the other columns, which then plays no further part."""
        heading = next((each for each in self.others if each.casefold() == str(wanted).casefold()), None)
        if heading is None:
            raise InputError(f"env.kwargs.where: {self.path} has an {unknown('extra column', wanted, self.others)}")
        texts, codes = self.others.pop(heading)
        kept = np.array([_is_written(value, text) for text in texts])[codes[self.rows]]
        if not kept.any():
            found = texts[np.unique(codes[self.rows])]
            raise InputError(f"env.kwargs.where: {self.path} has an {unknown(heading, value, found)}")
        self.rows = self.rows[kept]

    def refuse_unnamed_flags(self) -> None:
        """An unknown column of true and false may be `terminated` by another name. One that is all 1 is a total."""
        for heading, (texts, codes) in self.others.items():
            found = {text.lower() for text in texts[np.unique(codes[self.rows])]}
            if found <= TRUE | FALSE and found & TRUE and not found <= {"1", "1.0", "1,0"}:
                raise InputError(
                    f"{self.path}: the column {show(heading)} holds only true and false. If it marks where an episode "
                    "ends, name it terminated. If not, remove it, or add a column named terminated."
                )

    def line_of(self, row: int) -> int:
        return next(islice(self._rows(), self.header_row + 1 + self.rows[row], None))[0]

    def refuse(self, bad: Array, problem: Callable[[int], str]) -> None:
        if bad.any():
            raise InputError(f"{self.path}, line {self.line_of(int(bad.argmax()))}: {problem(int(bad.argmax()))}.")

    def refuse_text(self, name: str, bad_texts: Any, why: str) -> None:
        texts, codes = self.columns[name]
        self.refuse(
            np.asarray(bad_texts, bool)[codes], lambda row: f"{name} is {show(texts[codes[row]] or None)}, {why}"
        )

    def flags(self, name: str) -> Array:
        texts, codes = self.columns[name]
        self.refuse_text(name, [text.lower() not in TRUE | FALSE for text in texts], "but must be true or false")
        return np.array([text.lower() in TRUE for text in texts])[codes]

    def numbers(self, *names: str) -> list[Array]:
        """Columns that share one decimal mark."""
        texts = {name: self.columns[name][0] for name in names}
        every = "\n".join(text for each in texts.values() for text in each)
        # A mark is certainly decimal where it cannot be separating thousands.
        certain = [
            mark
            for mark in ".,"
            if re.search(rf"(?m)(?:^\D*0?|\d{{4}})[{mark}]\d|[{mark}](?!\d{{3}}(?![\deE]))\d", every)
        ]
        decimal = certain[0] if len(certain) == 1 else "." if not certain and self.delimiter == "," else None
        columns = []
        for name, each in texts.items():
            if decimal is None or (not certain and "," in every):
                unclear = [
                    bool(re.fullmatch(r"\D*[1-9]\d{0,2}[.,]\d{3}\D*", text)) and (decimal is None or "," in text)
                    for text in each
                ]
                self.refuse_text(name, unclear, "which could be thousands or decimals. Write it without a separator")
            try:
                values = each.astype(np.float64) if decimal != "," else None
            except ValueError:
                values = None
            if values is None:
                values = np.array([read_number(text, decimal) for text in each])
            self.refuse_text(name, np.isnan(values), "but must be a number")
            columns.append(values[self.columns[name][1]])
        return columns


def read_number(text: str, decimal: str | None) -> float:
    """NaN where it is none. Takes 1/3, 25%, (5) for −5, currency signs and separated thousands."""
    text = re.sub(r"[$€£¥]|^'|(?<=\d)[\s'’](?=\d{3})", "", text.replace("−", "-").replace("–", "-")).strip()  # noqa: RUF001
    if match := re.fullmatch(r"\((.*)\)|([\d.,]+)-", text):
        return -read_number(match[1] or match[2] or "", decimal)
    if text.endswith("%"):
        return read_number(text[:-1], decimal) / 100
    if match := re.fullmatch(r"([-+]?\d+) ?/ ?([1-9]\d*)", text):
        return float(match[1]) / float(match[2])
    if decimal is None and "," in text and "." in text:
        decimal = max(".,", key=text.rfind)
    thousands = {".": ",", ",": ".", None: " "}[decimal]
    if re.fullmatch(rf"[-+]? ?[1-9]\d{{0,2}}([{thousands}]\d{{3}})+([{decimal or '.'}]\d*)?", text):
        text = text.replace(thousands, "")
    try:
        return float(re.sub(r"^([-+]) ", r"\1", text).replace(",", "."))
    except ValueError:
        return np.nan
