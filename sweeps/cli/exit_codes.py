"""How the command ends: its status, one message, and what Ctrl-C does."""

import gc
import os
import signal
import sys
import threading
from collections.abc import Callable
from typing import Any, NoReturn

from analysis.redaction import hiding_secrets

RESUME = "What has been stored is kept. Run the same command again to go on."


def exit_with_status(command: Callable[[], Any], resumable: bool) -> None:
    interrupted = False

    def interrupt(number: int, frame: Any) -> None:
        nonlocal interrupted
        interrupted = True
        raise KeyboardInterrupt

    def unraisable(report: Any) -> None:
        # An interruption that lands in a finaliser is dropped there, so it is sent again.
        if report.exc_type is KeyboardInterrupt:
            threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT)).start()
        else:
            sys.__unraisablehook__(report)

    signal.signal(signal.SIGINT, interrupt)
    signal.signal(signal.SIGTERM, interrupt)  # which `ray job stop` sends
    sys.unraisablehook = unraisable
    for stream in (sys.stdout, sys.stderr):
        getattr(stream, "reconfigure", lambda errors: None)(errors="replace")
    try:
        with hiding_secrets(*sys.argv[1:]):
            command()
    except BaseException as error:
        if interrupted:  # whatever a library has turned it into
            _leave(130, f"interrupted. {RESUME * resumable}")
        if isinstance(error, SystemExit):
            gc.freeze()  # or Python spends half a second collecting the libraries' objects as it leaves
            raise
        from analysis import ResultsError
        from analysis.wording import printable
        from gpu_core import InputError
        from gpu_core.engine import DeviceError
        from sweeps.errors import AuditError, SweepError

        message = printable(str(error), lines=True)
        if isinstance(error, InputError | ResultsError):
            _leave(2, message)
        if isinstance(error, AuditError):
            _leave(1, message)
        if isinstance(error, SweepError | DeviceError | OSError | MemoryError):
            _leave(1, f"{message or 'out of memory.'}\n{RESUME * resumable}")
        raise


def _leave(status: int, message: str) -> NoReturn:
    """At once: everything is closed by now, but a thread may be compiling, and Python would wait for it."""
    try:
        print(f"qsweep: {message.strip()}", file=sys.stderr, flush=True)
        sys.stdout.flush()
    finally:
        os._exit(status)
