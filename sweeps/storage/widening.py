"""Whether a sweep asks for all that an earlier one did, so that nothing is lost by replacing its outputs."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from analysis.format import DAMAGE, Folder, PackFile, pack_paths, without_nan
from analysis.wording import counted
from gpu_core.validation import Array, show
from sweeps.environments import Environment
from sweeps.paths import portable_json
from sweeps.spec.plan import Plan
from sweeps.storage.records import identity_of

# Another value of one of these asks another question of the same agents.
RANKING_KEYS = ("name", "metric", "halving", "group_by", "scale", "goal", "constraints")


def digests(summary: Mapping[str, Any]) -> dict[str, str]:
    """Returns what each of a sweep's own learners is known by. Where its file lay plays no part."""
    return {name: learner["digest"] for name, learner in summary.get("learners", {}).items()}


def _planned_digests(plan: Plan) -> dict[str, str]:
    return {name: algorithm.digest for name, algorithm in plan.sweep.declared.algorithms.items() if algorithm.digest}


def is_same_sweep(earlier: Mapping[str, Any], plan: Plan) -> bool:
    """Says whether the sweep of this summary was written just as the plan's is."""
    is_written_alike = portable_json(earlier["sweep"]) == portable_json(plan.sweep.written())
    return is_written_alike and digests(earlier) == _planned_digests(plan)


def _confirms_as_much(there: Any, here: Any) -> bool:
    if isinstance(there, dict) and isinstance(here, dict):
        return there.keys() == here.keys() and all(here[key] >= there[key] for key in there)
    return not there or there == here


def readable_packs(place: Path) -> list[PackFile]:
    packs = []
    for path in pack_paths(place):
        with suppress(OSError, *DAMAGE):  # the folder's own sweep may be running, and remove a checkpoint
            packs.append(PackFile.open(path))
    return packs


def _stored_ids(folder: Folder) -> Array:
    """Returns the ids of the settings that its outputs rank. Where it has no outputs, those that it has begun."""
    with suppress(OSError, ValueError):
        names = pd.read_parquet(folder.table("settings"), columns=["setting"]).setting
        return np.array([int(name, 16) for name in names.unique()], np.uint64)
    packs = readable_packs(folder.packs) + readable_packs(folder.checkpoints)
    return np.unique(np.concatenate([np.zeros(0, np.uint64), *(pack.ids for pack in packs)]))


def _lost_settings(folder: Folder, earlier: Mapping[str, Any], plan: Plan) -> str | None:
    if is_same_sweep(earlier, plan) and not any(plan.sweep.computed):  # what a function computes is not written
        return None
    there = earlier["sweep"]
    here = plan.sweep.written()
    planned = _planned_digests(plan)
    for name, digest in digests(earlier).items():
        if planned.get(name, digest) != digest:
            return f"the code of learner {name} differs"
    if plan.sweep.is_adaptive:  # its settings are not known yet, but the same search begins with the same ones
        for key in ("method", "parameters"):
            if portable_json(there[key]) != portable_json(here[key]):
                return f"{key} is {show(there[key])} there, and {show(here[key])} here"
        if here["samples"] < there["samples"]:
            return f"samples is {there['samples']} there, and {here['samples']} here"
        return None
    if lacking := int(np.isin(_stored_ids(folder), plan.settings.ids, invert=True).sum()):
        return f"it has {counted(lacking, 'setting')} that this one lacks"
    return None


def _counterparts(earlier: Mapping[str, Any], plan: Plan) -> list[Environment | None]:
    """Return the plan's environment for each of the earlier sweep's, or None for a condition that it lacks."""
    if not plan.sweep.conditions:
        return list(plan.environments)
    planned = {env.identity: env for env in plan.environments}
    return [planned.get(identity_of(stored)) for stored in earlier["environments"]]


def _lost_condition_or_baseline(earlier: Mapping[str, Any], plan: Plan) -> str | None:
    if ("conditions" in earlier["sweep"]) != bool(plan.sweep.conditions):
        return "only one of the two has conditions"
    for stored, environment in zip(earlier["environments"], _counterparts(earlier, plan), strict=True):
        if environment is None:
            return f"it has the condition {stored['name']}, which this one lacks"
        tested = environment.held_out and environment.held_out.loaded.digest
        if "test" in stored and stored["test"]["table"] != tested:
            return "it has a test_env that this one lacks"
        scores = without_nan(environment.described()["baselines"])
        for name, score in stored.get("baselines", {}).items():
            if name not in scores:
                return f"it has the baseline {name}, which this one lacks"
            is_scored_alike = stored["eval_horizon"] == environment.protocol.eval_horizon
            is_scored_alike &= scores[name].get("episodes") == score.get("episodes")  # which grow with the seeds
            if is_scored_alike and scores[name]["mean"] != score["mean"]:
                return f"the baseline {name} scores {show(score['mean'])} there, and {show(scores[name]['mean'])} here"
    return None


def what_would_be_lost(folder: Folder, earlier: Mapping[str, Any], plan: Plan) -> str | None:
    """Returns how the plan falls short of the folder's sweep, or None if it continues or widens that sweep.

    Args:
        folder: One with the plan's protocol.
        earlier: Its summary.
        plan: The sweep that might replace its outputs.
    """
    there = earlier["sweep"]
    here = plan.sweep.written()
    differing = [key for key in RANKING_KEYS if there.get(key) != here.get(key)]
    if here["seeds"] < there["seeds"]:
        differing.append("seeds")
    if not _confirms_as_much(there["confirm"], here["confirm"]):
        differing.append("confirm")
    if differing:
        key = differing[0]
        return f"{key} is {show(there.get(key))} there, and {show(here.get(key))} here"
    return _lost_condition_or_baseline(earlier, plan) or _lost_settings(folder, earlier, plan)
