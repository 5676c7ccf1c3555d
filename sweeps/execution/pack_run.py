"""Training one pack a little at a time, in this process or in a Ray worker, and handing over what must be stored."""

import time
from collections.abc import Generator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from gpu_core import Training
from gpu_core.engine import Device, Protocol, State, TaskRun, bytes_per_agent, fits, join_seeds, join_settings
from gpu_core.validation import Array
from sweeps.execution.packing import Pack, seed_halves

TRAINING_PER_SAVING = 10  # saving may take a tenth of the time
SAVED_BYTES_PER_SECOND = 1e9  # a guess, which serves until a save has been timed


class Part(NamedTuple):
    """Of a pack that does not fit its device: some of its settings, or some seeds of one."""

    rows: range
    seeds: range
    state: State | None = None

    @classmethod
    def whole(cls, pack: Pack) -> "Part":
        return cls(range(len(pack.settings)), pack.seeds, pack.state)

    @property
    def agents(self) -> int:
        return len(self.rows) * len(self.seeds)

    def of(self, pack: Pack) -> Pack:
        settings = pack.settings[self.rows.start : self.rows.stop]
        return replace(pack, settings=settings, seeds=self.seeds, state=self.state)

    def halves(self) -> list["Part"]:
        if len(self.rows) == 1:
            return [Part(self.rows, seeds) for seeds in seed_halves(self.seeds)]
        middle = len(self.rows) // 2
        return [Part(self.rows[:middle], self.seeds), Part(self.rows[middle:], self.seeds)]


class Report(NamedTuple):
    done: float  # of the pack, counted in agents
    seconds: float  # of training so far
    finished: list[tuple[Part, Training]]
    remaining: list[Part] | None  # the first may have a state. None where nothing is handed over this time


class Update(NamedTuple):
    """What an executor gives the driver."""

    progress: float  # since the last, counted in agents
    finished: list[tuple[Pack, Training]]
    saved: list[Pack]


class PackProgress:
    """The driver's record of a pack under way. If the worker is lost, another goes on from `remaining`."""

    def __init__(self, pack: Pack) -> None:
        self.pack, self.remaining, self.shown = pack, [Part.whole(pack)], 0.0

    def update(self, report: Report) -> Update:
        before, self.shown = self.shown, max(self.shown, report.done)
        if report.remaining is not None:
            self.remaining = report.remaining
        finished = [(part.of(self.pack), result) for part, result in report.finished]
        saved = [part.of(self.pack) for part in report.remaining or () if part.state is not None]
        return Update(self.shown - before, finished, saved)


class PackRun:
    def __init__(
        self, pack: Pack, remaining: list[Part], loaded: Any, protocol: Protocol, device: Device, save_seconds: float
    ) -> None:
        self.pack, self.remaining = replace(pack, state=None), list(remaining)
        self.loaded, self.protocol, self.device, self.save_seconds = loaded, protocol, device, save_seconds
        self.finished: list[tuple[Part, Training]] = []
        self.halved: list[Part] = []  # the parts whose halves are not both finished, the innermost last
        self.run: TaskRun | None = None  # of the first that remains
        self.best = -np.inf
        self.slices = self._slices()
        self.seconds = self.unsaved_seconds = self.saving_seconds = 0.0
        self.saving_since: float | None = None

    def train(self, seconds: float) -> None:
        """For at least one slice."""
        started = time.perf_counter()
        if self.saving_since is not None:  # the caller has been storing or sending the last state
            self.saving_seconds, self.saving_since = started - self.saving_since, None
        try:
            for _ in self.slices:
                if time.perf_counter() >= started + seconds:
                    break
        except BaseException:
            self.run = None  # it stopped within a slice, so its state must not be saved
            raise
        self.seconds += (spent := time.perf_counter() - started)
        self.unsaved_seconds += spent

    def _slices(self) -> Generator[None, None, None]:
        while self.remaining:
            part = self.remaining[0]
            task = part.of(self.pack).task(self.loaded, self.protocol)
            result = None
            if fits(task, self.device):
                try:
                    self.run, self.remaining[0] = TaskRun(task, self.device, part.state), part._replace(state=None)
                    yield from self.run.slices()
                    result = self.run.result(min(self.pack.tables - part.seeds.start, len(part.seeds)))
                except MemoryError:
                    if part.agents == 1:
                        raise
            self.run = None
            if result is None:
                self.halved.append(Part(part.rows, part.seeds))
                self.remaining[:1] = part.halves()
            else:
                self._finish(self.remaining.pop(0), result)

    def _finish(self, part: Part, result: Training) -> None:
        """Two halves are joined again, unless the first has been handed over, so that there are few files."""
        self.best = max(self.best, _best_mean(result["greedy_return"]))
        self.finished.append((part, result))
        while self.halved and self.halved[-1].halves()[1] == part:
            part = self.halved.pop()
            if [each for each, _ in self.finished[-2:]] == part.halves():
                (first, left), (_, right) = self.finished[-2:]
                if len(part.rows) == 1:
                    joined = join_seeds(left, right)
                else:
                    joined = join_settings([left, right], np.split(np.arange(len(part.rows)), [len(first.rows)]))
                self.finished[-2:] = [(part, joined)]

    @property
    def best_return(self) -> float | None:
        """The highest mean greedy return of a setting, as last scored."""
        best = max(self.best, _best_mean(self.run.latest_scores()) if self.run and self.run.points else -np.inf)
        return best if np.isfinite(best) else None

    def _is_due(self) -> bool:
        if self.unsaved_seconds < self.save_seconds:
            return False
        size = self.run.task.agent_count * bytes_per_agent(self.run.task) if self.run else 0
        cost = self.saving_seconds or size / SAVED_BYTES_PER_SECOND
        return self.unsaved_seconds >= TRAINING_PER_SAVING * cost

    def report(self, is_last: bool = False) -> Report:
        """Hands over the work at the end, when a save is due, and if this is the last that will be asked for."""
        done = self.pack.agents - sum(part.agents for part in self.remaining) + (self.run.done if self.run else 0)
        if self.remaining and not is_last and not self._is_due():
            return Report(done, self.seconds, [], None)
        self.saving_since, self.unsaved_seconds = time.perf_counter(), 0
        finished, remaining, self.finished = self.finished, list(self.remaining), []
        if self.run and self.run.can_be_saved:
            remaining[0] = remaining[0]._replace(state=self.run.save())
        return Report(done, self.seconds, finished, remaining)

    def close(self) -> None:
        """Let go of the device's memory, and of a stepped simulator's hold on the process."""
        self.slices.close()
        self.run = None


def _best_mean(scores: Array) -> float:
    return float(np.nan_to_num(scores.mean(axis=1, dtype=np.float64), nan=-np.inf, neginf=-np.inf).max())
