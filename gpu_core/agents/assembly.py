"""Laying out a learner, with its exploration and its schedules, as the objects that compiled code is given."""

from typing import Any

import numpy as np

from gpu_core.agents.allocator import Allocator
from gpu_core.agents.loop import Agent
from gpu_core.agents.options import LearnerOptions
from gpu_core.compiler.frontend.source import is_users
from gpu_core.compiler.frontend.values import Array, Instance, Method, Unusable
from gpu_core.compiler.ir import BOOL
from gpu_core.learners.algorithms import Algorithm
from gpu_core.learners.base import Learner
from gpu_core.learners.declarations import Register
from gpu_core.learners.exploration import EXPLORATIONS
from gpu_core.learners.schedules import SCHEDULED, VISITS, StepSizes, schedule_class

GIVEN = "It is given to the learner."


def _learner(
    allocator: Allocator, kind: type[Learner], exploration: Instance, step_sizes: Instance, **attributes: Any
) -> Instance:
    for name in ("alpha", "epsilon"):
        advice = f"Give {name}_schedule, or keep your own in a PerAgent."
        attributes[name] = allocator.register(name, Register(np.float32), read_only=advice)
    if kind.on_policy:
        last_action = allocator.shape.actions - 1
        attributes["next_action"] = allocator.register(
            "next_action", Register(np.int32), low=0, high=last_action, read_only=GIVEN
        )
    else:
        attributes["next_action"] = Unusable("is chosen only for a class that sets on_policy = True")
    return allocator.instance(
        kind,
        **attributes,
        gamma=allocator.register("gamma", Register(np.float32, column="gamma"), read_only=GIVEN),
        n_states=allocator.shape.n_states,
        truncated=allocator.for_one_call("truncated", BOOL, read_only=GIVEN),
        _exploration=exploration,
        _step_sizes=step_sizes,
        _tie_multiplier=allocator.register("ties", Register(np.uint32, column="tie_multiplier")),
    )


def make_agent(
    allocator: Allocator,
    options: LearnerOptions,
    learner_kind: type[Learner],
    q: Array | None,
    **attributes: Any,
) -> Instance:
    """Lay out an agent around its Q. `attributes` are more for its learner."""
    kinds = dict(zip(SCHEDULED, options.schedules, strict=True))
    exploration = allocator.instance(
        EXPLORATIONS[options.exploration],
        every_action_is_legal=options.environment.every_action_is_legal,
        has_users_values=is_users(learner_kind.action_values),
    )
    if kinds["alpha"] == VISITS:
        visits = allocator.by_action(np.int32(0), options.q_tables)
        step_sizes = allocator.instance(StepSizes, by_visits=True, visits=visits)
    else:
        step_sizes = Instance(StepSizes, {"by_visits": False})
    agent = allocator.instance(
        Agent,
        learner=_learner(allocator, learner_kind, exploration, step_sizes, q=q, **attributes),
        exploration=exploration,
        step_sizes=step_sizes,
        chunk=allocator.chunk,
        has_own_act=learner_kind.act is not Learner.act and is_users(learner_kind.act),
        ticks_each_step=options.ticks_each_step,
        time_limit=options.time_limit,
        caps_episodes=options.caps_episodes,
    )

    schedules = []
    for name in SCHEDULED:
        # The agent passes epsilon on to the exploration. A temperature that nothing takes needs no schedule.
        owner = agent if hasattr(Agent, f"set_{name}") else exploration
        if hasattr(owner.kind, f"set_{name}"):
            apply = Method(getattr(owner.kind, f"set_{name}"), owner)
            schedules.append(allocator.instance(schedule_class(kinds[name]), name, kind=kinds[name], apply=apply))
    agent.attributes["schedules"] = tuple(schedules)
    return agent


def allocate_agent(
    algorithm: Algorithm, options: LearnerOptions, is_summarised: bool = False, has_policy_table: bool = False
) -> tuple[Allocator, Instance]:
    """Declare all that one tabular agent keeps."""
    assert algorithm.learner, "a worker is sent the programs that it needs"
    allocator = Allocator(options.environment, options.may_overflow, options.choices)
    q = allocator.q_and_environment(options.q_tables, has_policy_table)
    summaries = []
    if is_summarised:
        summaries.append(allocator.summaries(allocator.summary_words()[0], q, 1))
        allocator.module.summaries[q.buffer] = summaries[0]
    agent = make_agent(allocator, options, algorithm.learner, q)
    agent.attributes["summaries"] = tuple(summaries)
    return allocator, agent
