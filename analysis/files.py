"""Writing files whole or not at all, and CSV that is safe to open in a spreadsheet."""

import filecmp
import io
import json
import math
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import pandas as pd

from analysis.errors import ResultsError

PARTIAL_FILES = ".*.partial"
# A spreadsheet runs a cell that begins so as a formula, unless it is a plain number.
FORMULA = r"^(?![-+]\d+(?:\.\d+)?$)(?=\s*[=+\-@]|[\t\r])"


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "qsweep"


def file_stamp(path: Path) -> tuple[int, int]:
    """Return a value that differs once the file has been written again."""
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except (FileExistsError, NotADirectoryError):
        raise ResultsError(f"out needs the folder {folder}, but a file is in its way.") from None


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """Give a file that replaces `path` only once it is whole and on the disk, and only if it differs."""
    partial = path.with_name(PARTIAL_FILES.replace("*", path.name))
    make_folder(path.parent)
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        filecmp.clear_cache()
        if not (path.is_file() and filecmp.cmp(partial, path, shallow=False)):
            partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error
    finally:
        with suppress(OSError):
            partial.unlink()


def write_text(path: Path, text: str) -> None:
    with replacing(path) as file:
        file.write(text.encode())


def without_nan(value: Any) -> Any:
    """Return the value fit for JSON, in which an undefined number is null."""
    if isinstance(value, dict):
        return {key: without_nan(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [without_nan(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(without_nan(value), indent=2) + "\n")


def _as_text(values: pd.Series) -> pd.Series:
    """Return the column with a quote before each text that a spreadsheet would run."""
    if pd.api.types.is_numeric_dtype(values):
        return values
    distinct = pd.Series(values.dropna().unique(), dtype=object)
    quoted = distinct.astype(str).astype(object).str.replace(FORMULA, "'", regex=True)
    return values.map(dict(zip(distinct, quoted, strict=True)))


def write_csv(frames: Iterable[pd.DataFrame], path: Path) -> Path:
    with replacing(path) as file:
        # With a byte-order mark, by which Excel knows UTF-8.
        text = io.TextIOWrapper(file, "utf-8-sig", newline="")
        for index, frame in enumerate(frames):
            header = _as_text(frame.columns.to_series()).tolist() if index == 0 else False
            cells = pd.concat([_as_text(column) for _, column in frame.items()], axis=1)
            cells.to_csv(text, header=header, index=False)
        text.detach()
    return path
