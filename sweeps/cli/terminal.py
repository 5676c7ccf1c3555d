"""What `qsweep run` and `qsweep check` print."""

import shlex
import time
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn, TimeRemainingColumn

from analysis.mlflow_store import LOCAL_RESULTS, store_uri, without_password
from analysis.wording import counted, printable
from sweeps.cli.plan_text import describe_schedules, describe_time
from sweeps.search.counts import rungs
from sweeps.spec.plan import Plan
from sweeps.tracking.destination import is_database

if TYPE_CHECKING:
    from analysis import Results
    from sweeps.replay import Replay


class Terminal:
    def __init__(self, quiet: bool = False, started: float | None = None) -> None:
        self.times = [("", started or time.monotonic())]
        # Users' names are never read as markup.
        self.console = Console(quiet=quiet, markup=False, highlight=False, emoji=False, soft_wrap=True)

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
            choosing = f"the top {confirmation.top} on {confirmation.seeds:,} fresh seeds, then " * (
                confirmation.seeds > 0
            )
            self.line("Confirm", f"{choosing}the winner on {confirmation.final_seeds:,} fresh seeds")
        for each in plan.environments:
            for at, text in enumerate(each.lines(plan.settings.columns)):
                self.line("" if at else "Env", text)
        if any(plan.python_seconds):
            self.line("Time", describe_time(plan, cores))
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
        """A bar on a terminal; elsewhere a line at each tenth, and at least every minute."""
        if self.console.is_terminal or self.console.is_jupyter:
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

    def results(self, results: "Results", place: str) -> None:
        from analysis.report import leaderboard_cells, verdict

        header, rows = leaderboard_cells(results, 10)
        widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
        self.console.print()
        for row in (header, *rows):
            self.console.print("  ".join(map(str.rjust, row, widths)), style="bold" if row is header else None)
        self.console.print()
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
        self.line("Saved", f"the Q-table and policy in {replay.folder}")

    def tracked(self, links: Mapping[str, str], folder: Path, uri: str) -> None:
        """With no links, MLflow has failed, which has been said."""
        if not links:
            command = shlex.join(["qsweep", "track", str(folder), "--tracking-uri", without_password(uri)])
            self.line("MLflow", f"it lacks these results. Send them later with: {command}")
        elif is_database(uri):
            option = [] if uri == store_uri(LOCAL_RESULTS) else ["--tracking-uri", without_password(uri)]
            self.line("MLflow", f"the links work while this runs: {shlex.join(['qsweep', 'ui', *option])}")
        for label, link in links.items():
            self.line(label, link)
