"""Tables that learn from batches: many environments, or replay.

On the GPU a group of threads trains each. Both cores keep such an agent's Q-table where a plain agent's lies,
so scoring and measuring are the same.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gpu_core.agents import records
from gpu_core.agents.task import Task
from gpu_core.environments.tables.table import Table
from gpu_core.errors import InputError
from gpu_core.protocol import EPISODE_CAP, Protocol

ERROR_UNIT = 2**-44  # of the largest reward or value: a batch's errors are summed as whole multiples of this
MOST_ROUNDING = 1e-3  # of an ordinary reward


class Shape(NamedTuple):
    """What a batched kernel is specialised on, beside the variant. CUDA sees each as a macro in capitals."""

    environments: int
    replay_size: int
    leaves: int  # of the priority tree: a power of two, or 0 for uniform replay
    batch_size: int
    replicas: int  # of the sums of errors, so that many threads do not queue for one address


class Workspace(NamedTuple):
    """Flat arrays on the core's device, each [agent, ...]."""

    batch_states: Any
    env_states: Any  # one for each environment
    sums: Any  # [replica, cell, total error or count], as integers
    visits: Any
    buffer: Any  # [slot, cell or outcome]
    priorities: Any  # a binary tree of sums, with its root at 1
    batch: Any
    reward_unit: float  # rewards are tallied as whole multiples of this
    largest_reward: float
    budget: float


def written_in(workspace: Workspace) -> dict[str, Any]:
    """The arrays that training writes."""
    return {name: getattr(workspace, name) for name in Workspace._fields[: Workspace._fields.index("reward_unit")]}


def shape_of(task: Task) -> Shape | None:
    """None for an agent that learns from one transition at a time."""
    if not task.is_batched:
        return None
    first = {name: column[0] for name, column in task.columns.items()}
    environments, replay_size = int(first["num_envs"]), int(first["replay_size"])
    prioritised = replay_size > 0 and bool(task.columns["priority_exponent"].any())
    return Shape(
        environments=environments,
        replay_size=replay_size,
        leaves=1 << (replay_size - 1).bit_length() if prioritised else 0,
        batch_size=int(first["batch_size"]) if replay_size > 1 else replay_size,
        replicas=min(max(environments // (8 * task.layout.blank.size), 1), 16),
    )


def _sizes(task: Task, shape: Shape) -> dict[str, tuple[int, Any]]:
    """Each array's length for one agent, and its type."""
    cells = task.layout.blank.size
    return {
        "batch_states": (1, records.BATCH_STATE),
        "env_states": (shape.environments, records.ENV_STATE),
        "sums": (2 * cells * shape.replicas, np.int64),
        "visits": (cells * (task.columns["alpha_schedule"][0] == "visits"), np.uint32),
        "buffer": (2 * shape.replay_size, np.uint32),
        "priorities": (2 * shape.leaves, np.float32),
        "batch": (shape.batch_size, records.SAMPLE),
    }


def workspace_bytes(task: Task) -> int:
    shape = shape_of(task)
    return sum(int(size) * np.dtype(kind).itemsize for size, kind in _sizes(task, shape).values()) if shape else 0


def bytes_per_agent(task: Task) -> int:
    return task.bytes_per_agent + workspace_bytes(task)


def reward_unit(table: Table, protocol: Protocol, environments: int, largest: float) -> float:
    """As fine as 64 bits allow, should every environment end its longest episode at once."""
    by_steps = protocol.unit == "steps"
    longest = table.time_limit or (protocol.budget if by_steps else EPISODE_CAP)
    most_steps = min(longest * environments, protocol.budget) if by_steps else longest * environments
    return 2.0 ** (math.frexp(largest)[1] - 62 + most_steps.bit_length())


def refuse_blurred_rewards(task: Task) -> None:
    """Refuse a table with a penalty so large that summing in integers would blur the rewards that are earned."""
    rewards = task.env.reward
    largest_penalty = -float(rewards.min())
    # Where a prize is about as large, whatever is rounded away is negligible beside what a good policy earns.
    if largest_penalty * MOST_ROUNDING <= max(float(rewards.max()), 0):
        return
    small = float(np.quantile(np.abs(rewards[rewards != 0]), 0.1, method="lower"))
    unit = reward_unit(task.env, task.protocol, int(task.columns["num_envs"][0]), largest_penalty)
    if max(unit, largest_penalty * ERROR_UNIT) > MOST_ROUNDING * small:
        raise InputError(
            f"rewards on {task.env.name} run from {small:g} to {largest_penalty:g} in size, and num_envs and "
            "replay_size would round the small ones. Make an action illegal in place of a huge penalty, or leave "
            "those two out."
        )


def make_workspace(task: Task, shape: Shape, zeros: Callable[[int, Any], Any]) -> Workspace:
    largest = float(np.abs(task.layout.outcomes["reward"]).max())
    return Workspace(
        **{name: zeros(int(size) * task.agent_count, kind) for name, (size, kind) in _sizes(task, shape).items()},
        reward_unit=reward_unit(task.env, task.protocol, shape.environments, largest),
        largest_reward=largest,
        budget=float(task.protocol.budget),
    )
