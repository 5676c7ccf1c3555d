"""The learning rules. Each says what it acts on and how it learns from one transition."""

from typing import Any

from gpu_core.cpu.compiler import inlined
from gpu_core.cpu.learner import Learner, Transition, row_at, update
from gpu_core.cpu.policy import Row, best_value
from gpu_core.job import Job, Variant


@inlined
def q_learning(job: Job, variant: Variant, learner: Learner, step: Transition) -> None:
    """Watkins (1989)."""
    value = best_value(row_at(job, variant, learner, step.next_row))
    update(job, variant, learner, step.row, step.action, step.reward, value)


@inlined
def values(job: Job, variant: Variant, learner: Learner, row: Any) -> Row:
    return row_at(job, variant, learner, row)


@inlined
def learn(job: Job, variant: Variant, learner: Learner, step: Transition) -> None:
    q_learning(job, variant, learner, step)
