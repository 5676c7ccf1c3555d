"""From the stored packs to the folder's tables of agents, settings and curves."""

import gc
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from analysis.format import (
    ConditionColumns,
    Folder,
    agent_rows,
    curve_rows,
    measured_rows,
    setting_rows,
    write_rows,
    write_settings,
)
from analysis.statistics import defined_mean, mean_interval, violations
from gpu_core.metrics import DIVERGED, EPISODE_CUT, STABLE
from gpu_core.validation import Array
from sweeps.environments import Environment
from sweeps.execution.packing import Pack
from sweeps.search.phases import SearchResult
from sweeps.spec.loading import described_conditions
from sweeps.spec.plan import Plan
from sweeps.storage.pack_store import PackStore

ROWS_PER_GROUP = 2**19
SLICES_AHEAD = 4  # row groups that are made ready while one is written
CURVE_POINTS_PER_GROUP = 2**21

Part = tuple[Environment, Pack]  # all the agents of one request in one environment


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
    measured: dict[int, list[pd.DataFrame]] = field(default_factory=dict)  # of the settings, by environment

    def count(self, pack: Pack, agents: dict[str, Array]) -> None:
        flags = agents["flags"]
        watched = flags[pack.settings.columns["stable_steps"] > 0]
        self.agents += pack.agents
        if pack.phase == "search":
            self.search_agents += pack.agents
        self.steps += int(agents["steps"].sum())
        self.diverged += int(np.count_nonzero(flags & DIVERGED))
        self.cut += int(np.count_nonzero(flags & EPISODE_CUT))
        self.watched += watched.size
        self.unstable += int(np.count_nonzero(watched & STABLE == 0))


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Pause the garbage collector, so that several threads may call `np.load`.

    That parses headers with `ast`. In Python 3.11.7, a collection meanwhile lets another thread break the parse.
    """
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_collecting:
            gc.enable()


def write_tables(folder: Folder, plan: Plan, searches: Sequence[SearchResult], store: PackStore) -> Tally:
    tally = Tally()
    values = [entry.get("conditions", {}) for entry in described_conditions(plan.sweep)]
    conditions = ConditionColumns(values, plan.condition_columns)
    parts = list(_parts(plan, searches))
    has_networks = any(searched.ranked.columns.is_network.any() for searched in searches)
    # NumPy and Arrow let go of Python's lock, so the files are made side by side.
    with _collector_paused(), ThreadPoolExecutor(1 + SLICES_AHEAD) as pool:
        curves = (conditions.added(rows, index) for index, rows in _curves(plan, parts, store))
        writing_curves = pool.submit(write_rows, folder.table("curves"), curves)
        agents = _agents(plan, parts, has_networks, store, tally, pool)
        write_rows(folder.table("agents"), (conditions.added(rows, index) for index, rows in agents))
        settings = []
        for searched in searches:
            indices = plan.indices_of(searched.environments)
            measured = [rows for index in indices for rows in tally.measured[index]]
            settings.append(conditions.added(_settings(searched, measured), indices[0]))
        write_settings(folder.table("settings"), settings)
        writing_curves.result()
    return tally


def _settings(searched: SearchResult, measured: list[pd.DataFrame]) -> pa.Table:
    ranked = searched.ranked
    used = {name: ranked.columns.declared[name].used(ranked.columns) for name in ranked.columns.shown()}
    parameters = {
        name: pd.Series(ranked.columns.declared[name].as_given(ranked.columns[name])).where(rows)
        for name, rows in used.items()
        if rows.any()
    }
    scaled = searched.search_scores if searched.scales else None
    return setting_rows(ranked.names(), parameters, measured, scaled, searched.confirm_scores)


def _parts(plan: Plan, searches: Sequence[SearchResult]) -> Iterator[Part]:
    for searched in searches:
        for index in plan.indices_of(searched.environments):
            for request in searched.requests:
                yield plan.environments[index], Pack(index, request.phase, request.settings, range(request.seeds))


def _slices(count: int, size: int) -> list[slice]:
    return [slice(first, first + max(1, size)) for first in range(0, count, max(1, size))]


def _in_order(pool: Executor, work: Callable[[slice], Any], parts: list[slice]) -> Iterator[Any]:
    """Yield what `pool.map` would, but with few results held at once."""
    begun: deque[Future[Any]] = deque()
    for part in parts:
        begun.append(pool.submit(work, part))
        if len(begun) > SLICES_AHEAD:
            yield begun.popleft().result()
    for future in begun:
        yield future.result()


def _rows(
    plan: Plan, environment: Environment, whole: Pack, columns: dict[str, Array], part: slice
) -> tuple[pa.Table, pd.DataFrame | None]:
    """Return some settings' agents; and in the search, what was measured of those settings."""
    names = whole.settings[part].names()
    agents = {name: values[part] for name, values in columns.items()}
    flags = {name: agents["flags"] & bit > 0 for name, bit in environment.flags.items()}
    scores = {name: agents[name] for name in plan.metrics}
    rows = agent_rows(environment.name, names, whole.phase, agents, scores, flags, agents.get("on_gpu"))
    if whole.phase != "search":
        return rows, None
    means = {name: defined_mean(values) for name, values in scores.items()}
    if plan.sweep.constraints:
        means["violation"] = violations(plan.sweep.constraints, means)
    ranking = agents[plan.sweep.metric]
    _, low, high = mean_interval(ranking)
    undefined = np.isnan(ranking).sum(axis=1)
    return rows, measured_rows(environment.name, names, len(whole.seeds), means, low, high, undefined)


def _agents(
    plan: Plan, requested: list[Part], has_networks: bool, store: PackStore, tally: Tally, pool: Executor
) -> Iterator[tuple[int, pa.Table]]:
    """Yield the agents' rows, some at a time, each with their environment's index."""
    names = ["steps", "episodes", "flags", *plan.metrics]
    for environment, whole in requested:
        columns: dict[str, Array] = {}
        shares = (names[first::SLICES_AHEAD] for first in range(SLICES_AHEAD))
        for some in pool.map(partial(store.agents, whole), shares):
            columns |= some
        tally.count(whole, columns)
        if (columns["flags"] & DIVERGED).any():
            tally.overflows |= store.overflows(whole)
        if has_networks:
            # Only a network's result depends on its device.
            columns["on_gpu"] = np.where(whole.settings.columns.is_network[:, None], store.on_gpu(whole), -1)
        parts = _slices(len(whole.settings), ROWS_PER_GROUP // len(whole.seeds))
        for rows, measured in _in_order(pool, partial(_rows, plan, environment, whole, columns), parts):
            if measured is not None:
                tally.measured.setdefault(whole.environment, []).append(measured)
            yield whole.environment, rows


def _curves(plan: Plan, requested: list[Part], store: PackStore) -> Iterator[tuple[int, pa.Table]]:
    for environment, whole in requested:
        for name in plan.curves:
            x, count, mean, std = store.curve(whole, name)
            for part in _slices(len(whole.settings), CURVE_POINTS_PER_GROUP // len(x)):
                settings = whole.settings[part].names()
                rows = curve_rows(
                    environment.name, settings, whole.phase, name, x, mean=mean[part], std=std[part], count=count[part]
                )
                yield whole.environment, rows
