"""Training one pack a little at a time, in this process or in a Ray worker, and handing over what must be stored."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gpu_core import Training
from gpu_core.engine import Device, Piece, PiecewiseRun, Protocol, Task
from gpu_core.validation import Array
from sweeps.environments import Loaded
from sweeps.execution.packing import Demand, Pack

TRAINING_PER_SAVING = 10  # saving may take a tenth of the time
SAVED_BYTES_PER_SECOND = 1e9  # a guess, which serves until a save has been timed


class Report(NamedTuple):
    done: float  # of the pack, counted in agents
    seconds: float  # of training so far
    finished: list[tuple[Piece, Training]]
    remaining: list[Piece] | None  # the first may have a state. None where nothing is handed over this time
    best_return: float | None = None  # the highest mean greedy return of a setting, where it was asked for


class Update(NamedTuple):
    """What an executor gives the driver."""

    progress: float = 0  # since the last, counted in agents
    finished: Sequence[tuple[Pack, Training]] = ()
    saved: Sequence[Pack] = ()
    ahead: Sequence[tuple[Pack, Training]] = ()  # the finished packs of those that were trained ahead of need
    is_compiling: bool = False

    def plus(self, other: "Update") -> "Update":
        return Update(
            self.progress + other.progress,
            [*self.finished, *other.finished],
            [*self.saved, *other.saved],
            [*self.ahead, *other.ahead],
            self.is_compiling or other.is_compiling,
        )


class Order(NamedTuple):
    """What is to be trained of one pack."""

    pack: Pack
    remaining: list[Piece]
    demand: Demand
    save_seconds: float  # the least training between two saves
    reports_best: bool = False


class PackProgress:
    """The driver's record of a pack under way. If the worker is lost, another goes on from `remaining`."""

    def __init__(self, pack: Pack) -> None:
        self.pack = pack
        self.remaining = [Piece(range(len(pack.settings)), pack.seeds, pack.state)]
        self.shown = 0.0  # the progress so far, counted in agents

    def order(self, demand: Demand, save_seconds: float) -> Order:
        return Order(replace(self.pack, state=None), self.remaining, demand, save_seconds)

    def update(self, report: Report) -> Update:
        before = self.shown
        self.shown = max(before, report.done)
        finished = [(self.pack.part(piece), result) for piece, result in report.finished]
        saved = []
        if report.remaining is not None:
            self.remaining = report.remaining
            saved = [self.pack.part(piece) for piece in report.remaining if piece.state is not None]
        return Update(self.shown - before, finished, saved)


class _Tasks:
    """Makes the task of each piece of a pack. The latest is kept, with all that has been translated for it."""

    def __init__(self, pack: Pack, loaded: Loaded, protocol: Protocol) -> None:
        self.pack = pack
        self.loaded = loaded
        self.protocol = protocol
        self.latest: dict[tuple[range, range], Task] = {}

    def of(self, piece: Piece) -> Task:
        key = piece.rows, piece.seeds
        if key not in self.latest:
            self.latest = {key: self.pack.part(piece).task(self.loaded, self.protocol)}
        return self.latest[key]


class PackRun:
    """Trains what remains of a pack, and decides when its work is to be handed over for storing."""

    def __init__(self, order: Order, loaded: Loaded, protocol: Protocol, device: Device) -> None:
        self.pack = order.pack
        self.demand = order.demand
        self.save_seconds = order.save_seconds
        self.reports_best = order.reports_best
        self.device = device
        self.is_stepped = loaded.is_stepped
        self.tasks = _Tasks(order.pack, loaded, protocol)
        self.pieces = PiecewiseRun(self.tasks.of, order.remaining, device, order.pack.tables)
        self.slices = self.pieces.slices()
        self.best_handed_over = -np.inf
        self.seconds = 0.0  # of training
        self.unsaved_seconds = 0.0  # of training, since the last save
        self.saving_seconds = 0.0  # that the last save took
        self.saving_since: float | None = None

    @property
    def is_finished(self) -> bool:
        return not self.pieces.remaining

    def translate(self) -> None:
        """Do on the caller's thread what may need the user's Python, before another thread trains the pack."""
        with suppress(Exception):  # the first slice meets the same error, and reports it as any other
            self.tasks.of(self.pieces.remaining[0]).translate()

    def train_slice(self) -> None:
        started = time.perf_counter()
        if self.saving_since is not None:  # the caller has been storing or sending the last state
            self.saving_seconds = started - self.saving_since
            self.saving_since = None
        next(self.slices, None)
        spent = time.perf_counter() - started
        self.seconds += spent
        self.unsaved_seconds += spent

    def _best_finished(self) -> float:
        means = [_best_mean(result["greedy_return"]) for _, result in self.pieces.finished]
        return max([self.best_handed_over, *means])

    def _best_return(self) -> float | None:
        """Return the highest mean greedy return of a setting, as last scored."""
        best = self._best_finished()
        current = self.pieces.current
        if current and current.points:
            best = max(best, _best_mean(current.latest_scores()))
        return best if np.isfinite(best) else None

    def _is_save_due(self) -> bool:
        if self.unsaved_seconds < self.save_seconds:
            return False
        current = self.pieces.current
        size = current.task.agent_count * current.task.bytes_per_agent if current else 0
        cost = self.saving_seconds or size / SAVED_BYTES_PER_SECOND
        return self.unsaved_seconds >= TRAINING_PER_SAVING * cost

    def report(self, is_last: bool = False) -> Report:
        """Say how far it is. The work is handed over at the end, when a save is due, and in the last report."""
        done = self.pack.agents - self.pieces.agents_left
        best = self._best_return() if self.reports_best else None
        if not (self.is_finished or is_last or self._is_save_due()):
            return Report(done, self.seconds, [], None, best)
        self.saving_since = time.perf_counter()
        self.unsaved_seconds = 0
        self.best_handed_over = self._best_finished()
        return Report(done, self.seconds, self.pieces.take_finished(), self.pieces.save(), best)

    def last_report(self) -> Report | None:
        """After an error, hand over the agents that did finish, unless the device can no longer even say that."""
        try:
            return self.report(is_last=True)
        except Exception:
            return None

    def close(self) -> None:
        """Let go of the device's memory, and of a stepped simulator's hold on the process."""
        self.slices.close()


def _best_mean(scores: Array) -> float:
    return float(np.nan_to_num(scores.mean(axis=1, dtype=np.float64), nan=-np.inf, neginf=-np.inf).max())
