"""Gymnasium environments that have a transition table, `P`."""

import inspect
import warnings
from collections.abc import Iterator
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import load_env_creator, parse_env_id

from gpu_core.environments.building import Outcomes, build_table, check_size
from gpu_core.environments.lakes import check_lake_options
from gpu_core.environments.table import TIME_LIMIT, Table
from gpu_core.errors import InputError, show, unknown

KNOWN_IDS = ("FrozenLake-v1", "FrozenLake8x8-v1", "CliffWalking-v1", "CliffWalkingSlippery-v1", "Taxi-v4")
CLIFF: tuple[str, ...] = ("F" * 12,) * 3 + ("S" + "H" * 10 + "G",)
ACTION_NAMES = {
    "FrozenLakeEnv": ("left", "down", "right", "up"),
    "CliffWalkingEnv": ("up", "right", "down", "left"),
    "TaxiEnv": ("south", "north", "east", "west", "pickup", "dropoff"),
}


def table_from_id(env_id: str, kwargs: dict[str, Any]) -> Table:
    if env_id not in gymnasium.registry:
        newest = {parse_env_id(each)[1].lower(): each for each in sorted(gymnasium.registry)}
        aliases = {env_id.lower().replace("-", "_"): newest.get(env_id.lower().split("-v")[0], "")}
        raise InputError(f"env: {unknown('id', env_id, KNOWN_IDS, aliases)}")
    try:
        entry = gymnasium.spec(env_id).entry_point
        creator = load_env_creator(entry) if isinstance(entry, str) else entry
        options = dict(kwargs)
        limit = options.pop("max_episode_steps", None)
        check_arguments(creator, options)
        if getattr(creator, "__name__", "") == "FrozenLakeEnv":
            options = check_lake_options(options)
        with warnings.catch_warnings(action="ignore"):
            limit = None if limit is None else TIME_LIMIT.check("env.kwargs.max_episode_steps", limit)
            env = gymnasium.make(env_id, max_episode_steps=limit, disable_env_checker=True, **options)
    except InputError:
        raise
    except Exception as error:  # an environment may fail in any way at all
        raise InputError(f"env {env_id} with kwargs {show(kwargs)} could not be made: {error}") from error
    return table_from_gymnasium(env)


def check_arguments(function: Any, kwargs: dict[str, Any]) -> None:
    parameters = inspect.signature(function).parameters
    takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
    for name, value in kwargs.items():
        if name not in parameters and not takes_any:
            raise InputError(f"env.kwargs: {unknown('argument', name, parameters, {'slippery': 'is_slippery'})}")
        # The text "false" would count as true.
        if name in parameters and isinstance(parameters[name].default, bool) and value not in (True, False):
            raise InputError(f"env.kwargs.{name} is {show(value)}, but must be true or false.")


def table_from_gymnasium(env: Any) -> Table:
    core = env.unwrapped
    kind = type(core).__name__
    name = env.spec.id if env.spec else kind
    spaces = (core.observation_space, core.action_space)
    if not hasattr(core, "P") or not all(isinstance(space, gymnasium.spaces.Discrete) for space in spaces):
        raise InputError(f"env {name} has no transition table (`P` over discrete states and actions).")
    states, actions = (int(space.n) for space in spaces)
    check_size(name, states=states, actions=actions)
    if getattr(core, "fickle_passenger", False):
        raise InputError(f"env {name}: with fickle_passenger, step() changes the destination in a way that P omits.")

    grid = CLIFF if kind == "CliffWalkingEnv" else None
    if kind == "FrozenLakeEnv":
        grid = tuple(b"".join(row).decode() for row in core.desc)
    return build_table(
        name,
        Outcomes.from_rows(_rows(core.P, states, actions)),
        np.asarray(core.initial_state_distrib, np.float64),
        actions,
        time_limit=env.spec.max_episode_steps if env.spec else None,
        action_names=ACTION_NAMES.get(kind),
        grid=grid,
    )


def _rows(transitions: Any, states: int, actions: int) -> Iterator[tuple[Any, ...]]:
    for state in range(states):
        for action in range(actions):
            for outcome in transitions[state][action]:
                yield (state, action, *outcome)
