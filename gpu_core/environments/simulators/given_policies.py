"""Playing a policy that the user gives for a simulator, in the real class."""

import copy
import inspect
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from gpu_core.environments.simulators.long_episodes import EpisodeLimits
from gpu_core.environments.simulators.simulator import Simulator
from gpu_core.environments.simulators.stepping import Mask, Stepper, reporting_failures
from gpu_core.environments.tables.names import plain
from gpu_core.errors import InputError
from gpu_core.validation import Array, show

PLAYED_STEPS = {"compiled": 200_000, "python": 50_000}  # by default, if every episode reached the horizon
FEWEST_EPISODES, MOST_EPISODES = 30, 2_000
MOST_NOTED_STEPS = 2_000
MOST_SCORINGS = 200


class Playing(NamedTuple):
    """How an agent is scored: on so many episodes in a row, in a fresh copy of the simulator."""

    gamma: float
    horizon: int
    episodes: int
    random_seed: int


class Played(NamedTuple):
    returns: Array  # [scoring, episode]
    steps: list[tuple[list[float], Mask, int]]  # the first few: the flat observation, its mask and the action's number
    share_cut: float  # of the episodes, by the horizon


def default_scorings(simulator: Simulator, playing: Playing) -> int:
    episodes = min(max(PLAYED_STEPS[simulator.kind] // playing.horizon, FEWEST_EPISODES), MOST_EPISODES)
    return min(-(-episodes // playing.episodes), MOST_SCORINGS)


def _takes_mask(function: Callable[..., Any]) -> bool:
    with suppress(TypeError, ValueError):
        return "mask" in inspect.signature(function).parameters
    return False


def _key(action: Any) -> Any:
    """A float32 array is the same action as the numbers that made it, and an array of one as its number."""
    if isinstance(action, np.ndarray | list | tuple | float | np.floating):
        with suppress(TypeError, ValueError):
            flat = tuple(np.asarray(action, np.float32).ravel().tolist())
            return flat[0] if len(flat) == 1 else flat
    return plain(action)


def play_given(
    simulator: Simulator, policy: Any, name: str, playing: Playing, scorings: int, limits: EpisodeLimits | None = None
) -> Played:
    limits = limits or EpisodeLimits(playing.horizon)
    if not callable(policy):
        raise InputError(
            f"{name} is {show(policy)}, but {simulator.name} is a simulator, for which a policy is a function from an "
            "observation to an action. analysis.Policy.read gives one from a sweep's best_policy.npz."
        )
    numbers = {_key(value): at for at, value in enumerate(simulator.action_values)}
    numbers = {text: at for at, text in enumerate(simulator.action_names)} | numbers
    takes_mask = simulator.has_masks and _takes_mask(policy)

    def choose(stepper: Stepper, mask: Mask) -> int:
        observation = copy.deepcopy(stepper.observation)  # or the policy could change the simulator's own state
        try:
            action = policy(observation, mask=stepper.env.mask()) if takes_mask else policy(observation)
            number = numbers.get(_key(action))
        except Exception as error:  # the user's code may fail in any way at all
            raise InputError(f"{name} raised {type(error).__name__} for {show(observation)}: {error}") from error
        if number is None:
            known = ", ".join(simulator.action_names[:20])
            raise InputError(f"{name} takes {show(action)} for {show(observation)}, but the actions are {known}.")
        if mask is not None and not mask[number]:
            raise InputError(
                f"{name} takes {show(action)} for {show(observation)}, which the mask rules out. A policy is given "
                "the mask if it has an argument called mask."
            )
        return number

    def play_episode(stepper: Stepper, seed: int) -> float:
        (flat, mask), total, discount = stepper.reset(seed), 0.0, 1.0
        for age in range(limits.next_limit()):
            action = choose(stepper, mask)
            if len(steps) < MOST_NOTED_STEPS:
                steps.append((flat, mask, action))
            flat, mask, reward, terminated, truncated = stepper.step(action)
            total, discount = total + discount * reward, discount * playing.gamma
            if terminated or truncated:
                limits.note_end(age + 1)
                return total
        limits.note_cut()
        return total

    steps: list[tuple[list[float], Mask, int]] = []
    returns, generator = [], np.random.default_rng([playing.random_seed, 1])
    with simulator.prototype.running(), reporting_failures(simulator.name):
        for first, *seeds in generator.integers(2**31, size=(scorings, playing.episodes + 1)).tolist():
            stepper = Stepper(simulator, first)  # some state may outlive a reset
            returns.append([play_episode(stepper, seed) for seed in seeds])
    return Played(np.array(returns), steps, limits.unended / np.size(returns))
