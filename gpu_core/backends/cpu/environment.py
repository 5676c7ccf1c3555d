"""Sampling the table."""

from typing import Any

from numba import uint32

from gpu_core.agents.task import Job, Variant
from gpu_core.backends.cpu.compiler import inlined
from gpu_core.backends.cpu.lanes import bits_of, spread, where
from gpu_core.backends.cpu.memory import gather, gather_outcomes
from gpu_core.backends.cpu.random import below, draw
from gpu_core.validation import Array


@inlined
def row_of(job: Job, variant: Variant, state: Any) -> Any:
    return gather(job.row_of, state) if variant.has_row_map else state


@inlined
def search_outcome(thresholds: Array, low: Any, high: Any, drawn: Any) -> Any:
    """The first outcome from `low` to `high` whose threshold the draw does not exceed."""
    while bits_of(low < high):
        middle = (low + high) >> 1
        beyond = (drawn > gather(thresholds, middle)) & (low < high)
        low, high = where(beyond, middle + 1, low), where(beyond, high, middle)
    return low


@inlined
def sample_outcome(job: Job, variant: Variant, learner: Any, state: Any, action: Any) -> Any:
    cell = state * variant.actions + action
    if variant.even_outcomes == 1:
        return cell
    drawn = draw(learner)
    if variant.even_outcomes > 1:
        return cell * variant.even_outcomes + below(drawn, spread(uint32(variant.even_outcomes)))
    return search_outcome(job.thresholds, gather(job.offsets, cell), gather(job.offsets, cell + 1) - 1, drawn)


@inlined
def sample_start(job: Job, variant: Variant, learner: Any) -> Any:
    if variant.starts == 1:
        return spread(uint32(job.start_state))
    first, drawn = spread(uint32(job.first_start)), draw(learner)
    if variant.even_starts:
        outcome = first + below(drawn, spread(uint32(variant.starts)))
    else:
        outcome = search_outcome(job.thresholds, first, first + (variant.starts - 1), drawn)
    return gather_outcomes(job.outcomes, outcome)[0]
