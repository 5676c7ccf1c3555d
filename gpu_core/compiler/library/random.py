"""A stream of random numbers, with the methods of NumPy's Generator. Its draws are in the module's float.

No draw gives an end point that NumPy's practically never does, since users take logarithms of draws and divide by them.
"""

import math
from typing import Any

import numpy as np

from gpu_core.compiler.library import distributions
from gpu_core.compiler.library.math import log_of_positive, sine_and_cosine_in_range
from gpu_core.compiler.library.precision import DOUBLE, SINGLE, as_float
from gpu_core.compiler.library.primitives import at_run_time, below, fma, is_checked, is_known

MULTIPLIER = 4294883355  # of David Thomas's MWC64X, a multiply-with-carry generator
END_CELLS = 2**12  # of the 2^32 that one draw picks among: this many at each end are divided again
FEW_VALUES = 2**10  # among so few, 32 bits favour none by as much as one part in four million


def sized(method: Any) -> Any:
    """Mark a method that draws one number. The compiler adds `size`, and broadcasts arrays of its parameters."""
    method.takes_size = True
    return method


def next_bits(generator: "Generator") -> Any:
    """Return what the generator's `bits` will give next, without drawing it."""
    return np.uint32(generator.state) ^ np.uint32(generator.state >> 32)


def _middle_of_cell(bits: Any) -> Any:
    """Return the middle of one of 2^32 equal cells from 0 to 1, as a float64."""
    return fma(np.float64(bits), 2.0**-32, 2.0**-33)


def _rounded_inside(value: Any, upper_end: float = math.inf) -> Any:
    """Round a float64 of 0 or more to the module's float, which is 0 or `upper_end` only if the float64 is."""
    rounded, precision = as_float(float(value))
    if precision is DOUBLE:
        return rounded
    rounded = np.where((value > 0) & (rounded < precision.smallest), precision.smallest, rounded)
    return np.where((value < upper_end) & (rounded == upper_end), upper_end * precision.below_one, rounded)


class Generator:
    """The methods that draw from one stream. Compiled code keeps its state."""

    state: Any  # 64 bits

    def bits(self) -> Any:
        """Draw 32 random bits, as a np.uint32."""
        value = np.uint32(self.state)
        carry = np.uint32(self.state >> 32)
        self.state = np.uint64(value) * MULTIPLIER + np.uint64(carry)
        return value ^ carry

    def _single_from(self, bits: Any) -> Any:
        return min((np.float32(bits) + 0.5) * 2.0**-32, SINGLE.below_one)

    def _double_from(self, bits: Any) -> Any:
        """Return the middle of one of 2^32 cells, or near 0 and 1, where tiny chances are decided, any point of it."""
        if bits + END_CELLS >= 2 * END_CELLS:  # the sum wraps round
            return _middle_of_cell(bits)
        return min((np.float64(bits) + _middle_of_cell(self.bits())) * 2.0**-32, DOUBLE.below_one)

    def _float_from(self, bits: Any) -> Any:
        return self._single_from(bits) if as_float(0)[1] is SINGLE else self._double_from(bits)

    @sized
    def random(self) -> Any:
        """Draw a float that is above 0 and below 1."""
        return self._float_from(self.bits())

    @sized
    def random_single(self) -> Any:
        """Draw as `random` does, but a float32 at any precision."""
        return self._single_from(self.bits())

    def random_double(self) -> Any:
        """Draw as `random` does, but a float64 at any precision."""
        return self._double_from(self.bits())

    def one_less_random(self) -> Any:
        """Draw 1 − random(), with no loss of precision near 0."""
        return self._float_from(self.bits() ^ (2**32 - 1))

    @sized
    def uniform(self, low: Any = 0.0, high: Any = 1.0) -> Any:
        precision = as_float(0)[1]
        low = precision.real(low)
        high = precision.real(high)
        if precision is DOUBLE and is_known((low, high)) and 0 < min(abs(low), abs(high)) < abs(high - low) * 2**16:
            # This is the usual case, and is worth making quick. No cell's middle can round to such an end, and neither
            # end is 0, near which a draw must be finer.
            return low + (high - low) * _middle_of_cell(self.bits())
        drawn = low + (high - low) * self.random()
        # Adding just over half of its spacing to a float gives its neighbour.
        inward = np.sign(high - low) * (precision.spacing / 2 * (1 + precision.spacing))
        drawn = np.where(drawn == low, fma(abs(low), inward, low), drawn)
        return np.where(drawn == high, fma(abs(high), -inward, high), drawn)

    def _fair_bits(self, count: Any) -> Any:
        """Draw bits from which `below` picks each of `count` values equally often, by Lemire's method (2019)."""
        bits = self.bits()
        if (count > FEW_VALUES) & (bits * count < count):
            surplus = (0 - count) % count  # 2^32 modulo the count
            while bits * count < surplus:
                bits = self.bits()
        return bits

    @sized
    def integers(self, low: Any, high: Any = None, *, endpoint: bool = False) -> Any:
        if isinstance(low, float) or isinstance(high, float):
            raise TypeError("integers() takes integers. Convert with int().")
        if high is None:
            high = low
            low = 0
        last = high if endpoint else high - 1
        assert low <= high if endpoint else low < high, "integers() was given an empty range"
        first_bits = np.uint32(at_run_time(low, int))
        last_offset = np.uint32(at_run_time(last, int)) - first_bits
        if is_known((low, last)) and last - low < FEW_VALUES:
            return low + below(self.bits(), max(0, last - low + 1))
        bits = self._fair_bits(last_offset + 1)
        if is_known((low, endpoint)) and low >= 0 and not endpoint:
            # In this form the compiler knows the result's bounds, which spare it checks.
            return low + below(bits, high - low)
        return int(first_bits + np.uint32(np.uint64(bits) * (np.uint64(last_offset) + 1) >> 32))

    @sized
    def standard_normal(self) -> Any:
        """Draw by Box and Muller's method, in float32 for its speed."""
        radius = np.sqrt(-2 * log_of_positive(self.random_single()))
        return float(radius * sine_and_cosine_in_range(2 * math.pi * self.random_single())[1])

    @sized
    def normal(self, loc: Any = 0.0, scale: Any = 1.0) -> Any:
        assert scale >= 0, "normal() was given a negative scale"
        return float(loc) + float(scale) * self.standard_normal()

    @sized
    def exponential(self, scale: Any = 1.0) -> Any:
        assert scale >= 0, "exponential() was given a negative scale"
        return float(scale) * -log_of_positive(self.random())

    @sized
    def gamma(self, shape: Any, scale: Any = 1.0) -> Any:
        assert shape >= 0 and scale >= 0, "gamma() takes a shape and a scale of 0 or more"
        return _rounded_inside(scale * distributions.gamma(self, at_run_time(shape, np.float64)))

    @sized
    def beta(self, a: Any, b: Any) -> Any:
        assert a > 0 and b > 0, "beta() takes shapes above 0"
        return _rounded_inside(distributions.beta(self, at_run_time(a, np.float64), at_run_time(b, np.float64)), 1.0)

    @sized
    def poisson(self, lam: Any = 1.0) -> Any:
        assert 0 <= lam < 2.0**32, "poisson() takes a mean of 0 or more, whose draws fit in 32 bits"
        return distributions.poisson(self, lam if is_known(lam) else np.float64(lam))

    @sized
    def binomial(self, n: Any, p: Any) -> Any:
        assert 0 <= n < 2.0**63 and 0 <= p <= 1, "binomial() takes 0 or more trials, and a chance from 0 to 1"
        return distributions.binomial(self, np.floor(at_run_time(n, np.float64)), at_run_time(p, np.float64))

    def choice(self, a: Any, size: Any = None, p: Any = None) -> Any:
        if size is not None:
            return np.array([self.choice(a, p=p) for _ in range(size)])
        count = a if isinstance(a, int) else len(a)
        if p is None:
            position = self.integers(count)
        else:
            weights = np.asarray(p)
            self.check_chances(weights, count)
            position = self.finely_weighted(weights) if is_checked() else self.weighted(weights)
        return position if isinstance(a, int) else a[position]

    def check_chances(self, weights: np.ndarray, count: Any) -> None:
        assert len(weights) == count and np.all(weights >= 0), "choice() needs a chance of 0 or more for each value"
        total, precision = as_float(np.sum(weights))
        assert abs(total - 1) <= math.sqrt(precision.spacing), "the chances given to choice() do not sum to 1"

    def weighted(self, weights: np.ndarray) -> int:
        """Draw a position, in proportion to weights that are 0 or more. One with no weight is never drawn.

        This is the draw of our own code, whose stored results depend on its bits. It tells chances apart to 2^-24.
        """
        sums = np.cumsum(weights)
        drawn = np.float32(self.bits() >> 8) * 2.0**-24 * sums[len(sums) - 1]
        position = 0
        for at in range(len(sums) - 1):
            position += sums[at] <= drawn
        return position

    def finely_weighted(self, weights: np.ndarray) -> int:
        """Draw as `weighted` does, but in float64 and from 53 random bits, so that a tiny weight gets its share."""
        total = at_run_time(0, np.float64)
        for weight in weights:
            total += weight
        drawn = (np.float64(self.bits()) + np.float64(self.bits() >> 11) * 2.0**-21) * 2.0**-32 * total
        running = at_run_time(0, np.float64)
        position = 0
        for at in range(len(weights) - 1):
            running += weights[at]
            position += running <= drawn
        return position
