"""CartPole, MountainCar and Acrobot, with the dynamics of Gymnasium's, in the compiler's subset.

CartPole is from Barto, Sutton and Anderson (1983). The other two are from Sutton and Barto's book.
"""

import math
from typing import Any

import numpy as np

from gpu_core.compiler.library.math import sine_and_cosine_near_zero
from gpu_core.compiler.library.primitives import fma, larger


def _clipped(value: float, low: float, high: float) -> float:
    return -larger(-larger(value, low), -high)


class ClassicControl:
    bounds: tuple[tuple[float, float], ...]
    state: Any

    def __init__(self) -> None:
        self.np_random = np.random.default_rng(0)


class CartPole(ClassicControl):
    bounds = (-2.4, 2.4), (-3, 3), (-0.21, 0.21), (-3.5, 3.5)  # the speeds have none, and these hold nearly all play
    GRAVITY, FORCE, SECONDS = 9.8, 10.0, 0.02
    POLE_MASS, TOTAL_MASS, HALF_LENGTH = 0.1, 1.1, 0.5

    def __init__(self, sutton_barto_reward: bool = False) -> None:
        super().__init__()
        self.sutton_barto_reward = sutton_barto_reward

    def reset(self) -> Any:
        self.state = self.np_random.uniform(-0.05, 0.05, size=4)
        return self.state

    def step(self, action: int) -> tuple[Any, float, bool]:
        position, speed, angle, spin = self.state
        sine, cosine = sine_and_cosine_near_zero(angle)
        pole_share = self.POLE_MASS / self.TOTAL_MASS
        force = np.where(action == 1, self.FORCE / self.TOTAL_MASS, -self.FORCE / self.TOTAL_MASS)
        push = fma(pole_share * self.HALF_LENGTH * spin * spin, sine, force)
        inertia = fma(-self.HALF_LENGTH * pole_share * cosine, cosine, self.HALF_LENGTH * 4 / 3)
        turning = fma(-cosine, push, self.GRAVITY * sine) * (1 / inertia)
        acceleration = fma(-pole_share * self.HALF_LENGTH * cosine, turning, push)
        position, speed = fma(self.SECONDS, speed, position), fma(self.SECONDS, acceleration, speed)
        angle, spin = fma(self.SECONDS, spin, angle), fma(self.SECONDS, turning, spin)
        self.state = np.array([position, speed, angle, spin])
        has_fallen = (abs(position) > 2.4) | (abs(angle) > math.radians(12))
        return self.state, 0.0 - has_fallen if self.sutton_barto_reward else 1.0, has_fallen


class MountainCar(ClassicControl):
    bounds = (-1.2, 0.6), (-0.07, 0.07)
    FORCE, GRAVITY = 0.001, 0.0025

    def __init__(self, goal_velocity: float = 0) -> None:
        super().__init__()
        self.goal_velocity = goal_velocity

    def reset(self) -> Any:
        self.state = self.np_random.uniform(-0.6, -0.4), 0.0
        return self.state

    def step(self, action: int) -> tuple[Any, float, bool]:
        position, speed = self.state
        speed = _clipped(fma(action - 1, self.FORCE, fma(-self.GRAVITY, np.cos(3 * position), speed)), -0.07, 0.07)
        position = _clipped(position + speed, -1.2, 0.6)
        self.state = position, 0.0 if position == -1.2 and speed < 0 else speed
        return self.state, -1.0, (position >= 0.5) & (speed >= self.goal_velocity)


class Acrobot(ClassicControl):
    """Both links have a mass, a length and a moment of inertia of 1, and their centres half way along."""

    bounds = (-1, 1), (-1, 1), (-1, 1), (-1, 1), (-4 * math.pi, 4 * math.pi), (-9 * math.pi, 9 * math.pi)
    GRAVITY, SECONDS = 9.8, 0.2

    def reset(self) -> Any:
        self.state = self.np_random.uniform(-0.1, 0.1, size=4)
        return self.observe()

    def observe(self) -> Any:
        upper, lower, upper_spin, lower_spin = self.state
        return np.cos(upper), np.sin(upper), np.cos(lower), np.sin(lower), upper_spin, lower_spin

    def rates(self, state: Any, torque: float) -> Any:
        upper, lower, upper_spin, lower_spin = state
        sine, cosine = np.sin(lower), np.cos(lower)
        whole_inertia, coupling = 3.5 + cosine, 1.25 + 0.5 * cosine
        lower_weight = 0.5 * self.GRAVITY * np.sin(upper + lower)
        upper_load = (
            1.5 * self.GRAVITY * np.sin(upper) + lower_weight - sine * lower_spin * (0.5 * lower_spin + upper_spin)
        )
        share = coupling / whole_inertia
        lower_turning = (torque + share * upper_load - 0.5 * upper_spin * upper_spin * sine - lower_weight) / (
            1.25 - coupling * share
        )
        return np.array(
            [upper_spin, lower_spin, -(coupling * lower_turning + upper_load) / whole_inertia, lower_turning]
        )

    def step(self, action: int) -> tuple[Any, float, bool]:
        """One step of the fourth-order Runge-Kutta method."""
        torque, state, seconds = action - 1.0, self.state, self.SECONDS
        first = self.rates(state, torque)
        second = self.rates(state + seconds / 2 * first, torque)
        third = self.rates(state + seconds / 2 * second, torque)
        fourth = self.rates(state + seconds * third, torque)
        upper, lower, upper_spin, lower_spin = state + seconds / 6 * (first + 2 * second + 2 * third + fourth)
        upper, lower = (angle - 2 * math.pi * np.rint(angle * (0.5 / math.pi)) for angle in (upper, lower))
        spins = _clipped(upper_spin, -4 * math.pi, 4 * math.pi), _clipped(lower_spin, -9 * math.pi, 9 * math.pi)
        self.state = np.array([upper, lower, *spins])
        is_up = -np.cos(upper) - np.cos(upper + lower) > 1
        return self.observe(), is_up - 1.0, is_up


CLASSES: dict[str, type[ClassicControl]] = {
    "CartPole-v1": CartPole,
    "MountainCar-v0": MountainCar,
    "Acrobot-v1": Acrobot,
}
