"""From what a source built to the table that the keys under `env` describe."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from gpu_core.environments.adapter import can_be_stepped
from gpu_core.environments.fresh_imports import user_modules
from gpu_core.environments.keys import SIMULATOR_KEYS, must_be_stepped, refuse_keys, source_of, with_time_limit
from gpu_core.environments.simulators.copies.ownership import own_classes
from gpu_core.environments.tables.building import with_start
from gpu_core.environments.tables.features import read_features, with_own_features
from gpu_core.environments.tables.given_starts import read_start
from gpu_core.environments.tables.sources.listed_tables import is_listing
from gpu_core.environments.tables.table import Table
from gpu_core.errors import InputError
from gpu_core.validation import Array


def is_read_as_table(env: Mapping[str, Any], built: Any) -> bool:
    """Say whether it cannot be stepped, or has a `P` that the user has not ruled out."""
    if not can_be_stepped(built):
        return True
    if must_be_stepped(env):
        return False
    from gpu_core.environments.tables.sources.gymnasium_tables import has_table

    return has_table(built)


def as_table(env: Mapping[str, Any], built: Any, folder: Path) -> Table:
    """Return the table. Raise `Disagreement` where the object's `step` does what its `P` does not list."""
    start = partial(read_start, start=env["start"]) if "start" in env else None
    table = _table_of(env, built, start)
    if table.origin and table is not built:
        modules = user_modules(own_classes(built))  # with any that its step() imported while it was checked
        table = replace(table, origin=replace(table.origin, modules=modules, folder=folder.resolve()))
    elif table.origin and start:  # a table that was loaded before, and now starts elsewhere
        table = replace(table, origin=replace(table.origin, has_own_start=False))
    _refuse_keys_of_simulators(env, built, table.name)

    table = with_time_limit(table, env)
    if "name" in env:
        table = replace(table, name=env["name"])
    if "features" not in env:
        table = with_own_features(table, built, folder)
    elif env["features"] is not None:
        table = replace(table, features=read_features(table, env["features"], folder), features_problem=None)
    if start:
        table = with_start(table, start(table))
    return table


def _table_of(env: Mapping[str, Any], built: Any, start: Callable[[Table], Array] | None) -> Table:
    mask = env.get("mask")
    if mask and (isinstance(built, Table) or is_listing(built)):
        raise InputError(
            f"env.mask is true, but env.{source_of(env)} gives a table, which has no masks. Leave illegal actions out "
            "of it."
        )
    if isinstance(built, Table):
        return built
    from gpu_core.environments.tables.sources import gymnasium_tables

    if is_listing(built):
        return gymnasium_tables.table_from_listing(built)
    return gymnasium_tables.table_from_environment(built, start, mask)


def _refuse_keys_of_simulators(env: Mapping[str, Any], built: Any, name: str) -> None:
    cause = f"{name} is a table"
    if can_be_stepped(built):
        cause += " (with env.compile: false, it would be stepped as a simulator)"
    refuse_keys(env, SIMULATOR_KEYS, cause)
    if must_be_stepped(env):
        raise InputError(f"env.compile is false, but {name} is a table, with no step() for Python to call.")
