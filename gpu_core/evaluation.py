"""Scoring what was not trained just now: a policy of the user's, or Q-tables that have been kept."""

import os
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np

from gpu_core.backends.devices import open_device
from gpu_core.backends.simulator_task import SimulatorTask
from gpu_core.backends.streams import generator_states, stream_starts
from gpu_core.backends.tasks import make_task
from gpu_core.environments.games.game import Game
from gpu_core.environments.loading import Environment, load_with_warnings
from gpu_core.environments.simulators.given_policies import default_scorings, play_given
from gpu_core.environments.simulators.normalising.statistics import split_statistics
from gpu_core.environments.simulators.simulator import Simulator
from gpu_core.environments.tables.dynamics import Dynamics
from gpu_core.environments.tables.given_policies import policy_matrix
from gpu_core.environments.tables.table import Table
from gpu_core.errors import InputError
from gpu_core.parameters import Declarations, complete
from gpu_core.protocol import RANDOM_SEED, Protocol
from gpu_core.validation import Array

MOST_SCORED_VALUES = 2**24  # of Q, at once


def evaluate(
    env: Any,
    policy: Any,
    *,
    eval_gamma: float | None = None,
    eval_horizon: int | None = None,
    eval_episodes: int | None = None,
    random_seed: int = 0,
    steps: int = 200_000,
) -> float:
    """Score a policy as an agent's `greedy_return` is scored: exactly in a table, and by playing in a simulator.

    Args:
        env: Anything that `load_environment` takes.
        policy: A function from a state, as you wrote it, to an action. In a simulator with masks it is also given
            `mask`, if it has that argument. For a table it may return {action: probability}, or be a mapping, an array
            of action numbers or of probabilities, or a .csv or .npy file.
        eval_gamma: The discount. By default the environment's.
        eval_horizon: The steps that the score covers. By default the time limit.
        eval_episodes: For a simulator. By default from 30 to 2,000, the fewer the longer the horizon.
        random_seed: The key of a simulator's episodes.
        steps: Where a simulator's state outlives `reset`, the random play after which it is scored. Give the agents'
            budget, to compare with their scores.

    Returns:
        The expected return, or in a simulator the mean of the episodes' returns.

    Example:
        >>> round(evaluate("Blackjack-v1", lambda hand: int(hand[0] < 17)), 4)
        -0.0759
    """
    loaded: Environment = load_with_warnings(env, RANDOM_SEED.check("random_seed", random_seed))
    if isinstance(loaded, Game):
        raise InputError(f"env {loaded.name} is a game, in which one policy has no score of its own.")
    protocol = Protocol.resolve(
        loaded,
        steps=steps,
        random_seed=random_seed,
        eval_gamma=eval_gamma,
        eval_horizon=eval_horizon,
        eval_episodes=eval_episodes,
    )
    gamma, horizon = protocol.eval_gamma, protocol.eval_horizon
    if isinstance(loaded, Table):
        given, model = Path(policy) if isinstance(policy, str | os.PathLike) else policy, Dynamics(loaded)
        return model.score(policy_matrix(model, given, "the policy"), gamma, horizon)
    scorings = 1 if eval_episodes else default_scorings(loaded, protocol.playing())
    return float(play_given(loaded, policy, "the policy", protocol.playing(), scorings).returns.mean())


def score_tables(
    simulator: Simulator, protocol: Protocol, shape: dict[str, Any], q: Array, trials: Sequence[int]
) -> Array:
    """Of each of `q`, [agent, row, action], the return when it takes the first of any actions that tie.

    `shape` gives `bins` and `tilings`, or a network. Agents with the same number in `trials` meet the same
    episodes, which training never met.
    """
    columns = complete(shape | {"tie_break": "first"}, Declarations(has_tilings=True))
    streams = generator_states(~stream_starts(protocol.random_seed, "final", range(max(trials) + 1)))[list(trials)]
    is_stepped, scores = simulator.kind == "python", []
    at_once = 1 if is_stepped else max(1, MOST_SCORED_VALUES // q[0].size)
    for first in range(0, len(q), at_once):
        tables, statistics = split_statistics(simulator.normalisation, q[first : first + at_once])
        task = make_task(simulator, protocol, columns, streams[first : first + at_once])
        assert isinstance(task, SimulatorTask)
        with simulator.prototype.running() if is_stepped else nullcontext():
            population = open_device("cpu").start(task)
            state = population.save()
            task.put_q_tables(state["memory"], tables)
            population.restore(state | {"statistics": statistics})
            population.score(0)
        if population.fault:
            assert task.program
            raise InputError(f"{task.program.sites[population.fault[0] - 1]}.")
        scores += population.greedy_scores(0).tolist()
    return np.array(scores)
