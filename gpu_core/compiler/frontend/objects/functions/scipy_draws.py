"""Recognising draws from the distributions of `scipy.stats`. This never imports SciPy itself."""

import inspect
import sys
from dataclasses import dataclass
from typing import Any

from gpu_core.compiler.frontend.builder import Builder
from gpu_core.compiler.frontend.calls import Arguments, Keywords
from gpu_core.compiler.frontend.objects.functions.drawing import DrawTranslator
from gpu_core.compiler.frontend.objects.functions.draws import Stream
from gpu_core.compiler.frontend.values import RunTimeValue, Unsupported, Value
from gpu_core.compiler.library import scipy_stats
from gpu_core.compiler.library.generators import InNumpy


@dataclass(frozen=True, eq=False)
class Frozen(RunTimeValue):
    """A distribution that the code has given its parameters, as in norm(mean, 2)."""

    distribution: Any
    arguments: Arguments
    keywords: Keywords

    description = "a distribution that is made while training"


@dataclass(frozen=True, eq=False)
class Sampler(RunTimeValue):
    """The `rvs` of a distribution. Unless that is frozen, the call gives the parameters."""

    parameters: Frozen
    is_frozen: bool
    generator: object  # from which it draws unless it is given another

    description = "the rvs of a distribution"
    is_function = True


def is_distribution(value: Value) -> bool:
    stats = sys.modules.get("scipy.stats")
    return stats is not None and isinstance(value, stats.rv_continuous | stats.rv_discrete)


def _is_frozen(value: Value) -> bool:
    kind = type(value)
    return str(kind.__module__).startswith("scipy.stats") and is_distribution(getattr(value, "dist", None))


def sampler_of(builder: Builder, owner: Any) -> Sampler | None:
    """Return what owner.rvs is, if the owner is a distribution."""
    if isinstance(owner, Frozen):
        builder.note_read("distribution", owner.distribution, owner.distribution.name)
        return Sampler(owner, True, owner.distribution.random_state)
    if _is_frozen(owner):
        builder.note_read("distribution", owner, owner.dist.name, owner.args, owner.kwds)
        return Sampler(Frozen(owner.dist, owner.args, owner.kwds), True, owner.random_state)
    if is_distribution(owner):
        builder.note_read("distribution", owner, owner.name)
        return Sampler(Frozen(owner, (), {}), False, owner.random_state)
    return None


def _frozen_rvs(size: Value = None, random_state: Value = None) -> None:
    """Stand for the signature of a frozen distribution's `rvs`."""


def draw(drawing: DrawTranslator, sampler: Sampler, arguments: Arguments, keywords: Keywords) -> Value:
    """Translate a call of `rvs`."""
    name = sampler.parameters.distribution.name
    standard = getattr(sys.modules["scipy.stats"], name, None)
    if name not in scipy_stats.DRAWS or type(standard) is not type(sampler.parameters.distribution):
        known = ", ".join(sorted(scipy_stats.DRAWS))
        raise Unsupported(f"a draw from {name} cannot be compiled. Make it from those that can: {known}.")
    if sampler.is_frozen:
        try:
            keywords = (
                sampler.parameters.keywords | inspect.signature(_frozen_rvs).bind(*arguments, **keywords).arguments
            )
        except TypeError as error:
            raise Unsupported(f"rvs() cannot be called so: {error}.") from None
        arguments = sampler.parameters.arguments
    options = {key: value for key, value in keywords.items() if key != "random_state"}

    def from_generator(generator: Value, *values: Value) -> Value:
        if generator is None:
            generator = sampler.generator
        stream = generator if isinstance(generator, Stream) else drawing.draws.streams.get(id(generator))
        if stream is None or stream.family is None or not issubclass(stream.family, InNumpy):
            raise Unsupported("these draws would repeat, or cannot be seeded. Give rvs() random_state=self.np_random.")
        by_keyword = dict(zip(options, values[len(arguments) :], strict=True))
        return drawing.from_scipy(stream, standard, values[: len(arguments)], by_keyword)

    given = (keywords.get("random_state"), *arguments, *options.values())
    return drawing.translator.each_option(from_generator, *given, takes_none=True)
