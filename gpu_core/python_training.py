"""`train_in_python`: one agent whose rule is run by Python itself, so that it can be debugged."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from gpu_core.agents.choosing import choose_parts
from gpu_core.agents.experience.online import Online
from gpu_core.agents.task import Task
from gpu_core.backends.python.agent import AgentInPython, TableAgentInPython
from gpu_core.backends.python.frames import callers_in_step, is_users_frame
from gpu_core.environments.kinds import traits_of
from gpu_core.environments.loading import load_with_warnings
from gpu_core.environments.protocols import resolve_protocol
from gpu_core.errors import InputError
from gpu_core.inputs import SEED, Tasks, check_parameters
from gpu_core.learners.base import Learner
from gpu_core.parameters import count_settings
from gpu_core.protocol import RANDOM_SEED


def train_in_python(
    env: Any,
    parameters: Mapping[str, Any] | None = None,
    *,
    seed: int = 0,
    steps: int | None = None,
    episodes: int | None = None,
    phase: str = "search",
    random_seed: int = 0,
) -> Learner:
    """Train one agent without compiling its learner, so that `print`, `breakpoint()` and tracebacks work in it.

    The agent has the random stream that `train` gives the same seed. So it takes the same steps, until rounding tips a
    near-tie. It takes about 10,000 steps a second.

    Args:
        env: A table, or a simulator with bins and no action masks, as `load_environment` takes it.
        parameters: One value for each hyperparameter. `algorithm` is any tabular learner.
        seed: Which of `train`'s seeds the agent is, counting from 0.
        steps: Its budget in steps.
        episodes: Or its budget in episodes. Give exactly one of the two.
        phase: "search", "confirm" or "final". Each has random streams of its own.
        random_seed: The key of every random stream.

    Returns:
        The learner. Its `q` and its own tables are NumPy arrays, with a last row for the end of an episode.

    Example:
        >>> train_in_python("FrozenLake-v1", {"algorithm": "sarsa", "alpha": 0.5}, steps=100).q.shape
        (17, 4)
    """
    loaded = load_with_warnings(env, RANDOM_SEED.check("random_seed", random_seed))
    traits_of(loaded).learning.check_can_train_in_python()
    protocol = resolve_protocol(loaded, steps=steps, episodes=episodes, random_seed=random_seed)
    columns = check_parameters(parameters, loaded)
    settings = count_settings(columns)
    if settings > 1:
        raise InputError(f"parameters has {settings} settings, but train_in_python trains one agent. Give one of each.")
    first = SEED.check("seed", seed)
    [task] = Tasks.of(loaded, protocol, columns, phase, range(first, first + 1)).each
    if choose_parts(task.given_environment, 0).experience != Online():
        raise InputError("train_in_python runs a tabular rule step by step, with no network, num_envs or replay_size.")
    tilings = columns["tilings"][0]
    if tilings > 1:
        raise InputError(f"tilings is {tilings}, but train_in_python takes bins alone. Leave tilings out.")
    return _spend_budget(task)


def _agent_for(task: Task) -> AgentInPython:
    # Whether a rule computes with its states' numbers is known only by compiling it, and it may not compile.
    part = task.given_environment.with_state_numbers()
    if part.table:  # Python can sample listed outcomes itself
        return TableAgentInPython(part, note_overflow=_warn_of_overflow)
    from gpu_core.backends.python.simulators import SimulatorAgentInPython

    return SimulatorAgentInPython(part, note_overflow=_warn_of_overflow)


def _spend_budget(task: Task) -> Learner:
    """Train the task's one agent, and return its learner."""
    protocol = task.protocol
    in_python = _agent_for(task)
    # An illegal action's -inf makes NumPy warn of much that is harmless. A table says when it refuses a value.
    with traits_of(task.env).learning.running(), np.errstate(all="ignore"):
        in_python.start(task.columns, task.streams[0])
        steps = 0
        spent = 0
        while spent < protocol.budget:
            steps += 1
            in_python.agent.step(steps)
            spent = steps if protocol.unit == "steps" else int(in_python.memory.chunk["episodes"])
    return in_python.learner


def _warn_of_overflow() -> None:
    """Warn that the agent has diverged, at the user's own line."""
    level = 1
    for frame in callers_in_step():
        if is_users_frame(frame):
            break
        level += 1
    warnings.warn("a value overflowed, or was NaN, and was not stored. This agent has diverged.", stacklevel=level)
