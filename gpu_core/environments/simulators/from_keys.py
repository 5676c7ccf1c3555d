"""From the user's object to the simulator that the keys under `env` describe."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from gpu_core.environments.adapter import why_no_table
from gpu_core.environments.fresh_imports import user_modules
from gpu_core.environments.keys import TABLE_KEYS, must_be_stepped, refuse_keys, source_of
from gpu_core.environments.simulators.building import Source, simulator_from
from gpu_core.environments.simulators.copies.ownership import own_classes
from gpu_core.environments.simulators.identity.construction import Construction
from gpu_core.environments.simulators.simulator import Simulator
from gpu_core.errors import Disagreement


def as_simulator(
    env: Mapping[str, Any], built: Any, construction: Construction, folder: Path, disagreement: Disagreement | None
) -> Simulator:
    """Return the simulator. `disagreement` is why its own table cannot be used, if it has one that was tried."""
    unreadable = None
    if disagreement is None and not must_be_stepped(env):
        unreadable = why_no_table(built)
    cause = "this environment is a simulator"
    if unreadable:
        cause = f"{unreadable}, so {cause}"
    refuse_keys(env, TABLE_KEYS, cause)

    source = _source(env, built, construction, folder)
    if disagreement is not None:
        return _in_place_of_table(source, env, disagreement)
    simulator = simulator_from(source, env)
    if unreadable:
        notice = f"env {simulator.name} is a simulator, and its scores are sampled, since {unreadable}."
        return replace(simulator, caveats=simulator.caveats | {"table_unreadable": notice})
    return simulator


def _source(env: Mapping[str, Any], built: Any, construction: Construction, folder: Path) -> Source:
    maker = getattr(construction.build, "args", ())[:1]  # the user's class or function, if there is one
    modules = user_modules([*maker, *own_classes(built)])
    kwargs = None
    if not construction.is_made and isinstance(env[source_of(env)], str | type):
        kwargs = dict(env.get("kwargs") or {})
    return Source(built, folder, construction, kwargs, modules)


def _in_place_of_table(source: Source, env: Mapping[str, Any], disagreement: Disagreement) -> Simulator:
    # The check of the table may have found masks that the simulator's first steps will not show.
    options = {**env, "mask": True} if disagreement.has_masks else env
    simulator = simulator_from(source, options, str(disagreement))
    caveats = dict(simulator.caveats)
    if disagreement.has_masks:
        caveats.pop("masks_unseen", None)
    caveats["table_disagrees"] = f"{disagreement} So its step() is used and not P, and its scores are sampled."
    return replace(simulator, caveats=caveats)
