"""Text files as editors and spreadsheets save them."""

from pathlib import Path

from gpu_core.errors import InputError

DOS_END_OF_FILE = "\x1a"


def decode(data: bytes, path: Path) -> str:
    """Return the text of a file in UTF-8, in Windows-1252, or in UTF-16 with its byte-order mark."""
    from bs4 import UnicodeDammit

    text = UnicodeDammit(data, user_encodings=["utf-8", "cp1252"]).unicode_markup
    if text is None or "\0" in text:
        raise InputError(f"{path} is not text that can be read. Save it as UTF-8.")
    return text


def read_text(path: Path, limit: int) -> str:
    """Return the text of a file of at most `limit` bytes, with plain line ends."""
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error
    if len(data) > limit:
        raise InputError(f"{path} is larger than the limit of {limit:,} bytes.")
    return decode(data, path).replace("\r\n", "\n").replace("\r", "\n").rstrip(DOS_END_OF_FILE)
