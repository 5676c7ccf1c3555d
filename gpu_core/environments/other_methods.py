"""Environments that call `reset` and `step` something else: gym's before 0.10, and MinAtar's.

Such an object is given a subclass of its class, which adds the usual names. It stays the one object that it was, so
its own methods find the new ones too, and it is copied and compiled as any other is.
"""

import inspect
from typing import Any

import numpy as np

from gpu_core.environments.adapter import layers_of

UNDERSCORED = ("reset", "step", "seed")  # which old gym's Env passed on to `_reset`, `_step` and `_seed`
ACTING_METHODS = ("reset", "act", "state", "num_actions")
BASES_MODULES = ("gym.core", "gymnasium.core")  # whose `reset` and `step` are only there to be overridden


class Acting:
    """Adds `step` to a class with MinAtar's methods. Its `act` returns the reward and whether the episode has ended."""

    act: Any
    state: Any
    num_actions: Any

    @property
    def action_space(self) -> int:
        return self.num_actions()

    @property
    def observation_space(self) -> Any:
        """The space of a picture of flags. Any other state declares nothing."""
        from gymnasium import spaces  # which a sweep of tables starts sooner without

        state = self.state()
        is_flags = isinstance(state, np.ndarray) and state.dtype == bool
        return spaces.Box(0, 1, state.shape, np.bool_) if is_flags else None

    def reset(self) -> Any:
        super().reset()  # type: ignore[misc]
        return self.state()

    def step(self, action: int) -> tuple[Any, Any, Any]:
        reward, terminated = self.act(action)
        return self.state(), reward, terminated


def _defines(kind: type, name: str) -> bool:
    method = getattr(kind, name, None)
    return inspect.isfunction(method) and method.__module__ not in BASES_MODULES


def _with_usual_names(kind: type) -> type:
    """Return a subclass that has `reset` and `step`, or the class itself if it needs none or can have none."""
    if _defines(kind, "step"):
        return kind
    members: dict[str, Any] = {"__module__": kind.__module__}
    if _defines(kind, "_step"):
        for name in UNDERSCORED:
            if _defines(kind, f"_{name}") and not _defines(kind, name):
                members[name] = getattr(kind, f"_{name}")
        return type(kind.__name__, (kind,), members)
    if all(_defines(kind, name) for name in ACTING_METHODS):
        return type(kind.__name__, (Acting, kind), members)
    return kind


def has_other_methods(env: object) -> bool:
    """Say whether an environment, or a class of them, calls `reset` and `step` something else."""
    kind = env if isinstance(env, type) else type(env)
    return _with_usual_names(kind) is not kind


def with_usual_methods(env: Any) -> Any:
    """Give the environment within any wrappers a `reset` and a `step`, if it calls them otherwise. Return `env`."""
    innermost = layers_of(env)[-1]
    kind = _with_usual_names(type(innermost))
    if kind is not type(innermost) and "step" not in vars(innermost):
        innermost.__class__ = kind
    return env
