"""Judging in other processes, so that a segfault or an endless loop costs only its own class."""

import gc
import multiprocessing
import os
import signal
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection
from typing import Any

from benchmarks.generated.comparing import Outcome, Verdict, judge_seed

BATCH = 50  # classes for each process, whose end frees what the compiler has cached
MOST_SECONDS = 120  # for one class

Judge = Callable[[Any], Verdict]


def _work(judge: Judge, cases: Sequence[Any], folder: str, verdicts: Connection) -> None:
    # Generated code stays out of the user's compile cache, and no file outlives a process that dies.
    os.environ["XDG_CACHE_HOME"] = folder
    tempfile.tempdir = folder
    gc.disable()  # The process is short-lived, and collecting would take a tenth of its time.
    for case in cases:
        signal.alarm(MOST_SECONDS)  # It has no handler, so it ends the process even within compiled code.
        verdicts.send(judge(case))


def judge_apart(judge: Judge, cases: Sequence[Any]) -> list[Verdict]:
    """A verdict for each case. Where a process dies, its case has crashed, and another process takes the rest."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__])
    verdicts: list[Verdict] = []
    while len(verdicts) < len(cases):
        receiver, sender = context.Pipe(duplex=False)
        with tempfile.TemporaryDirectory() as folder, receiver:
            process = context.Process(target=_work, args=(judge, cases[len(verdicts) :], folder, sender), daemon=True)
            process.start()
            sender.close()
            with suppress(EOFError):
                while True:
                    verdicts.append(receiver.recv())
            process.join()
        if len(verdicts) < len(cases):
            status = process.exitcode or 0
            cause = signal.Signals(-status).name if status < 0 else f"status {status}"
            verdicts.append(Verdict(Outcome.CRASHED, f"the process ended with {cause}"))
    return verdicts


def judge_seeds(seeds: range, processes: int = 1) -> Iterator[tuple[int, Verdict]]:
    """Each seed with its verdict, in order."""
    batches = [seeds[first : first + BATCH] for first in range(0, len(seeds), BATCH)]
    with ThreadPoolExecutor(processes) as threads:
        for batch, verdicts in zip(batches, threads.map(partial(judge_apart, judge_seed), batches), strict=True):
            yield from zip(batch, verdicts, strict=True)
