"""Answering the search's requests: subtract the folder, train the rest, write each pack as it comes."""

import time
import zipfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from analysis.results import winner_file
from analysis.wording import parameter_value
from gpu_core import Training
from gpu_core.metrics import METRICS
from gpu_core.validation import Array
from sweeps.execution import Executor
from sweeps.execution.packing import Pack
from sweeps.search.phases import Request, SearchResult
from sweeps.spec.plan import Plan
from sweeps.storage.pack_store import PackStore

MOST_WINNER_TABLES = 64


class Rounds:
    def __init__(
        self, plan: Plan, store: PackStore, executor: Executor, advance: Callable[[float], None] = lambda agents: None
    ) -> None:
        self.plan, self.store, self.executor, self.advance = plan, store, executor, advance
        self.agents_trained, self.seconds = 0, 0.0
        self.best: dict[str, Any] | None = None  # so far, in the search of a single environment
        self.counted: dict[str, dict[int, int]] = {}  # the seeds already shown as progress, by phase and setting

    def _wanted(self, request: Request) -> list[Pack]:
        return [
            Pack(index, request.phase, request.settings, range(request.seeds))
            for index in range(len(self.plan.environments))
        ]

    def evaluate(self, request: Request, names: tuple[str, ...]) -> list[dict[str, Array]]:
        wanted = self._wanted(request)
        missing = [pack for each in wanted for pack in self.store.missing(each)]
        counted, ids = self.counted.setdefault(request.phase, {}), request.settings.ids.tolist()
        new = len(wanted) * sum(request.seeds - counted.get(each, 0) for each in ids)
        counted |= dict.fromkeys(ids, request.seeds)
        self.advance(new - sum(each.agents for each in missing))
        started = time.perf_counter()
        for pack, result in self.executor.run(missing, self.advance):
            self.store.add(pack, result)
            self.agents_trained += pack.agents
            if pack.phase == "search" and len(wanted) == 1:
                self._note_best(pack, result)
        self.seconds += time.perf_counter() - started
        return [self.store.agents(each, names) for each in wanted]

    def _note_best(self, pack: Pack, result: Training) -> None:
        metric = METRICS[self.plan.sweep.metric]
        means, sign = result[metric.name].mean(axis=1), 1 if metric.more_is_better else -1
        row = int(np.nan_to_num(sign * means, nan=-np.inf).argmax())
        if np.isfinite(means[row]) and (not self.best or sign * means[row] > sign * self.best["mean"]):
            swept = {name for block in self.plan.sweep.blocks for name in block}
            values = (
                f"{name}={parameter_value(value)}"
                for name, value in pack.settings.parameters(row).items()
                if name in swept
            )
            self.best = {"name": " ".join(values), "mean": float(means[row])}

    def winner_tables(self, searched: SearchResult, folder: Path) -> list[dict[str, Array]]:
        """For each environment, the Q-tables of the winner's first seeds.

        Packs keep none, so those are trained again.
        """
        if not searched.best:
            return []
        wanted, tables = [], dict[int, dict[int, Array]]()
        keys = [f"{searched.best['setting']} {searched.headline.phase}"] * len(self.plan.environments)
        for index, environment in enumerate(self.plan.environments):
            size = max(environment.table.legal.size, len(environment.table.reward))
            seeds = range(max(1, min(MOST_WINNER_TABLES, searched.headline.seeds, 2**22 // size)))
            keys[index] += f" {len(seeds)}"
            tables[index] = {}
            with (
                suppress(OSError, ValueError, EOFError, zipfile.BadZipFile),
                np.load(winner_file(folder, index)) as file,
            ):
                if file["key"] == keys[index]:
                    tables[index][0] = file["q"]
            if not tables[index]:
                wanted.append(Pack(index, searched.headline.phase, searched.headline.settings, seeds, q_tables=True))
        for pack, result in self.executor.run(wanted, lambda agents: None):
            assert result.q is not None
            tables[pack.environment][pack.seeds.start] = result.q[0]
        return [
            {"key": np.array(key), "q": np.concatenate([parts[start] for start in sorted(parts)])}
            for key, parts in zip(keys, tables.values(), strict=True)
        ]
