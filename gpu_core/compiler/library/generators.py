"""The three generators that the user's code draws from, each with its own names and its own ends of a range.

All of them draw from one stream.
"""

import math
from typing import Any

import numpy as np

from gpu_core.compiler.library.primitives import at_run_time, is_known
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
)


class InFullPrecision(Generator):
    """What the three have in common."""

    names: tuple[str, ...]  # of the methods that the user may call, beside those that choose among values

    @sized
    def lognormal(self, mean: Any = 0.0, sigma: Any = 1.0) -> Any:
        return np.exp(self.normal(mean, sigma))

    def position(self, count: Any, size: Any = None, p: Any = None) -> Any:
        """Draw a position among `count`. Every kind of choice comes down to this."""
        return Generator.choice(self, count, size, p)


class NumpyGenerator(InFullPrecision):
    """This stands for a np.random.Generator."""

    names = (*IN_NUMPY, "integers")

    @sized
    def uniform(self, low: Any = 0.0, high: Any = 1.0) -> Any:
        assert 0 <= float(high) - float(low) < math.inf, "uniform() takes finite ends, with the lower one first"
        return super().uniform(low, high)


class NumpyRandomState(InFullPrecision):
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
