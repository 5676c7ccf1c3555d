"""Training settings on seeds in as many pieces as a device's memory needs. Where they are cut changes no result."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gpu_core.agents.task import Task
from gpu_core.backends.devices import Device
from gpu_core.environments.kinds import Environment
from gpu_core.environments.room import with_enough_room
from gpu_core.environments.tasks import make_task
from gpu_core.parameters import count_settings, select
from gpu_core.task_run import State, TaskRun, fits
from gpu_core.training_result import Training, join_seeds, join_settings, seed_split


def seed_halves(seeds: range) -> tuple[range, range]:
    """Cut the seeds in two, at the one place that leaves their pooled curves with the same bits."""
    middle = seed_split(len(seeds))
    return seeds[:middle], seeds[middle:]


class Piece(NamedTuple):
    """Some of the settings, or some seeds of one."""

    rows: range
    seeds: range
    state: State | None = None  # where it has been saved part of the way

    @property
    def agents(self) -> int:
        return len(self.rows) * len(self.seeds)

    def halves(self) -> list["Piece"]:
        if len(self.rows) == 1:
            return [Piece(self.rows, seeds) for seeds in seed_halves(self.seeds)]
        middle = len(self.rows) // 2
        return [Piece(self.rows[:middle], self.seeds), Piece(self.rows[middle:], self.seeds)]

    def join(self, first: Training, second: Training) -> Training:
        """Return its result, from those of its halves."""
        if len(self.rows) == 1:
            return join_seeds(first, second)
        positions = np.split(np.arange(len(self.rows)), [len(self.halves()[0].rows)])
        return join_settings([first, second], positions)


class PiecewiseRun:
    """Trains pieces in turn, and halves any that does not fit. It may be saved or left between any two slices.

    Args:
        task_of: Makes the task that trains a piece.
        remaining: The pieces to train. Those with a state go on from it.
        device: Where to train them.
        tables: The Q-tables of the seeds below this are wanted back.

    Attributes:
        finished: The pieces that have been trained and not yet taken, with their results.
        current: The run of the first piece that remains, once it has begun.
    """

    def __init__(
        self, task_of: Callable[[Piece], Task], remaining: Sequence[Piece], device: Device, tables: int
    ) -> None:
        self.task_of = task_of
        self.remaining = list(remaining)
        self.device = device
        self.tables = tables
        self.finished: list[tuple[Piece, Training]] = []
        self.current: TaskRun | None = None
        self._halved: list[Piece] = []  # those whose halves are not both finished, the innermost last

    def slices(self) -> Generator[None, None, None]:
        """Train all that remains, and yield after each slice."""
        while self.remaining:
            result = yield from self._train_first()
            piece = self.remaining.pop(0)._replace(state=None)
            if result is None:
                self._halved.append(piece)
                self.remaining[:0] = piece.halves()
            else:
                self._finish(piece, result)

    def _train_first(self) -> Generator[None, None, Training | None]:
        """Train the first piece that remains. Return its result, or None where it does not fit."""
        piece = self.remaining[0]
        task = self.task_of(piece)
        if not fits(task, self.device):
            return None
        try:
            self.current = TaskRun(task, self.device, piece.state)
            # The state may be large, and the run lets go of it once it is on the device.
            piece = self.remaining[0] = piece._replace(state=None)
            yield from self.current.slices()
            return self.current.result(min(self.tables - piece.seeds.start, len(piece.seeds)))
        except MemoryError:  # free memory is only a guess where another program shares the device
            if piece.agents == 1:
                raise
            return None
        finally:
            # This frees the device's memory. And a run that has stopped within a slice must never be saved.
            self.current = None

    def _finish(self, piece: Piece, result: Training) -> None:
        """Note a result. Two halves are joined again, unless the first has been taken already."""
        self.finished.append((piece, result))
        while self._halved and self._halved[-1].halves()[1] == piece:
            piece = self._halved.pop()
            last_two = self.finished[-2:]
            if [half for half, _ in last_two] == piece.halves():
                (_, first), (_, second) = last_two
                self.finished[-2:] = [(piece, piece.join(first, second))]

    @property
    def agents_left(self) -> float:
        """The work that remains, counted in agents."""
        left = sum(piece.agents for piece in self.remaining)
        return left - self.current.done if self.current else left

    def take_finished(self) -> list[tuple[Piece, Training]]:
        finished = self.finished
        self.finished = []
        return finished

    def save(self) -> list[Piece]:
        """Return the pieces from which another run can go on. The first has its state, where that can be saved."""
        remaining = list(self.remaining)
        if self.current and self.current.can_be_saved:
            remaining[0] = remaining[0]._replace(state=self.current.save())
        return remaining


def train_in_pieces(task: Task, device: Device, q_tables: bool) -> Training:
    """Train a whole task, and return its one result. It starts again if its environment needs more room."""

    def train_in(env: Environment) -> Training:
        return _train_whole(task if env is task.env else replace(task, env=env), device, q_tables)

    return with_enough_room(task.env, train_in)


def _train_whole(task: Task, device: Device, q_tables: bool) -> Training:
    whole = Piece(range(count_settings(task.columns)), range(len(task.streams)))

    def task_of(piece: Piece) -> Task:
        if piece == whole:
            return task
        columns = select(task.columns, slice(piece.rows.start, piece.rows.stop))
        return make_task(task.env, task.protocol, columns, task.streams[piece.seeds.start : piece.seeds.stop])

    run = PiecewiseRun(task_of, [whole], device, tables=len(whole.seeds) if q_tables else 0)
    for _ in run.slices():
        pass
    [(_, result)] = run.finished
    return result
