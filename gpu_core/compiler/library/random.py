"""A stream of random numbers, with the methods of NumPy's Generator. It draws in float32."""

import math
from typing import Any

import numpy as np

from gpu_core.compiler.library.math import log_of_positive
from gpu_core.compiler.library.primitives import below

MULTIPLIER = 4294883355  # of David Thomas's MWC64X, a multiply-with-carry generator


def sized(method: Any) -> Any:
    """The method draws one number. The compiler adds `size`, and broadcasts arrays of its parameters."""
    method.takes_size = True
    return method


def next_bits(generator: "Generator") -> Any:
    """What its `bits` will give."""
    return np.uint32(generator.state) ^ np.uint32(generator.state >> 32)


class Generator:
    state: Any  # 64 bits

    def bits(self) -> Any:
        """32 random bits, as a np.uint32."""
        value, carry = np.uint32(self.state), np.uint32(self.state >> 32)
        self.state = np.uint64(value) * MULTIPLIER + np.uint64(carry)
        return value ^ carry

    @sized
    def random(self) -> Any:
        """From 0 up to 1, in steps of 2^-24."""
        return np.float32(self.bits() >> 8) * 2.0**-24

    def _above_zero(self) -> Any:
        """Above 0 and up to 1, and finer near 0, where a logarithm makes the tail."""
        return (np.float32(self.bits()) + 0.5) * 2.0**-32

    @sized
    def uniform(self, low: Any = 0.0, high: Any = 1.0) -> Any:
        return low + (high - low) * self.random()

    @sized
    def integers(self, low: Any, high: Any = None) -> Any:
        if isinstance(low, float) or isinstance(high, float):
            raise TypeError("integers() takes integers. Convert with int().")
        if high is None:
            assert low > 0, "integers() was given an empty range"
            return below(self.bits(), low)
        assert 0 < float(high) - float(low) < 2**31, "integers() was given a range that is empty, or too wide"
        return low + below(self.bits(), high - low)

    @sized
    def standard_normal(self) -> Any:
        """Box and Muller's method."""
        return np.sqrt(-2 * log_of_positive(self._above_zero())) * np.cos(2 * math.pi * self.random())

    @sized
    def normal(self, loc: Any = 0.0, scale: Any = 1.0) -> Any:
        assert scale >= 0, "normal() was given a negative scale"
        return loc + scale * self.standard_normal()

    @sized
    def exponential(self, scale: Any = 1.0) -> Any:
        assert scale >= 0, "exponential() was given a negative scale"
        return scale * (0.0 - log_of_positive(self._above_zero()))

    def _log_of_gamma(self, shape: Any) -> Any:
        """Marsaglia and Tsang's method (2000). A shape under 1 is drawn as one more, and then scaled down."""
        assert 0 < shape <= 1e6, "gamma() and beta() take shapes above 0, and up to a million"
        d = np.where(shape < 1, shape + 1.0, shape + 0.0) - 1 / 3
        while True:
            normal = self.standard_normal()
            # In float64, since d (1 − v + ln v) is a small difference of large terms.
            root = np.float64(normal / np.sqrt(9 * d)) + 1
            v = root * root * root
            if v > 1e-30 and log_of_positive(self._above_zero()) < normal * normal / 2 + d * (
                1 - v + log_of_positive(v)
            ):
                break
        drawn = log_of_positive(d * np.float32(v))
        return drawn + log_of_positive(self._above_zero()) / shape if shape < 1 else drawn

    @sized
    def gamma(self, shape: Any, scale: Any = 1.0) -> Any:
        return scale * np.exp(self._log_of_gamma(shape))

    @sized
    def beta(self, a: Any, b: Any) -> Any:
        first = self._log_of_gamma(a)
        return 1 / (1 + np.exp(self._log_of_gamma(b) - first))

    @sized
    def poisson(self, lam: Any = 1.0) -> Any:
        """By inversion, for a mean of 16 at a time. It takes time in proportion to the mean."""
        assert 0 <= lam <= 10_000, "poisson() takes a mean from 0 to 10,000"
        count, left = 0, lam + 0.0
        while left > 0:
            mean = min(left, 16.0)
            left -= mean
            drawn, chance, rest = 0, np.exp(-mean), self.random()
            while rest >= chance and chance > 1e-9 * (drawn > mean):
                rest -= chance
                drawn += 1
                chance *= mean / drawn
            count += drawn
        return count

    @sized
    def binomial(self, n: Any, p: Any) -> Any:
        """A draw for each trial."""
        assert 0 <= n <= 10_000 and 0 <= p <= 1, "binomial() takes up to 10,000 trials, and a chance from 0 to 1"
        count = 0
        for _ in range(n):
            count += self.random() < p
        return count

    def choice(self, a: Any, size: Any = None, p: Any = None) -> Any:
        if size is not None:
            return np.array([self.choice(a, p=p) for _ in range(size)])
        count = a if isinstance(a, int) else len(a)
        if p is None:
            position = self.integers(count)
        else:
            weights = np.asarray(p)
            assert len(weights) == count and np.all(weights >= 0), "choice() needs a chance of 0 or more for each value"
            assert abs(np.sum(weights) - 1) < 1e-3, "the chances given to choice() do not sum to 1"
            position = self.weighted(weights)
        return position if isinstance(a, int) else a[position]

    def weighted(self, weights: Any) -> Any:
        """A position, in proportion to weights that are 0 or more. One with no weight is never drawn."""
        sums = np.cumsum(weights)
        drawn, position = self.random() * sums[len(sums) - 1], 0
        for at in range(len(sums) - 1):
            position += sums[at] <= drawn
        return position
