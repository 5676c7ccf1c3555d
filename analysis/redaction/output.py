"""Hiding the known secrets from all that a command prints or raises."""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from analysis.redaction.known import KNOWN

_lock = threading.Lock()
_commands = 0  # under way, since a program may run sweeps on several threads
_undo = ExitStack()


def _filtered(write: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def write_hidden(text: Any) -> Any:
        return write(KNOWN.hide_in_output(text) if isinstance(text, str) else text)

    return write_hidden


def _filter_streams() -> None:
    """Filter stdout and stderr. They stay the same objects, so that loggers which hold them are filtered too."""
    for stream in (sys.stdout, sys.stderr):
        with _lock, suppress(AttributeError, TypeError):  # a program may have no streams
            if _commands and "write" not in vars(stream):
                stream.write = _filtered(stream.write)  # type: ignore[method-assign]
                _undo.callback(delattr, stream, "write")


def _gives_away(error: BaseException) -> bool:
    return any(KNOWN.hide(text) != text for text in (str(error), *getattr(error, "__notes__", ())))


def _clean(error: BaseException, seen: set[int]) -> bool:
    """Rewrites its message, and those of its causes. Says whether that worked: some errors make their own."""
    if id(error) not in seen:
        seen.add(id(error))
        for link in ("__cause__", "__context__"):
            cause = getattr(error, link)
            if cause and not _clean(cause, seen):
                setattr(error, link, None)
        if _gives_away(error):
            error.args = (KNOWN.hide(str(error)),)
    return not _gives_away(error)


@contextmanager
def hiding_secrets(*addresses: object) -> Iterator[None]:
    """Keep every known secret out of what is printed or raised within. `addresses` may hold passwords."""
    global _commands
    with _lock:
        _commands += 1
    try:
        KNOWN.on_adding = _filter_streams
        for address in (*addresses, os.environ.get("MLFLOW_TRACKING_URI")):
            if isinstance(address, str):
                KNOWN.add_passwords_in(address)
        yield
    except Exception as error:
        message = KNOWN.hide(str(error))
        if _clean(error, set()):
            raise
        kind = OSError if isinstance(error, OSError) else RuntimeError
        raise kind(message).with_traceback(error.__traceback__) from None
    finally:
        with _lock:
            _commands -= 1
            if not _commands:
                _undo.close()
                KNOWN.clear()
