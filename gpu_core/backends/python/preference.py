"""Finding that a learner's own `act` prefers low values of Q, as one for costs does."""

import numpy as np

from gpu_core.agents.streams import stream_starts
from gpu_core.backends.python.comparing import StepComparer
from gpu_core.parameters import Columns
from gpu_core.validation import Array

WARM_UP = 2000  # steps, since many rules first try every action whatever its value
TRIALS = 64
SCALES = (1.0, 30.0)  # of the values that are tried: one that no exponential overflows on, and one past most bonuses
FEWEST_LOW_PICKS = 6
LOW_PICKS_PER_HIGH = 4


def prefers_low_values(comparer: StepComparer, setting: Columns) -> bool:
    """Ask `act` twice with the same draws, for some values of Q and for their mirror image.

    A rule that ignores Q, as one that explores at random does, takes the same action both times.
    """
    comparer.python.start(setting, stream_starts(0, "search", range(1))[0])
    comparer.take_over()
    steps = min(WARM_UP, comparer.task.protocol.budget)
    comparer.run_compiled(1, steps)
    generator = np.random.default_rng(0)
    low_picks = high_picks = 0
    for trial in range(TRIALS):
        if comparer.has_stopped:
            break
        scale = SCALES[trial % len(SCALES)]
        values = scale * generator.random(comparer.task.env.actions)
        try:
            action = _action_for(comparer, values)
            mirrored_action = _action_for(comparer, scale - values)
        except Exception:  # made-up values may lead the user's code anywhere at all
            continue
        low_picks += values[action] < values[mirrored_action]
        high_picks += values[action] > values[mirrored_action]
        steps += 1
        comparer.run_compiled(steps, steps)
    return bool(low_picks >= FEWEST_LOW_PICKS and low_picks > LOW_PICKS_PER_HIGH * high_picks)


def _action_for(comparer: StepComparer, values: Array) -> int:
    """Let Python choose in the compiled agent's state, with these values there in every Q-table and no epsilon."""
    python = comparer.python
    python.memory.words[:] = comparer.compiled.words
    python.agent.set_epsilon(0.0)
    row = python.environment.row_of(python.memory.chunk["state"])
    q = python.padded_q()[:, row, : len(values)]
    q[:] = np.where(q > -np.inf, values, -np.inf)
    with comparer.loop_limit:
        return python.agent.act(row)
