"""The three generators that the user's code draws from, each with its own names and its own ends of a range.

All of them draw from one stream.
"""

import math
from typing import Any

import numpy as np

from gpu_core.compiler.library.faults import Problem
from gpu_core.compiler.library.primitives import at_run_time, is_known, most_items, within
from gpu_core.compiler.library.random import Generator, sized

IN_NUMPY = (
    "random",
    "uniform",
    "normal",
    "standard_normal",
    "exponential",
    "poisson",
    "binomial",
    "gamma",
    "beta",
    "lognormal",
    "chisquare",
    "dirichlet",
    "geometric",
    "gumbel",
    "laplace",
    "logistic",
    "multinomial",
    "negative_binomial",
    "pareto",
    "rayleigh",
    "standard_exponential",
    "standard_gamma",
    "standard_t",
    "triangular",
    "weibull",
)
TOO_FEW = Problem("more values were drawn without replacement than there are", ValueError)


class InFullPrecision(Generator):
    """What the three have in common."""

    names: tuple[str, ...]  # of the methods that the user may call, beside those that choose among values

    @sized
    def lognormal(self, mean: Any = 0.0, sigma: Any = 1.0) -> Any:
        return np.exp(self.normal(mean, sigma))

    def position(self, count: Any, size: Any = None, p: Any = None) -> Any:
        """Draw a position among `count`. Every kind of choice comes down to this."""
        return Generator.choice(self, count, size, p)

    # Without replacement. Each gives an array with room for the most positions that may be wanted.

    def shuffled(self, count: Any, size: Any, room: int) -> np.ndarray:
        """Draw the first `size` of a random order of `count` positions, by Fisher and Yates's method."""
        assert 0 <= size <= count, TOO_FEW
        positions = np.zeros(room, int)
        for at in range(at_run_time(count, int)):
            positions[within(at, room)] = at
        for at in range(at_run_time(size, int)):
            other = within(at + self.integers(count - at), room)
            moved = positions[within(at, room)]
            positions[within(at, room)] = positions[other]
            positions[other] = moved
        return positions

    def distinct(self, count: Any, size: Any, room: int) -> np.ndarray:
        """Draw as `shuffled` does, among too many positions to list. Each draw is a rank among those that are left."""
        assert 0 <= size <= count, TOO_FEW
        positions = np.zeros(room, int)
        for found in range(at_run_time(size, int)):
            rank = self.integers(count - found)
            # Passing over those that are taken may reach more of them, so it is done until it moves no further.
            drawn = -1
            further = rank
            while further != drawn:
                drawn = further
                further = rank
                for at in range(found):
                    further += positions[within(at, room)] <= drawn
            positions[within(found, room)] = drawn
        return positions

    def distinct_weighted(self, count: Any, size: Any, room: int, p: Any) -> np.ndarray:
        """Draw positions in turn, each in proportion to the chances of those that are left."""
        weights = np.asarray(p) * 1.0
        self.check_chances(weights, count)
        assert 0 <= size <= np.count_nonzero(weights), TOO_FEW
        positions = np.zeros(room, int)
        for at in range(at_run_time(size, int)):
            drawn = self.finely_weighted(weights)
            positions[within(at, room)] = drawn
            weights[within(drawn, most_items(weights))] = 0.0
        return positions


class InNumpy(InFullPrecision):
    """The distributions that are made from others, in both of NumPy's generators and in SciPy."""

    @sized
    def standard_exponential(self) -> Any:
        return self.exponential()

    @sized
    def standard_gamma(self, shape: Any) -> Any:
        return self.gamma(shape)

    @sized
    def chisquare(self, df: Any) -> Any:
        assert df > 0, "chisquare() takes degrees of freedom above 0"
        return self.gamma(df / 2, 2.0)

    @sized
    def standard_t(self, df: Any) -> Any:
        return self.standard_normal() / np.sqrt(self.chisquare(df) / df)

    @sized
    def geometric(self, p: Any) -> Any:
        assert 0 < p <= 1, "geometric() takes a chance above 0, and up to 1"
        trials = np.ceil(self.exponential() / -np.log1p(-at_run_time(p, np.float64)))
        assert trials < 2**31, "a draw passed 2,147,483,647, which is the largest integer"
        return max(1, int(trials))

    @sized
    def negative_binomial(self, n: Any, p: Any) -> Any:
        assert n > 0 and 0 < p <= 1, "negative_binomial() takes a count above 0, and a chance above 0 and up to 1"
        return self.poisson(self.gamma(n, (1 - p) / p))

    @sized
    def gumbel(self, loc: Any = 0.0, scale: Any = 1.0) -> Any:
        assert scale >= 0, "gumbel() was given a negative scale"
        return loc - scale * np.log(self.exponential())

    @sized
    def laplace(self, loc: Any = 0.0, scale: Any = 1.0) -> Any:
        size = self.exponential(scale)
        return loc + np.where(self.integers(2) == 0, size, -size)

    @sized
    def logistic(self, loc: Any = 0.0, scale: Any = 1.0) -> Any:
        assert scale >= 0, "logistic() was given a negative scale"
        share = self.random_double()
        return float(loc + scale * np.log(share / (1 - share)))

    @sized
    def pareto(self, a: Any) -> Any:
        assert a > 0, "pareto() takes a shape above 0"
        exponent = self.exponential() / a
        # e^x − 1, in a form that does not round a small draw to 0.
        return np.tanh(exponent / 2) * (np.exp(exponent) + 1)

    @sized
    def rayleigh(self, scale: Any = 1.0) -> Any:
        assert scale >= 0, "rayleigh() was given a negative scale"
        return scale * np.sqrt(2 * self.exponential())

    @sized
    def weibull(self, a: Any) -> Any:
        assert a > 0, "weibull() is compiled for a shape above 0"
        return np.exp(np.log(self.exponential()) / a)

    @sized
    def triangular(self, left: Any, mode: Any, right: Any) -> Any:
        assert left <= mode <= right and left < right, "triangular() takes its left end, its mode and its right end"
        width = float(right) - float(left)
        share = self.random()
        if share * width <= mode - left:
            return left + np.sqrt(share * width * (mode - left))
        return right - np.sqrt((1 - share) * width * (right - mode))

    def dirichlet(self, alpha: Any) -> np.ndarray:
        """Draw each share as a part of what the earlier ones have left, which cannot underflow as gamma draws may."""
        shapes = np.asarray(alpha) * 1.0
        shares = np.zeros(len(shapes))
        left = 1.0
        for at in range(at_run_time(len(shapes) - 1, int)):
            later = 0.0
            for other in range(at + 1, len(shapes)):
                later += shapes[other]
            shares[at] = left * self.beta(shapes[at], later)
            left -= shares[at]
        shares[-1] = left
        return shares

    def multinomial(self, n: Any, pvals: Any) -> np.ndarray:
        """Draw each count from the trials that the earlier ones have left. As in NumPy, the last takes the rest."""
        chances = np.asarray(pvals)
        assert n >= 0 and np.all(chances >= 0), "multinomial() takes 0 or more trials, and chances of 0 or more"
        counts = np.zeros(len(chances), int)
        trials = int(n)
        left = at_run_time(1, np.float64)
        for at in range(at_run_time(len(chances) - 1, int)):
            counts[at] = self.binomial(trials, chances[at] / left if chances[at] < left else 1.0)
            trials -= counts[at]
            left -= chances[at]
        assert left > -1e-6, "the chances given to multinomial() sum to more than 1"
        counts[-1] = trials
        return counts


class NumpyGenerator(InNumpy):
    """This stands for a np.random.Generator."""

    names = (*IN_NUMPY, "integers")

    @sized
    def uniform(self, low: Any = 0.0, high: Any = 1.0) -> Any:
        assert 0 <= float(high) - float(low) < math.inf, "uniform() takes finite ends, with the lower one first"
        return super().uniform(low, high)


class NumpyRandomState(InNumpy):
    """This stands for the functions of np.random. `randint` leaves out its upper end."""

    names = (*IN_NUMPY, "randint", "rand", "randn", "random_sample")

    @sized
    def randint(self, low: Any, high: Any = None) -> Any:
        return self.integers(low, high)

    @sized
    def random_sample(self) -> Any:
        return self.random()

    def rand(self, *shape: int) -> Any:
        return self.random(size=shape) if shape else self.random()

    def randn(self, *shape: int) -> Any:
        return self.standard_normal(size=shape) if shape else self.standard_normal()


class PythonRandom(InFullPrecision):
    """This stands for the module `random`. `randint` takes in its upper end."""

    names = (
        "random",
        "uniform",
        "randint",
        "randrange",
        "gauss",
        "normalvariate",
        "expovariate",
        "lognormvariate",
        "gammavariate",
        "betavariate",
    )

    def uniform(self, a: Any, b: Any) -> Any:
        return super().uniform(a, b)

    def randint(self, a: Any, b: Any) -> Any:
        return self.integers(a, b, endpoint=True)

    def randrange(self, start: Any, stop: Any = None, step: Any = 1) -> Any:
        if stop is None:
            return self.integers(start)
        if is_known(step) and step == 1:
            return self.integers(start, stop)
        # In float64, since the ends may be further apart than the largest integer.
        count = np.ceil((at_run_time(stop, np.float64) - start) / step)
        assert 0 < count < 2**31, "randrange() was given a range that is empty or too long, or a step of 0"
        last = start + step * (count - 1)
        assert min(start, last) >= -(2.0**31) and max(start, last) < 2.0**31, (
            "randrange() takes ends that fit in 32 bits"
        )
        return start + step * self.integers(int(count))

    def gauss(self, mu: Any = 0.0, sigma: Any = 1.0) -> Any:
        return float(mu) + float(sigma) * self.standard_normal()

    normalvariate = gauss

    def expovariate(self, lambd: Any = 1.0) -> Any:
        assert lambd != 0, "expovariate() was given a rate of 0"
        return self.exponential() / lambd

    def lognormvariate(self, mu: Any, sigma: Any) -> Any:
        return np.exp(self.gauss(mu, sigma))

    def gammavariate(self, alpha: Any, beta: Any) -> Any:
        assert alpha > 0 and beta > 0, "gammavariate() takes a shape and a scale above 0"
        return self.gamma(alpha, beta)

    def betavariate(self, alpha: Any, beta: Any) -> Any:
        return self.beta(alpha, beta)

    def positions(self, count: Any, weights: Any, k: int) -> np.ndarray:
        """Draw the positions for `choices`, whose weights need not sum to 1."""
        if weights is None:
            return np.array([self.integers(count) for _ in range(k)])
        weights = np.asarray(weights) * 1.0
        assert len(weights) == count and np.all(weights >= 0) and np.sum(weights) > 0, (
            "choices() needs a weight of 0 or more for each value, and one above 0"
        )
        return np.array([self.finely_weighted(weights) for _ in range(k)])
