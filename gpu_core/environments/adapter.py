"""One way to reset and step a user's environment: Gymnasium's, old gym's or a plain class."""

import inspect
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from gpu_core.environments.rewards import one_number


class Step(NamedTuple):
    observation: Any
    reward: float
    terminated: bool
    truncated: bool


def attribute_of(holder: Any, name: str) -> Any:
    """None where it has no such attribute, or where reading it raises, as a property or `__getattr__` may."""
    try:
        return getattr(holder, name, None)
    except Exception:  # the user's code may fail in any way at all
        return None


def why_unreadable(holder: Any, name: str) -> str | None:
    """What a property of this name raises, if it does."""
    try:
        if owns(holder, name):
            getattr(holder, name)
    except Exception as error:  # the user's code may fail in any way at all
        return f"reading {type(holder).__name__}.{name} raised {type(error).__name__}: {error}".rstrip(": .")
    return None


def why_no_table(env: Any) -> str | None:
    """What reading `P` raises, on the innermost layer where it does."""
    return next(filter(None, (why_unreadable(layer, "P") for layer in reversed(layers_of(env)))), None)


def layers_of(env: Any) -> list[Any]:
    """The environment's wrappers from the outermost in, and then the environment itself."""
    layers = [env]
    while _is_wrapper(layers[-1]):
        layers.append(layers[-1].env)
    return layers


def _is_wrapper(layer: Any) -> bool:
    core = attribute_of(layer, "unwrapped")
    return core is not None and core is not layer and attribute_of(layer, "env") is not None


def _is_time_limit(layer: Any) -> bool:
    return any(kind.__name__ == "TimeLimit" for kind in type(layer).__mro__)


def time_limit_of(env: Any) -> int | None:
    return min((each._max_episode_steps for each in layers_of(env)[:-1] if _is_time_limit(each)), default=None)


@contextmanager
def time_limits_lifted(env: Any) -> Iterator[None]:
    """Within, no TimeLimit wrapper cuts an episode, however deep among the wrappers it lies."""
    limits = [(layer, layer._max_episode_steps) for layer in layers_of(env)[:-1] if _is_time_limit(layer)]
    for layer, _ in limits:
        layer._max_episode_steps = sys.maxsize
    try:
        yield
    finally:
        for layer, limit in limits:
            layer._max_episode_steps = limit


def without_plain_wrappers(env: Any) -> Any:
    """Those that `gymnasium.make` adds, from the outside in. Training keeps the time limit itself."""
    plain = ("TimeLimit", "OrderEnforcing", "PassiveEnvChecker")
    return next(each for each in layers_of(env) if type(each).__name__ not in plain or not hasattr(each, "env"))


def owns(layer: Any, name: str) -> bool:
    """Unlike hasattr, which old gym's wrappers pass on to what they wrap."""
    return inspect.getattr_static(layer, name, None) is not None


def can_be_stepped(env: Any) -> bool:
    return callable(attribute_of(env, "reset")) and callable(attribute_of(env, "step"))


def _takes_seed(reset: Any) -> bool:
    arguments = inspect.signature(reset).parameters
    return "seed" in arguments or any(each.kind is each.VAR_KEYWORD for each in arguments.values())


class Adapter:
    def __init__(self, env: Any) -> None:
        self.env, self.layers = env, layers_of(env)
        self.core = self.layers[-1]
        self.info: Mapping[str, Any] = {}  # of the last reset or step
        self.observation: Any = None  # likewise
        self.takes_seed = all(_takes_seed(layer.reset) for layer in self.layers)
        self.mask_method = next((layer.action_masks for layer in self.layers if owns(layer, "action_masks")), None)

    def reset(self, seed: int | None = None) -> Any:
        """The first observation."""
        if seed is not None and not self.takes_seed and callable(attribute_of(self.env, "seed")):
            self.env.seed(seed)
        result = self.env.reset(seed=seed) if self.takes_seed else self.env.reset()
        has_info = isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], Mapping)
        self.observation, self.info = result if has_info else (result, {})
        return self.observation

    def step(self, action: Any) -> Step:
        match tuple(self.env.step(action)):
            case observation, reward, terminated, truncated, info:
                pass
            case observation, reward, done, info:
                truncated = done and isinstance(info, Mapping) and info.get("TimeLimit.truncated", False)
                terminated = done and not truncated
            case observation, reward, terminated:
                truncated, info = False, {}
            case other:
                raise ValueError(f"step() returned {len(other)} values, and must return five, four or three")
        self.info = info if isinstance(info, Mapping) else {}
        self.observation = observation
        return Step(observation, one_number(reward), bool(terminated), bool(truncated))

    def given_mask(self) -> Any:
        """Return the mask of `info` or of `action_masks()` as it is given, or None where there is neither."""
        if self.info.get("action_mask") is not None:
            return self.info["action_mask"]
        return self.mask_method() if callable(self.mask_method) else None

    def mask(self) -> Any:
        """Which of a table's actions are legal now; None where the environment does not say."""
        given = self.given_mask()
        return None if given is None else np.array(given, bool)
