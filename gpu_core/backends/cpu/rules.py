"""The learning rules: how each learns from one transition. Section numbers are Sutton and Barto's (2018)."""

import numpy as np
from numba import float32, uint32

from gpu_core.backends.cpu.compiler import inlined
from gpu_core.backends.cpu.environment import row_of
from gpu_core.backends.cpu.lanes import bits_of, convert, fused, reinterpret, spread, where
from gpu_core.backends.cpu.learner import Learner, Transition, epsilon_greedy, row_at, update, update_where
from gpu_core.backends.cpu.memory import gather, gather_outcomes, scatter
from gpu_core.backends.cpu.policy import best_value, mean_value, pick_action
from gpu_core.backends.cpu.random import below, draw
from gpu_core.backends.job import Job, Variant
from gpu_core.backends.records import KNOWN
from gpu_core.learners.algorithms import MOST_PLANNING_STEPS, algorithm_number

SARSA, EXPECTED_SARSA, DOUBLE_Q, DYNA_Q = map(algorithm_number, ("sarsa", "expected_sarsa", "double_q", "dyna_q"))
LEAST_KNOWN = np.uint32(KNOWN).view(np.float32)


@inlined
def q_learning(job: Job, variant: Variant, learner: Learner, step: Transition) -> None:
    """6.5."""
    value = best_value(row_at(job, variant, learner, step.next_row))
    update(job, variant, learner, step.row, step.action, step.reward, value)


@inlined
def sarsa(job: Job, variant: Variant, learner: Learner, step: Transition) -> None:
    """6.4. The next action is picked before the update."""
    row = row_at(job, variant, learner, step.next_row)
    learner.action = epsilon_greedy(learner, row)
    update(job, variant, learner, step.row, step.action, step.reward, gather(job.memory, row.first + learner.action))


@inlined
def expected_sarsa(job: Job, variant: Variant, learner: Learner, step: Transition) -> None:
    """6.6."""
    row = row_at(job, variant, learner, step.next_row)
    best = best_value(row)
    value = fused(learner.epsilon, mean_value(row) - best, best)
    update(job, variant, learner, step.row, step.action, step.reward, value)


@inlined
def double_q(job: Job, variant: Variant, learner: Learner, step: Transition) -> None:
    """6.7. A coin says which table learns. That one picks the action, and the other values it."""
    drawn = draw(learner)
    own = (drawn >> 31) * variant.rows
    row = row_at(job, variant, learner, own + step.next_row)
    action = pick_action(row, best_value(row), (drawn << 1) * learner.tie_multiplier)
    value = gather(job.memory, row_at(job, variant, learner, variant.rows - own + step.next_row).first + action)
    update(job, variant, learner, own + step.row, step.action, step.reward, value)


@inlined
def dyna_q(job: Job, variant: Variant, learner: Learner, step: Transition) -> None:
    """8.2. Planning replays the last outcome of a random action taken in a random state seen."""
    seen = learner.memory + (variant.model_row + variant.rows) * 4 * variant.quads
    q_learning(job, variant, learner, step)
    model = row_at(job, variant, learner, variant.model_row + step.row)
    is_new, end = best_value(model) == 0, seen + learner.seen
    scatter(job.memory, end, where(is_new, reinterpret(step.row, float32), gather(job.memory, end)))
    learner.seen += convert(is_new, uint32)
    scatter(job.memory, model.first + step.action, reinterpret(step.outcome | KNOWN, float32))
    for planned in range(MOST_PLANNING_STEPS):
        planning, random = learner.planning_steps > planned, learner.random
        if not bits_of(planning):
            break
        row = reinterpret(gather(job.memory, seen + below(draw(learner), learner.seen)), uint32)
        model = row_at(job, variant, learner, variant.model_row + row)
        action = pick_action(model, spread(LEAST_KNOWN), draw(learner))
        sampled = reinterpret(gather(job.memory, model.first + action), uint32) ^ KNOWN
        state, reward = gather_outcomes(job.outcomes, sampled)
        value = best_value(row_at(job, variant, learner, row_of(job, variant, state)))
        update_where(job, variant, learner, row, action, reward, value, planning)
        learner.random = where(planning, learner.random, random)


@inlined
def learn(job: Job, variant: Variant, learner: Learner, step: Transition) -> None:
    if variant.algorithm == SARSA:
        sarsa(job, variant, learner, step)
    elif variant.algorithm == EXPECTED_SARSA:
        expected_sarsa(job, variant, learner, step)
    elif variant.algorithm == DOUBLE_Q:
        double_q(job, variant, learner, step)
    elif variant.algorithm == DYNA_Q:
        dyna_q(job, variant, learner, step)
    else:
        q_learning(job, variant, learner, step)
