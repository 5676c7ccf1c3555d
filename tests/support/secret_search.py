"""Searching every byte for a made-up secret."""

import io
import zipfile
from pathlib import Path

import pyarrow.parquet as pq


def holds_secret(name, content):
    """Every made-up secret has FAKE in it. Tables and archives are also unpacked, and NumPy's texts are UTF-32."""
    if name.endswith(".parquet"):
        content += str(pq.read_table(io.BytesIO(content)).to_pydict()).encode()
    if name.endswith(".npz"):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            content += b"".join(map(archive.read, archive.namelist()))
    return "FAKE" in name or b"FAKE" in content or "FAKE".encode("utf-32-le") in content


def files_with_secret(folder):
    files = [path for path in Path(folder).rglob("*") if path.is_file()]
    assert files
    return sorted(path.as_posix() for path in files if holds_secret(str(path), path.read_bytes()))
