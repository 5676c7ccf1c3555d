"""From what a user writes under `env` to a table, a simulator or a game."""

import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from gpu_core.environments.adapter import attribute_of, can_be_stepped, owns, why_no_table
from gpu_core.environments.fresh_imports import fresh_imports, user_modules
from gpu_core.environments.games.game import Game
from gpu_core.environments.games.petting_zoo import refuse_petting_zoo
from gpu_core.environments.games.repeated import GAMES, game_from_payoffs
from gpu_core.environments.seeding import global_states, seeded
from gpu_core.environments.simulators.copies.ownership import own_classes
from gpu_core.environments.simulators.identity.construction import Construction
from gpu_core.environments.simulators.simulator import Simulator
from gpu_core.environments.tables.arrays import table_from_npz
from gpu_core.environments.tables.building import with_start
from gpu_core.environments.tables.builtin import BUILT_IN
from gpu_core.environments.tables.features import read_features, with_own_features
from gpu_core.environments.tables.grids import table_from_map
from gpu_core.environments.tables.listed_tables import is_listing
from gpu_core.environments.tables.solving import Solution, solve_table
from gpu_core.environments.tables.table import TIME_LIMIT, Table
from gpu_core.environments.user_code import builder_from_python, check_arguments
from gpu_core.errors import Disagreement, InputError
from gpu_core.validation import UNIT, refusal, show, typed_path, unknown

SOURCES = ("id", "map", "file", "python", "payoffs")
TABLE_KEYS, SIMULATOR_KEYS = ("start", "features"), ("bounds", "actions", "precision")
KEYS = (*SOURCES, "kwargs", "time_limit", "name", "mask", "compile", *TABLE_KEYS, *SIMULATOR_KEYS)
OBJECTS = "an environment with reset and step, or a table: P, or one from gpu_core.table_from_function or _arrays"
ALIASES = {
    "max_episode_steps": "time_limit",
    "max_steps": "time_limit",
    "payoff_matrix": "payoffs",
    "desc": "map",
    "path": "file",
}

Environment = Table | Simulator | Game


def load_environment(env: Any, *, folder: str | Path = ".", random_seed: int = 0) -> Any:
    """Build and check an environment.

    Args:
        env: An id, a mapping as under `env` in a sweep file, an environment or its class, `P` itself, or what this
            function has returned.
        folder: What paths in `env` are relative to, and where its Python modules are looked for first.
        random_seed: What fixes a constructor's draws: from any generator that is given no seed, and for a simulator
            from `random` and `np.random` too.

    Returns:
        A `Table` where the transitions are known, a `Game` where there are several players, and otherwise a
        `Simulator`. `train` takes any of them.

    Example:
        >>> load_environment({"id": "FrozenLake-v1", "time_limit": 50})
        Table('FrozenLake-v1', states=16, actions=4, time_limit=50)
    """
    if isinstance(env, Environment):
        return env
    env = check_keys(env)
    if "name" in env and (not isinstance(env["name"], str) or not env["name"].strip()):
        raise refusal("env.name", env["name"], "some text")
    try:
        loaded = _load_afresh(env, Path(folder), random_seed, is_seeded=False)
    except DrewWhileBuilt:
        with seeded(random_seed):
            loaded = _load_afresh(env, Path(folder), random_seed, is_seeded=True)
    return replace(loaded, name=env["name"]) if "name" in env else loaded


class DrewWhileBuilt(Exception):
    """Only once it is built is it known to be a simulator. A table is built with the program's own generators."""


def _load_afresh(env: Mapping[str, Any], folder: Path, random_seed: int, is_seeded: bool) -> Environment:
    [source] = (key for key in SOURCES if key in env)
    reference = env[source]
    if source not in ("python", "id") or not isinstance(reference, str) or ":" not in reference:
        return _load(env, source, folder, random_seed, is_seeded)
    with fresh_imports(folder) as differences:
        loaded = _load(env, source, folder, random_seed, is_seeded)
    return replace(loaded, caveats=loaded.caveats | {"module_differs": differences[0]}) if differences else loaded


def solve(table: Any, *, eval_gamma: float | None = None, eval_horizon: int | None = None) -> Solution:
    """Find an environment's exact values, under the discount and the horizon that score its agents.

    Args:
        table: A `Table`, or anything else that `load_environment` takes.
        eval_gamma: The discount. By default the environment's, which is 1 unless it says otherwise.
        eval_horizon: The steps that a return covers. By default the time limit, or enough for the optimal policy.

    Returns:
        A `Solution`, with the optimal return, values and policy, and the random policy's return.

    Example:
        >>> round(solve("FrozenLake-v1").optimal_return, 4)
        0.7442
    """
    loaded = load_with_warnings(table)
    if not isinstance(loaded, Table):
        raise InputError(
            f"env {loaded.name} is {kind_of(loaded)}, which has no exact values. Only a table can be solved."
        )
    return solve_table(loaded, eval_gamma=eval_gamma, eval_horizon=eval_horizon)


def kind_of(loaded: Environment) -> str:
    return {"table": "a table", "game": "a game"}.get(loaded.kind, "a simulator")


def load_with_warnings(env: Any, random_seed: int = 0) -> Environment:
    """For callers that never show the environment, and so would hide its caveats."""
    loaded = load_environment(env, random_seed=random_seed)
    for caveat in () if loaded is env else loaded.caveats.values():
        warnings.warn(caveat, stacklevel=3)
    return loaded


def is_bare_table(env: Any) -> bool:
    """Whether it is `P` itself, and not a mapping that describes an environment, or a list of those."""
    parts = env if isinstance(env, list | tuple) else [env]
    return is_listing(env) and not any(isinstance(each, Mapping) and each.keys() & SOURCES for each in parts)


def check_keys(env: Any) -> Mapping[str, Any]:
    """`env` as a mapping with one source, and no unknown key. Nothing is built."""
    if isinstance(env, str):
        return {"id": env}
    if not isinstance(env, Mapping) or is_bare_table(env):
        if not (isinstance(env, Environment) or _is_environment(env) or can_be_stepped(env)):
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
    if env.get("compile", "auto") != "auto" and not isinstance(env["compile"], bool):
        raise refusal("env.compile", env["compile"], "auto, true or false")
    if env.get("precision") not in (None, 32, 64):
        raise refusal("env.precision", env["precision"], "32 or 64")
    return env


def _load(env: Mapping[str, Any], source: str, folder: Path, random_seed: int, is_seeded: bool) -> Environment:
    """Each source's libraries are imported only when it is used."""
    before, kwargs = global_states(), dict(env.get("kwargs") or {})
    find_builder = partial(_builder, source, env[source], kwargs, folder, env.get("compile") is False)
    construction = Construction(find_builder, random_seed)
    built, disagreement = construction.run(), None
    has_drawn = global_states() != before
    if isinstance(built, Simulator):
        _refuse_keys(env, set(KEYS) - {source, "name"}, f"{built.name} has been loaded already")
        return built
    if isinstance(built, Game):
        _refuse_keys(env, set(KEYS) - {source, "name", "kwargs", "time_limit"}, f"{built.name} is a game")
        return _with_time_limit(built, env)
    refuse_petting_zoo(built)
    if not (isinstance(built, Table) or _is_environment(built)):
        raise refusal(f"env.{source}", built, OBJECTS)
    if not can_be_stepped(built) or (env.get("compile") is not False and _has_table(built)):
        try:
            return _as_table(env, source, built, folder)
        except Disagreement as error:
            if any(key in env for key in TABLE_KEYS):
                raise InputError(f"{error} Without env.start and env.features, it can be stepped in Python.") from None
            disagreement = error
            construction.before.reset()
            with construction.luck.repeated():
                built = construction.run()  # as it was before it was checked
    try:
        if has_drawn and not is_seeded:
            raise DrewWhileBuilt
        failure = None if disagreement or env.get("compile") is False else why_no_table(built)
        cause = f"{failure}, so this environment is a simulator" if failure else "this environment is a simulator"
        _refuse_keys(env, TABLE_KEYS, cause)
        simulator = _as_simulator(env, built, construction, folder, disagreement)
    finally:
        construction.before.reset()  # the simulator keeps what its constructor did to the user's classes and globals
    if failure:
        notice = f"env {simulator.name} is a simulator, and its scores are sampled, since {failure}."
        return replace(simulator, caveats=simulator.caveats | {"table_unreadable": notice})
    return simulator


def _refuse_keys(env: Mapping[str, Any], keys: Iterable[str], cause: str) -> None:
    if given := [key for key in keys if env.get(key) is not None]:
        raise InputError(f"env.{given[0]} is given, but {cause}, and takes none.")


def _as_simulator(
    env: Mapping[str, Any], built: Any, construction: Construction, folder: Path, disagreement: Disagreement | None
) -> Simulator:
    from gpu_core.environments.simulators.building import simulator_from
    from gpu_core.environments.simulators.source import Source

    reference, is_made = env.get("python", env.get("id")), construction.is_made
    modules = user_modules([*getattr(construction.build, "args", ())[:1], *own_classes(built)])
    kwargs = None if is_made or not isinstance(reference, str | type) else dict(env.get("kwargs") or {})
    source = Source(built, folder, construction, kwargs, modules)
    if disagreement is None:
        return simulator_from(source, env)
    # The check of the table may have found masks that the simulator's first steps will not show.
    options = {**env, "mask": True} if disagreement.has_masks else env
    simulator = simulator_from(source, options, str(disagreement))
    caveats = {
        code: text for code, text in simulator.caveats.items() if code != "masks_unseen" or not disagreement.has_masks
    }
    caveats["table_disagrees"] = f"{disagreement} So its step() is used and not P, and its scores are sampled."
    return replace(simulator, caveats=caveats)


def _with_time_limit(loaded: Any, env: Mapping[str, Any]) -> Any:
    if "time_limit" not in env:
        return loaded
    limit = env["time_limit"]
    return replace(loaded, time_limit=None if limit is None else TIME_LIMIT.check("env.time_limit", limit))


def _as_table(env: Mapping[str, Any], source: str, built: Any, folder: Path) -> Table:
    start = partial(_start, start=env["start"]) if "start" in env else None
    table = _table_of(f"env.{source}", built, start, env.get("mask"))
    if table.origin and table is not built:
        modules = user_modules(own_classes(built))  # with any that its step() imported while it was checked
        table = replace(table, origin=replace(table.origin, modules=modules, folder=folder.resolve()))
    elif table.origin and start:  # a table that was loaded before, and now starts elsewhere
        table = replace(table, origin=replace(table.origin, has_own_start=False))
    hint = " (with env.compile: false, it would be stepped as a simulator)" * can_be_stepped(built)
    _refuse_keys(env, SIMULATOR_KEYS, f"{table.name} is a table{hint}")
    if env.get("compile") is False:
        raise InputError(f"env.compile is false, but {table.name} is a table, with no step() for Python to call.")
    table = _with_time_limit(table, env)
    if "name" in env:
        table = replace(table, name=env["name"])
    if "features" not in env:
        table = with_own_features(table, built, folder)
    elif env["features"] is not None:
        table = replace(table, features=read_features(table, env["features"], folder), features_problem=None)
    return with_start(table, start(table)) if start else table


def _builder(source: str, value: Any, kwargs: dict[str, Any], folder: Path, is_stepped: bool) -> Callable[[], Any]:
    """What makes the table or the environment."""
    function: Callable[..., Table | Game]
    if source == "python":
        return builder_from_python(str(value) if isinstance(value, Path) else value, kwargs, folder)
    if source == "map":
        function, arguments = table_from_map, [value]
    elif source == "payoffs":
        function, arguments = game_from_payoffs, [value]
    elif not isinstance(value, str | Path):
        raise refusal(f"env.{source}", value, "text")
    elif source == "file":
        from gpu_core.environments.tables.csv_tables import table_from_csv

        path = folder / typed_path(str(value).replace("\\", "/"))
        function, arguments = table_from_npz if path.suffix.lower() == ".npz" else table_from_csv, [path]
    elif value in GAMES:
        function, arguments = GAMES[str(value)], []
    elif value in BUILT_IN and not (is_stepped and value == "Blackjack-v1"):
        function, arguments = BUILT_IN[str(value)], []
    else:
        from gpu_core.environments.gymnasium_ids import make_environment

        return partial(make_environment, str(value), kwargs, folder)
    check_arguments(function, kwargs)
    return partial(function, *arguments, **kwargs)


def _is_environment(env: Any) -> bool:
    if isinstance(env, type):
        return False
    return is_listing(env) or can_be_stepped(env) or owns(env, "P") or attribute_of(env, "P") is not None


def _has_table(env: Any) -> bool:
    from gpu_core.environments.tables.gymnasium_tables import has_table

    return has_table(env)


def _table_of(key: str, env: Any, start: Callable[[Table], Any] | None, mask: bool | None) -> Table:
    if mask and (isinstance(env, Table) or is_listing(env)):
        raise InputError(
            f"env.mask is true, but {key} gives a table, which has no masks. Leave illegal actions out of it."
        )
    if isinstance(env, Table):
        return env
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
