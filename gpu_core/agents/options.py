"""What a learner is compiled for, and the values of a setting that it is given when it runs."""

from typing import NamedTuple

import numpy as np

from gpu_core.agents.allocator import EnvironmentShape
from gpu_core.learners.exploration import GOLDEN
from gpu_core.learners.schedules import FRACTION_OF_EPISODES, FRACTION_OF_STEPS, SCHEDULED, SCHEDULES, exp_of_minus
from gpu_core.parameters import Columns
from gpu_core.protocol import Protocol
from gpu_core.validation import Array


class LearnerOptions(NamedTuple):
    """All that one learner's code depends on, beside its class. The settings of a task share them."""

    environment: EnvironmentShape
    time_limit: int
    caps_episodes: bool  # the time limit is only there so that training ends
    by_episodes: bool  # the budget's unit
    may_overflow: bool
    exploration: str
    schedules: tuple[int, ...]  # their kinds, in the order of SCHEDULED
    ticks_each_step: bool
    choices: tuple[tuple[str, str | int], ...]  # those of the learner's own parameters that select its code
    q_tables: int


def schedule_kinds(columns: Columns, protocol: Protocol) -> tuple[int, ...]:
    """Return the kind of each schedule, in the order of SCHEDULED."""
    kinds = []
    for name in SCHEDULED:
        if columns.fraction(name)[0] == 0:
            kinds.append(SCHEDULES.index(columns[f"{name}_schedule"][0]))
        elif protocol.unit == "steps":
            kinds.append(FRACTION_OF_STEPS)
        else:
            kinds.append(FRACTION_OF_EPISODES)
    return tuple(kinds)


def choices_of(columns: Columns) -> tuple[tuple[str, str | int], ...]:
    """Return the learner's own parameters that are texts or that set a size, with their values."""
    algorithm = columns.algorithm
    names = [name for name in algorithm.parameters if columns[name].dtype.kind == "U"]
    choices: dict[str, str | int] = {name: str(columns[name][0]) for name in names}
    choices |= {name: int(columns[name][0]) for name in algorithm.sizes}
    if isinstance(algorithm.q_tables, str):
        choices["q_tables"] = columns.q_tables
    return tuple(choices.items())


def _schedule_rate(columns: Columns, name: str, protocol: Protocol) -> Array:
    """Return each setting's `rate`, as `scheduled` takes it."""
    fraction = columns.fraction(name)
    if fraction[0] > 0:
        # One that is shorter than a step or an episode ends after the first, and its rate stays finite.
        length = np.maximum(fraction * protocol.budget, 1)
        return (columns[name] - columns[f"{name}_final"]) / length
    decay = columns[f"{name}_decay"]
    return exp_of_minus(decay) if columns[f"{name}_schedule"][0] == "exponential" else decay


def run_time_columns(columns: Columns, protocol: Protocol) -> dict[str, Array]:
    """Return the settings' columns, with those that follow from them. A register may start at any."""
    found = dict(columns)
    found["first_of_ties"] = columns["tie_break"] == "first"
    found["tie_multiplier"] = np.where(found["first_of_ties"], 0, GOLDEN)
    for name in SCHEDULED:
        found[f"{name}_rate"] = _schedule_rate(columns, name, protocol)
    return found
