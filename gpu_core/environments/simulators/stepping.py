"""Stepping a copy of the real class in Python: one step at a time, or whole episodes of a policy."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from gpu_core.environments.adapter import Adapter
from gpu_core.environments.seeding import fixed_entropy
from gpu_core.environments.simulators.failures import reporting_failures
from gpu_core.environments.simulators.masks import NO_LEGAL_ACTION
from gpu_core.environments.simulators.normalising.wrappers import Normalisers
from gpu_core.environments.simulators.observations import leaves
from gpu_core.environments.simulators.simulator import Simulator
from gpu_core.validation import Array, show

SEEDS = 2**31  # a reset's seed is below this
LARGEST_REWARD = 1e15
LONGEST_RANDOM_EPISODE = 5_000  # where there is no time limit
RANDOM_STEPS = {"compiled": 10_000, "python": 5_000}  # of random play. A class that compiles is quick in Python too
NO_OBSERVATION = "step gave None for the observation, which it may only where the episode terminates"
LATE_MASK = "it gave an action mask, and its first steps gave none. Give env.mask: true to use it, or false"

# Whether each action is legal, or None where the simulator has no masks.
Mask = list[bool] | None
# From a flat observation, its mask and a source of luck to an action's number.
Policy = Callable[[Sequence[float], Mask, np.random.Generator], int]


def at_random(actions: int) -> Policy:
    """Return the policy that takes each legal one of so many actions equally often."""

    def choose(observation: Sequence[float], mask: Mask, generator: np.random.Generator) -> int:
        if mask is None:
            return int(generator.random() * actions)
        return int(generator.choice(np.flatnonzero(mask)))

    return choose


class Stepper:
    """One fresh copy, whose observations are flat and whose actions are numbered. Use it while its prototype runs.

    Attributes:
        env: The copy, within its wrappers.
        unwrapped: The copy without them.
        adapter: What resets and steps the copy, whichever interface it has.
        normalisers: Those of its wrappers that normalise observations or rewards.
        observation: The last one, as the copy gave it.
        learned_reward: The last reward as the wrappers gave it. `step` returns it as it was before normalising.
    """

    observation: Any
    learned_reward: float

    def __init__(self, simulator: Simulator, seed: int, fresh: Any = None) -> None:
        """`fresh` is the copy for that seed, if the caller has made it. Taps are then put among its wrappers."""
        self.simulator = simulator
        self.env = simulator.prototype.fresh(seed) if fresh is None else fresh
        self.adapter = Adapter(self.env)
        self.unwrapped = self.adapter.layers[-1]
        self.normalisers = Normalisers(self.adapter.layers)
        self._has_begun = simulator.is_used
        self._episodes = 0  # that it has begun, and not passed over

        # Every step needs these, so they are worked out once.
        self._layout = simulator.observations.layout
        self._dimension_count = len(simulator.observations.dimensions)
        self._has_labels = simulator.observations.has_labels
        self._expects_no_mask = simulator.heeds_masks and not simulator.has_masks
        self._actions_are_arrays = isinstance(simulator.action_values[0], np.ndarray)

    def reset(self, seed: int) -> tuple[list[float], Mask]:
        """Begin an episode, and return its observation and mask. Where episodes are spread, pass over those between."""
        spread = self.simulator.spread
        if spread:
            for passed in range(spread.passed_over_before(self._episodes)):
                other_seed = (seed + 1 + passed) % SEEDS
                if spread.passed_steps:
                    self._play_through(other_seed, spread.passed_steps)
                else:
                    self.pass_over(other_seed)
        self._episodes += 1
        return self._begin(seed)

    def step(self, action: int) -> tuple[list[float], Mask, float, bool, bool]:
        """Take the action of this number. Return the observation, the mask, the reward, terminated and truncated."""
        value = self.simulator.action_values[action]
        if self._actions_are_arrays:
            value = value.copy()  # which the class may change in place
        self.normalisers.begin_step()
        observation, reward, terminated, truncated = self.adapter.step(value)
        if not abs(reward) <= LARGEST_REWARD:  # as NaN is not
            raise ValueError(f"a reward was {reward}, and must be a number up to {LARGEST_REWARD:g} in size")
        self.learned_reward = reward
        raw_reward = self.normalisers.raw_reward(reward)
        if observation is None and not terminated:
            raise ValueError(NO_OBSERVATION)
        numbers = [0.0] * self._dimension_count if observation is None else self._observe(observation)
        return numbers, self._mask(is_over=terminated or truncated), raw_reward, terminated, truncated

    def info_numbers(self) -> list[float]:
        """Return what the last step gave for each key of `info` that is measured."""
        return [measured.number_in(self.adapter.info) for measured in self.simulator.info]

    def pass_over(self, seed: int) -> None:
        """Reset for an episode that will not be played. It is not seeded, which would take most of the time."""
        if self._has_begun:
            self._reset_unseeded(seed)
        else:
            self._begin(seed)

    def _play_through(self, seed: int, steps: int) -> None:
        """Play at most so many steps of an episode at random, only to move the copy on."""
        generator = np.random.default_rng(seed)
        policy = at_random(self.simulator.actions)
        observation, mask = self._begin(seed)
        for _ in range(steps):
            action = policy(observation, mask, generator)
            observation, mask, _, terminated, truncated = self.step(action)
            if terminated or truncated:
                break

    def _begin(self, seed: int) -> tuple[list[float], Mask]:
        goes_unseeded = self._has_begun and self.simulator.seeds_once
        observation = self._reset_unseeded(seed) if goes_unseeded else self.adapter.reset(seed)
        self._has_begun = True
        return self._observe(observation), self._mask(is_over=False)

    def _reset_unseeded(self, seed: int) -> Any:
        with fixed_entropy(seed):  # since it may make a generator from the seed that it is not given
            return self.adapter.reset()

    def _observe(self, observation: Any) -> list[float]:
        """Keep an observation, and return its numbers. Raise ValueError if an agent cannot use them."""
        if self._expects_no_mask and self.adapter.info.get("action_mask") is not None:
            raise ValueError(LATE_MASK)
        self.observation = observation
        numbers = leaves(observation, self._layout)
        if len(numbers) != self._dimension_count:
            raise ValueError(
                f"the observation {show(observation)} has {len(numbers)} numbers, and must have {self._dimension_count}"
            )
        if self._has_labels:
            numbers = self.simulator.observations.numbered(numbers)
        if any(map(math.isnan, numbers)):
            raise ValueError(f"the observation {show(observation)} holds NaN")
        return numbers

    def _mask(self, is_over: bool) -> Mask:
        if not self.simulator.has_masks:
            return None
        legal = self.simulator.mask_form.legal_actions(self.adapter)
        if any(legal):
            return legal
        if not is_over:
            raise ValueError(NO_LEGAL_ACTION)
        # A learner may still ask for the best value of the last state.
        return [True] * len(legal)


@dataclass(frozen=True)
class Episode:
    observations: Array  # [step, dimension]: those that were acted on
    actions: Array
    rewards: Array
    has_ended: bool  # by the environment's own word
    seconds: float

    def score(self, gamma: float, horizon: int) -> float:
        """Return the discounted sum of the first `horizon` rewards."""
        rewards = self.rewards[:horizon]
        discounts = gamma ** np.arange(len(rewards))
        return float(rewards @ discounts)


def _play_episode(stepper: Stepper, policy: Policy, horizon: int, generator: np.random.Generator) -> Episode:
    observations = []
    actions = []
    rewards: list[float] = []
    has_ended = False
    started = time.perf_counter()
    observation, mask = stepper.reset(int(generator.integers(SEEDS)))
    while not has_ended and len(rewards) < horizon:
        action = policy(observation, mask, generator)
        observations.append(observation)
        actions.append(action)
        observation, mask, reward, terminated, truncated = stepper.step(action)
        rewards.append(reward)
        has_ended = terminated or truncated
    seconds = time.perf_counter() - started
    return Episode(np.array(observations, float), np.array(actions), np.array(rewards), has_ended, seconds)


def play(simulator: Simulator, policy: Policy, horizon: int, steps: int, seed: int = 0) -> list[Episode]:
    """Play whole episodes of at most `horizon` steps in one fresh copy, until there have been `steps` in all."""
    generator = np.random.default_rng(seed)
    episodes = []
    with simulator.prototype.running(), reporting_failures(simulator.name):
        stepper = Stepper(simulator, seed)
        stepper.normalisers.freeze(getattr(policy, "statistics", None))  # which an agent's GreedyPolicy has
        while steps > 0:
            episode = _play_episode(stepper, policy, horizon, generator)
            episodes.append(episode)
            steps -= len(episode.rewards)
    return episodes


# Each simulator's episodes of random play, by their horizon.
_random_episodes: WeakKeyDictionary[Simulator, dict[int, list[Episode]]] = WeakKeyDictionary()


def random_play(simulator: Simulator, horizon: int = 1) -> list[Episode]:
    """Return the same random episodes each time. They last to the time limit, or to `horizon` if that is longer."""
    horizon = max(horizon, simulator.time_limit or LONGEST_RANDOM_EPISODE)
    played = _random_episodes.setdefault(simulator, {})
    if horizon not in played:
        played[horizon] = play(simulator, at_random(simulator.actions), horizon, RANDOM_STEPS[simulator.kind])
    return played[horizon]
