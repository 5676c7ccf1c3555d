"""Calling a library that may block in C for minutes, where Python would not see Ctrl-C."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any, TypeVar

Result = TypeVar("Result")


def in_background(call: Callable[[], Result], check: Callable[[], None] = lambda: None) -> Result:
    """Waits for the call in a way that Ctrl-C ends, as does an error from `check`. The call is then left behind."""
    future: Future[Any] = Future()

    def work() -> None:
        try:
            future.set_result(call())
        except BaseException as error:
            future.set_exception(error)

    # Not an executor's thread, for which Python would wait as it exits.
    threading.Thread(target=work, daemon=True).start()
    while not wait([future], timeout=0.1).done:
        check()
    return future.result()
