"""Tables as CSV, safe to open in a spreadsheet."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq

from analysis.errors import ResultsError
from analysis.results import Results

# A spreadsheet runs a cell that begins so as a formula, unless it is a plain number.
FORMULA = r"^(?![-+]\d+(?:\.\d+)?$)(?=\s*[=+\-@]|[\t\r])"


def _as_text(values: pd.Series) -> pd.Series:
    if pd.api.types.is_numeric_dtype(values):
        return values
    distinct = pd.Series(values.dropna().unique(), dtype=object)
    return values.map(
        dict(zip(distinct, distinct.astype(str).astype(object).str.replace(FORMULA, "'", regex=True), strict=True))
    )


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except (FileExistsError, NotADirectoryError):
        raise ResultsError(f"out needs the folder {folder}, but a file is in its way.") from None


def write_csv(frames: Iterable[pd.DataFrame], path: Path) -> Path:
    # With a byte-order mark, by which Excel knows UTF-8.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        for index, frame in enumerate(frames):
            header = _as_text(frame.columns.to_series()).tolist() if index == 0 else False
            pd.concat([_as_text(column) for _, column in frame.items()], axis=1).to_csv(
                file, header=header, index=False
            )
    return path


def export_csv(results: Results, folder: str | Path | None = None) -> list[Path]:
    """Write leaderboard, settings, agents and curves as CSV, by default in the results folder's `csv`.

    `curves.csv` has a row for each point.
    """
    board, target = results.leaderboard(None), Path(folder or results.folder / "csv")
    make_folder(target)
    paths = [write_csv([board], target / "leaderboard.csv")]
    for name in ("settings", "agents", "curves"):
        file = pq.ParquetFile(results._files.source(results.folder / f"{name}.parquet"))
        frames = (batch.to_pandas() for batch in file.iter_batches(2**15))
        if name == "curves":
            frames = (frame.explode(["x", "mean", "std", "count"]).infer_objects() for frame in frames)
        paths.append(write_csv(frames, target / f"{name}.csv"))
    return paths
