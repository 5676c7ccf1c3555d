"""Scoring what was not trained just now: a policy of the user's, or Q-tables that have been kept."""

import os
import warnings
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from gpu_core.agents.streams import generator_states, stream_starts
from gpu_core.backends.devices import open_device
from gpu_core.environments.games.game import Game
from gpu_core.environments.loading import Environment, load_with_warnings
from gpu_core.environments.protocols import resolve_protocol
from gpu_core.environments.simulators.given_policies import Playing, default_scorings, play_given
from gpu_core.environments.simulators.long_episodes import PlayingOn, horizon_for
from gpu_core.environments.simulators.normalising.statistics import split_statistics
from gpu_core.environments.simulators.parts.task import SimulatorTask
from gpu_core.environments.simulators.simulator import Simulator
from gpu_core.environments.tables.given_policies import policy_matrix
from gpu_core.environments.tables.horizon import whole_return
from gpu_core.environments.tables.optimal_horizon import LONGEST_EPISODE
from gpu_core.environments.tables.table import Table
from gpu_core.environments.tables.table_process import TableProcess
from gpu_core.errors import InputError
from gpu_core.parameters import Declarations, complete
from gpu_core.protocol import RANDOM_SEED, Protocol
from gpu_core.tasks import make_task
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
        eval_horizon: The steps that the score covers. By default the time limit. With neither that nor a discount,
            episodes are played to their end, and a policy that never ends is cut at the environment's default.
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
    resolve = partial(
        resolve_protocol,
        loaded,
        steps=steps,
        random_seed=random_seed,
        eval_gamma=eval_gamma,
        eval_episodes=eval_episodes,
    )
    protocol = resolve(eval_horizon=eval_horizon)
    gamma, horizon = protocol.eval_gamma, protocol.eval_horizon
    plays_to_the_end = eval_horizon is None and loaded.time_limit is None and gamma == 1
    if isinstance(loaded, Table):
        given, model = Path(policy) if isinstance(policy, str | os.PathLike) else policy, TableProcess(loaded)
        matrix = policy_matrix(model, given, "the policy")
        return whole_return(model, matrix, horizon) if plays_to_the_end else model.score(matrix, gamma, horizon)
    playing = Playing.of(protocol)
    while True:
        scorings = 1 if eval_episodes else default_scorings(loaded, playing)
        played = play_given(loaded, policy, "the policy", playing, scorings)
        if not (plays_to_the_end and played.share_cut):
            break
        lengths = long_episodes_of(loaded, policy, "the policy", playing, scorings)
        if not lengths:
            warnings.warn(never_ending_notice(loaded, "the policy", playing.horizon), stacklevel=2)
            break
        playing = Playing.of(resolve(eval_horizon=horizon_for(lengths)))
    return float(played.returns.mean())


def long_episodes_of(simulator: Simulator, policy: Any, name: str, playing: Playing, scorings: int) -> list[int]:
    """The lengths of some of a given policy's episodes that end, but only after the horizon."""
    limits = PlayingOn(playing.horizon)
    if playing.horizon < LONGEST_EPISODE:
        # The class may fail so far into an episode, where nothing that is scored ever takes it.
        with suppress(InputError):
            play_given(simulator, policy, name, playing, scorings, limits)
    return limits.long_lengths


def never_ending_notice(env: Environment, whose: str, horizon: int) -> str:
    return (
        f"{whose} has episodes on {env.name} that were not found to end, so scores depend on the {horizon:,} steps at "
        "which they are cut. Give a time limit, eval_horizon, or eval_gamma below 1."
    )


def score_tables(
    simulator: Simulator, protocol: Protocol, shape: dict[str, Any], q: Array, trials: Sequence[int]
) -> Array:
    """Of each of `q`, [agent, row, action], the return when it takes the first of any actions that tie.

    `shape` gives `bins` and `tilings`, or a network. Agents with the same number in `trials` meet the same
    episodes, which training never met.
    """
    scored = scored_episodes(simulator, protocol, shape | {"tie_break": "first"}, q, trials)
    return scored["total"].astype(np.float64)


def scored_episodes(
    simulator: Simulator, protocol: Protocol, shape: dict[str, Any], q: Array, trials: Sequence[int]
) -> Array:
    """As `score_tables`, with the `tie_break` in `shape`. Each record has `total`, `cut` and `longest_episode`."""
    columns = complete(shape, Declarations(has_tilings=True))
    streams = generator_states(~stream_starts(protocol.random_seed, "final", range(max(trials) + 1)))[list(trials)]
    # Numba is slow to import, and `evaluate` needs none of it.
    from gpu_core.backends.cpu.population import CpuPopulation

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
        assert isinstance(population, CpuPopulation)
        scores.append(population.scored)
    return np.concatenate(scores)
