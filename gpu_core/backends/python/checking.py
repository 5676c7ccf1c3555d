"""The check of a user's learner before training: its compiled steps must be the steps that its Python takes."""

import itertools
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpu_core.agents.options import choices_of
from gpu_core.agents.policies.sources import Source
from gpu_core.agents.streams import stream_starts
from gpu_core.agents.task import Task
from gpu_core.backends.python.blaming import describe
from gpu_core.backends.python.comparing import StepComparer
from gpu_core.backends.python.preference import prefers_low_values
from gpu_core.environments.tasks import make_task
from gpu_core.errors import InputError
from gpu_core.parameters import Columns, count_settings, select
from gpu_core.parameters.shared import CHOOSING_PARTS
from gpu_core.validation import Array

COMPARED_STEPS = 2000
# A slow rule, such as one that plans for long, is compared for fewer steps. The time is this thread's own.
SECONDS = 0.5
FEWEST_STEPS = 400  # it goes on for these,
MOST_SECONDS = 2.0  # but no longer than this
STRETCH = 20  # steps that are compared in a row
FEWEST_AGENTS = 4
MOST_SETTINGS = 8
# Between stretches an agent learns unchecked, for longer each time, so that later learning is compared too.
FIRST_RUN = 8  # steps
RUN_GROWTH = 1.35
LONGEST_SEARCH = 500  # steps, for the end of an episode

_passed: set[Any] = set()


def check_tasks(tasks: list[Task]) -> None:
    """Refuse any user's learner whose compiled code does not do what its Python does, or that cannot be scored.

    The tasks are the variants of one environment. Each learner is checked once for each value of its own choices.
    """
    checked = set()
    for task in tasks:
        for player, columns in enumerate(task.given_environment.players):
            algorithm = columns.algorithm
            variant = (algorithm.digest, player, choices_of(columns))
            if algorithm.digest and variant not in checked:
                checked.add(variant)
                _check_once(task, player, columns)
        if any(algorithm.digest for algorithm in task.algorithms):
            task.check_can_be_scored()


def _check_once(task: Task, player: int, columns: Columns) -> None:
    rows = _telling_rows(columns)
    own_values = [tuple(columns[name][rows].tolist()) for name in columns.algorithm.parameters]
    key = (columns.algorithm.digest, task.env.digest, *own_values)
    if key in _passed:
        return
    if columns.algorithm.is_network:
        _check_loss(task, rows)
    else:
        _check_steps(task, player, columns, rows)
    _passed.add(key)


def _check_loss(task: Task, rows: list[int]) -> None:
    from gpu_core.backends.python.losses import compare_losses  # only a sweep of networks pays to import them

    task.translate()  # which refuses a loss that cannot be compiled or differentiated
    for row in rows:
        compare_losses(task, row)


def _check_steps(task: Task, player: int, columns: Columns, rows: list[int]) -> None:
    table = task.environment.table_for_checks(player)  # this compiles the rule, and so refuses one that cannot be
    # Batches call the same methods, which are checked here one step at a time.
    columns = columns.with_defaults(*CHOOSING_PARTS, "q_start", "stable_steps")
    on_table = make_task(table, task.protocol, columns, task.streams)
    if _compiles(on_table):
        compare_steps(on_table, [select(columns, slice(row, row + 1)) for row in rows])


def _compiles(task: Task) -> bool:
    """A rule may need what only its own environment gives: with tiles, for one, a count can hold a fraction."""
    try:
        return task.program is not None
    except InputError:
        return False


def _telling_rows(columns: Columns) -> list[int]:
    """The settings at the ends of each of the learner's own parameters, where its branches are likeliest to differ."""
    rows = []
    for name in columns.algorithm.parameters:
        if columns[name].dtype.kind != "U":
            rows += [int(columns[name].argmax()), int(columns[name].argmin())]
    rows += [0, count_settings(columns) - 1]
    return list(dict.fromkeys(rows))[:MOST_SETTINGS]


@dataclass
class Subject:
    """One of the agents that take turns to be compared."""

    setting: Columns
    has_varied_q: bool  # from the start, since in a short run many rules never find a reward
    words: Array | None = None  # its memory; None where a new agent is to be started
    steps: int = 0


class Turns:
    """Leads agents to the steps that are worth comparing."""

    def __init__(self, task: Task) -> None:
        self.task = task
        self.comparer = StepComparer(task)
        self.chunk = self.comparer.compiled.chunk
        self.seeds = itertools.count()
        self.compared = 0
        self.began = time.thread_time()

    @property
    def is_out_of_time(self) -> bool:
        return time.thread_time() - self.began > (MOST_SECONDS if self.compared < FEWEST_STEPS else SECONDS)

    def take(self, subject: Subject, turn: int) -> None:
        if subject.words is None:
            self._start(subject)
        else:
            self.comparer.compiled.words[:] = subject.words
            self._run(subject, int(FIRST_RUN * RUN_GROWTH**turn))
        if turn % 2 == 1:
            self._approach_end(subject)
        elif turn % 4 == 2 and self.task.env.time_limit:
            self.chunk["deadline"] = min(int(self.chunk["deadline"]), subject.steps + STRETCH // 2)
        self._compare_stretch(subject)
        subject.words = None if self._is_over(subject) else self.comparer.compiled.words.copy()

    def _start(self, subject: Subject) -> None:
        seed = next(self.seeds)
        python = self.comparer.python
        python.start(subject.setting, stream_starts(0, "search", range(seed, seed + 1))[0])
        if subject.has_varied_q:
            q = python.padded_q()[:, :-1]
            q += np.random.default_rng(seed).random(q.shape, np.float32)
        self.comparer.take_over()
        subject.steps = 0

    def _left(self, subject: Subject) -> int:
        """Of the budget. Past it a rule would meet what it never meets in training, such as an epsilon of 0."""
        protocol = self.task.protocol
        return protocol.budget - (subject.steps if protocol.unit == "steps" else int(self.chunk["episodes"]))

    def _is_over(self, subject: Subject) -> bool:
        return self.comparer.has_stopped or self._left(subject) <= 0

    def _run(self, subject: Subject, steps: int) -> None:
        """Unchecked, and so that a stretch still fits in the budget. An episode has at least one step."""
        steps = min(steps, self._left(subject) - STRETCH)
        if steps > 0:
            self.comparer.run_compiled(subject.steps + 1, subject.steps + steps)
            subject.steps += steps

    def _approach_end(self, subject: Subject) -> None:
        """Stop a few steps before the episode ends, if it soon does."""
        comparer = self.comparer
        before = comparer.compiled.words.copy()
        episodes = int(self.chunk["episodes"])
        steps = 0
        while steps < LONGEST_SEARCH and self.chunk["episodes"] == episodes and not comparer.has_stopped:
            steps += 1
            comparer.run_compiled(subject.steps + steps, subject.steps + steps)
        comparer.compiled.words[:] = before
        self._run(subject, steps - STRETCH // 2)

    def _compare_stretch(self, subject: Subject) -> None:
        for _ in range(STRETCH):
            if self._is_over(subject) or (self.compared and self.is_out_of_time):
                return
            subject.steps += 1
            self.compared += 1
            if difference := self.comparer.compare(subject.steps):
                raise _refusal(describe(self.comparer, difference), subject)


def compare_steps(task: Task, settings: list[Columns]) -> int:
    """Compare steps of agents with these settings on a table, and count them. Raises InputError at a difference."""
    turns = Turns(task)
    with np.errstate(all="ignore"):
        for subject, turn in _schedule(settings):
            turns.take(subject, turn)
            if turns.is_out_of_time:
                break
        _check_acts_as_scored(turns.comparer, settings)
    return turns.compared


def _check_acts_as_scored(comparer: StepComparer, settings: list[Columns]) -> None:
    """Refuse a learner that would be scored by the highest of its Q, while its own `act` seeks the lowest."""
    program = comparer.task.program
    if not comparer.python.agent.has_own_act or program.policies[0].source is not Source.Q:
        return
    if any(prefers_low_values(comparer, setting) for setting in settings):
        raise InputError(
            f"algorithm {settings[0].algorithm.name} has an act that prefers low values of q, as for costs, but the "
            "policy that is scored would take the highest. Define policy_values(self, state). To score the lowest, "
            "write `return -self.q[state]` there. To score the highest, write `return self.q[state]`."
        )


def _schedule(settings: list[Columns]) -> Iterator[tuple[Subject, int]]:
    count = max(FEWEST_AGENTS, 2 * len(settings))
    subjects = [Subject(settings[index // 2 % len(settings)], has_varied_q=index % 2 == 1) for index in range(count)]
    for turn in range(COMPARED_STEPS // (STRETCH * count)):
        for subject in subjects:
            yield subject, turn


def _refusal(what: str, subject: Subject) -> InputError:
    algorithm = subject.setting.algorithm
    assert algorithm.learner
    values = " ".join(f"{name}={subject.setting[name][0]}" for name in ("alpha", "gamma", *algorithm.parameters))
    return InputError(
        f"{what}. Both began that step from the same tables and draws, in {algorithm.name}, with {values}. Nothing was "
        f"trained. Write the statement another way. To run the rule in plain Python, with print or a breakpoint, call "
        f'gpu_core.train_in_python(env, {{"algorithm": {algorithm.learner.__name__}}}, steps=1000).'
    )
