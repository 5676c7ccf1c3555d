"""From what a user writes under `env` to a table."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from gpu_core.environments.adapter import can_be_stepped
from gpu_core.environments.fresh_imports import fresh_imports
from gpu_core.environments.tables.arrays import table_from_npz
from gpu_core.environments.tables.building import with_start
from gpu_core.environments.tables.builtin import BUILT_IN
from gpu_core.environments.tables.features import read_features, with_own_features
from gpu_core.environments.tables.grids import table_from_map
from gpu_core.environments.tables.listed_tables import is_listing
from gpu_core.environments.tables.solving import Solution, solve_table
from gpu_core.environments.tables.table import TIME_LIMIT, Table
from gpu_core.environments.user_code import build_from_python, check_arguments
from gpu_core.errors import InputError
from gpu_core.validation import UNIT, refusal, show, typed_path, unknown

SOURCES = ("id", "map", "file", "python")
KEYS = (*SOURCES, "kwargs", "time_limit", "start", "name", "features", "mask")
OBJECTS = "a Gymnasium environment, or a table: P, or one from gpu_core.table_from_function or _arrays"
ALIASES = {"max_episode_steps": "time_limit", "max_steps": "time_limit", "desc": "map", "path": "file"}


def load_environment(env: Any, *, folder: str | Path = ".") -> Table:
    """Build and check the table of an environment.

    Args:
        env: An id, a mapping as under `env` in a sweep file, an environment that has `P`, `P` itself, or a `Table`.
        folder: What paths in `env` are relative to, and where its Python modules are looked for first.

    Returns:
        The `Table`, which `train`, `solve` and `VectorEnv` all take.

    Example:
        >>> load_environment({"id": "FrozenLake-v1", "time_limit": 50})
        Table('FrozenLake-v1', states=16, actions=4, time_limit=50)
    """
    if isinstance(env, Table):
        return env
    env = check_keys(env)
    [source] = (key for key in SOURCES if key in env)
    reference = env[source]
    if source not in ("python", "id") or not isinstance(reference, str) or ":" not in reference:
        return _load(env, source, Path(folder))
    with fresh_imports(Path(folder)) as differences:
        table = _load(env, source, Path(folder))
    return replace(table, caveats=table.caveats | {"module_differs": differences[0]}) if differences else table


def solve(table: Any, *, eval_gamma: float | None = None, eval_horizon: int | None = None) -> Solution:
    """Find an environment's exact values, under the discount and the horizon that score its agents.

    Args:
        table: A `Table`, or anything else that `load_environment` takes.
        eval_gamma: The discount. By default the environment's, which is 1 unless it says otherwise.
        eval_horizon: The steps that a return covers. By default the time limit.

    Returns:
        A `Solution`, with the optimal return, values and policy, and the random policy's return.

    Example:
        >>> round(solve("FrozenLake-v1").optimal_return, 4)
        0.7442
    """
    return solve_table(load_with_warnings(table), eval_gamma=eval_gamma, eval_horizon=eval_horizon)


def load_with_warnings(env: Any) -> Table:
    """For callers that never show the table, and so would hide its caveats."""
    table = load_environment(env)
    for caveat in () if table is env else table.caveats.values():
        warnings.warn(caveat, stacklevel=3)
    return table


def is_bare_table(env: Any) -> bool:
    """Whether it is `P` itself, and not a mapping that describes an environment, or a list of those."""
    parts = env if isinstance(env, list | tuple) else [env]
    return is_listing(env) and not any(isinstance(each, Mapping) and each.keys() & SOURCES for each in parts)


def check_keys(env: Any) -> Mapping[str, Any]:
    """`env` as a mapping with one source, and no unknown key. Nothing is built."""
    if isinstance(env, str):
        return {"id": env}
    if not isinstance(env, Mapping) or is_bare_table(env):
        if not (isinstance(env, Table) or _has_table(env)):
            raise refusal("env", env, f"an id, a mapping with one of {', '.join(SOURCES)}, {OBJECTS}")
        return {"python": env}
    if strays := [unknown("key", key, KEYS, ALIASES) for key in env if key not in KEYS]:
        raise InputError(f"env: {' Also '.join(strays[:10])} An environment's own arguments go under kwargs.")
    sources = [key for key in SOURCES if key in env]
    if len(sources) != 1:
        raise InputError(f"env has {' and '.join(sources) or 'no source'}, but needs one of {', '.join(SOURCES)}.")
    kwargs = env.get("kwargs") or {}
    if not isinstance(kwargs, Mapping) or not all(isinstance(key, str) for key in kwargs):
        raise refusal("env.kwargs", kwargs, "a mapping from names to values")
    if not isinstance(env.get("mask"), bool | None):
        raise refusal("env.mask", env["mask"], "true or false")
    return env


def _load(env: Mapping[str, Any], source: str, folder: Path) -> Table:
    built = _build(source, env[source], dict(env.get("kwargs") or {}), folder)
    start = partial(_start, start=env["start"]) if "start" in env else None
    table = _table_of(f"env.{source}", built, start, env.get("mask"))
    if "time_limit" in env:
        limit = env["time_limit"]
        table = replace(table, time_limit=None if limit is None else TIME_LIMIT.check("env.time_limit", limit))
    if "name" in env:
        if not isinstance(env["name"], str) or not env["name"].strip():
            raise refusal("env.name", env["name"], "some text")
        table = replace(table, name=env["name"])
    if "features" not in env:
        table = with_own_features(table, built, folder)
    elif env["features"] is not None:
        table = replace(table, features=read_features(table, env["features"], folder), features_problem=None)
    return with_start(table, start(table)) if start else table


def _build(source: str, value: Any, kwargs: dict[str, Any], folder: Path) -> Any:
    """A table or an environment. Each source's libraries are imported only when it is used."""
    function: Callable[..., Table]
    if source == "python" and not isinstance(value, str):
        if kwargs:
            raise InputError(f"env.kwargs is {show(kwargs)}, but env.python is already made, and takes none.")
        return value
    if source == "map":
        function, arguments = table_from_map, [value]
    elif not isinstance(value, str | Path):
        raise refusal(f"env.{source}", value, "text")
    elif source == "python":
        return build_from_python(str(value), kwargs, folder)
    elif source == "file":
        from gpu_core.environments.tables.csv_tables import table_from_csv

        path = folder / typed_path(str(value).replace("\\", "/"))
        function, arguments = table_from_npz if path.suffix.lower() == ".npz" else table_from_csv, [path]
    elif value in BUILT_IN:
        function, arguments = BUILT_IN[str(value)], []
    else:
        from gpu_core.environments.gymnasium_ids import make_environment

        return make_environment(str(value), kwargs, folder)
    check_arguments(function, kwargs)
    return function(*arguments, **kwargs)


def _has_table(env: Any) -> bool:
    """Or may have: an environment with none gets a message of its own."""
    return not isinstance(env, type) and (is_listing(env) or hasattr(env, "P") or can_be_stepped(env))


def _table_of(key: str, env: Any, start: Callable[[Table], Any] | None, mask: bool | None) -> Table:
    if mask and (isinstance(env, Table) or is_listing(env)):
        raise InputError(
            f"env.mask is true, but {key} gives a table, which has no masks. Leave illegal actions out of it."
        )
    if isinstance(env, Table):
        return env
    if not _has_table(env):
        raise refusal(key, env, OBJECTS)
    from gpu_core.environments.tables import gymnasium_tables

    if is_listing(env):
        return gymnasium_tables.table_from_listing(env)
    return gymnasium_tables.table_from_environment(env, start, mask)


def _start(table: Table, start: Any) -> Any:
    """One state, a list of equally likely states, or a mapping from states to probabilities."""
    if isinstance(start, Mapping):
        shares = [(state, UNIT.check(f"env.start.{state}", share)) for state, share in start.items()]
    else:
        states = start if isinstance(start, list) else [start]
        shares = [(state, 1 / len(states)) for state in states]
    names = table.state_names or map(str, range(table.states))
    numbers = {name: number for number, name in enumerate(names)}
    distribution = np.zeros(len(table.start))
    for state, share in shares:
        if isinstance(state, bool):  # YAML reads a state named on, off, yes or no as true or false
            words = ("true", "yes", "on") if state else ("false", "no", "off")
            state = next((name for name in numbers if name.lower() in words), state)
        if isinstance(state, int | float) and str(state) not in numbers:  # and 0.50 as 0.5, or 07 as 7
            state = next((name for name in numbers if _is_number(name, state)), state)
        if str(state) not in numbers:
            raise InputError(f"env.start is {show(start)}: {unknown('state', state, list(numbers)[:1000])}")
        distribution[numbers[str(state)]] += share
    return distribution


def _is_number(name: str, value: float) -> bool:
    try:
        return float(name) == value
    except ValueError:
        return False
