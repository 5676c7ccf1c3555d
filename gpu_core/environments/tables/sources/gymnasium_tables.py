"""The table of an environment that has a transition table, `P`."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from numbers import Number
from types import ModuleType
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium.envs.toy_text import BlackjackEnv, CliffWalkingEnv, FrozenLakeEnv, TaxiEnv
from gymnasium.wrappers import OrderEnforcing, PassiveEnvChecker, TimeLimit

from gpu_core.environments.adapter import (
    Adapter,
    attribute_of,
    has_class_named,
    layers_of,
    owns,
    time_limit_of,
    why_no_table,
)
from gpu_core.environments.fresh_imports import user_modules
from gpu_core.environments.simulators.copies.ownership import own_classes
from gpu_core.environments.tables.building import Details, build_table, start_at_first, with_start
from gpu_core.environments.tables.checking.origin import Origin
from gpu_core.environments.tables.checking.verifying import Verifier
from gpu_core.environments.tables.sources.blackjack import blackjack, state_of
from gpu_core.environments.tables.sources.gymnasium_starts import start_of
from gpu_core.environments.tables.sources.listed_tables import is_listing, read_listing
from gpu_core.environments.tables.table import TIME_LIMIT, Table
from gpu_core.errors import Disagreement, InputError
from gpu_core.validation import FLOAT32, Array

PLAIN_WRAPPERS = (OrderEnforcing, PassiveEnvChecker, TimeLimit)
CLIFF = (
    "FFFFFFFFFFFF",
    "FFFFFFFFFFFF",
    "FFFFFFFFFFFF",
    "SHHHHHHHHHHG",
)

StartOf = Callable[[Table], Array]  # gives the start that `env.start` asks for, once the table's states are known


class _Read(NamedTuple):
    """A table as it was read, and how the environment's observations and actions are numbered in it."""

    table: Table
    state_of: Callable[[Any], int]
    actions: Sequence[Hashable]


def has_table(env: object) -> bool:
    """Return whether it has a transition table. A simulator may well have a `P` that is none, such as a price."""
    layers = layers_of(env)
    if isinstance(layers[-1], BlackjackEnv):
        return True
    found = attribute_of(layers[_depth_of_table(layers)], "P")
    if isinstance(found, Mapping | list | tuple) and _defines(env, "step"):
        return is_listing(found) or not found
    if found is None or isinstance(found, Number | str):
        return False
    if isinstance(found, np.ndarray):
        return found.dtype == object or found.ndim == 4
    return True


def table_from_listing(transitions: object) -> Table:
    """Build a table from `P` alone. As in a CSV file, the start is the first state that is not terminal."""
    with _refusing("env P is not a table of (probability, next state, reward, terminated)"):
        listing = read_listing("P", transitions)
        start = start_at_first(listing.outcomes, len(listing.states))
        return build_table("P", listing.outcomes, start, len(listing.actions), absorbing_ends=True, **listing.details())


def table_from_environment(env: object, start: StartOf | None, mask: bool | None) -> Table:
    """Return the environment's table, once a sample of real steps agrees with it.

    Args:
        env: The environment, wrappers and all.
        start: What replaces its own start, if anything does.
        mask: Whether to heed its action masks. With None, they are heeded if it has any.
    """
    innermost = layers_of(env)[-1]
    name = attribute_of(attribute_of(env, "spec"), "id") or type(innermost).__name__
    if attribute_of(innermost, "fickle_passenger") and getattr(innermost, "fickle_probability", 1):
        raise Disagreement(f"env {name}: with fickle_passenger, step() changes the destination in a way that P omits.")
    if not has_table(env) and (failure := why_no_table(env)):
        raise InputError(f"env {name} has no step(), and {failure}.")
    with _refusing(f"env {name} cannot be checked against its table"):
        return _checked_table(env, name, start, mask)


def _checked_table(env: object, name: str, start: StartOf | None, mask: bool | None) -> Table:
    """Read the table, and then play the environment beside it, if it can be played."""
    read = _read(env, name, is_start_replaced=start is not None)
    table = read.table
    if start:  # before the masks are read, since it says which states can be reached
        table = with_start(table, start(table))
    innermost = layers_of(env)[-1]
    wrappers_limit = time_limit_of(env)
    if not _can_be_played(env):
        if mask or (mask is None and owns(innermost, "action_masks")):
            raise InputError(
                f"env {name} needs reset() and step() for its action masks to be read. Or give env.mask: false."
            )
        return _with_time_limit(table, wrappers_limit)

    origin = Origin(
        env=env,
        state_of=read.state_of,
        actions=read.actions,
        listed=table.legal,
        # Taxi's mask only marks the moves that do nothing, which its published results allow.
        heeds_masks=not isinstance(innermost, TaxiEnv) if mask is None else mask,
        has_own_start=start is None,
        time_limit=wrappers_limit,
        modules=_modules_of(env),
    )
    verifier = Verifier(table, origin)
    table, own_limit = verifier.verify(briefly=_is_stock(env))
    if mask and not verifier.has_masks():
        raise InputError(f"env.mask is true, but {name} has no info['action_mask'] and no action_masks().")
    limit = own_limit or wrappers_limit
    table = replace(table, origin=replace(origin, time_limit=limit))
    return _with_time_limit(table, limit)


def _with_time_limit(table: Table, limit: int | None) -> Table:
    if limit is None:
        return table
    return replace(table, time_limit=TIME_LIMIT.check("max_episode_steps", limit))


@contextmanager
def _refusing(problem: str) -> Iterator[None]:
    """Within, any error is reported as bad input, after the words of the problem."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # an environment may fail in any way at all
        raise InputError(f"{problem}: {type(error).__name__}: {error}") from error


def _read(env: object, name: str, is_start_replaced: bool) -> _Read:
    """Read the outermost `P`, with the rewards that the wrappers around it give."""
    layers = layers_of(env)
    depth = _depth_of_table(layers)
    holder = layers[depth]
    wrappers = layers[:depth]
    innermost = layers[-1]
    if isinstance(innermost, BlackjackEnv) and not owns(holder, "P"):
        table = blackjack(innermost.natural, innermost.sab)
        return _Read(replace(table, reward=_wrapped_rewards(wrappers, table.reward)), state_of, [0, 1])

    can_be_played = _can_be_played(env)
    spaces = (attribute_of(holder, "observation_space"), attribute_of(holder, "action_space"))
    listing = read_listing(name, holder.P, *spaces)
    outcomes = listing.outcomes._replace(reward=_wrapped_rewards(wrappers, listing.outcomes.reward))
    resetter = None
    if can_be_played or (_defines(env, "reset") and not is_start_replaced):
        resetter = Adapter(env)
    start = start_of(name, listing, holder, resetter, is_start_replaced)
    details = _toy_text_details(holder) | listing.details()
    table = build_table(name, outcomes, start, len(listing.actions), absorbing_ends=not can_be_played, **details)
    return _Read(table, listing.state_of, list(listing.actions))


def _toy_text_details(holder: Any) -> Details:
    """Return the action names and the map of one of Gymnasium's own classes."""
    kind = type(holder)  # exactly: a subclass may have another shape, or other moves
    if kind is FrozenLakeEnv:
        grid = tuple(b"".join(row).decode() for row in holder.desc)
        return Details(action_names=("left", "down", "right", "up"), grid=grid)
    if kind is CliffWalkingEnv:
        return Details(action_names=("up", "right", "down", "left"), grid=CLIFF)
    if kind is TaxiEnv:
        return Details(action_names=("south", "north", "east", "west", "pickup", "dropoff"))
    return Details()


def _wrapped_rewards(wrappers: list[Any], rewards: Array) -> Array:
    """Pass the rewards through each RewardWrapper. The verifier refuses one that reads more than the reward."""
    for wrapper in reversed(wrappers):
        if has_class_named(wrapper, "RewardWrapper"):
            distinct, codes = np.unique(rewards, return_inverse=True)
            changed = [float(wrapper.reward(reward)) for reward in distinct.tolist()]
            rewards = FLOAT32.column(f"a reward from {type(wrapper).__name__}", changed)[codes]
    return rewards


def _depth_of_table(layers: list[Any]) -> int:
    """Return which layer has the outermost `P`, or the innermost layer if none has one.

    A wrapper that only passes it on has no table of its own, and nor has a layer whose `P` cannot be read.
    """
    owners = [depth for depth, layer in enumerate(layers) if owns(layer, "P") and attribute_of(layer, "P") is not None]
    if not owners:
        return len(layers) - 1
    outermost, *inner = owners
    transitions = layers[outermost].P
    return max((depth for depth in inner if layers[depth].P is transitions), default=outermost)


def _modules_of(env: object) -> dict[str, ModuleType]:
    """Return the user's modules that the environment's classes need."""
    classes = own_classes(env)
    return user_modules(classes) if classes else {}


def _is_stock(env: object) -> bool:
    """Return whether it is one of Gymnasium's own environments, unaltered. Those agree with their tables."""
    layers = layers_of(env)
    *wrappers, innermost = layers
    if not type(innermost).__module__.startswith("gymnasium."):
        return False
    if any(type(wrapper) not in PLAIN_WRAPPERS for wrapper in wrappers):
        return False
    return not any("step" in vars(layer) or "reset" in vars(layer) for layer in layers)


def _can_be_played(env: object) -> bool:
    return _defines(env, "reset") and _defines(env, "step")


def _defines(env: object, method: str) -> bool:
    """Return whether the environment has the method, and has not just inherited Gymnasium's empty one."""
    innermost = layers_of(env)[-1]
    is_empty = getattr(type(innermost), method, None) is getattr(gymnasium.Env, method)
    return callable(attribute_of(innermost, method)) and not is_empty
