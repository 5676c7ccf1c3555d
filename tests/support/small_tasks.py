"""Two environments whose best policies are plain, and brief training in any environment."""

import gymnasium
import numpy as np
from gymnasium import spaces

import gpu_core
from gpu_core import load_environment
from gpu_core.backends.devices import open_device
from gpu_core.environments.protocols import resolve_protocol
from gpu_core.inputs import Tasks, check_parameters
from gpu_core.training import train_settings

CPU = open_device("cpu")
# Action 1 pays 1 and action 0 nothing, for ten steps.
BANDIT = gpu_core.table_from_function(
    lambda state, action: [(1.0, 0, float(action), False)], start=0, actions=2, time_limit=10
)


class Line(gymnasium.Env):
    """It walks from 0.5 to 9.5. Action 1 pays 1 in the lower half, and -1 in the upper."""

    observation_space = spaces.Box(0.0, 10.0, (1,))
    action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = 0
        return np.array([0.5], np.float32), {}

    def step(self, action):
        reward = float(action) if self.place < 5 else -float(action)
        self.place += 1
        return np.array([min(self.place + 0.5, 10.0)], np.float32), reward, self.place == 10, False, {}


def task_for(env, parameters, steps=300, **protocol):
    env = load_environment(env)
    protocol = resolve_protocol(env, steps=steps, curve_points=2, eval_points=2, **protocol)
    [task] = Tasks.of(env, protocol, check_parameters(parameters, env), "search", range(1)).each
    return task


def trained(env, parameters, steps=300, device=CPU, seeds=2, **protocol):
    """Without the check against Python, which `gpu_core.train` adds."""
    task = task_for(env, parameters, steps, **protocol)
    return train_settings(task.env, task.protocol, task.columns, "search", range(seeds), device, q_tables=True)
