"""What `qsweep run` and `qsweep check` print."""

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
from analysis.wording import counted, in_sentences, number, printable
from sweeps.cli.plan_text import describe_memory, describe_schedules, describe_time
from sweeps.search.counts import rungs
from sweeps.spec.plan import Plan
from sweeps.tracking.destination import Destination, is_database

if TYPE_CHECKING:
    from analysis import Results
    from sweeps.replay import Replay

MOST_SHOWN_STATES = 20


class Terminal:
    def __init__(self, quiet: bool = False, started: float | None = None) -> None:
        self.times = [("", started or time.monotonic())]
        # Users' names are never read as markup.
        options: dict[str, Any] = {"markup": False, "highlight": False, "emoji": False, "soft_wrap": True}
        # In a notebook Rich would make each line an output of its own, and want widgets for its bar.
        self.in_notebook, self.console = Console().is_jupyter, Console(quiet=quiet, force_jupyter=False, **options)

    def line(self, label: str, text: str) -> None:
        self.console.print(printable(f"{label:<12}{text}"))

    def warn(self, text: str) -> None:
        """For what the results do not record, and so is said even when quiet."""
        if self.console.quiet:
            warnings.warn(text, stacklevel=2)
        self.line("Warning", text)

    def lap(self, name: str) -> None:
        """A stage has ended."""
        self.times.append((name, time.monotonic()))

    def laps(self) -> None:
        spent = (f"{name} {end - start:.1f}" for (_, start), (name, end) in pairwise(self.times))
        self.line("Seconds", ", ".join(spent))

    def plan(self, plan: Plan, cores: int, device: str | None = None) -> None:
        sweep, protocol = plan.sweep, plan.environments[0].protocol
        self.line("Sweep", sweep.name)
        ladder, confirmation = rungs(sweep, plan.setting_count), plan.confirmation
        counts = ", then ".join(
            f"{counted(rung.settings, 'setting')} × {counted(rung.seeds, 'seed')}" for rung in ladder
        )
        counts += f" in {len(plan.environments)} environments" * (len(plan.environments) > 1)
        self.line(
            "Search", f"{counts} = {counted(plan.search_agents, 'agent')}, {protocol.budget:,} {protocol.unit} each"
        )
        if confirmation:
            of_each = f" of each of {counted(len(plan.groups), 'group')}" * bool(plan.groups)
            choosing = f"the top {confirmation.top}{of_each} on {confirmation.seeds:,} fresh seeds, then " * (
                confirmation.seeds > 0
            )
            self.line(
                "Confirm",
                f"{choosing}{'each' if plan.groups else 'the'} winner on {confirmation.final_seeds:,} fresh seeds",
            )
        for each in plan.environments:
            for at, text in enumerate(each.lines(plan.settings.columns)):
                self.line("" if at else "Env", text)
            for name, baseline in each.baselines.items():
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
    def progress(self, total: int) -> Iterator[Callable[[float], None]]:
        """A bar on a terminal, one line in a notebook, and elsewhere a line at each tenth or minute."""
        if self.in_notebook:
            yield from self._one_line(total)
            return
        if self.console.is_terminal:
            columns = ("Training   ", BarColumn(), TaskProgressColumn(), TimeElapsedColumn(), TimeRemainingColumn())
            with Progress(*columns, console=self.console) as bar:
                task = bar.add_task("", total=total)
                yield lambda agents: bar.advance(task, agents)
                bar.update(task, completed=total)
            return
        started = printed = time.monotonic()
        done = 0.0

        def advance(agents: float) -> None:
            nonlocal done, printed
            before, done, now = done, min(done + agents, total), time.monotonic()
            if int(10.000001 * done / total) > int(10.000001 * before / total) or now > printed + 60:
                self.line("Training", f"{done / total:4.0%} after {now - started:.1f} s")
                printed = now

        yield advance

    def _one_line(self, total: int) -> Iterator[Callable[[float], None]]:
        started, shown, done = time.monotonic(), 0.0, 0.0

        def advance(agents: float, is_last: bool = False) -> None:
            nonlocal done, shown
            done, now = min(done + agents, total), time.monotonic()
            if not self.console.quiet and (is_last or now > shown + 0.25):
                text = f"{'Training':<12}{done / total:4.0%} after {now - started:.1f} s"
                print(f"\r{text}", end="\n" * is_last, flush=True)
                shown = now

        yield advance
        advance(total, is_last=True)

    def table(self, header: list[str], rows: list[list[str]]) -> None:
        widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
        self.console.print()
        for row in (header, *rows):
            self.console.print(
                printable("  ".join(map(str.rjust, row, widths))), style="bold" if row is header else None
            )
        self.console.print()

    def solved(self, solutions: list[tuple[dict[str, Any], Any]], place: Path) -> None:
        for summary, states in solutions:
            scoring = f"over {summary['eval_horizon']:,} steps, discounted by {summary['eval_gamma']:.12g}"
            self.line(
                "Optimum", f"{number(summary['optimal_return'], 7)} on {in_sentences(summary['name'])}, {scoring}"
            )
            rows = [
                [name, f"{each['iterations']:,}", number(each["residuals"][-1], 2), number(each["seconds"], 2)]
                for name, each in summary["methods"].items()
            ]
            self.table(["method", "iterations", "last residual", "seconds"], rows)
            shown = states.head(MOST_SHOWN_STATES).itertuples(index=False)
            self.table(["state", "action", "value"], [[state, action, number(value)] for state, action, value in shown])
            if len(states) > MOST_SHOWN_STATES:
                self.line("", f"and {len(states) - MOST_SHOWN_STATES:,} more states")
            self.list_warnings(summary["warnings"])
        self.line("Saved", str(place.absolute()))

    def results(self, results: "Results", place: str) -> None:
        from analysis.report import leaderboard_cells, verdict

        self.table(*leaderboard_cells(results, 10))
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
        """With no links, MLflow has failed, which has been said."""
        uri, name = destination.uri, destination.registered_model
        if not links:
            command = shlex.join(
                [
                    "qsweep",
                    "track",
                    without_password(folder),
                    "--tracking-uri",
                    without_password(uri),
                    *(["--register-model", name] if name else []),
                ]
            )
            self.line("MLflow", f"it lacks these results. Send them later with: {command}")
        elif is_database(uri):
            option = [] if uri == store_uri(LOCAL_RESULTS) else ["--tracking-uri", without_password(uri)]
            self.line("MLflow", f"the links work while this runs: {shlex.join(['qsweep', 'ui', *option])}")
        for label, link in links.items():
            self.line(label, link)
        for model in models:
            self.line("Model", model)
        if links and name and not models:
            self.line("Model", f"nothing is registered as {name}, since the sweep has no winner.")
