"""Problems with no time limit, whose episodes outlast 1,000 steps."""

import gymnasium as gym

from gpu_core import game_from_function, table_from_function


class Tightrope(gym.Env):
    """Action 1 earns 1 and action 0 falls, so random play is short. It truncates itself after `length` steps."""

    def __init__(self, length=2000):
        self.observation_space = gym.spaces.Discrete(1)
        self.action_space = gym.spaces.Discrete(2)
        self.length = length

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.age = 0
        return 0, {}

    def step(self, action):
        self.age += 1
        return 0, float(action), action == 0, self.age >= self.length, {}


class SomeLongRopes(Tightrope):
    """Every fifth episode of a copy is 2,000 steps long, and the others 10."""

    def __init__(self):
        super().__init__()
        self.episodes = 0

    def reset(self, *, seed=None, options=None):
        self.episodes += 1
        self.length = 2000 if self.episodes % 5 == 0 else 10
        return super().reset(seed=seed)


class Slope(Tightrope):
    """Each step costs 1. Action 1 climbs, and action 0 slips back to the foot, so random play never gets to the top."""

    def step(self, action):
        self.age = self.age + 1 if action == 1 else 0
        return 0, -1.0, self.age >= self.length, False, {}


def keep_going(observation):
    return 1


def fall(observation):
    return 0


def corridor(states, step_reward=0, prize=1):
    """Action 1 goes on, and action 0 stays. The prize comes with the last of `states` steps."""

    def transitions(state, action):
        is_last = state + action == states
        return [(1, state + action, step_reward + prize * is_last, is_last)]

    return table_from_function(transitions, start=0, actions=2)


def one_state(**outcomes):
    """Each action's outcomes, as (probability, reward, terminated)."""

    def transitions(state, action):
        return [(chance, 0, reward, ends) for chance, reward, ends in outcomes[action]]

    return table_from_function(transitions, start=0, actions=list(outcomes))


def feud():
    """Both gain most by settling at once. If either refuses, it goes on for 1,500 steps, each of which pays both 1."""

    def transitions(state, actions):
        if state == 0 and actions == (1, 1):
            return [(1, 0, (5000, 5000), True)]
        return [(1, state + 1, (1, 1), state + 1 == 1500)]

    return game_from_function(transitions, start=0, actions=2)
