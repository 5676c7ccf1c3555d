"""Compiling as few kernels as possible for the environments of one sweep."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeVar

from gpu_core.environments.kinds import Environment
from gpu_core.environments.simulators.simulator import Simulator

Loaded = TypeVar("Loaded", bound=Environment)


def _replacements(environments: Sequence[Environment]) -> dict[Any, Any]:
    """Tables and games need none, since their numbers are in arrays already."""
    simulators = [env for env in environments if isinstance(env, Simulator)]
    if len(simulators) < 2:
        return {}
    from gpu_core.environments.simulators.sharing import sharing_kernels  # which needs the compiler

    return sharing_kernels(simulators)


def with_shared_kernels(environments: Sequence[Loaded]) -> list[Loaded]:
    """Return the environments, made to share kernels where they can. That changes no result."""
    # Those that only train are kept apart from those that score, since the two are never in one kernel.
    trained_in = [place for env in environments if env.trained_in for place in env.trained_in.used]
    for_training = _replacements(trained_in)
    for_scoring = _replacements(environments)
    sharing = []
    for env in environments:
        env = for_scoring.get(env, env)
        if env.trained_in and for_training:
            env = replace(env, trained_in=env.trained_in.with_each(lambda place: for_training.get(place, place)))
        sharing.append(env)
    return sharing
