"""The table of an environment that has a transition table, `P`."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from numbers import Number
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.toy_text import BlackjackEnv, CliffWalkingEnv, FrozenLakeEnv, TaxiEnv
from gymnasium.wrappers import OrderEnforcing, PassiveEnvChecker, TimeLimit

from gpu_core.environments.adapter import (
    Adapter,
    attribute_of,
    layers_of,
    owns,
    time_limit_of,
    why_no_table,
    why_unreadable,
)
from gpu_core.environments.fresh_imports import user_modules
from gpu_core.environments.simulators.copies.ownership import own_classes
from gpu_core.environments.tables.blackjack import blackjack, state_of
from gpu_core.environments.tables.building import build_table, start_at_first, with_start
from gpu_core.environments.tables.listed_tables import Listing, is_listing, read_listing
from gpu_core.environments.tables.origin import Origin
from gpu_core.environments.tables.table import TIME_LIMIT, Table
from gpu_core.environments.tables.verifying import Verifier
from gpu_core.errors import Disagreement, InputError
from gpu_core.validation import FLOAT32, Array, show

PLAIN = (OrderEnforcing, PassiveEnvChecker, TimeLimit)
START_NAMES = ("initial_state_distrib", "isd")
CLIFF: tuple[str, ...] = ("F" * 12,) * 3 + ("S" + "H" * 10 + "G",)
ACTION_NAMES: dict[type, tuple[str, ...]] = {
    FrozenLakeEnv: ("left", "down", "right", "up"),
    CliffWalkingEnv: ("up", "right", "down", "left"),
    TaxiEnv: ("south", "north", "east", "west", "pickup", "dropoff"),
}


@contextmanager
def _refusing(problem: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # an environment may fail in any way at all
        raise InputError(f"{problem}: {type(error).__name__}: {error}") from error


def has_table(env: Any) -> bool:
    """A simulator may well have an attribute called P that is no table, such as a price."""
    layers = layers_of(env)
    if isinstance(layers[-1], BlackjackEnv):
        return True
    found = attribute_of(layers[_depth_of_table(layers)], "P")
    if isinstance(found, Mapping | list | tuple) and _defines(env, "step"):
        return is_listing(found) or not found
    return (
        found is not None
        and not isinstance(found, Number | str)
        and (not isinstance(found, np.ndarray) or found.dtype == object or found.ndim == 4)
    )


def table_from_listing(transitions: Any) -> Table:
    """From `P` alone. As in a CSV file, the start is the first state that is not terminal."""
    with _refusing("env P is not a table of (probability, next state, reward, terminated)"):
        listing = read_listing("P", transitions)
        start = start_at_first(listing.outcomes, len(listing.states))
        return build_table("P", listing.outcomes, start, len(listing.actions), absorbing_ends=True, **listing.names())


def table_from_environment(env: Any, start: Callable[[Table], Array] | None, mask: bool | None) -> Table:
    """The environment's table, once a sample of real steps agrees with it. `start` replaces its own."""
    core = layers_of(env)[-1]
    name = attribute_of(attribute_of(env, "spec"), "id") or type(core).__name__
    if attribute_of(core, "fickle_passenger") and getattr(core, "fickle_probability", 1):
        raise Disagreement(f"env {name}: with fickle_passenger, step() changes the destination in a way that P omits.")
    if not has_table(env) and (failure := why_no_table(env)):
        raise InputError(f"env {name} has no step(), and {failure}.")
    with _refusing(f"env {name} cannot be checked against its table"):
        return _checked_table(env, name, start, mask)


def _checked_table(env: Any, name: str, start: Callable[[Table], Array] | None, mask: bool | None) -> Table:
    layers = layers_of(env)
    core = layers[-1]
    has_start, can_reset = start is not None, _defines(env, "reset")
    adapter = Adapter(env) if can_reset and _defines(env, "step") else None
    depth = _depth_of_table(layers)
    holder, outer = layers[depth], layers[:depth]
    number_of: Callable[[Any], int]
    if isinstance(core, BlackjackEnv) and not owns(holder, "P"):
        table, number_of, actions = blackjack(core.natural, core.sab), state_of, [0, 1]
        table = replace(table, reward=_wrapped_rewards(outer, table.reward))
    else:
        listing = _listing_of(holder, name)
        outcomes = listing.outcomes._replace(reward=_wrapped_rewards(outer, listing.outcomes.reward))
        resetter = adapter or (Adapter(env) if can_reset and not has_start else None)
        first = _start_of(listing, holder, resetter, name, has_start)
        table = _table_of(listing._replace(outcomes=outcomes), holder, first, name, absorbing_ends=adapter is None)
        number_of, actions = listing.state_of, [*listing.actions]
    if start:  # before the masks are read, since it says which states can be reached
        table = with_start(table, start(table))

    limit = time_limit_of(env)
    if adapter:
        # Taxi's mask only marks the moves that do nothing, which its published results allow.
        heeds_masks = not isinstance(core, TaxiEnv) if mask is None else mask
        classes = own_classes(env)
        modules = user_modules(classes) if classes else {}
        origin = Origin(env, number_of, actions, table.legal, heeds_masks, not has_start, limit, modules)
        verifier = Verifier(table, origin)
        table, own_limit = verifier.verify(briefly=_is_stock(layers))
        if mask and not verifier.has_masks():
            raise InputError(f"env.mask is true, but {name} has no info['action_mask'] and no action_masks().")
        limit = own_limit or limit
        table = replace(table, origin=replace(origin, time_limit=limit))
    elif mask or (mask is None and owns(core, "action_masks")):
        raise InputError(
            f"env {name} needs reset() and step() for its action masks to be read. Or give env.mask: false."
        )
    return replace(table, time_limit=None if limit is None else TIME_LIMIT.check("max_episode_steps", limit))


def _is_stock(layers: list[Any]) -> bool:
    """Whether it is one of Gymnasium's own environments, unaltered. Those are known to agree with their tables."""
    *wrappers, core = layers
    if not type(core).__module__.startswith("gymnasium.") or any(type(wrapper) not in PLAIN for wrapper in wrappers):
        return False
    return not any("step" in vars(layer) or "reset" in vars(layer) for layer in layers)


def _defines(env: Any, method: str) -> bool:
    """And has not just inherited Gymnasium's empty one."""
    core = layers_of(env)[-1]
    is_empty = getattr(type(core), method, None) is getattr(gymnasium.Env, method)
    return callable(attribute_of(core, method)) and not is_empty


def _depth_of_table(layers: list[Any]) -> int:
    """Which layer's is the outermost `P`. A wrapper that only passes it on has no table of its own.

    Nor has a layer whose `P` cannot be read.
    """
    owners = [at for at, layer in enumerate(layers) if owns(layer, "P") and attribute_of(layer, "P") is not None]
    if not owners:
        return len(layers) - 1
    outermost, *inner = owners
    table = layers[outermost].P
    return max((at for at in inner if layers[at].P is table), default=outermost)


def _listing_of(holder: Any, name: str) -> Listing:
    spaces = attribute_of(holder, "observation_space"), attribute_of(holder, "action_space")
    return read_listing(name, holder.P, spaces)


def _table_of(listing: Listing, holder: Any, start: Array, name: str, absorbing_ends: bool) -> Table:
    kind = type(holder)  # exactly: a subclass may have another shape, or other moves
    details = {"action_names": ACTION_NAMES.get(kind), "grid": CLIFF if kind is CliffWalkingEnv else None}
    if kind is FrozenLakeEnv:
        details["grid"] = tuple(b"".join(row).decode() for row in holder.desc)
    options: dict[str, Any] = details | listing.names() | {"absorbing_ends": absorbing_ends}
    return build_table(name, listing.outcomes, start, len(listing.actions), **options)


def _start_of(listing: Listing, holder: Any, adapter: Adapter | None, name: str, has_start: bool) -> Array:
    states = len(listing.states)
    declared = [attribute_of(holder, attribute) for attribute in START_NAMES]
    given = next((start for start in declared if start is not None), None)
    failure = next(filter(None, (why_unreadable(holder, attribute) for attribute in START_NAMES)), None)
    if given is not None and not isinstance(given, Mapping):
        if len(given) != states:
            raise InputError(f"env {name} has {states:,} states, but initial_state_distrib has {len(given):,} values.")
        return np.asarray(given, float)
    if given is None and adapter is None:
        if failure and not has_start:
            raise InputError(f"env {name} has no reset(), and {failure}. Give env.start.")
        return start_at_first(listing.outcomes, states)
    draws = [(adapter.reset(seed), 1) for seed in range(500)] if given is None and adapter else []
    start = np.zeros(states)
    for observation, weight in draws or dict(given or {}).items():
        if not 0 <= (state := listing.state_of(observation)) < states:
            raise InputError(f"env {name} starts with the observation {show(observation)}, which is no state of P.")
        start[state] += weight
    if draws and start.max() < len(draws) and not has_start:
        cause = failure or "has no initial_state_distrib"
        raise InputError(
            f"env {name} starts in several states, and {cause}. Give env.start, or give env.compile: false to train "
            "on its reset() and step()."
        )
    return start / (len(draws) or 1)


def _wrapped_rewards(wrappers: list[Any], rewards: Array) -> Array:
    """A RewardWrapper's function is applied to the table. The verifier refuses one that reads more than the reward."""
    for wrapper in reversed(wrappers):
        if any(kind.__name__ == "RewardWrapper" for kind in type(wrapper).__mro__):
            distinct, which = np.unique(rewards, return_inverse=True)
            changed = [float(wrapper.reward(reward)) for reward in distinct.tolist()]
            rewards = FLOAT32.column(f"a reward from {type(wrapper).__name__}", changed)[which]
    return rewards
