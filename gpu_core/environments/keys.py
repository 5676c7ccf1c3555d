"""The keys that a user may write under `env`, and the checks of them that need nothing built."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any, TypeVar

from gpu_core.environments.adapter import attribute_of, can_be_stepped, owns
from gpu_core.environments.games.game import Game
from gpu_core.environments.info import check_info
from gpu_core.environments.kinds import Environment
from gpu_core.environments.other_methods import has_other_methods
from gpu_core.environments.tables.sources.listed_tables import is_listing
from gpu_core.environments.tables.table import TIME_LIMIT, Table
from gpu_core.errors import InputError
from gpu_core.validation import refusal, unknown

SOURCES = ("id", "map", "file", "python", "payoffs")
TABLE_KEYS = ("start", "features")
SIMULATOR_KEYS = ("bounds", "actions", "precision")
KEYS = (*SOURCES, "kwargs", "time_limit", "name", "mask", "compile", "info", *TABLE_KEYS, *SIMULATOR_KEYS)
OBJECTS = "an environment with reset and step, or a table: P, or one from gpu_core.table_from_function or _arrays"
ALIASES = {
    "max_episode_steps": "time_limit",
    "max_steps": "time_limit",
    "payoff_matrix": "payoffs",
    "desc": "map",
    "path": "file",
}
MOST_NAMED_KEYS = 10  # of those that are unknown

Listed = TypeVar("Listed", Table, Game)


def check_keys(env: Any) -> Mapping[str, Any]:
    """Return `env` as a mapping with one source, and no unknown key."""
    if isinstance(env, str):
        return {"id": env}
    if not isinstance(env, Mapping) or is_bare_table(env):
        is_known = isinstance(env, Environment) or is_users_environment(env)
        if not (is_known or can_be_stepped(env) or has_other_methods(env)):
            raise refusal("env", env, f"an id, a mapping with one of {', '.join(SOURCES)}, {OBJECTS}")
        return {"python": env}
    strays = [unknown("key", key, KEYS, ALIASES) for key in env if key not in KEYS]
    if strays:
        named = " Also ".join(strays[:MOST_NAMED_KEYS])
        raise InputError(f"env: {named} An environment's own arguments go under kwargs.")
    sources = [key for key in SOURCES if key in env]
    if len(sources) != 1:
        raise InputError(f"env has {' and '.join(sources) or 'no source'}, but needs one of {', '.join(SOURCES)}.")
    _check_values(env)
    return env


def _check_values(env: Mapping[str, Any]) -> None:
    kwargs = env.get("kwargs") or {}
    if not isinstance(kwargs, Mapping) or not all(isinstance(key, str) for key in kwargs):
        raise refusal("env.kwargs", kwargs, "a mapping from names to values")
    if not isinstance(env.get("mask"), bool | None):
        raise refusal("env.mask", env["mask"], "true or false")
    if env.get("compile", "auto") != "auto" and not isinstance(env["compile"], bool):
        raise refusal("env.compile", env["compile"], "auto, true or false")
    if env.get("precision") not in (None, 32, 64):
        raise refusal("env.precision", env["precision"], "32 or 64")
    check_info(env.get("info"))


def is_bare_table(env: Any) -> bool:
    """Say whether it is `P` itself, and not a mapping that describes an environment, or a list of those."""
    if not is_listing(env):
        return False
    parts = env if isinstance(env, list | tuple) else [env]
    return not any(isinstance(part, Mapping) and part.keys() & SOURCES for part in parts)


def is_users_environment(env: Any) -> bool:
    """Say whether it is `P`, or an object that has `P` or can be stepped."""
    if isinstance(env, type):
        return False
    return is_listing(env) or can_be_stepped(env) or owns(env, "P") or attribute_of(env, "P") is not None


def source_of(env: Mapping[str, Any]) -> str:
    """Return the one of `SOURCES` that a checked mapping has."""
    [source] = (key for key in SOURCES if key in env)
    return source


def must_be_stepped(env: Mapping[str, Any]) -> bool:
    """Say whether the user has ruled out both reading a table and compiling."""
    return env.get("compile") is False


def refuse_keys(env: Mapping[str, Any], refused: Collection[str], cause: str) -> None:
    for key in refused:
        if env.get(key) is not None:
            raise InputError(f"env.{key} is given, but {cause}, and takes none.")


def refuse_keys_but(env: Mapping[str, Any], allowed: Collection[str], cause: str) -> None:
    refuse_keys(env, [key for key in KEYS if key not in allowed], cause)


def with_time_limit(loaded: Listed, env: Mapping[str, Any]) -> Listed:
    """Return it with `env.time_limit`, if that is given. An empty one removes its own."""
    if "time_limit" not in env:
        return loaded
    if env["time_limit"] is None:
        return replace(loaded, time_limit=None)
    return replace(loaded, time_limit=TIME_LIMIT.check("env.time_limit", env["time_limit"]))
