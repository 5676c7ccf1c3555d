"""From what a user writes under `env` to a table."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from gpu_core.environments.tables.arrays import table_from_npz
from gpu_core.environments.tables.building import with_start
from gpu_core.environments.tables.builtin import BUILT_IN
from gpu_core.environments.tables.features import read_features
from gpu_core.environments.tables.grids import table_from_map
from gpu_core.environments.tables.table import TIME_LIMIT, Table
from gpu_core.environments.user_code import build_from_python, check_arguments
from gpu_core.errors import InputError, show, unknown
from gpu_core.validation import UNIT, refusal

SOURCES = ("id", "map", "file", "python")
KEYS = (*SOURCES, "kwargs", "time_limit", "start", "name", "features")
ALIASES = {"max_episode_steps": "time_limit", "max_steps": "time_limit", "desc": "map", "path": "file"}


def load_environment(env: Any, *, folder: str | Path = ".") -> Table:
    """The table for an id, a mapping as in a sweep file, a Gymnasium environment, or a table.

    Paths are relative to `folder`.
    """
    if isinstance(env, str):
        env = {"id": env}
    if not isinstance(env, Mapping):
        if not hasattr(env, "unwrapped"):
            return _from_object("env", env, False)
        env = {"python": env}
    for key in env:
        if key not in KEYS:
            hint = " An environment's own arguments go under kwargs."
            raise InputError(f"env: {unknown('key', key, KEYS, ALIASES)}{hint}")
    sources = [key for key in SOURCES if key in env]
    if len(sources) != 1:
        raise InputError(f"env has {' and '.join(sources) or 'no source'}, but needs one of {', '.join(SOURCES)}.")
    kwargs = env.get("kwargs") or {}
    if not isinstance(kwargs, Mapping) or not all(isinstance(key, str) for key in kwargs):
        raise refusal("env.kwargs", kwargs, "a mapping from names to values")

    built = _build(sources[0], env[sources[0]], dict(kwargs), Path(folder))
    table = _from_object(f"env.{sources[0]}", built, "start" in env)
    if "time_limit" in env:
        limit = env["time_limit"]
        table = replace(table, time_limit=None if limit is None else TIME_LIMIT.check("env.time_limit", limit))
    if "name" in env:
        if not isinstance(env["name"], str) or not env["name"].strip():
            raise refusal("env.name", env["name"], "some text")
        table = replace(table, name=env["name"])
    # A Gymnasium environment may supply its own.
    features = env.get("features", getattr(getattr(built, "unwrapped", None), "features", None))
    if features is not None:
        table = replace(table, features=read_features(table, features, Path(folder)))
    return with_start(table, _start(table, env["start"])) if "start" in env else table


def _build(source: str, value: Any, kwargs: dict[str, Any], folder: Path) -> Any:
    """A table or a Gymnasium environment. Each source's libraries are imported only when it is used."""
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

        path = folder / Path(str(value).replace("\\", "/")).expanduser()
        function, arguments = table_from_npz if path.suffix.lower() == ".npz" else table_from_csv, [path]
    elif value in BUILT_IN:
        function, arguments = BUILT_IN[str(value)], []
    else:
        from gpu_core.environments.tables.gymnasium_tables import make_environment

        return make_environment(str(value), kwargs)
    check_arguments(function, kwargs)
    return function(*arguments, **kwargs)


def _from_object(key: str, env: Any, has_start: bool) -> Table:
    if isinstance(env, Table):
        return env
    import gymnasium

    from gpu_core.environments.tables.gymnasium_tables import table_from_gymnasium

    if isinstance(env, gymnasium.Env):
        return table_from_gymnasium(env, has_start)
    written = f"an id, a mapping with one of {', '.join(SOURCES)}, " * (key == "env")
    raise refusal(
        key, env, f"{written}a Gymnasium environment, or a table from gpu_core.table_from_function or _arrays"
    )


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
