"""A results folder's tables as CSV and as LaTeX, and its policy as ONNX."""

import warnings
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

from analysis import latex
from analysis.condition_answers import condition_cells
from analysis.errors import ResultsError
from analysis.files import replacing, write_csv, write_text
from analysis.format import CURVE_FIELDS, TABLES, Folder
from analysis.results import Results
from analysis.verdict import group_cells, leaderboard_cells
from analysis.wording import printable

ROWS_PER_BATCH = 2**15
MOST_NAMED = 10  # characters in a warning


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


def export_latex(results: Results, folder: str | Path | None = None, *, top: int = 20) -> list[Path]:
    """Write the report's tables for a paper: each is one `tabular`, which needs the package booktabs.

    Args:
        results: A complete sweep.
        folder: Where to write. By default `latex`, in the results folder.
        top: How many settings the leaderboard lists, of each condition if there are any.

    Returns:
        The paths: the leaderboard's, and those of the groups and the conditions where the sweep has them. It warns of
        any character that pdflatex cannot print, which is written as its code point.

    Example:
        >>> [path.name for path in export_latex(results)]
        ['leaderboard.tex']
    """
    if not isinstance(top, int) or top < 1:
        raise ResultsError(f"top is {top!r}, but must be a whole number, at least 1.")
    tables = {
        "leaderboard": leaderboard_cells(results, top),
        "groups": group_cells(results),
        "conditions": condition_cells(results),
    }
    target = Path(folder or Folder(results.folder).latex)
    paths = []
    lacking = []
    for name, (header, rows) in tables.items():
        if rows:
            paths.append(target / f"{name}.tex")
            write_text(paths[-1], latex.tabular(header, rows))
            lacking += latex.unprintable(" ".join(cell for row in (header, *rows) for cell in row))
    if lacking:
        some = printable(" ".join(list(dict.fromkeys(lacking))[:MOST_NAMED]))
        warnings.warn(
            f"pdflatex has no glyph for some characters in the tables ({some}), so they are written as code points, "
            f"such as [U+{ord(lacking[0]):04X}].",
            stacklevel=2,
        )
    return paths


def export_onnx(
    results: Results, folder: str | Path | None = None, *, env: str | None = None, group: Any = None
) -> Path:
    """Write the saved policy as an ONNX model, whose input is `obs` and whose output is `action`.

    Args:
        results: A complete sweep.
        folder: Where to write. By default the results folder.
        env: The environment's name, which is needed where there are several.
        group: For that group's winner, as `Results.policy` takes it.

    Returns:
        The path of `policy.onnx`.

    Example:
        >>> export_onnx(results).name
        'policy.onnx'
    """
    if find_spec("onnx") is None:
        raise ResultsError("ONNX needs the package onnx, which is qsweep's extra of that name: pip install onnx")
    from analysis.onnx_policy import onnx_model

    model = onnx_model(results.policy(env, group=group))
    path = Folder(Path(folder or results.folder)).onnx_policy
    with replacing(path) as file:
        file.write(model.SerializeToString())
    return path
