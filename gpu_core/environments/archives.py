"""An environment's .npz: its arrays, and a header of JSON for the rest, so that nothing is pickled."""

import json
from collections.abc import Mapping
from typing import IO, Any

import numpy as np

from gpu_core.validation import Array


def write_archive(file: IO[bytes], header: Mapping[str, object], arrays: Mapping[str, Any]) -> None:
    """Write the arrays by their names, and the header as one more."""
    np.savez(file, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)


def header_of(archive: Mapping[str, Array]) -> dict[str, Any]:
    """Return the header of an archive that `np.load` has opened."""
    return dict(json.loads(archive["header"].tobytes()))
