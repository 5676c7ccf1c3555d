"""Showing how far training has come."""

import time
from abc import ABC, abstractmethod
from datetime import timedelta
from typing import Any, Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

# The seconds between lines of progress, where there is no bar.
SHORTEST_SILENCE = 15
LONGEST_SILENCE = 60
REDRAW_SECONDS = 0.25  # between updates of a notebook's line of progress
LEAST_TIMED_SECONDS = 1  # of training, before its rate says anything of the time left


def labelled(label: str, text: str) -> str:
    return f"{label:<12}{text}"


class Display(ABC):
    """The progress of training `total` agents. Use it in a `with` block."""

    def __init__(self, total: int, console: Console) -> None:
        self.total = total
        self.console = console
        self.done = 0.0
        self.is_compiling = False
        self.started = time.monotonic()
        self.timed_from = (self.started, 0.0)  # a moment and the work done by then, from which the rate is taken
        self.has_trained = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: Any) -> None:  # noqa: B027
        pass

    def advance(self, agents: float) -> None:
        """Note that so many more agents are done."""
        self.done = min(self.done + agents, self.total)
        # What an earlier run had finished is counted first, and says nothing of the rate.
        if not self.has_trained:
            self.timed_from = (time.monotonic(), self.done)
            self.has_trained = True
        self.draw()

    def show_compiling(self, is_compiling: bool) -> None:
        if is_compiling == self.is_compiling:
            return
        self.is_compiling = is_compiling
        self.timed_from = (time.monotonic(), self.done)
        self.draw()

    @property
    def label(self) -> str:
        return "Compiling" if self.is_compiling else "Training"

    @property
    def time_left(self) -> str:
        """Give it in words, or nothing where it cannot be told yet."""
        since, done_then = self.timed_from
        seconds = time.monotonic() - since
        if self.is_compiling or seconds < LEAST_TIMED_SECONDS or not done_then < self.done < self.total:
            return ""
        left = seconds * (self.total - self.done) / (self.done - done_then)
        return f"about {timedelta(seconds=max(1, round(left)))} left"

    @property
    def text(self) -> str:
        time_left = self.time_left
        share = self.done / self.total
        if time_left:
            share = min(share, 0.99)  # so that it is not rounded up to all
        so_far = f"{share:4.0%} after {time.monotonic() - self.started:.1f} s"
        return f"{so_far}, {time_left}" if time_left else so_far

    @abstractmethod
    def draw(self) -> None:
        pass


class Bar(Display):
    def __enter__(self) -> Self:
        label = TextColumn("{task.description:<11}")
        left = TextColumn("{task.fields[left]}")
        self.bar = Progress(label, BarColumn(), TaskProgressColumn(), TimeElapsedColumn(), left, console=self.console)
        self.task = self.bar.add_task(self.label, total=self.total, left="")
        self.bar.start()
        return self

    def draw(self) -> None:
        self.bar.update(self.task, completed=self.done, description=self.label, left=self.time_left)

    def __exit__(self, kind: type[BaseException] | None, *details: Any) -> None:
        if kind is None:
            self.advance(self.total)
        self.bar.stop()


class Lines(Display):
    """Prints a line at each tenth or minute, unless it has just printed one; and one when it first compiles."""

    def __enter__(self) -> Self:
        self.printed_at = self.started
        self.printed_tenths = 0
        self.has_said_compiling = False
        return self

    def draw(self) -> None:
        if self.is_compiling and not self.has_said_compiling:
            self.has_said_compiling = True
            self.console.print(labelled("Compiling", "kernels, which are kept for the next run"))
        # The sum of the parts may fall just short of a tenth, which still counts.
        tenths = int(10.000001 * self.done / self.total)
        silence = time.monotonic() - self.printed_at
        is_news = tenths > self.printed_tenths and (tenths == 10 or silence >= SHORTEST_SILENCE)
        if is_news or silence > LONGEST_SILENCE:
            self.console.print(labelled("Training", self.text))
            self.printed_tenths = tenths
            self.printed_at = time.monotonic()


class OneLine(Display):
    """Writes one line again and again, as a notebook allows."""

    def __enter__(self) -> Self:
        self.shown_at = 0.0
        self.width = 0  # of the longest line so far, which each must cover
        return self

    def draw(self) -> None:
        if time.monotonic() > self.shown_at + REDRAW_SECONDS:
            self._print(end="")

    def _print(self, end: str) -> None:
        self.shown_at = time.monotonic()
        line = labelled(self.label, self.text)
        self.width = max(self.width, len(line))
        if not self.console.quiet:
            print(f"\r{line:<{self.width}}", end=end, flush=True)

    def __exit__(self, kind: type[BaseException] | None, *details: Any) -> None:
        if kind is None:
            self.done = self.total
            self._print(end="\n")
