"""From the stored packs to the folder's tables of agents, settings and curves."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from analysis.format import Folder, agent_rows, curve_rows, measured_rows, write_rows, write_settings
from analysis.statistics import defined_mean, mean_interval
from gpu_core.metrics import CURVES, DIVERGED, EPISODE_CUT, STABLE, STOPPED
from sweeps.execution.packing import Pack
from sweeps.search.phases import SearchResult
from sweeps.spec.plan import Plan
from sweeps.storage.pack_store import PackStore

ROWS_PER_GROUP = 2**19
FLAGS = {"diverged": DIVERGED, "episode_cut": EPISODE_CUT, "stopped": STOPPED}


@dataclass
class Tally:
    """What is learned of the agents while they are written."""

    agents: int = 0
    search_agents: int = 0
    steps: int = 0
    diverged: int = 0
    cut: int = 0
    watched: int = 0  # games that are to stop once they are stable
    unstable: int = 0  # those of them that never were
    overflows: set[str] = field(default_factory=set)
    measured: list[pd.DataFrame] = field(default_factory=list)


def write_tables(folder: Folder, plan: Plan, searched: SearchResult, store: PackStore) -> Tally:
    tally, ranked = Tally(), searched.ranked
    write_rows(folder.table("agents"), _agents(plan, searched, store, tally))
    write_rows(folder.table("curves"), _curves(plan, searched, store))
    used = {name: ranked.columns.declared[name].used(ranked.columns) for name in ranked.columns.shown()}
    parameters = {
        name: pd.Series(ranked.columns.declared[name].as_given(ranked.columns[name])).where(rows)
        for name, rows in used.items()
        if rows.any()
    }
    scaled = searched.search_scores if searched.scales else None
    write_settings(
        folder.table("settings"), ranked.names(), parameters, tally.measured, scaled, searched.confirm_scores
    )
    return tally


def _parts(plan: Plan, searched: SearchResult) -> Iterator[tuple[str, Pack]]:
    for index, environment in enumerate(plan.environments):
        for request in searched.requests:
            yield environment.name, Pack(index, request.phase, request.settings, range(request.seeds))


def _slices(count: int, size: int) -> list[slice]:
    return [slice(first, first + max(1, size)) for first in range(0, count, max(1, size))]


def _agents(plan: Plan, searched: SearchResult, store: PackStore, tally: Tally) -> Iterator[Any]:
    metrics, ranking = plan.metrics, plan.sweep.metric
    bits = FLAGS | ({"stable": STABLE} if plan.environments[0].players > 1 else {})
    has_networks = searched.ranked.columns.is_network.any()
    for env, whole in _parts(plan, searched):
        seeds, everything = len(whole.seeds), store.agents(whole, ["steps", "episodes", "flags", *metrics])
        if (everything["flags"] & DIVERGED).any():
            tally.overflows |= store.overflows(whole)
        if has_networks:
            # Only a network's result depends on its device.
            is_network = whole.settings.columns.is_network[:, None]
            everything["on_gpu"] = np.where(is_network, store.on_gpu(whole), -1)
        for part in _slices(len(whole.settings), ROWS_PER_GROUP // seeds):
            names, agents = whole.settings[part].names(), {name: values[part] for name, values in everything.items()}
            flags = {name: agents["flags"] & bit > 0 for name, bit in bits.items()}
            tally.agents += agents["steps"].size
            tally.steps += int(agents["steps"].sum())
            tally.diverged += int(flags["diverged"].sum())
            tally.cut += int(flags["episode_cut"].sum())
            watched = agents["flags"][whole.settings.columns["stable_steps"][part] > 0]
            tally.watched, tally.unstable = (
                tally.watched + watched.size,
                tally.unstable + int((watched & STABLE == 0).sum()),
            )
            if whole.phase == "search":
                means, (_, low, high) = (
                    {name: defined_mean(agents[name]) for name in metrics},
                    mean_interval(agents[ranking]),
                )
                tally.measured.append(
                    measured_rows(env, names, seeds, means, low, high, np.isnan(agents[ranking]).sum(axis=1))
                )
                tally.search_agents += agents["steps"].size
            scores = {name: agents[name] for name in metrics}
            yield agent_rows(env, names, whole.phase, agents, scores, flags, agents.get("on_gpu"))


def _curves(plan: Plan, searched: SearchResult, store: PackStore) -> Iterator[Any]:
    for env, whole in _parts(plan, searched):
        for name in CURVES:
            x, count, mean, std = store.curve(whole, name)
            for part in _slices(len(whole.settings), 4 * ROWS_PER_GROUP // len(x)):
                settings = whole.settings[part].names()
                yield curve_rows(env, settings, whole.phase, name, x, mean=mean[part], std=std[part], count=count[part])
