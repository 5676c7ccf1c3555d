"""Ray Tune's search spaces, as a sweep file would write them."""

from collections.abc import Callable
from typing import Any

from gpu_core import InputError


def _is_tunes(given: Any) -> bool:
    """Say whether it is one of Tune's objects, without importing Ray."""
    return type(given).__module__.startswith("ray.tune")


def sampling_function(given: Any) -> Callable[[dict[str, Any]], Any] | None:
    """Return the function by which a `sample_from` gives its value from a setting's other values, or else None."""
    if not _is_tunes(given):
        return None
    from ray.tune.search import sample

    return (lambda config: given.sample(config=config)) if isinstance(given, sample.Function) else None


def from_tune(key: str, given: Any) -> Any:
    """Return one of Tune's spaces as a sweep file would write it, and anything else as it is."""
    if not _is_tunes(given):
        return given
    from ray.tune.search import sample

    if isinstance(given, sample.Categorical):
        return list(given.categories)
    sampler = given.get_sampler() if isinstance(given, sample.Domain) else None
    step = None
    if isinstance(sampler, sample.Quantized):
        step = sampler.q
        sampler = sampler.get_sampler()
    if isinstance(sampler, sample.Normal):
        kind = {"distribution": "normal"} if step is None else {"distribution": "q_normal", "q": step}
        return kind | {"mu": sampler.mean, "sigma": sampler.sd}
    is_integer = isinstance(given, sample.Integer)
    is_logarithmic = isinstance(sampler, sample.LogUniform)
    if not isinstance(given, sample.Float | sample.Integer) or not (
        is_logarithmic or isinstance(sampler, sample.Uniform)
    ):
        raise InputError(
            f"{key} is a Tune space of kind {type(given).__name__}, {sampler}, but must be one of tune.uniform, "
            "tune.loguniform, tune.randint, tune.lograndint, tune.randn, their forms with q, tune.choice, "
            "tune.grid_search, tune.sample_from."
        )
    scale = "log" if is_logarithmic else "linear"
    bounds = {"min": given.lower, "max": given.upper}
    if is_integer and step in (None, 1):  # Tune leaves out the upper bound of these
        bounds["max"] -= 1
    if step is not None:
        return bounds | {"scale": scale, "q": step}
    return bounds | ({"distribution": "int_uniform"} if is_integer and not is_logarithmic else {"scale": scale})
