"""Ray Tune's search spaces, as a sweep file would write them."""

from typing import Any

from gpu_core import InputError


def from_tune(key: str, given: Any) -> Any:
    """Anything that is not one of Tune's is returned as it is. Ray need not be imported to tell."""
    if not type(given).__module__.startswith("ray.tune"):
        return given
    from ray.tune.search import sample

    if isinstance(given, sample.Categorical):
        return list(given.categories)
    sampler, step = given.get_sampler(), None
    if isinstance(sampler, sample.Quantized):
        sampler, step = sampler.get_sampler(), sampler.q
    is_integer, is_logarithmic = isinstance(given, sample.Integer), isinstance(sampler, sample.LogUniform)
    if not isinstance(given, sample.Float | sample.Integer) or not (
        is_logarithmic or isinstance(sampler, sample.Uniform)
    ):
        raise InputError(
            f"{key} is a Tune space of kind {type(given).__name__}, {sampler}, but must be one of tune.uniform, "
            "tune.loguniform, tune.randint, tune.lograndint, their forms with q, tune.choice, tune.grid_search."
        )
    scale = "log" if is_logarithmic else "linear"
    # Tune leaves out the upper bound of whole numbers, unless they have a q above 1.
    bounds = {"min": given.lower, "max": given.upper - (is_integer and step in (None, 1))}
    if step is not None:
        return bounds | {"scale": scale, "q": step}
    return bounds | ({"distribution": "int_uniform"} if is_integer and not is_logarithmic else {"scale": scale})
