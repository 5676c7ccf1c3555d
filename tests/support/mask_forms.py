"""Environments that give their masks in each of the forms that people use."""

import gymnasium
import numpy as np
from gymnasium import spaces

from gpu_core import load_environment
from gpu_core.environments.simulators.given_policies import Playing, play_given


class Stall(gymnasium.Env):
    """0 restocks, and 1 sells for 5. Selling needs stock, so ten steps earn 25, or 50 with no mask."""

    action_space = spaces.Discrete(2)

    def __init__(self, key="action_mask", declared="MultiBinary"):
        self.key = key
        self.dtype = np.float32 if declared == "Box" else np.int8
        flags = {"MultiBinary": spaces.MultiBinary(2), "Box": spaces.Box(-np.inf, np.inf, (2,))}
        if declared:
            self.observation_space = spaces.Dict({"open": spaces.Discrete(1), key: flags[declared]})

    def look(self):
        return {"open": False, self.key: np.array([1, self.stock], self.dtype)}

    def reset(self, *, seed=None, options=None):
        self.stock = 0
        return self.look(), {}

    def step(self, action):
        self.stock = 1 - action
        return self.look(), 5.0 * action, False, False, {}


class Closed(Stall):
    """Its method forbids every sale, whatever the observation says."""

    def action_masks(self):
        return [True, False]


class Shelf(gymnasium.Env):
    """Action a pays a. Of its 80 actions, those up to 3 are legal, and then those up to 70."""

    action_space = spaces.Discrete(80)
    observation_space = spaces.Dict({"day": spaces.Discrete(2), "action_mask": spaces.MultiBinary(80)})

    def look(self):
        return {"day": self.day, "action_mask": np.arange(80) <= 3 + 67 * self.day}

    def reset(self, *, seed=None, options=None):
        self.day = 0
        return self.look(), {}

    def step(self, action):
        is_over = self.day == 1
        self.day = 1
        return self.look(), float(action), is_over, False, {}


class Pumps(gymnasium.Env):
    """One step, which pays 10 for each level of the first pump and 1 for each of the second."""

    observation_space = spaces.Discrete(1)

    def __init__(self, space, mask):
        self.action_space = space
        self.mask = mask

    def action_masks(self):
        return self.mask

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 0, 10.0 * action[0] + 1.0 * action[1], True, False, {}


class ObservedPumps(gymnasium.Env):
    """The first pump may not run, and the second may not run at its top level."""

    action_space = spaces.MultiDiscrete([2, 3])
    observation_space = spaces.Dict({"mask": spaces.Tuple([spaces.MultiBinary(2), spaces.MultiBinary(3)])})

    def __init__(self):
        self.seen = {"mask": (np.array([1, 0], np.int8), np.array([1, 1, 0], np.int8))}

    def reset(self, *, seed=None, options=None):
        return self.seen, {}

    def step(self, action):
        return self.seen, 10.0 * action[0] + 1.0 * action[1], True, False, {}


# The space, its mask, env.actions, and the actions that are legal.
FORMS = {
    "flat": (spaces.MultiDiscrete([3, 4]), np.array([1, 1, 0, 1, 0, 1, 0]), None, ["0 0", "0 2", "1 0", "1 2"]),
    "tuple": (
        spaces.MultiDiscrete([3, 4]),
        (np.array([1, 1, 0]), np.array([1, 0, 1, 0])),
        None,
        ["0 0", "0 2", "1 0", "1 2"],
    ),
    "lists": (spaces.MultiDiscrete([2, 3]), [[False, True], [True, False, True]], None, ["1 0", "1 2"]),
    "starts": (spaces.MultiDiscrete([2, 3], start=[5, -1]), [0, 1, 1, 0, 0], None, ["6 -1"]),
    "binary": (spaces.MultiBinary(3), np.array([[1, 0], [1, 1], [0, 1]]), None, ["0 0 1", "0 1 1"]),
    "listed": (spaces.MultiDiscrete([3, 4]), [1, 1, 0, 1, 0, 1, 0], [[2, 2], [1, 2], [0, 1], [0, 0]], ["1 2", "0 0"]),
    "a flag for each action": (spaces.MultiDiscrete([2, 3]), [0, 1, 0, 1, 0, 0], None, ["0 1", "1 0"]),
    "that, listed": (spaces.MultiDiscrete([2, 3]), [0, 1, 0, 1, 0, 0], [[1, 0], [0, 0]], ["1 0"]),
}


def stall(compiles=False, kind=Stall, **kwargs):
    return {"python": kind, "kwargs": kwargs, "time_limit": 10, "compile": compiles}


def pumps(space, mask, compiles=False):
    return {"python": Pumps, "kwargs": {"space": space, "mask": mask}, "time_limit": 1, "compile": compiles}


def played(env, policy):
    """The return of one episode, played as a baseline's are."""
    return play_given(load_environment(env), policy, "it", Playing(1, 10, 1, 0), 1).returns.item()
