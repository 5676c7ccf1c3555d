"""Text files as editors and spreadsheets save them."""

import codecs
from pathlib import Path

from gpu_core.errors import InputError


def encoding_of(head: bytes) -> str:
    """The encoding of a file that begins with these bytes."""
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    if 0 in head[:2]:
        return "utf-16-le" if head[0] else "utf-16-be"
    try:
        codecs.getincrementaldecoder("utf-8")().decode(head)
    except UnicodeDecodeError:
        return "cp1252"
    return "utf-8-sig"


def read_text(path: Path, limit: int) -> str:
    """The text of a file of at most `limit` bytes, with plain line ends."""
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
        if len(data) > limit:
            raise InputError(f"{path} is larger than the limit of {limit:,} bytes.")
        return data.decode(encoding_of(data)).replace("\r\n", "\n").replace("\r", "\n").rstrip("\x1a")
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not text. Save it as UTF-8.") from error
