"""The normalising wrappers of one copy of a simulator: what they are given, and their statistics.

They are known by the attributes that Gymnasium's and old gym's have, so a subclass or a pasted copy counts too. A
wrapper that only has the name, and scales by constants, does not.
"""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np

from gpu_core.environments.adapter import observation_and_info, owns
from gpu_core.environments.simulators.observations import leaves
from gpu_core.validation import Array


def _keeps_moments(layer: Any, name: str) -> bool:
    return owns(layer, name) and all(hasattr(getattr(layer, name), moment) for moment in ("mean", "var", "count"))


def observation_normalisers(layers: Sequence[Any]) -> list[Any]:
    """Return the wrappers that normalise observations, from the innermost out. `layers` are from `layers_of`."""
    return [layer for layer in reversed(layers[:-1]) if _keeps_moments(layer, "obs_rms")]


def reward_normalisers(layers: Sequence[Any]) -> list[Any]:
    """Return the wrappers that normalise rewards, from the innermost out."""
    return [layer for layer in reversed(layers[:-1]) if _keeps_moments(layer, "return_rms")]


def statistics_of(normalisers: Sequence[Any]) -> Array:
    """Return each wrapper's means, variances and count, one after another."""
    numbers: list[float] = []
    for layer in normalisers:
        moments = layer.obs_rms
        numbers += [*np.ravel(moments.mean), *np.ravel(moments.var), moments.count]
    return np.array(numbers, np.float64)


class Tap:
    """Stands just within a normalising wrapper, and notes the raw values on their way to it."""

    def __init__(self, env: Any) -> None:
        self.env = env
        self.raw_observation: Any = None
        self.raw_rewards: list[Any] | None = None  # None where they are not wanted

    def __getattr__(self, name: str) -> Any:
        if name == "env" or name.startswith("__"):  # while it is being copied
            raise AttributeError(name)
        return getattr(self.env, name)

    def reset(self, *arguments: Any, **options: Any) -> Any:
        result = self.env.reset(*arguments, **options)
        observation, _ = observation_and_info(self.env, result)
        # It keeps a copy, since the wrapper may normalise it in place.
        self.raw_observation = copy.copy(observation)
        return result

    def step(self, *arguments: Any, **options: Any) -> Any:
        result = self.env.step(*arguments, **options)
        self.raw_observation = copy.copy(result[0])
        if self.raw_rewards is not None:
            self.raw_rewards.append(copy.copy(result[1]))
        return result


def _tap_within(normalisers: Sequence[Any]) -> Tap | None:
    if not normalisers:
        return None
    innermost = normalisers[0]
    if not isinstance(innermost.env, Tap):
        innermost.env = Tap(innermost.env)
    return innermost.env


def add_taps(layers: Sequence[Any]) -> tuple[Tap | None, Tap | None]:
    """Return the taps for raw observations and raw rewards, and put each in place if it is not there yet."""
    return _tap_within(observation_normalisers(layers)), _tap_within(reward_normalisers(layers))


def _learn_nothing(*batch: Any) -> None:
    """Take the place of `RunningMeanStd.update`. Old gym's wrapper has no `update_running_mean` to switch off."""


class Normalisers:
    """The normalising wrappers of one copy, which may have none."""

    def __init__(self, layers: Sequence[Any]) -> None:
        self.of_observations = observation_normalisers(layers)
        self.observation_tap, self.reward_tap = add_taps(layers)

    def statistics(self) -> Array:
        return statistics_of(self.of_observations)

    def freeze(self, statistics: Array | None) -> None:
        """Normalise observations by these statistics from now on. With None, the wrappers go on learning their own."""
        if statistics is None:
            return
        for layer in self.of_observations:
            # It changes a copy, since the user may have shared these moments with another environment.
            moments = copy.copy(layer.obs_rms)
            size = np.size(moments.mean)
            mean, variance, count, statistics = np.split(statistics, [size, 2 * size, 2 * size + 1])
            moments.mean = mean.reshape(np.shape(moments.mean)).copy()
            moments.var = variance.reshape(np.shape(moments.var)).copy()
            moments.count = count.item()
            moments.update = _learn_nothing
            moments.update_from_moments = _learn_nothing
            layer.obs_rms = moments

    def raw_observation(self, seen: Any) -> Any:
        """Return the observation from which the wrappers have just made `seen`."""
        return seen if self.observation_tap is None else self.observation_tap.raw_observation

    def raw_numbers(self, seen: list[float]) -> list[float]:
        """Return the numbers of the observation from which they have just made those in `seen`."""
        return seen if self.observation_tap is None else leaves(self.observation_tap.raw_observation, None)

    def begin_step(self) -> None:
        """Forget the earlier rewards, among them those of any steps that a wrapper took within its reset."""
        if self.reward_tap is not None:
            self.reward_tap.raw_rewards = []

    def raw_reward(self, seen: float) -> float:
        """Return the reward from which they have just made `seen`. A wrapper may have taken several steps for one."""
        if self.reward_tap is None:
            return seen
        return sum(np.asarray(reward, np.float64).item() for reward in self.reward_tap.raw_rewards or ())
