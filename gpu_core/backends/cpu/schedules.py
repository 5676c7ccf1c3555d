"""The schedules' one source as Numba compiles it, for agents that learn from batches."""

from typing import Any

import numpy as np
from numba.extending import intrinsic, overload, register_jitable

from gpu_core.agents.task import Variant
from gpu_core.backends.cpu.compiler import inlined
from gpu_core.backends.cpu.lanes import LANES
from gpu_core.compiler.library import math, primitives
from gpu_core.learners import schedules
from gpu_core.learners.schedules import counts_steps, decayed_by, scheduled


@intrinsic
def _fused(typing_context: Any, left: Any, right: Any, addend: Any) -> Any:
    return left(left, left, left), lambda context, builder, signature, values: builder.fma(*values)


@overload(primitives.fma)
def _fma(left, right, addend):  # type: ignore[no-untyped-def]  # Numba wants the lambda's signature
    return lambda left, right, addend: _fused(left, right, addend)


for _function in (
    math.polynomial,
    scheduled,
    counts_steps,
    schedules.decayed,
    decayed_by,
    schedules.power,
    schedules.alpha_by_visits,
):
    register_jitable(forceinline=True, error_model="numpy")(_function)
power, alpha_by_visits = schedules.power, schedules.alpha_by_visits


@inlined
def tick(variant: Variant, setting: Any, agent: Any, each: Any, ticks: int) -> None:
    """After the agent's steps and episodes have been counted. Every lane gets its epsilon and alpha."""
    kind, rate = variant.epsilon_schedule, setting.epsilon_rate
    time = np.float64(agent.steps if counts_steps(kind, variant.ticks_each_step) else agent.episodes)
    agent.epsilon_factor = decayed_by(kind, agent.epsilon_factor, rate, ticks)
    epsilon = scheduled(kind, setting.epsilon, setting.epsilon_final, rate, time, agent.epsilon_factor)
    kind, rate = variant.alpha_schedule, setting.alpha_rate
    time = np.float64(agent.steps if counts_steps(kind, variant.ticks_each_step) else agent.episodes)
    agent.alpha_factor = decayed_by(kind, agent.alpha_factor, rate, ticks)
    alpha = scheduled(kind, setting.alpha, setting.alpha_final, rate, time, agent.alpha_factor)
    for lane in range(LANES):
        each.explore_below[lane], each.alpha[lane] = np.uint32(epsilon * 4294967295.0), alpha
