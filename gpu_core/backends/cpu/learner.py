"""Sixteen epsilon-greedy agents, one in each lane. Plain Q-learning and exact scoring use them."""

from typing import Any

import numpy as np
from numba import uint32

from gpu_core.backends.cpu.compiler import inlined
from gpu_core.backends.cpu.lanes import LANES, where
from gpu_core.backends.cpu.policy import LOWEST, Row, best_value, pick_action
from gpu_core.backends.cpu.random import draw
from gpu_core.backends.job import Constants, Job
from gpu_core.learners.exploration import GOLDEN

_FIELDS = {
    "random": "u8",
    "index": "u4",  # which agent this is
    "memory": "u4",  # where its tables begin in job.memory
    "flags": "u4",
    "state": "u4",
    "alpha": "f4",
    "gamma": "f4",
    "explore_below": "u4",  # epsilon, as a threshold for a draw
    "tie_multiplier": "u4",  # turns a draw into the one that breaks ties: 0 for the first of them
    # The chunk under way.
    "remaining": "u4",
    "deadline": "u4",
    "episodes": "u4",
    "total": "f4",
    "finished": "f4",
}
# `each.alpha[lane]` is one agent's, and `as_lanes(each).alpha` is all of them.
LEARNER = np.dtype([(name, code, LANES) for name, code in _FIELDS.items()], align=True)
Learner = Any


@inlined
def take_agent(job: Job, constants: Constants, each: Any, lane: int, index: int) -> None:
    agent = job.agents[index]
    setting = job.settings[index // job.seeds]
    each.index[lane] = index
    each.memory[lane] = index * constants.memory_rows * 4 * constants.quads
    each.random[lane] = agent.random
    each.flags[lane] = agent.flags
    each.state[lane] = agent.state
    each.alpha[lane] = setting.alpha
    each.gamma[lane] = setting.gamma
    each.explore_below[lane] = uint32(setting.epsilon * 4294967295.0)
    each.tie_multiplier[lane] = 0 if setting.first_of_ties else GOLDEN


@inlined
def return_agent(job: Job, each: Any, lane: int) -> None:
    agent = job.agents[each.index[lane]]
    agent.random = each.random[lane]
    agent.flags = each.flags[lane]
    agent.state = each.state[lane]


@inlined
def row_at(job: Job, constants: Constants, learner: Learner, row: Any) -> Row:
    return Row(job.memory, learner.memory + row * (4 * constants.quads), constants.quads, 1, 0)


@inlined
def acting_row(job: Job, constants: Constants, learner: Learner, row: Any) -> Row:
    """Return the values in which the scored policy is greedy."""
    width = 4 * constants.quads
    return Row(
        job.memory, learner.memory + row * width, constants.quads, constants.scored_tables, constants.rows * width
    )


@inlined
def epsilon_greedy(learner: Learner, row: Row) -> Any:
    drawn = draw(learner)
    explore = drawn < learner.explore_below
    tie_draw = drawn * where(explore, GOLDEN, learner.tie_multiplier)
    return pick_action(row, where(explore, LOWEST, best_value(row)), tie_draw)
