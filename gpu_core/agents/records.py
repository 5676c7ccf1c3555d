"""The records that both devices read and write. The CUDA structs are generated from these types."""

import numpy as np


def _record(**fields: str) -> np.dtype:
    return np.dtype(list(fields.items()), align=True)


def offset_of(record: np.dtype, field: str) -> int:
    assert record.fields
    return record.fields[field][1]


OUTCOME = _record(next_state="u4", reward="f4")

# A place in the budget where something is noted. `point` is the curve point that ends here, or -1.
LOG_POINT = _record(position="i8", point="i4", tail_starts="i4")

SETTING = _record(
    alpha="f8",
    epsilon="f8",
    alpha_final="f8",
    epsilon_final="f8",
    alpha_rate="f8",  # the decay; for an exponential schedule, e^-decay
    epsilon_rate="f8",
    gamma="f4",
    q_init="f4",
    first_of_ties="u4",
    patience="u4",
)

# What changes with every chunk of steps. "finished" leaves out the episode under way.
AGENT = _record(
    random="u8",
    steps="i8",
    episodes="i8",
    finished_steps="i8",
    total_return="f8",
    finished_return="f8",
    alpha_factor="f8",  # rate^time
    epsilon_factor="f8",
    state="u4",
    logged="u4",  # log points passed
    flags="u4",
    overflow="u4",  # the site in its program at which it diverged
)

# An agent during one chunk of steps, as a compiled step sees it. Counters have 32 bits, and carry over at its end.
CHUNK_STATE = _record(
    random="u8",
    memory="u8",  # on the CPU, the addresses of its tables and its registers
    registers="u8",
    state="i4",
    deadline="i4",  # the step at which the episode under way is cut
    episodes="i4",
    remaining="i4",  # of the budget's unit, until the next log point
    total="f4",
    finished="f4",
    cut="i4",
    fault="i4",  # the site of a check that failed
    overflow="i4",
    index="u4",
    is_stable="i4",  # a game that has become stable, and stops
    longest_episode="i4",  # in scoring, of those that ended
    # The rest is for a program that keeps the agent's totals itself, since one of its steps is several of theirs.
    has_arrived="i4",  # at the goal
    goal="u8",  # the next log point's position
    all_steps="u8",
    all_episodes="u8",
    finished_steps="u8",
    total_return="f8",
    finished_return="f8",
)

# The totals as they stood at the last curve point, and where the last tenth of the budget began.
CURVE_TOTALS = _record(
    point_episodes="i8",
    point_steps="i8",
    point_return="f8",
    tail_episodes="i8",
    tail_return="f8",
)

# One of an agent's several environments. `earned` is the episode's return so far, in whole units.
ENV_STATE = _record(random="u8", earned="i8", age="i8", state="u4", cell="u4")

# What an agent's threads share. Positive floats are kept as their bits, which an atomic maximum orders alike.
BATCH_STATE = _record(
    reward="u8",  # four running tallies, which may wrap
    finished_return="u8",
    finished_steps="u8",
    episodes="u8",
    arrivals="u8",  # at barriers
    largest_bits="u4",  # the largest reward or value so far
    diverged="u4",
    cut="u4",
)

STRUCTS = {"Outcome": OUTCOME, "LogPoint": LOG_POINT, "Setting": SETTING, "Agent": AGENT, "CurveTotals": CURVE_TOTALS}
STRUCTS |= {"Chunk": CHUNK_STATE, "EnvState": ENV_STATE, "BatchState": BATCH_STATE}

# Rewards are summed in float32 for at most this many steps, then carried into float64. Results depend on it.
CHUNK = 256
NO_TIME_LIMIT = 2**30
LARGEST_Q = 1e38  # the sum of two is still finite
LARGEST_TILED_Q = 1e30
PAST_ALL_LOG_POINTS = 2**31
LEAST_ERROR = 1e-6  # added to an error, so that no transition's priority is 0
FIRST_DECAY = 0.9
SECOND_DECAY = 0.999
ADAM_EPSILON = 1e-8
LAYER_NORM_EPSILON = 1e-5
LARGEST_ERROR = 1e18  # of a network, which beyond it has diverged
LARGEST_SQUARE = 1e35  # of a gradient, as Adam keeps it: still finite when corrected for bias
LEAST_NORM = 1e-6  # added to a gradient's norm before dividing by it, as PyTorch does
