"""From what a user writes under `env` to a table, a simulator or a game."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from gpu_core.environments.fresh_imports import fresh_imports
from gpu_core.environments.games.game import Game
from gpu_core.environments.games.petting_zoo import refuse_petting_zoo
from gpu_core.environments.keys import (
    OBJECTS,
    TABLE_KEYS,
    check_keys,
    is_users_environment,
    refuse_keys_but,
    source_of,
    with_time_limit,
)
from gpu_core.environments.kinds import Environment
from gpu_core.environments.seeding import global_states, seeded
from gpu_core.environments.simulators.identity.construction import Construction
from gpu_core.environments.simulators.simulator import Simulator
from gpu_core.environments.sources import find_builder
from gpu_core.environments.tables.from_keys import as_table, is_read_as_table
from gpu_core.environments.tables.table import Table
from gpu_core.errors import Disagreement, InputError
from gpu_core.validation import refusal


class DrewWhileBuilt(Exception):
    """A simulator's constructor drew from the global generators, so it must be built again with them seeded.

    A table is built with the program's own generators, and only what has been built is known to be a simulator.
    """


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


def load_with_warnings(env: Any, random_seed: int = 0) -> Environment:
    """Load it and warn of its caveats, for a public call that never shows the environment and so would hide them."""
    loaded = load_environment(env, random_seed=random_seed)
    if loaded is not env:
        for caveat in loaded.caveats.values():
            warnings.warn(caveat, stacklevel=3)
    return loaded


def _load_afresh(env: Mapping[str, Any], folder: Path, random_seed: int, is_seeded: bool) -> Environment:
    """Load it, from the user's modules as their files stand now if it names one."""
    source = source_of(env)
    reference = env[source]
    names_a_module = source in ("python", "id") and isinstance(reference, str) and ":" in reference
    if not names_a_module:
        return _load(env, folder, random_seed, is_seeded)
    with fresh_imports(folder) as differences:
        loaded = _load(env, folder, random_seed, is_seeded)
    if differences:
        return replace(loaded, caveats=loaded.caveats | {"module_differs": differences[0]})
    return loaded


def _load(env: Mapping[str, Any], folder: Path, random_seed: int, is_seeded: bool) -> Environment:
    """Build it, and find what kind it is."""
    source = source_of(env)
    states_before = global_states()
    construction = Construction(partial(find_builder, env, folder), random_seed)
    built = construction.run()
    has_drawn = global_states() != states_before

    if isinstance(built, Simulator):
        refuse_keys_but(env, (source, "name"), f"{built.name} has been loaded already")
        return built
    if isinstance(built, Game):
        refuse_keys_but(env, (source, "name", "kwargs", "time_limit"), f"{built.name} is a game")
        return with_time_limit(built, env)
    refuse_petting_zoo(built)
    if not (isinstance(built, Table) or is_users_environment(built)):
        raise refusal(f"env.{source}", built, OBJECTS)

    disagreement = None
    if is_read_as_table(env, built):
        if env.get("info"):
            raise InputError(
                "info is given, but this environment is read as a table, whose steps give no info. If it is a class "
                "with a step, give env.compile: false to use that."
            )
        try:
            return as_table(env, built, folder)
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
        from gpu_core.environments.simulators.from_keys import as_simulator  # which needs the compiler

        return as_simulator(env, built, construction, folder, disagreement)
    finally:
        construction.before.reset()  # the simulator keeps what its constructor did to the user's classes and globals
