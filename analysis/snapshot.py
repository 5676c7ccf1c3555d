"""A results folder's files as they were when it was opened. Running a sweep again replaces them."""

import io
from collections.abc import Iterable
from itertools import accumulate
from pathlib import Path

from analysis.errors import ResultsError
from analysis.files import file_stamp

MOST_HELD_BYTES = 2**26


class Snapshot:
    """Holds the small files, and notices when a large one has changed."""

    def __init__(self, paths: Iterable[Path]) -> None:
        self.stamps = {path: file_stamp(path) for path in paths if path.exists()}
        by_size = sorted(self.stamps, key=self.stamps.__getitem__)
        totals = zip(by_size, accumulate(self.stamps[path][0] for path in by_size), strict=True)
        self.held = {path: path.read_bytes() for path, total in totals if total <= MOST_HELD_BYTES}

    def source(self, path: Path) -> Path | io.BytesIO:
        if path in self.held:
            return io.BytesIO(self.held[path])
        if file_stamp(path) != self.stamps.get(path):
            raise ResultsError(
                f"{path} has been written again since these results were opened. Load the folder again; "
                "to keep two sweeps, give each its own name or out."
            )
        return path
