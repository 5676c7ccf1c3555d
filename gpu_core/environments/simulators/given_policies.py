"""Playing a policy that the user gives for a simulator, in the real class."""

import copy
import inspect
import math
from collections.abc import Callable, Hashable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from gpu_core.environments.info import gathered, of_episode
from gpu_core.environments.simulators.failures import reporting_failures
from gpu_core.environments.simulators.lasting.scored_state import ScoredState
from gpu_core.environments.simulators.long_episodes import EpisodeLimits
from gpu_core.environments.simulators.simulator import Simulator
from gpu_core.environments.simulators.stepping import SEEDS, Mask, Stepper, at_random
from gpu_core.environments.tables.names import plain
from gpu_core.errors import InputError
from gpu_core.protocol import Protocol
from gpu_core.validation import Array, show

PLAYED_STEPS = {"compiled": 200_000, "python": 50_000}  # by default, if every episode reached the horizon
FEWEST_EPISODES = 30
MOST_EPISODES = 2_000
MOST_NOTED_STEPS = 2_000
MOST_SCORINGS = 200
FEWEST_CYCLES = 4  # since the episodes of one are no sample: only whole scorings show how much is luck
MOST_SHOWN_ACTIONS = 20  # in a message
MEASURING = 1  # the luck of the episodes that give a reported score

NotedStep = tuple[list[float], Mask, int]  # the flat observation, its mask and the action's number
Chooser = Callable[[Stepper, Mask], int]  # which returns an action's number


class Playing(NamedTuple):
    """How an agent is scored: on so many episodes in a row, in a copy of the simulator that is in the scored state."""

    gamma: float
    horizon: int
    episodes: int
    random_seed: int
    scored: ScoredState = ScoredState()
    is_cycle: bool = False  # whether the episodes go through recorded ones
    luck: int = MEASURING  # which chooses the episodes, with the seed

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
    steps: list[NotedStep]  # the first few
    share_cut: float  # of the episodes, by the horizon
    step_count: int
    info: Array  # [scoring, episode, key]

    def metrics(self, simulator: Simulator) -> dict[str, Array]:
        """Return each metric of the episodes, as [scoring, episode]."""
        return metrics_by_episode(simulator, self.returns, self.info)


def metrics_by_episode(simulator: Simulator, returns: Array, info: Array) -> dict[str, Array]:
    metrics = {"greedy_return": returns}
    for place, measured in enumerate(simulator.info):
        metrics[measured.metric.name] = info[..., place]
    return metrics


class EpisodeInfo:
    """Gathers what is measured of one episode's `info`."""

    def __init__(self, simulator: Simulator) -> None:
        self.keys = simulator.info
        self.kept = [0.0] * len(self.keys)
        self.length = 0

    def add_step(self, stepper: Stepper) -> None:
        for place, number in enumerate(stepper.info_numbers()):
            self.kept[place] = gathered(self.keys[place].summary, self.kept[place], number, self.length)
        self.length += 1

    def values(self) -> list[float]:
        values = []
        for measured, kept in zip(self.keys, self.kept, strict=True):
            if math.isnan(kept):
                raise ValueError(measured.absence)
            values.append(of_episode(measured.summary, kept, self.length))
        return values


def default_scorings(simulator: Simulator, playing: Playing) -> int:
    """Return how many times to score a policy, where the user does not say."""
    affordable = PLAYED_STEPS[simulator.kind] // playing.horizon
    episodes = min(max(affordable, FEWEST_EPISODES), MOST_EPISODES)
    scorings = min(math.ceil(episodes / playing.episodes), MOST_SCORINGS)
    return max(scorings, FEWEST_CYCLES) if playing.is_cycle else scorings


def scored_simulator(simulator: Simulator, scored: ScoredState) -> Simulator:
    """Return the simulator whose fresh copies, when Python steps them, are in the scored state."""
    if scored == ScoredState():
        return simulator
    from gpu_core.environments.simulators.lasting.scored_class import scored_class  # which a table never needs

    return scored_class(simulator, scored)


def _takes_mask(function: Callable[..., object]) -> bool:
    with suppress(TypeError, ValueError):  # it has no signature
        return "mask" in inspect.signature(function).parameters
    return False


def _key(action: Any) -> Hashable:
    """Return what an action is looked up by.

    A float32 array is the same action as the numbers that made it, and an array of one is the same as its number.
    """
    if isinstance(action, np.ndarray | list | tuple | float | np.floating):
        with suppress(TypeError, ValueError):
            numbers = tuple(np.asarray(action, np.float32).ravel().tolist())
            return numbers[0] if len(numbers) == 1 else numbers
    return plain(action)


def action_numbers(simulator: Simulator) -> dict[Hashable, int]:
    """Return each action's number by its name, and by its value."""
    numbers: dict[Hashable, int] = {text: number for number, text in enumerate(simulator.action_names)}
    return numbers | {_key(value): number for number, value in enumerate(simulator.action_values)}


class GivenPolicy:
    """The user's function from a raw observation to an action, as a `Chooser`. `name` is what messages call it."""

    def __init__(self, simulator: Simulator, function: Callable[..., object], name: str) -> None:
        self.simulator = simulator
        self.function = function
        self.name = name
        self.takes_mask = simulator.has_masks and _takes_mask(function)
        self.numbers = action_numbers(simulator)

    def __call__(self, stepper: Stepper, mask: Mask) -> int:
        # It gets a copy, or it could change the simulator's own state.
        observation = copy.deepcopy(stepper.normalisers.raw_observation(stepper.observation))
        try:
            if self.takes_mask:
                action = self.function(observation, mask=self.simulator.mask_form.for_baseline(stepper.adapter))
            else:
                action = self.function(observation)
            number = self.numbers.get(_key(action))
        except Exception as error:  # the user's code may fail in any way at all
            raise InputError(f"{self.name} raised {type(error).__name__} for {show(observation)}: {error}") from error
        if number is None:
            known = ", ".join(self.simulator.action_names[:MOST_SHOWN_ACTIONS])
            raise InputError(f"{self.name} takes {show(action)} for {show(observation)}, but the actions are {known}.")
        if mask is not None and not mask[number]:
            raise InputError(
                f"{self.name} takes {show(action)} for {show(observation)}, which the mask rules out. A policy is "
                "given the mask if it has an argument called mask."
            )
        return number


def play_given(
    simulator: Simulator,
    policy: object,
    name: str,
    playing: Playing,
    scorings: int,
    limits: EpisodeLimits | None = None,
) -> Played:
    """Score the user's function so many times. By default, each episode is cut at the horizon."""
    if not callable(policy):
        raise InputError(
            f"{name} is {show(policy)}, but {simulator.name} is a simulator, for which a policy is a function from an "
            "observation to an action. analysis.Policy.read gives one from a sweep's best_policy.npz."
        )
    choose = GivenPolicy(simulator, policy, name)
    return play_scorings(simulator, choose, playing, scorings, limits or EpisodeLimits(playing.horizon))


def play_at_random(simulator: Simulator, playing: Playing, scorings: int) -> Played:
    """Score the random policy so many times."""
    policy = at_random(simulator.actions)
    generator = np.random.default_rng(0)

    def choose(stepper: Stepper, mask: Mask) -> int:
        return policy((), mask, generator)

    return play_scorings(simulator, choose, playing, scorings, EpisodeLimits(playing.horizon))


def play_scorings(
    simulator: Simulator, choose: Chooser, playing: Playing, scorings: int, limits: EpisodeLimits
) -> Played:
    """Play so many scorings in the real class, each in a fresh copy."""
    noted_steps: list[NotedStep] = []
    step_count = 0
    infos: list[EpisodeInfo] = []

    def play_episode(stepper: Stepper, seed: int) -> float:
        nonlocal step_count
        observation, mask = stepper.reset(seed)
        infos.append(EpisodeInfo(simulator))
        total = 0.0
        discount = 1.0
        for age in range(limits.next_limit()):
            action = choose(stepper, mask)
            if len(noted_steps) < MOST_NOTED_STEPS:
                noted_steps.append((stepper.normalisers.raw_numbers(observation), mask, action))
            observation, mask, reward, terminated, truncated = stepper.step(action)
            infos[-1].add_step(stepper)
            step_count += 1
            total += discount * reward
            discount *= playing.gamma
            if terminated or truncated:
                limits.note_end(age + 1)
                return total
        limits.note_cut()
        return total

    # Each scoring has a seed for its copy, and one for each of its episodes.
    generator = np.random.default_rng([playing.random_seed, playing.luck])
    seeds = generator.integers(SEEDS, size=(scorings, 1 + playing.episodes)).tolist()
    scored = scored_simulator(simulator, playing.scored)
    returns = []
    with simulator.prototype.running(), reporting_failures(simulator.name):
        for copy_seed, *episode_seeds in seeds:
            stepper = Stepper(scored, copy_seed)
            returns.append([play_episode(stepper, seed) for seed in episode_seeds])
        info = np.reshape([episode.values() for episode in infos], (scorings, playing.episodes, len(simulator.info)))
    return Played(np.array(returns), noted_steps, limits.unended / np.size(returns), step_count, info)
