"""Training one pack a little at a time, in this process or in a Ray worker, and handing over what must be stored."""

import time
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gpu_core import Training
from gpu_core.engine import (
    Device,
    Piece,
    PiecewiseRun,
    Protocol,
)
from gpu_core.validation import Array
from sweeps.environments import Loaded
from sweeps.execution.packing import Pack

TRAINING_PER_SAVING = 10  # saving may take a tenth of the time
SAVED_BYTES_PER_SECOND = 1e9  # a guess, which serves until a save has been timed


class Report(NamedTuple):
    done: float  # of the pack, counted in agents
    seconds: float  # of training so far
    finished: list[tuple[Piece, Training]]
    remaining: list[Piece] | None  # the first may have a state. None where nothing is handed over this time


class Update(NamedTuple):
    """What an executor gives the driver."""

    progress: float  # since the last, counted in agents
    finished: list[tuple[Pack, Training]]
    saved: list[Pack]


class PackProgress:
    """The driver's record of a pack under way. If the worker is lost, another goes on from `remaining`."""

    def __init__(self, pack: Pack) -> None:
        self.pack = pack
        self.remaining = [Piece(range(len(pack.settings)), pack.seeds, pack.state)]
        self.shown = 0.0  # the progress so far, counted in agents

    def update(self, report: Report) -> Update:
        before = self.shown
        self.shown = max(before, report.done)
        finished = [(self.pack.part(piece), result) for piece, result in report.finished]
        saved = []
        if report.remaining is not None:
            self.remaining = report.remaining
            saved = [self.pack.part(piece) for piece in report.remaining if piece.state is not None]
        return Update(self.shown - before, finished, saved)


class PackRun:
    """Trains what remains of a pack, and decides when its work is to be handed over for storing."""

    def __init__(
        self,
        pack: Pack,
        remaining: list[Piece],
        loaded: Loaded,
        protocol: Protocol,
        device: Device,
        save_seconds: float,
    ) -> None:
        pack = self.pack = replace(pack, state=None)
        self.pieces = PiecewiseRun(
            lambda piece: pack.part(piece).task(loaded, protocol), remaining, device, pack.tables
        )
        self.slices = self.pieces.slices()
        self.best_handed_over = -np.inf
        self.save_seconds = save_seconds  # the least training between two saves
        self.seconds = 0.0  # of training
        self.unsaved_seconds = 0.0  # of training, since the last save
        self.saving_seconds = 0.0  # that the last save took
        self.saving_since: float | None = None

    @property
    def is_finished(self) -> bool:
        return not self.pieces.remaining

    def train(self, seconds: float) -> None:
        """Train for about so long, and for at least one slice."""
        started = time.perf_counter()
        if self.saving_since is not None:  # the caller has been storing or sending the last state
            self.saving_seconds = started - self.saving_since
            self.saving_since = None
        for _ in self.slices:
            if time.perf_counter() >= started + seconds:
                break
        spent = time.perf_counter() - started
        self.seconds += spent
        self.unsaved_seconds += spent

    def _best_finished(self) -> float:
        means = [_best_mean(result["greedy_return"]) for _, result in self.pieces.finished]
        return max([self.best_handed_over, *means])

    @property
    def best_return(self) -> float | None:
        """The highest mean greedy return of a setting, as last scored."""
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
        if not (self.is_finished or is_last or self._is_save_due()):
            return Report(done, self.seconds, [], None)
        self.saving_since = time.perf_counter()
        self.unsaved_seconds = 0
        self.best_handed_over = self._best_finished()
        return Report(done, self.seconds, self.pieces.take_finished(), self.pieces.save())

    def close(self) -> None:
        """Let go of the device's memory, and of a stepped simulator's hold on the process."""
        self.slices.close()


def _best_mean(scores: Array) -> float:
    return float(np.nan_to_num(scores.mean(axis=1, dtype=np.float64), nan=-np.inf, neginf=-np.inf).max())
