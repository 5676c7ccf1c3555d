"""Stepping a copy of the real class in Python."""

import math
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from gpu_core.environments.adapter import Adapter
from gpu_core.environments.seeding import fixed_entropy
from gpu_core.environments.simulators.masks import NO_LEGAL_ACTION
from gpu_core.environments.simulators.normalising.wrappers import Normalisers
from gpu_core.environments.simulators.observations import leaves
from gpu_core.environments.simulators.simulator import Simulator
from gpu_core.errors import InputError
from gpu_core.validation import Array, show

LARGEST_REWARD = 1e15
LONGEST_RANDOM_EPISODE = 5_000  # where there is no time limit
RANDOM_STEPS = {"compiled": 10_000, "python": 5_000}  # of random play. A class that compiles is quick in Python too
LATE_MASK = "it gave an action mask, and its first steps gave none. Give env.mask: true to use it, or false"
OUR_FOLDER = str(Path(__file__).parents[2])

Mask = list[bool] | None
Policy = Callable[[Sequence[float], Mask, np.random.Generator], int]


def failure(name: str, error: BaseException) -> InputError:
    """With the traceback of the user's own code."""
    report = traceback.TracebackException.from_exception(error)
    report.stack[:] = [
        each for each in report.stack if not each.filename.startswith(OUR_FOLDER) and "contextlib" not in each.filename
    ]
    if not report.stack:
        return InputError(f"env {name}: {error}.")
    return InputError(f"env {name} raised an exception.\n{''.join(report.format()).rstrip()}")


@contextmanager
def reporting_failures(name: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (Exception, SystemExit) as error:  # the user's code may fail in any way at all
        raise failure(name, error) from error


class Stepper:
    """One fresh copy, whose observations are flat and whose actions are numbered. Use it while its prototype runs."""

    def __init__(self, simulator: Simulator, seed: int) -> None:
        self.simulator, self.env = simulator, Adapter(simulator.prototype.fresh(seed))
        self.normalisers = Normalisers(self.env.layers)
        self.layout, self.count = simulator.observations.layout, len(simulator.observations.dimensions)
        self.has_labels, self.has_masks = simulator.observations.has_labels, simulator.has_masks
        self.expects_no_mask = simulator.heeds_masks and not simulator.has_masks
        self.values, self.has_arrays = simulator.action_values, isinstance(simulator.action_values[0], np.ndarray)
        self.has_begun = simulator.is_used
        self.episodes = 0  # that it has begun, and not passed over

    def _flat(self, observation: Any) -> list[float]:
        if self.expects_no_mask and self.env.info.get("action_mask") is not None:
            raise ValueError(LATE_MASK)
        self.observation, flat = observation, leaves(observation, self.layout)
        if len(flat) != self.count:
            raise ValueError(f"the observation {show(observation)} has {len(flat)} numbers, and must have {self.count}")
        flat = self.simulator.observations.numbered(flat) if self.has_labels else flat
        if any(map(math.isnan, flat)):
            raise ValueError(f"the observation {show(observation)} holds NaN")
        return flat

    def _mask(self, is_over: bool) -> Mask:
        legal = self.simulator.mask_form.legal_actions(self.env)
        if not (is_over or any(legal)):
            raise ValueError(NO_LEGAL_ACTION)
        return legal if any(legal) else [True] * len(legal)

    def _reset_unseeded(self, seed: int) -> Any:
        with fixed_entropy(seed):  # since it may make a generator from the seed that it is not given
            return self.env.reset()

    def _begin(self, seed: int) -> tuple[list[float], Mask]:
        is_seeded = not (self.has_begun and self.simulator.seeds_once)
        observation = self.env.reset(seed) if is_seeded else self._reset_unseeded(seed)
        self.has_begun = True
        return self._flat(observation), self._mask(False) if self.has_masks else None

    def pass_over(self, seed: int) -> None:
        """Resets for an episode that will not be played. Seeding would take most of the time."""
        if self.has_begun:
            self._reset_unseeded(seed)
        else:
            self._begin(seed)

    def _play_through(self, seed: int, steps: int) -> None:
        generator = np.random.default_rng(seed)
        policy = at_random(len(self.values))
        observation, mask = self._begin(seed)
        for _ in range(steps):
            observation, mask, _, terminated, truncated = self.step(policy(observation, mask, generator))
            if terminated or truncated:
                break

    def reset(self, seed: int) -> tuple[list[float], Mask]:
        if spread := self.simulator.spread:
            for count in range(spread.passed_over_before(self.episodes)):
                other_seed = (seed + 1 + count) % 2**31
                if spread.passed_steps:
                    self._play_through(other_seed, spread.passed_steps)
                else:
                    self.pass_over(other_seed)
        self.episodes += 1
        return self._begin(seed)

    def step(self, action: int) -> tuple[list[float], Mask, float, bool, bool]:
        value = self.values[action]
        self.normalisers.begin_step()
        observation, reward, terminated, truncated = self.env.step(value.copy() if self.has_arrays else value)
        if not abs(reward) <= LARGEST_REWARD:
            raise ValueError(f"a reward was {reward}, and must be a number up to {LARGEST_REWARD:g} in size")
        self.learned_reward = reward
        reward = self.normalisers.raw_reward(reward)
        flat = [0.0] * self.count if terminated and observation is None else self._flat(observation)
        return flat, self._mask(terminated or truncated) if self.has_masks else None, reward, terminated, truncated


@dataclass(frozen=True)
class Episode:
    observations: Array  # [step, dimension]: those that were acted on
    actions: Array
    rewards: Array
    has_ended: bool  # by the environment's own word
    seconds: float

    def score(self, gamma: float, horizon: int) -> float:
        return float(self.rewards[:horizon] @ gamma ** np.arange(len(self.rewards[:horizon])))


def at_random(count: int) -> Policy:
    def choose(observation: Sequence[float], mask: Mask, generator: np.random.Generator) -> int:
        return int(generator.random() * count) if mask is None else int(generator.choice(np.flatnonzero(mask)))

    return choose


def play(simulator: Simulator, policy: Policy, horizon: int, steps: int, seed: int = 0) -> list[Episode]:
    """Whole episodes of at most `horizon` steps, until there have been that many steps in all."""
    generator, episodes = np.random.default_rng(seed), list[Episode]()
    with simulator.prototype.running(), reporting_failures(simulator.name):
        stepper = Stepper(simulator, seed)
        stepper.normalisers.freeze(getattr(policy, "statistics", None))  # which an agent's GreedyPolicy has
        while steps > 0:
            observations, actions, rewards, has_ended = [], [], list[float](), False
            started = time.perf_counter()
            observation, mask = stepper.reset(int(generator.integers(2**31)))
            while not has_ended and len(rewards) < horizon:
                observations.append(observation)
                actions.append(policy(observation, mask, generator))
                observation, mask, reward, terminated, truncated = stepper.step(actions[-1])
                rewards.append(reward)
                has_ended = terminated or truncated
            seconds = time.perf_counter() - started
            episodes.append(
                Episode(np.array(observations, float), np.array(actions), np.array(rewards), has_ended, seconds)
            )
            steps -= len(rewards)
    return episodes


_played: WeakKeyDictionary[Any, dict[int, list[Episode]]] = WeakKeyDictionary()


def random_play(simulator: Simulator, horizon: int = 1) -> list[Episode]:
    """The same episodes each time. They last to the time limit, and to `horizon` if that is longer."""
    horizon = max(horizon, simulator.time_limit or LONGEST_RANDOM_EPISODE)
    played = _played.setdefault(simulator, {})
    if horizon not in played:
        played[horizon] = play(simulator, at_random(simulator.actions), horizon, RANDOM_STEPS[simulator.kind])
    return played[horizon]
