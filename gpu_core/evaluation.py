"""`evaluate` and `solve`: the returns that can be found without training."""

import warnings
from typing import Any

from gpu_core.environments.kinds import traits_of
from gpu_core.environments.loading import load_with_warnings
from gpu_core.environments.protocols import resolve_protocol
from gpu_core.environments.tables.exact.solving import Solution
from gpu_core.environments.traits import PolicyRequest
from gpu_core.protocol import RANDOM_SEED, Protocol
from gpu_core.rescoring.lengthening import never_ending_notice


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
        eval_episodes: For a simulator. By default from 30 to 20,000, the fewer the longer the horizon.
        random_seed: The key of a simulator's episodes.
        steps: Where a simulator's state outlives `reset`, the random play after which it is scored. Give the agents'
            budget, to compare with their scores.

    Returns:
        The expected return, or in a simulator the mean of the episodes' returns.

    Example:
        >>> round(evaluate("Blackjack-v1", lambda hand: int(hand[0] < 17)), 4)
        -0.0759
    """
    loaded = load_with_warnings(env, RANDOM_SEED.check("random_seed", random_seed))

    def protocol_for(horizon: int | None) -> Protocol:
        return resolve_protocol(
            loaded,
            steps=steps,
            random_seed=random_seed,
            eval_gamma=eval_gamma,
            eval_horizon=horizon,
            eval_episodes=eval_episodes,
        )

    request = PolicyRequest(protocol_for, eval_horizon, eval_episodes, loaded.time_limit)
    score, cut_at = traits_of(loaded).evaluation.evaluate(policy, request)
    if cut_at is not None:
        warnings.warn(never_ending_notice(loaded, "the policy", cut_at), stacklevel=2)
    return score


def solve(table: Any, *, eval_gamma: float | None = None, eval_horizon: int | None = None) -> Solution:
    """Find an environment's exact values, under the discount and the horizon that score its agents.

    Args:
        table: A `Table`, or anything else that `load_environment` takes.
        eval_gamma: The discount. By default the environment's, which is 1 unless it says otherwise.
        eval_horizon: The steps that a return covers. By default the time limit, or enough for the optimal policy.

    Returns:
        A `Solution`, with the optimal return, values and policy, and the random policy's return.

    Example:
        >>> round(solve("FrozenLake-v1").optimal_return, 4)
        0.7442
    """
    loaded = load_with_warnings(table)
    return traits_of(loaded).evaluation.solve(eval_gamma, eval_horizon)
