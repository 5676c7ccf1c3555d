"""`train_in_python`: one agent whose rule is run by Python itself, so that it can be debugged."""

import warnings
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

from gpu_core.agents.task import Task
from gpu_core.backends.python.agent import AgentInPython, TableAgentInPython
from gpu_core.backends.python.frames import callers_in_step, is_users_frame
from gpu_core.environments.games.game import Game
from gpu_core.environments.loading import load_with_warnings
from gpu_core.environments.protocols import resolve_protocol
from gpu_core.environments.tables.table import Table
from gpu_core.errors import InputError
from gpu_core.inputs import Tasks, check_parameters
from gpu_core.learners.base import Learner
from gpu_core.parameters import count_settings
from gpu_core.protocol import RANDOM_SEED
from gpu_core.validation import Number

SEED = Number(0, 2**53, integer=True)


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
    if isinstance(loaded, Game):
        raise InputError(f"env {loaded.name} is a game, but train_in_python takes a table or a simulator.")
    protocol = resolve_protocol(loaded, steps=steps, episodes=episodes, random_seed=random_seed)
    columns = check_parameters(parameters, loaded)
    if (settings := count_settings(columns)) > 1:
        raise InputError(f"parameters has {settings} settings, but train_in_python trains one agent. Give one of each.")
    first = SEED.check("seed", seed)
    [task] = Tasks.of(loaded, protocol, columns, phase, range(first, first + 1)).each
    if columns["num_envs"][0] > 1 or columns["replay_size"][0] or columns.algorithm.is_network:
        raise InputError("train_in_python runs a tabular rule step by step, with no network, num_envs or replay_size.")

    agent, running = _on_table(task) if isinstance(loaded, Table) else _in_simulator(task)
    # An illegal action's -inf makes NumPy warn of much that is harmless. A table says when it refuses a value.
    with running, np.errstate(all="ignore"):
        agent.start(columns, task.streams[0])
        step = 0
        while (step if protocol.unit == "steps" else agent.memory.chunk["episodes"]) < protocol.budget:
            step += 1
            agent.agent.step(step)
    return agent.learner


def _on_table(task: Task) -> tuple[AgentInPython, AbstractContextManager[Any]]:
    numbered = task.given_environment.with_state_numbers()
    return TableAgentInPython(numbered, note_overflow=_warn_of_overflow), nullcontext()


def _in_simulator(task: Task) -> tuple[AgentInPython, AbstractContextManager[Any]]:
    # Imported only now, as the task for a simulator is.
    from gpu_core.backends.python.simulators import SimulatorAgentInPython

    if task.given_environment.as_states().shapes[0].tilings > 1:
        raise InputError(
            f"tilings is {task.given_environment.as_states().shapes[0].tilings}, but train_in_python takes bins alone. Leave tilings out."
        )
    if task.given_environment.as_states().shapes[0].has_masks:
        raise InputError(
            f"env {task.env.name} is a simulator with action masks, which train_in_python does not take. Give "
            "env.mask: false, or debug the rule on a table with illegal actions."
        )
    return SimulatorAgentInPython(task.given_environment, note_overflow=_warn_of_overflow), task.env.prototype.running()


def _warn_of_overflow() -> None:
    """At the user's own line."""
    level = 1
    for frame in callers_in_step():
        if is_users_frame(frame):
            break
        level += 1
    warnings.warn("a value overflowed, or was NaN, and was not stored. This agent has diverged.", stacklevel=level)
