"""The distributions of `scipy.stats` that NumPy has too. Each takes the stream, and the parameters of its `rvs`."""

from collections.abc import Callable
from typing import Any

from gpu_core.compiler.library.generators import InNumpy
from gpu_core.compiler.library.random import sized

DRAWS: dict[str, Callable[..., Any]] = {}  # by SciPy's name


def _distribution(draw: Callable[..., Any]) -> Any:
    DRAWS[draw.__name__] = draw
    return sized(draw)


def _placed(drawn: Any, loc: Any, scale: Any) -> Any:
    assert scale >= 0, "rvs() was given a negative scale"
    return drawn * float(scale) + float(loc)


def _moved(count: Any, loc: Any) -> Any:
    if isinstance(loc, float):
        raise TypeError("a discrete distribution is compiled for a whole loc. Convert it with int().")
    return count + loc


@_distribution
def norm(stream: InNumpy, loc: Any = 0, scale: Any = 1) -> Any:
    return _placed(stream.standard_normal(), loc, scale)


@_distribution
def uniform(stream: InNumpy, loc: Any = 0, scale: Any = 1) -> Any:
    return _placed(stream.random(), loc, scale)


@_distribution
def expon(stream: InNumpy, loc: Any = 0, scale: Any = 1) -> Any:
    return _placed(stream.exponential(), loc, scale)


@_distribution
def laplace(stream: InNumpy, loc: Any = 0, scale: Any = 1) -> Any:
    return _placed(stream.laplace(), loc, scale)


@_distribution
def logistic(stream: InNumpy, loc: Any = 0, scale: Any = 1) -> Any:
    return _placed(stream.logistic(), loc, scale)


@_distribution
def gumbel_r(stream: InNumpy, loc: Any = 0, scale: Any = 1) -> Any:
    return _placed(stream.gumbel(), loc, scale)


@_distribution
def rayleigh(stream: InNumpy, loc: Any = 0, scale: Any = 1) -> Any:
    return _placed(stream.rayleigh(), loc, scale)


@_distribution
def gamma(stream: InNumpy, a: Any, loc: Any = 0, scale: Any = 1) -> Any:
    return _placed(stream.gamma(a), loc, scale)


@_distribution
def beta(stream: InNumpy, a: Any, b: Any, loc: Any = 0, scale: Any = 1) -> Any:
    return _placed(stream.beta(a, b), loc, scale)


@_distribution
def chi2(stream: InNumpy, df: Any, loc: Any = 0, scale: Any = 1) -> Any:
    return _placed(stream.chisquare(df), loc, scale)


@_distribution
def t(stream: InNumpy, df: Any, loc: Any = 0, scale: Any = 1) -> Any:
    return _placed(stream.standard_t(df), loc, scale)


@_distribution
def lognorm(stream: InNumpy, s: Any, loc: Any = 0, scale: Any = 1) -> Any:
    return _placed(stream.lognormal(0.0, s), loc, scale)


@_distribution
def pareto(stream: InNumpy, b: Any, loc: Any = 0, scale: Any = 1) -> Any:
    return _placed(stream.pareto(b) + 1, loc, scale)


@_distribution
def lomax(stream: InNumpy, c: Any, loc: Any = 0, scale: Any = 1) -> Any:
    return _placed(stream.pareto(c), loc, scale)


@_distribution
def weibull_min(stream: InNumpy, c: Any, loc: Any = 0, scale: Any = 1) -> Any:
    return _placed(stream.weibull(c), loc, scale)


@_distribution
def triang(stream: InNumpy, c: Any, loc: Any = 0, scale: Any = 1) -> Any:
    return _placed(stream.triangular(0.0, c, 1.0), loc, scale)


@_distribution
def bernoulli(stream: InNumpy, p: Any, loc: Any = 0) -> Any:
    return _moved(stream.binomial(1, p), loc)


@_distribution
def binom(stream: InNumpy, n: Any, p: Any, loc: Any = 0) -> Any:
    return _moved(stream.binomial(n, p), loc)


@_distribution
def poisson(stream: InNumpy, mu: Any, loc: Any = 0) -> Any:
    return _moved(stream.poisson(mu), loc)


@_distribution
def geom(stream: InNumpy, p: Any, loc: Any = 0) -> Any:
    return _moved(stream.geometric(p), loc)


@_distribution
def nbinom(stream: InNumpy, n: Any, p: Any, loc: Any = 0) -> Any:
    return _moved(stream.negative_binomial(n, p), loc)


@_distribution
def randint(stream: InNumpy, low: Any, high: Any, loc: Any = 0) -> Any:
    return _moved(stream.integers(low, high), loc)
