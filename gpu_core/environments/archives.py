"""An environment's .npz: its arrays, and a header of JSON for the rest, so that nothing is pickled."""

import json
from collections.abc import Mapping
from typing import IO, Any

import numpy as np


def write_archive(file: IO[bytes], header: Mapping[str, Any], arrays: Mapping[str, Any]) -> None:
    np.savez(file, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)


def header_of(archive: Mapping[str, Any]) -> dict[str, Any]:
    return dict(json.loads(archive["header"].tobytes()))
