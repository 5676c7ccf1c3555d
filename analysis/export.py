"""A results folder's tables as CSV."""

from pathlib import Path

import pyarrow.parquet as pq

from analysis.files import write_csv
from analysis.format import CURVE_FIELDS, TABLES, Folder
from analysis.results import Results

ROWS_PER_BATCH = 2**15


def export_csv(results: Results, folder: str | Path | None = None) -> list[Path]:
    """Write the leaderboard, settings, agents and curves as CSV files that are safe to open in a spreadsheet.

    Args:
        results: A complete sweep.
        folder: Where to write. By default `csv`, in the results folder.

    Returns:
        The four paths. `curves.csv` has a row for each point.

    Example:
        >>> [path.name for path in export_csv(results)]
        ['leaderboard.csv', 'settings.csv', 'agents.csv', 'curves.csv']
    """
    stored = Folder(results.folder)
    target = Path(folder or stored.exported)
    paths = [write_csv([results.leaderboard(None)], target / "leaderboard.csv")]
    for name in TABLES:
        file = pq.ParquetFile(results.source(stored.table(name)))
        frames = (batch.to_pandas() for batch in file.iter_batches(ROWS_PER_BATCH))
        if name == "curves":
            frames = (frame.explode(list(CURVE_FIELDS)).infer_objects() for frame in frames)
        paths.append(write_csv(frames, target / f"{name}.csv"))
    return paths
