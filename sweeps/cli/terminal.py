"""What the commands print."""

import shlex
import time
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn, TimeRemainingColumn

from analysis.mlflow_store import LOCAL_RESULTS, store_uri, without_password
from analysis.wording import in_sentences, number, printable
from sweeps.cli.plan_text import (
    describe_confirmation,
    describe_memory,
    describe_schedules,
    describe_search,
    describe_time,
)
from sweeps.spec.plan import Plan
from sweeps.tracking.destination import Destination, is_database

if TYPE_CHECKING:
    import pandas as pd

    from analysis import Results
    from sweeps.replay import Replay

MOST_SHOWN_STATES = 20
MOST_SHOWN_SETTINGS = 10
LONGEST_SILENCE = 60  # seconds between lines of progress, where there is no bar
REDRAW_SECONDS = 0.25  # between updates of a notebook's line of progress

Advance = Callable[[float], None]  # takes the number of agents that have been trained since it was last called


def _labelled(label: str, text: str) -> str:
    return f"{label:<12}{text}"


def _progress_text(share: float, seconds: float) -> str:
    return f"{share:4.0%} after {seconds:.1f} s"


def _whole_tenths(done: float, total: int) -> int:
    """Count the tenths that are done. The sum of the parts may fall just short of one, which still counts."""
    return int(10.000001 * done / total)


class Terminal:
    """Prints lines that each have a label on the left. A quiet one prints nothing."""

    def __init__(self, quiet: bool = False, started: float | None = None) -> None:
        self.times = [("", started or time.monotonic())]
        # Users' names are never read as markup.
        options: dict[str, Any] = {"markup": False, "highlight": False, "emoji": False, "soft_wrap": True}
        # In a notebook Rich would make each line an output of its own, and want widgets for its bar.
        self.console = Console(quiet=quiet, force_jupyter=False, **options)
        self.in_notebook = Console().is_jupyter

    def line(self, label: str, text: str) -> None:
        self.console.print(printable(_labelled(label, text)))

    def warn(self, text: str) -> None:
        """Give a warning that the results do not record, and that is therefore said even when quiet."""
        if self.console.quiet:
            warnings.warn(text, stacklevel=2)
        self.line("Warning", text)

    def lap(self, name: str) -> None:
        """Note that the stage of this name has ended."""
        self.times.append((name, time.monotonic()))

    def laps(self) -> None:
        spent = (f"{name} {end - start:.1f}" for (_, start), (name, end) in pairwise(self.times))
        self.line("Seconds", ", ".join(spent))

    def plan(self, plan: Plan, cores: int, device: str | None = None) -> None:
        self.line("Sweep", plan.sweep.name)
        self.line("Search", describe_search(plan))
        if confirmation := describe_confirmation(plan):
            self.line("Confirm", confirmation)
        for environment in plan.environments:
            for index, text in enumerate(environment.lines(plan.settings.columns)):
                self.line("Env" if index == 0 else "", text)
            for name, baseline in environment.baselines.items():
                self.line("Baseline", f"{name} returns {number(baseline.score.mean)}")
        if memory := describe_memory(plan):
            self.line("Memory", memory)
        if duration := describe_time(plan, cores):
            self.line("Time", duration)
        for schedule in describe_schedules(plan):
            self.line("Schedule", schedule)
        if device:
            self.line("Device", device)
        self.list_warnings(plan.warnings)

    def list_warnings(self, listed: list[dict[str, str]]) -> None:
        for warning in listed:
            self.line("Warning", f"{warning['message']} [{warning['code']}]")

    @contextmanager
    def progress(self, total: int) -> Iterator[Advance]:
        """Show the training of so many agents, and give the function that is told how many more are done.

        It is one line in a notebook, a bar on a terminal, and elsewhere a line at each tenth or minute.
        """
        if self.in_notebook:
            yield from self._progress_in_one_line(total)
        elif self.console.is_terminal:
            yield from self._progress_as_bar(total)
        else:
            yield from self._progress_in_lines(total)

    def _progress_as_bar(self, total: int) -> Iterator[Advance]:
        columns = ("Training   ", BarColumn(), TaskProgressColumn(), TimeElapsedColumn(), TimeRemainingColumn())
        with Progress(*columns, console=self.console) as bar:
            task = bar.add_task("", total=total)
            yield lambda agents: bar.advance(task, agents)
            bar.update(task, completed=total)

    def _progress_in_lines(self, total: int) -> Iterator[Advance]:
        started = time.monotonic()
        printed_at = started
        done = 0.0

        def advance(agents: float) -> None:
            nonlocal done, printed_at
            tenths_before = _whole_tenths(done, total)
            done = min(done + agents, total)
            now = time.monotonic()
            if _whole_tenths(done, total) > tenths_before or now > printed_at + LONGEST_SILENCE:
                self.line("Training", _progress_text(done / total, now - started))
                printed_at = now

        yield advance

    def _progress_in_one_line(self, total: int) -> Iterator[Advance]:
        started = time.monotonic()
        shown_at = 0.0
        done = 0.0

        def show(end: str) -> None:
            nonlocal shown_at
            shown_at = time.monotonic()
            if not self.console.quiet:
                text = _labelled("Training", _progress_text(done / total, shown_at - started))
                print(f"\r{text}", end=end, flush=True)

        def advance(agents: float) -> None:
            nonlocal done
            done = min(done + agents, total)
            if time.monotonic() > shown_at + REDRAW_SECONDS:
                show(end="")

        yield advance
        done = total
        show(end="\n")

    def table(self, header: list[str], rows: list[list[str]]) -> None:
        widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
        self.console.print()
        for row in (header, *rows):
            text = "  ".join(cell.rjust(width) for cell, width in zip(row, widths, strict=True))
            self.console.print(printable(text), style="bold" if row is header else None)
        self.console.print()

    def solved(self, solutions: list[tuple[dict[str, Any], "pd.DataFrame"]], place: Path) -> None:
        for summary, states in solutions:
            scoring = f"over {summary['eval_horizon']:,} steps, discounted by {summary['eval_gamma']:.12g}"
            self.line(
                "Optimum", f"{number(summary['optimal_return'], 7)} on {in_sentences(summary['name'])}, {scoring}"
            )
            rows = []
            for name, method in summary["methods"].items():
                last_residual = number(method["residuals"][-1], 2)
                rows.append([name, f"{method['iterations']:,}", last_residual, number(method["seconds"], 2)])
            self.table(["method", "iterations", "last residual", "seconds"], rows)
            shown = states.head(MOST_SHOWN_STATES).itertuples(index=False)
            self.table(["state", "action", "value"], [[state, action, number(value)] for state, action, value in shown])
            if len(states) > MOST_SHOWN_STATES:
                self.line("", f"and {len(states) - MOST_SHOWN_STATES:,} more states")
            self.list_warnings(summary["warnings"])
        self.line("Saved", str(place.absolute()))

    def results(self, results: "Results", place: str) -> None:
        from analysis.report import leaderboard_cells, verdict

        self.table(*leaderboard_cells(results, MOST_SHOWN_SETTINGS))
        for label, sentence in verdict(results):
            self.line(label, sentence)
        self.list_warnings(results.summary["warnings"])
        self.line("Folder", place)

    def replayed(self, replay: "Replay") -> None:
        self.line("Agent", replay.agent)
        for name, (stored, again) in replay.compared.items():
            comparison = f"DIFFERS from the stored {stored:.9g}" if name in replay.differing else "matches"
            self.line("", f"{name:<20}{again:<16.9g}{comparison}")
        if replay.elsewhere:
            self.line(
                "Note",
                f"this network was trained on {replay.elsewhere}. Across devices, DQN agrees only statistically.",
            )
        self.line("Saved", f"what it learned in {replay.folder}")

    def tracked(self, links: Mapping[str, str], models: list[str], folder: str, destination: Destination) -> None:
        """Print where the results are in MLflow. With no links, MLflow has failed, which has been said."""
        uri = destination.uri
        name = destination.registered_model
        if not links:
            command = ["qsweep", "track", without_password(folder), "--tracking-uri", without_password(uri)]
            if name:
                command += ["--register-model", name]
            self.line("MLflow", f"it lacks these results. Send them later with: {shlex.join(command)}")
        elif is_database(uri):
            command = ["qsweep", "ui"]
            if uri != store_uri(LOCAL_RESULTS):
                command += ["--tracking-uri", without_password(uri)]
            self.line("MLflow", f"the links work while this runs: {shlex.join(command)}")
        for label, link in links.items():
            self.line(label, link)
        for model in models:
            self.line("Model", model)
        if links and name and not models:
            self.line("Model", f"nothing is registered as {name}, since the sweep has no winner.")
