"""Gymnasium environments that have a transition table, `P`."""

import operator
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import product
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import load_env_creator, parse_env_id
from gymnasium.envs.toy_text import BlackjackEnv, CliffWalkingEnv, FrozenLakeEnv, TaxiEnv
from gymnasium.spaces import Discrete
from gymnasium.wrappers import OrderEnforcing, PassiveEnvChecker, TimeLimit

from gpu_core.environments.tables.blackjack import blackjack, state_of
from gpu_core.environments.tables.building import Outcomes, build_table, check_size
from gpu_core.environments.tables.builtin import BUILT_IN
from gpu_core.environments.tables.lakes import check_lake_options
from gpu_core.environments.tables.table import TIME_LIMIT, Table
from gpu_core.environments.tables.verifying import Verifier
from gpu_core.environments.user_code import check_arguments
from gpu_core.errors import InputError, show, unknown
from gpu_core.validation import refusal

KNOWN_IDS = ("FrozenLake-v1", "FrozenLake8x8-v1", "CliffWalking-v1", "CliffWalkingSlippery-v1", "Taxi-v4", *BUILT_IN)
PLAIN = (OrderEnforcing, PassiveEnvChecker, TimeLimit)
CLIFF: tuple[str, ...] = ("F" * 12,) * 3 + ("S" + "H" * 10 + "G",)
ACTION_NAMES: dict[type, tuple[str, ...]] = {
    FrozenLakeEnv: ("left", "down", "right", "up"),
    CliffWalkingEnv: ("up", "right", "down", "left"),
    TaxiEnv: ("south", "north", "east", "west", "pickup", "dropoff"),
}


def make_environment(env_id: str, kwargs: dict[str, Any]) -> Any:
    if env_id not in gymnasium.registry:
        newest = {parse_env_id(each)[1].lower(): each for each in sorted(gymnasium.registry)}
        aliases = {env_id.lower().replace("-", "_"): newest.get(env_id.lower().split("-v")[0], "")}
        raise InputError(f"env: {unknown('id', env_id, KNOWN_IDS, aliases)}")
    try:
        entry = gymnasium.spec(env_id).entry_point
        creator = load_env_creator(entry) if isinstance(entry, str) else entry
        options = {name: value for name, value in kwargs.items() if name != "render_mode"}
        limit = options.pop("max_episode_steps", None)
        check_arguments(creator, options)
        if creator is FrozenLakeEnv:
            options = check_lake_options(options)
        with warnings.catch_warnings(action="ignore"):
            limit = None if limit is None else TIME_LIMIT.check("env.kwargs.max_episode_steps", limit)
            return gymnasium.make(env_id, max_episode_steps=limit, disable_env_checker=True, **options)
    except InputError:
        raise
    except Exception as error:  # an environment may fail in any way at all
        raise InputError(f"env {env_id} with kwargs {show(kwargs)} could not be made: {error}") from error


def table_from_gymnasium(env: Any, has_start: bool) -> Table:
    """The environment's table, once a sample of real steps agrees with it. `has_start`: the caller will set one."""
    core = env.unwrapped
    name = env.spec.id if env.spec else type(core).__name__
    if getattr(core, "fickle_passenger", False) and getattr(core, "fickle_probability", 1):
        raise InputError(f"env {name}: with fickle_passenger, step() changes the destination in a way that P omits.")
    try:
        is_blackjack = isinstance(core, BlackjackEnv)
        table = blackjack(core.natural, core.sab) if is_blackjack else _read_table(env, name, has_start)
        verifier = Verifier(env, table, state_of if is_blackjack else operator.index)
        # Gymnasium's own environments, unaltered, are known to agree with their tables.
        is_stock = type(core).__module__.startswith("gymnasium.") and all(
            isinstance(each, PLAIN) for each in _wrappers(env)
        )
        verifier.walk(500 if is_stock else 10_000)
        if not is_stock:
            verifier.linger(10_000)
            verifier.visit_everywhere(20_000)
        verifier.check_frequencies()
        if not has_start:
            verifier.check_starts()
        limits = [each._max_episode_steps for each in _wrappers(env) if isinstance(each, TimeLimit)]
        limit = verifier.time_limit() or min(limits, default=None)
    except InputError:
        raise
    except Exception as error:  # an environment may fail in any way at all
        raise InputError(f"env {name} cannot be checked against its table: {type(error).__name__}: {error}") from error
    return replace(table, time_limit=None if limit is None else TIME_LIMIT.check("max_episode_steps", limit))


def _wrappers(env: Any) -> Iterator[Any]:
    while isinstance(env, gymnasium.Wrapper):
        yield env
        env = env.env


def _read_table(env: Any, name: str, has_start: bool) -> Table:
    core = env.unwrapped
    spaces = (core.observation_space, core.action_space)
    if not hasattr(core, "P") or not all(isinstance(each, Discrete) and each.start == 0 for each in spaces):
        raise InputError(
            f"env {name} has no transition table, P, over states and actions numbered from 0. Supply one: "
            "env: {file: table.csv}, with columns state, action, next_state, probability, reward; or "
            "env: {python: module:name}, naming gpu_core.table_from_function(transitions, start=..., actions=...), "
            "where transitions(state, action) lists (probability, next state, reward, terminated)."
        )
    if getattr(core.P, "dtype", np.dtype(object)) != np.dtype(object):
        raise InputError(f"env {name}: P is an array, not lists of outcomes. Give it to gpu_core.table_from_arrays.")
    states, actions = (int(space.n) for space in spaces)
    check_size(name, states=states, actions=actions)
    start = getattr(core, "initial_state_distrib", getattr(core, "isd", None))
    if start is None:
        start = np.bincount([env.reset(seed=seed)[0] for seed in range(500)], minlength=states) / 500
        if start.max() < 1 and not has_start:
            raise InputError(f"env {name} starts in several states, and has no initial_state_distrib. Give env.start.")
    kind = type(core)  # exactly: a subclass may have another shape, or other moves
    grid = CLIFF if kind is CliffWalkingEnv else None
    if kind is FrozenLakeEnv:
        grid = tuple(b"".join(row).decode() for row in core.desc)
    outcomes = Outcomes.from_rows(_rows(name, core.P, states, actions))
    return build_table(
        name, outcomes, np.asarray(start, float), actions, action_names=ACTION_NAMES.get(kind), grid=grid
    )


def _rows(name: str, transitions: Any, states: int, actions: int) -> Iterator[tuple[Any, ...]]:
    def entry(container: Any, index: int) -> Any:
        return container.get(index, ()) if isinstance(container, Mapping) else container[index] if container else ()

    for state, action in product(range(states), range(actions)):
        for outcome in entry(entry(transitions, state), action):
            if len(outcome) != 4:
                raise refusal(
                    f"env {name}: P[{state}][{action}]'s outcome", outcome, "(probability, state, reward, done)"
                )
            yield (state, action, *outcome)
