"""What the commands print."""

import shlex
import time
import warnings
from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich.console import Console

from analysis.mlflow_store import LOCAL_RESULTS, store_uri, without_password
from analysis.wording import counted, in_sentences, number, printable, shown_warnings
from sweeps.cli.plan_text import (
    describe_baseline,
    describe_confirmation,
    describe_memory,
    describe_places,
    describe_schedules,
    describe_search,
    describe_time,
)
from sweeps.cli.progress import Bar, Display, Lines, OneLine, labelled
from sweeps.spec.plan import Plan
from sweeps.tracking.destination import Destination, is_database

if TYPE_CHECKING:
    import pandas as pd

    from analysis import Results
    from sweeps.replay import Replay

MOST_SHOWN_STATES = 20
MOST_SHOWN_SETTINGS = 5
MOST_PLANNED_CONDITIONS = 6
MOST_SHOWN_CONDITIONS = 40
MOST_SHOWN_MODELS = 12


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
        self.console.print(printable(labelled(label, text)))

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
        shown = plan.environments[:MOST_PLANNED_CONDITIONS] if plan.sweep.conditions else plan.environments
        for environment in shown:
            for index, text in enumerate(environment.lines(plan.settings.columns)):
                self.line("Env" if index == 0 else "", text)
            for label, text in describe_places(environment):
                self.line(label, text)
            for name in environment.baselines:
                self.line("Baseline", describe_baseline(environment, name))
        if others := len(plan.environments) - len(shown):
            self.line("Env", f"and {counted(others, 'more condition')}, which qsweep check --json describes")
        if memory := describe_memory(plan):
            self.line("Memory", memory)
        # A run of tables alone soon gives the time left by its own rate, on whichever device it has.
        if not device or any(plan.python_seconds) or plan.settings.columns.is_network.any():
            self.line("Time", describe_time(plan, cores))
        for schedule in describe_schedules(plan):
            self.line("Schedule", schedule)
        if device:
            self.line("Device", device)
        self.list_warnings(shown_warnings(plan.warnings, bool(plan.sweep.conditions)))

    def list_warnings(self, listed: list[dict[str, str]]) -> None:
        for warning in listed:
            self.line("Warning", f"{warning['message']} [{warning['code']}]")

    def progress(self, total: int) -> Display:
        """Show the training of so many agents: as one line in a notebook, a bar on a terminal, or else in lines."""
        if self.in_notebook:
            return OneLine(total, self.console)
        return Bar(total, self.console) if self.console.is_terminal else Lines(total, self.console)

    def table(self, header: list[str], rows: list[list[str]]) -> None:
        widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
        self.console.print()
        for row in (header, *rows):
            text = "  ".join(cell.rjust(width) for cell, width in zip(row, widths, strict=True))
            self.console.print(printable(text), style="bold" if row is header else None)
        self.console.print()

    def _long_table(self, header: list[str], rows: list[list[str]]) -> None:
        if rows:
            self.table(header, rows[:MOST_SHOWN_CONDITIONS])
        if len(rows) > MOST_SHOWN_CONDITIONS:
            self.line("", f"The report has {counted(len(rows) - MOST_SHOWN_CONDITIONS, 'more row')}.")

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
        from analysis.report import condition_cells, group_cells, leaderboard_cells, verdict

        if results.conditions:
            self._long_table(*group_cells(results))
            self._long_table(*condition_cells(results))
        else:
            self.table(*leaderboard_cells(results, MOST_SHOWN_SETTINGS))
        for label, sentence in verdict(results):
            self.line(label, sentence)
        self.list_warnings(shown_warnings(results.summary["warnings"], bool(results.conditions)))
        self.line("Folder", place)

    def replayed(self, replay: "Replay") -> None:
        self.line("Agent", replay.agent)
        for name, (stored, again) in replay.compared.items():
            comparison = f"DIFFERS from the stored {stored:.9g}" if name in replay.differing else "matches"
            self.line("", f"{name:<20}{again:<16.9g}{comparison}")
        if replay.elsewhere:
            self.line(
                "Note",
                f"this network was trained on {replay.elsewhere}. Across devices, a network agrees only statistically.",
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
        for model in models[:MOST_SHOWN_MODELS]:
            self.line("Model", model)
        if len(models) > MOST_SHOWN_MODELS:
            self.line("Model", f"and {len(models) - MOST_SHOWN_MODELS:,} more, one for each environment")
        if links and name and not models:
            self.line("Model", f"nothing is registered as {name}, since the sweep has no winner.")
