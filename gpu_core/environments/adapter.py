"""One way to reset and step a user's environment: Gymnasium's, old gym's, dm_env's or a plain class."""

import inspect
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import numpy as np

from gpu_core.environments.rewards import one_number
from gpu_core.environments.time_steps import endings_of, is_time_step, space_of_action_spec, space_of_spec
from gpu_core.validation import Array

PLAIN_WRAPPERS = ("TimeLimit", "OrderEnforcing", "PassiveEnvChecker")  # those that `gymnasium.make` adds


class Step(NamedTuple):
    """What a step gives, in Gymnasium's terms."""

    observation: Any
    reward: float
    terminated: bool
    truncated: bool


def attribute_of(holder: object, name: str) -> Any:
    """Return an attribute, or None where there is none or reading it raises, as a property or `__getattr__` may."""
    try:
        return getattr(holder, name, None)
    except Exception:  # the user's code may fail in any way at all
        return None


def why_unreadable(holder: object, name: str) -> str | None:
    """Say what a property of this name raises, if it does."""
    try:
        if owns(holder, name):
            getattr(holder, name)
    except Exception as error:  # the user's code may fail in any way at all
        return f"reading {type(holder).__name__}.{name} raised {type(error).__name__}: {error}".rstrip(": .")
    return None


def owns(layer: object, name: str) -> bool:
    """Return whether the attribute is the layer's own. Old gym's wrappers pass `hasattr` on to what they wrap."""
    return inspect.getattr_static(layer, name, None) is not None


def has_class_named(value: object, name: str) -> bool:
    """Return whether its class or a base has this name, so that Gymnasium's and old gym's count alike."""
    return any(kind.__name__ == name for kind in type(value).__mro__)


def can_be_stepped(env: object) -> bool:
    """Return whether it has `reset` and `step`."""
    return callable(attribute_of(env, "reset")) and callable(attribute_of(env, "step"))


def layers_of(env: Any) -> list[Any]:
    """Return the environment's wrappers from the outermost in, and then the environment itself."""
    layers = [env]
    while _is_wrapper(layers[-1]):
        layers.append(layers[-1].env)
    return layers


def _is_wrapper(layer: object) -> bool:
    unwrapped = attribute_of(layer, "unwrapped")
    return unwrapped is not None and unwrapped is not layer and attribute_of(layer, "env") is not None


def without_plain_wrappers(env: object) -> Any:
    """Take off, from the outside in, the wrappers that `gymnasium.make` adds. Training keeps the time limit itself."""
    *wrappers, innermost = layers_of(env)
    for wrapper in wrappers:
        if type(wrapper).__name__ not in PLAIN_WRAPPERS:
            return wrapper
    return innermost


def why_no_table(env: object) -> str | None:
    """Say what reading `P` raises, on the innermost layer where it does."""
    for layer in reversed(layers_of(env)):
        if failure := why_unreadable(layer, "P"):
            return failure
    return None


def _time_limit_wrappers(env: object) -> list[Any]:
    return [wrapper for wrapper in layers_of(env)[:-1] if has_class_named(wrapper, "TimeLimit")]


def time_limit_of(env: object) -> int | None:
    """Return the shortest limit among its TimeLimit wrappers, or None if it has none."""
    return min((wrapper._max_episode_steps for wrapper in _time_limit_wrappers(env)), default=None)


@contextmanager
def time_limits_lifted(env: object) -> Iterator[None]:
    """Within, no TimeLimit wrapper cuts an episode, however deep among the wrappers it lies."""
    limits = [(wrapper, wrapper._max_episode_steps) for wrapper in _time_limit_wrappers(env)]
    for wrapper, _ in limits:
        wrapper._max_episode_steps = sys.maxsize
    try:
        yield
    finally:
        for wrapper, limit in limits:
            wrapper._max_episode_steps = limit


def action_space_of(env: Any) -> Any:
    """Return what declares the actions, or None where nothing does."""
    space = getattr(env, "action_space", None)
    if space is None and callable(attribute_of(env, "action_spec")):
        return space_of_action_spec(env.action_spec())
    return space


def observation_space_of(env: Any) -> Any:
    """Return what declares the observations, or None where nothing does."""
    space = getattr(env, "observation_space", None)
    if space is None and callable(attribute_of(env, "observation_spec")):
        return space_of_spec(env.observation_spec())
    return space


def observation_and_info(env: object, result: Any) -> tuple[Any, Mapping[str, Any]]:
    """Take apart what an environment's `reset` has returned."""
    if is_time_step(type(result)):
        return result.observation, {}
    if isinstance(result, tuple) and len(result) == 2:
        observation, info = result
        if isinstance(info, Mapping):
            return observation, info
        if info is None and not _is_listed_state(env, result):
            return observation, {}
    return result, {}


def _is_listed_state(env: object, value: object) -> bool:
    """Say whether the value is a state of the environment's table. Only those may hold None."""
    table = attribute_of(env, "P")
    with suppress(TypeError):  # it has no hash
        return isinstance(table, Mapping) and value in table
    return False


def _takes_seed(reset: Callable[..., object]) -> bool:
    parameters = inspect.signature(reset).parameters
    return "seed" in parameters or any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())


class Adapter:
    """An environment whose `reset` and `step` give the same things, whichever convention it follows.

    Attributes:
        env: The environment, wrappers and all.
        layers: Its wrappers from the outermost in, and then `innermost`.
        innermost: The environment without its wrappers.
        info, observation: Those of the last reset or step.
        takes_seed: Whether every layer's `reset` takes a seed.
        mask_method: The outermost `action_masks`, if any layer has one.
    """

    def __init__(self, env: Any) -> None:
        self.env = env
        self.layers = layers_of(env)
        self.innermost = self.layers[-1]
        self.info: Mapping[str, Any] = {}
        self.observation: Any = None
        self.takes_seed = all(_takes_seed(layer.reset) for layer in self.layers)
        self.mask_method = next((layer.action_masks for layer in self.layers if owns(layer, "action_masks")), None)

    def reset(self, seed: int | None = None) -> Any:
        """Begin an episode, and return its first observation."""
        if self.takes_seed:
            result = self.env.reset(seed=seed)
        else:
            if seed is not None and callable(attribute_of(self.env, "seed")):
                self.env.seed(seed)
            result = self.env.reset()
        self.observation, self.info = observation_and_info(self.innermost, result)
        return self.observation

    def step(self, action: object) -> Step:
        """Take an action. The environment may return Gymnasium's five values, old gym's four, three, or a TimeStep."""
        result = self.env.step(action)
        if type(result) is not tuple and is_time_step(type(result)):
            result = (result.observation, result.reward, *endings_of(result), {})
        match tuple(result):
            case observation, reward, terminated, truncated, info:
                pass
            case observation, reward, done, info:
                truncated = False
                if done and isinstance(info, Mapping):
                    truncated = info.get("TimeLimit.truncated", False)
                terminated = done and not truncated
            case observation, reward, terminated:
                truncated = False
                info = {}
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

    def mask(self) -> Array | None:
        """Return which of a table's actions are legal now, or None where the environment does not say."""
        given = self.given_mask()
        return None if given is None else np.array(given, bool)
