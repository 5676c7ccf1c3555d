"""Ray Tune's search spaces, as a sweep file would write them."""

from typing import Any

from gpu_core.errors import InputError


def from_tune(key: str, given: Any) -> Any:
    """Anything that is not one of Tune's is returned as it is. Ray need not be imported to tell."""
    if not type(given).__module__.startswith("ray.tune"):
        return given
    if hasattr(given, "categories"):
        return list(given.categories)
    kind, sampler = type(given).__name__, type(given.get_sampler()).__name__.lstrip("_")
    if kind not in ("Float", "Integer") or sampler not in ("Uniform", "LogUniform"):
        raise InputError(
            f"{key} is a Tune space of kind {kind}, {sampler}, but must be one of tune.uniform, tune.loguniform, "
            "tune.randint, tune.lograndint, tune.choice, tune.grid_search."
        )
    if kind == "Integer":  # whose upper bound is left out
        spacing = {"distribution": "int_uniform"} if sampler == "Uniform" else {"scale": "log"}
        return {"min": given.lower, "max": given.upper - 1, **spacing}
    return {"min": given.lower, "max": given.upper, "scale": "linear" if sampler == "Uniform" else "log"}
