"""Playing a policy that the user gives for a simulator, in the real class."""

import copy
import inspect
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from gpu_core.environments.simulators.lasting.scored_state import ScoredState
from gpu_core.environments.simulators.long_episodes import EpisodeLimits
from gpu_core.environments.simulators.simulator import Simulator
from gpu_core.environments.simulators.stepping import Mask, Stepper, at_random, reporting_failures
from gpu_core.environments.tables.names import plain
from gpu_core.errors import InputError
from gpu_core.protocol import Protocol
from gpu_core.validation import Array, show

PLAYED_STEPS = {"compiled": 200_000, "python": 50_000}  # by default, if every episode reached the horizon
FEWEST_EPISODES, MOST_EPISODES = 30, 2_000
MOST_NOTED_STEPS = 2_000
MOST_SCORINGS = 200
FEWEST_CYCLES = 4  # since the episodes of one are no sample: only whole scorings show how much is luck


class Playing(NamedTuple):
    """How an agent is scored: on so many episodes in a row, in a copy of the simulator that is in the scored state."""

    gamma: float
    horizon: int
    episodes: int
    random_seed: int
    scored: ScoredState = ScoredState()
    is_cycle: bool = False  # whether the episodes go through recorded ones

    @classmethod
    def of(cls, protocol: Protocol) -> "Playing":
        return cls(
            gamma=protocol.eval_gamma,
            horizon=protocol.eval_horizon,
            episodes=protocol.eval_episodes or 1,
            random_seed=protocol.random_seed,
            scored=ScoredState.of(protocol),
            is_cycle=protocol.cycle is not None,
        )


class Played(NamedTuple):
    returns: Array  # [scoring, episode]
    steps: list[tuple[list[float], Mask, int]]  # the first few: the flat observation, its mask and the action's number
    share_cut: float  # of the episodes, by the horizon


def default_scorings(simulator: Simulator, playing: Playing) -> int:
    episodes = min(max(PLAYED_STEPS[simulator.kind] // playing.horizon, FEWEST_EPISODES), MOST_EPISODES)
    scorings = min(-(-episodes // playing.episodes), MOST_SCORINGS)
    return max(scorings, FEWEST_CYCLES) if playing.is_cycle else scorings


def scored_simulator(simulator: Simulator, scored: ScoredState) -> Simulator:
    """Returns the simulator whose fresh copies, when Python steps them, are in the scored state."""
    if scored == ScoredState():
        return simulator
    from gpu_core.environments.simulators.lasting.scored_class import scored_class  # which a table never needs

    return scored_class(simulator, scored)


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
        # A copy, or the policy could change the simulator's own state.
        observation = copy.deepcopy(stepper.normalisers.raw_observation(stepper.observation))
        try:
            masks = {"mask": simulator.mask_form.for_baseline(stepper.env)} if takes_mask else {}
            action = policy(observation, **masks)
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

    return _play_scorings(simulator, choose, playing, scorings, limits)


def play_at_random(simulator: Simulator, playing: Playing, scorings: int) -> Played:
    policy = at_random(simulator.actions)
    generator = np.random.default_rng(0)
    limits = EpisodeLimits(playing.horizon)
    return _play_scorings(simulator, lambda _, mask: policy((), mask, generator), playing, scorings, limits)


def _play_scorings(
    simulator: Simulator, choose: Callable[[Stepper, Mask], int], playing: Playing, scorings: int, limits: EpisodeLimits
) -> Played:
    def play_episode(stepper: Stepper, seed: int) -> float:
        (flat, mask), total, discount = stepper.reset(seed), 0.0, 1.0
        for age in range(limits.next_limit()):
            action = choose(stepper, mask)
            if len(steps) < MOST_NOTED_STEPS:
                steps.append((stepper.normalisers.raw_numbers(flat), mask, action))
            flat, mask, reward, terminated, truncated = stepper.step(action)
            total, discount = total + discount * reward, discount * playing.gamma
            if terminated or truncated:
                limits.note_end(age + 1)
                return total
        limits.note_cut()
        return total

    steps: list[tuple[list[float], Mask, int]] = []
    returns, generator = [], np.random.default_rng([playing.random_seed, 1])
    scored = scored_simulator(simulator, playing.scored)
    with simulator.prototype.running(), reporting_failures(simulator.name):
        for first, *seeds in generator.integers(2**31, size=(scorings, playing.episodes + 1)).tolist():
            stepper = Stepper(scored, first)
            returns.append([play_episode(stepper, seed) for seed in seeds])
    return Played(np.array(returns), steps, limits.unended / np.size(returns))
