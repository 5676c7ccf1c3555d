"""From the columns of a task's settings to what its schedules run on."""

import numpy as np

from gpu_core.learners.schedules import FRACTION_OF_EPISODES, FRACTION_OF_STEPS, SCHEDULED, SCHEDULES, exp_of_minus
from gpu_core.parameters import Columns
from gpu_core.protocol import Protocol
from gpu_core.validation import Array


def schedule_kinds(columns: Columns, protocol: Protocol) -> tuple[int, ...]:
    """Return the kind of each schedule, in the order of SCHEDULED. The settings of one task share them."""
    by_fraction = FRACTION_OF_STEPS if protocol.unit == "steps" else FRACTION_OF_EPISODES
    return tuple(
        by_fraction if columns.fraction(name)[0] > 0 else SCHEDULES.index(columns[f"{name}_schedule"][0])
        for name in SCHEDULED
    )


def schedule_rate(columns: Columns, name: str, protocol: Protocol) -> Array:
    """Return each setting's `rate`, as `scheduled` takes it."""
    fraction, decay = columns.fraction(name), columns[f"{name}_decay"]
    if fraction[0] > 0:
        # One that is shorter than a step or an episode ends after the first, and its rate stays finite.
        length = np.maximum(fraction * protocol.budget, 1)
        return (columns[name] - columns[f"{name}_final"]) / length
    return exp_of_minus(decay) if columns[f"{name}_schedule"][0] == "exponential" else decay
