"""A policy's episodes, a moment at a time, for a film. Each function plays until it is closed."""

import copy
from collections.abc import Callable, Generator
from functools import partial
from typing import NamedTuple

import numpy as np

from gpu_core.environments.adapter import Adapter, time_limits_lifted
from gpu_core.environments.rendering import Camera, CannotDraw, View
from gpu_core.environments.simulators.failures import reporting_failures
from gpu_core.environments.simulators.policies import GreedyPolicy
from gpu_core.environments.simulators.simulator import Simulator
from gpu_core.environments.simulators.stepping import SEEDS, Stepper
from gpu_core.environments.tables.table import Table
from gpu_core.validation import Array

SEED = 0


class Moment(NamedTuple):
    """An episode's start, or the state after a step."""

    view: Callable[[], View]  # which holds only until the next moment
    step: int
    reward: float
    is_last: bool
    frames_per_second: float | None = None  # if the environment says how fast it is meant to be seen


Moments = Generator[Moment, None, None]


def simulator_moments(simulator: Simulator, policy: GreedyPolicy, horizon: int) -> Moments:
    """Play in a fresh copy of the simulator's class, which draws itself."""
    generator = np.random.default_rng(SEED)
    with simulator.prototype.running(), reporting_failures(simulator.name):
        stepper = Stepper(simulator, SEED)
        stepper.normalisers.freeze(policy.statistics)
        camera = Camera(simulator.name, stepper.env)
        with camera.opened():
            while True:
                observation, mask = stepper.reset(int(generator.integers(SEEDS)))
                moment = Moment(camera.view, 0, 0.0, False, camera.frames_per_second)
                yield moment
                while not moment.is_last:
                    action = policy(observation, mask, generator)
                    observation, mask, reward, terminated, truncated = stepper.step(action)
                    step = moment.step + 1
                    is_last = terminated or truncated or step == horizon
                    moment = moment._replace(step=step, reward=reward, is_last=is_last)
                    yield moment


def origin_moments(table: Table, actions: Array, horizon: int) -> Moments:
    """Play in a copy of the environment that the table was read from, which draws itself."""
    origin = table.origin
    if origin is None:
        raise CannotDraw(f"env {table.name} is a table with no grid, and no class whose render() could draw it.")
    if not origin.has_own_start:
        raise CannotDraw(f"env {table.name} starts at env.start, where its class cannot be put to be drawn.")
    generator = np.random.default_rng(SEED)
    with origin.running(SEED), reporting_failures(table.name):
        env = Adapter(copy.deepcopy(origin.env))
        camera = Camera(table.name, env.env)
        with camera.opened(), time_limits_lifted(env.env):
            while True:
                observation = env.reset(int(generator.integers(SEEDS)))
                moment = Moment(camera.view, 0, 0.0, False, camera.frames_per_second)
                yield moment
                while not moment.is_last:
                    action = origin.actions[actions[origin.state_of(observation)]]
                    observation, reward, terminated, truncated = env.step(action)
                    step = moment.step + 1
                    is_last = terminated or truncated or step == horizon or actions[origin.state_of(observation)] < 0
                    moment = moment._replace(step=step, reward=reward, is_last=is_last)
                    yield moment


def table_moments(table: Table, actions: Array, horizon: int, draw: Callable[[int], View]) -> Moments:
    """Sample episodes from the table. `draw` shows a state, as the agent sees it."""
    generator = np.random.default_rng(SEED)
    seen = np.concatenate([np.arange(table.states), table.hidden]).astype(int)
    while True:
        state = generator.choice(len(table.start), p=table.start / table.start.sum())
        moment = Moment(partial(draw, seen[state]), 0, 0.0, actions[seen[state]] < 0)
        yield moment
        while not moment.is_last:
            cell = state * table.actions + actions[seen[state]]
            outcomes = np.arange(table.offsets[cell], table.offsets[cell + 1])
            chances = table.probability[outcomes]
            outcome = generator.choice(outcomes, p=chances / chances.sum())
            state = int(table.next_state[outcome])
            step = moment.step + 1
            is_last = table.terminated[outcome] or step == horizon or actions[seen[state]] < 0
            moment = Moment(partial(draw, seen[state]), step, float(table.reward[outcome]), bool(is_last))
            yield moment
