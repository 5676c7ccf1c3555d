"""CartPole, MountainCar and Acrobot, with the dynamics of Gymnasium's, in the compiler's subset.

CartPole is from Barto, Sutton and Anderson (1983). The other two are from Sutton and Barto's book.

They are written for speed: `fma` is a multiply and an add in one instruction, and `np.where`, `|` and `&` compile to no
branch. Their digests do not hash this code, so a change to its arithmetic needs a new SIMULATOR_VERSION.
"""

import math

import numpy as np

from gpu_core.compiler.library.math import sine_and_cosine_near_zero
from gpu_core.compiler.library.primitives import fma, larger
from gpu_core.validation import Array


def _clipped(value: float, low: float, high: float) -> float:
    return -larger(-larger(value, low), -high)


def _wrapped(angle: float) -> float:
    """Return the same angle, between −π and π."""
    return angle - 2 * math.pi * np.rint(angle * (0.5 / math.pi))


class ClassicControl:
    """A simulator whose `step` returns the observation, the reward, and whether the episode has terminated."""

    bounds: tuple[tuple[float, float], ...]  # the default of env.bounds

    def __init__(self) -> None:
        self.np_random = np.random.default_rng(0)


class CartPole(ClassicControl):
    bounds = (-2.4, 2.4), (-3, 3), (-0.21, 0.21), (-3.5, 3.5)  # the speeds have none, and these hold nearly all play
    GRAVITY = 9.8
    FORCE = 10.0
    SECONDS = 0.02
    POLE_MASS = 0.1
    TOTAL_MASS = 1.1
    HALF_LENGTH = 0.5
    FARTHEST = 2.4
    STEEPEST = math.radians(12)

    def __init__(self, sutton_barto_reward: bool = False) -> None:
        super().__init__()
        self.sutton_barto_reward = sutton_barto_reward

    def reset(self) -> Array:
        self.state = self.np_random.uniform(-0.05, 0.05, size=4)
        return self.state

    def step(self, action: int) -> tuple[Array, float, bool]:
        position, speed, angle, spin = self.state
        sine, cosine = sine_and_cosine_near_zero(angle)
        pole_share = self.POLE_MASS / self.TOTAL_MASS
        force = np.where(action == 1, self.FORCE / self.TOTAL_MASS, -self.FORCE / self.TOTAL_MASS)
        push = fma(pole_share * self.HALF_LENGTH * spin * spin, sine, force)
        inertia = fma(-self.HALF_LENGTH * pole_share * cosine, cosine, self.HALF_LENGTH * 4 / 3)
        turning = fma(-cosine, push, self.GRAVITY * sine) * (1 / inertia)
        acceleration = fma(-pole_share * self.HALF_LENGTH * cosine, turning, push)

        # Euler's method moves each quantity at its old rate.
        position = fma(self.SECONDS, speed, position)
        speed = fma(self.SECONDS, acceleration, speed)
        angle = fma(self.SECONDS, spin, angle)
        spin = fma(self.SECONDS, turning, spin)
        self.state = np.array([position, speed, angle, spin])

        has_fallen = (abs(position) > self.FARTHEST) | (abs(angle) > self.STEEPEST)
        if self.sutton_barto_reward:
            return self.state, 0.0 - has_fallen, has_fallen  # −1 for a fall, and else 0
        return self.state, 1.0, has_fallen


class MountainCar(ClassicControl):
    LEFT = -1.2
    RIGHT = 0.6
    GOAL = 0.5
    FASTEST = 0.07
    FORCE = 0.001
    GRAVITY = 0.0025
    bounds = (LEFT, RIGHT), (-FASTEST, FASTEST)

    def __init__(self, goal_velocity: float = 0) -> None:
        super().__init__()
        self.goal_velocity = goal_velocity

    def reset(self) -> tuple[float, float]:
        self.state = self.np_random.uniform(-0.6, -0.4), 0.0
        return self.state

    def step(self, action: int) -> tuple[tuple[float, float], float, bool]:
        position, speed = self.state
        direction = action - 1
        speed = fma(-self.GRAVITY, np.cos(3 * position), speed)
        speed = fma(direction, self.FORCE, speed)
        speed = _clipped(speed, -self.FASTEST, self.FASTEST)
        position = _clipped(position + speed, self.LEFT, self.RIGHT)
        # The wall on the left stops the car dead.
        self.state = position, 0.0 if position == self.LEFT and speed < 0 else speed
        has_arrived = (position >= self.GOAL) & (speed >= self.goal_velocity)
        return self.state, -1.0, has_arrived


class Acrobot(ClassicControl):
    """Both links have a mass, a length and a moment of inertia of 1, and their centres half way along."""

    GRAVITY = 9.8
    SECONDS = 0.2
    FASTEST_UPPER = 4 * math.pi
    FASTEST_LOWER = 9 * math.pi
    bounds = (-1, 1), (-1, 1), (-1, 1), (-1, 1), (-FASTEST_UPPER, FASTEST_UPPER), (-FASTEST_LOWER, FASTEST_LOWER)

    def reset(self) -> tuple[float, ...]:
        self.state = self.np_random.uniform(-0.1, 0.1, size=4)
        return self.observe()

    def observe(self) -> tuple[float, ...]:
        upper, lower, upper_spin, lower_spin = self.state
        return np.cos(upper), np.sin(upper), np.cos(lower), np.sin(lower), upper_spin, lower_spin

    def rates(self, state: Array, torque: float) -> Array:
        """Return how fast each number of the state is changing."""
        upper, lower, upper_spin, lower_spin = state
        sine = np.sin(lower)
        cosine = np.cos(lower)
        whole_inertia = 3.5 + cosine
        coupling = 1.25 + 0.5 * cosine
        lower_weight = 0.5 * self.GRAVITY * np.sin(upper + lower)
        weight = 1.5 * self.GRAVITY * np.sin(upper) + lower_weight
        upper_load = weight - sine * lower_spin * (0.5 * lower_spin + upper_spin)
        share = coupling / whole_inertia
        lower_load = torque + share * upper_load - 0.5 * upper_spin * upper_spin * sine - lower_weight
        lower_turning = lower_load / (1.25 - coupling * share)
        upper_turning = -(coupling * lower_turning + upper_load) / whole_inertia
        return np.array([upper_spin, lower_spin, upper_turning, lower_turning])

    def step(self, action: int) -> tuple[tuple[float, ...], float, bool]:
        """Take one step of the fourth-order Runge-Kutta method."""
        torque = action - 1.0
        state = self.state
        first = self.rates(state, torque)
        second = self.rates(state + self.SECONDS / 2 * first, torque)
        third = self.rates(state + self.SECONDS / 2 * second, torque)
        fourth = self.rates(state + self.SECONDS * third, torque)
        upper, lower, upper_spin, lower_spin = state + self.SECONDS / 6 * (first + 2 * second + 2 * third + fourth)

        upper = _wrapped(upper)
        lower = _wrapped(lower)
        upper_spin = _clipped(upper_spin, -self.FASTEST_UPPER, self.FASTEST_UPPER)
        lower_spin = _clipped(lower_spin, -self.FASTEST_LOWER, self.FASTEST_LOWER)
        self.state = np.array([upper, lower, upper_spin, lower_spin])

        is_up = -np.cos(upper) - np.cos(upper + lower) > 1
        return self.observe(), is_up - 1.0, is_up  # the reward is 0 once it is up, and else −1


CLASSES: dict[str, type[ClassicControl]] = {
    "CartPole-v1": CartPole,
    "MountainCar-v0": MountainCar,
    "Acrobot-v1": Acrobot,
}
