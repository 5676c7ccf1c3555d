"""How the command ends: its status, one message, and what Ctrl-C does."""

import gc
import os
import signal
import sys
import threading
from collections.abc import Callable
from types import FrameType
from typing import NoReturn

from analysis.redaction import hiding_secrets

RESUME = "What has been stored is kept. Run the same command again to go on."
FAILED = 1
BAD_INPUT = 2
INTERRUPTED = 130
RESEND_SECONDS = 0.05  # after which a finaliser that dropped an interruption should have ended


def exit_with_status(command: Callable[[], object], resumable: bool) -> None:
    """Run a command, and turn the errors that a user can meet into one message and a status.

    Args:
        command: What to run.
        resumable: Whether running it again goes on from where it stopped, which the message then says.
    """
    advice = RESUME if resumable else ""
    interrupted = False

    def interrupt(number: int, frame: FrameType | None) -> None:
        nonlocal interrupted
        interrupted = True
        raise KeyboardInterrupt

    def unraisable(report: "sys.UnraisableHookArgs") -> None:
        # An interruption that lands in a finaliser is dropped there, so it is sent again.
        if report.exc_type is KeyboardInterrupt:
            threading.Timer(RESEND_SECONDS, os.kill, (os.getpid(), signal.SIGINT)).start()
        else:
            sys.__unraisablehook__(report)

    signal.signal(signal.SIGINT, interrupt)
    signal.signal(signal.SIGTERM, interrupt)  # which `ray job stop` sends
    sys.unraisablehook = unraisable
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="replace")
    try:
        with hiding_secrets(*sys.argv[1:]):
            command()
    except BaseException as error:
        if interrupted:  # whatever a library has turned it into
            _leave(INTERRUPTED, f"interrupted. {advice}")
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
            _leave(BAD_INPUT, message)
        if isinstance(error, AuditError):
            _leave(FAILED, message)
        if isinstance(error, SweepError | DeviceError | OSError | MemoryError):
            _leave(FAILED, f"{message or 'out of memory.'}\n{advice}")
        raise


def _leave(status: int, message: str) -> NoReturn:
    """Exit at once. Everything is closed by now, but a thread may be compiling, and Python would wait for it."""
    try:
        print(f"qsweep: {message.strip()}", file=sys.stderr, flush=True)
        sys.stdout.flush()
    finally:
        os._exit(status)
