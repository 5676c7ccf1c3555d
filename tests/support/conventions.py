"""Small simulators, each of which follows another convention than Gymnasium's, or departs from it in one way."""

import dm_env
import gym
import numpy as np
from dm_env import specs
from gymnasium import spaces


class Lift:
    """Action 1 goes up a floor. Each step costs 1, and the third floor is the end."""

    action_space = spaces.Discrete(2)
    observation_space = spaces.Discrete(4)

    def reset(self):
        self.floor = 0
        return self.floor

    def step(self, action):
        self.floor += action
        return self.floor, -1.0, self.floor == 3, {}


class NoInfo(Lift):
    def reset(self):
        return super().reset(), None


class NoLastObservation(Lift):
    observation_space = spaces.MultiDiscrete([4, 2])

    def reset(self):
        return [super().reset(), 0]

    def step(self, action):
        floor, reward, is_over, info = super().step(action)
        return None if is_over else [floor, action], reward, is_over, info


class NoLastNumber(Lift):
    def step(self, action):
        floor, reward, is_over, info = super().step(action)
        return None if is_over else floor, reward, is_over, info


class OldGym(gym.Env):
    action_space = gym.spaces.Discrete(2)
    observation_space = gym.spaces.Discrete(4)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.floor = 0
        return self.floor, {}

    def step(self, action):
        assert self.action_space.contains(action)
        self.floor += action * (self.np_random.random() < 2)
        return self.floor, -1.0, self.floor == 3, False, {}


class Underscored(gym.Env):
    action_space = gym.spaces.Discrete(2)
    observation_space = gym.spaces.Discrete(4)

    def _seed(self, seed=None):
        self.np_random, seed = gym.utils.seeding.np_random(seed)
        return [seed]

    def _reset(self):
        self.floor = 0
        return self.floor

    def _step(self, action):
        self.floor += action * (self.np_random.random() < 2)
        return self.floor, -1.0, self.floor == 3, {}


class TimeSteps:
    def action_spec(self):
        return specs.BoundedArray((), np.int32, 0, 1)

    def observation_spec(self):
        return {"floor": specs.DiscreteArray(4)}

    def reset(self):
        self.floor = 0
        return dm_env.restart({"floor": 0})

    def step(self, action):
        self.floor += action
        if self.floor == 3:
            return self.last({"floor": self.floor})
        return dm_env.transition(-1.0, {"floor": self.floor})

    def last(self, observation):
        return dm_env.termination(-1.0, observation)


class Picture(Lift):
    """It shows the floor in a picture of 100 numbers, which does not lie in NumPy's order."""

    observation_space = spaces.Box(0, 1, (10, 10), np.float32)

    def picture(self):
        cells = np.zeros((10, 20), np.float32)
        cells[self.floor, 2] = 1
        return cells[:, ::2]

    def reset(self):
        super().reset()
        return self.picture()

    def step(self, action):
        _, reward, is_over, info = super().step(action)
        return self.picture(), reward, is_over, info


class PictureAndChoice(Picture):
    observation_space = spaces.Tuple([spaces.Discrete(4, start=5), Picture.observation_space, spaces.Box(0, 9, ())])

    def reset(self):
        return 5, super().reset(), 0.5

    def step(self, action):
        picture, reward, is_over, _ = super().step(action)
        return (5 + self.floor, picture, 0.5), reward, is_over, {"action_mask": [self.floor != 1, True]}
