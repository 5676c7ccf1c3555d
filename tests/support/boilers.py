"""A simulator whose observations and rewards are far from 1, within the usual stacks of normalising wrappers."""

import gymnasium
import numpy as np
from gymnasium import spaces, wrappers
from gymnasium.wrappers.utils import RunningMeanStd


class Boiler(gymnasium.Env):
    """The pressure rises by 10 a step for 20 steps. Each step pays 50 for the right valve: open from 1100 up."""

    action_space = spaces.Discrete(2)
    observation_space = spaces.Box(1000, 1200, (1,), np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.pressure = 1000.0
        return np.array([self.pressure], np.float32), {}

    def step(self, action):
        reward = 50.0 * (action == (self.pressure >= 1100))
        self.pressure += 10
        return np.array([self.pressure], np.float32), reward, self.pressure >= 1200, False, {}


class OldNormalizeObservation(gymnasium.Wrapper):
    """As old gym's: it cannot be switched off, and it keeps the raw observations' space."""

    def __init__(self, env):
        super().__init__(env)
        self.obs_rms = RunningMeanStd(shape=self.observation_space.shape)
        self.epsilon = 1e-8

    def step(self, action):
        observation, *rest = self.env.step(action)
        return self.normalize(observation), *rest

    def reset(self, **options):
        observation, info = self.env.reset(**options)
        return self.normalize(observation), info

    def normalize(self, observation):
        self.obs_rms.update(np.array([observation]))
        return (observation - self.obs_rms.mean) / np.sqrt(self.obs_rms.var + self.epsilon)


class Clipping(wrappers.NormalizeObservation):
    def observation(self, observation):
        return np.clip(super().observation(observation), -1, 0.5)


class TwoSteps(gymnasium.Wrapper):
    def step(self, action):
        first = self.env.step(action)[1]
        observation, second, *rest = self.env.step(action)
        return observation, first + second, *rest


def transformed(env, function):
    return wrappers.TransformObservation(env, function, env.observation_space)


def normalised():
    return wrappers.NormalizeObservation(Boiler())


def as_in_cleanrl():
    env = wrappers.RecordEpisodeStatistics(wrappers.FlattenObservation(Boiler()))
    env = transformed(wrappers.NormalizeObservation(env), lambda seen: np.clip(seen, -10, 10))
    return wrappers.TransformReward(wrappers.NormalizeReward(env), lambda reward: np.clip(reward, -10, 10))


def as_in_old_gym():
    return wrappers.RecordEpisodeStatistics(OldNormalizeObservation(wrappers.TimeLimit(Boiler(), 20)))


def squashed():
    return transformed(normalised(), np.tanh)


class Rounds(gymnasium.Wrapper):
    """Once 15 steps in a row have been paid, which random play never sees, it rounds the observation."""

    streak = 0

    def step(self, action):
        observation, reward, *rest = self.env.step(action)
        self.streak = self.streak + 1 if reward else 0
        return observation.round() if self.streak >= 15 else observation, reward, *rest

    def reset(self, **options):
        self.streak = 0
        return self.env.reset(**options)


def rounded_late():
    return Rounds(normalised())
