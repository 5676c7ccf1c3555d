"""Answering the search's requests: subtract the folder, train the rest, write each pack as it comes."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from analysis.format import DAMAGE, WinnerTables
from analysis.wording import parameter_value
from gpu_core.metrics import METRICS
from gpu_core.validation import Array
from sweeps.execution import Executor
from sweeps.execution.packing import Pack
from sweeps.search.phases import Request, SearchResult, search
from sweeps.search.settings import Settings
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
        watching = request.phase == "search" and len(wanted) == 1
        if watching and missing:  # what an earlier run finished is part of the best so far
            for settings, scores in self.store.finished(wanted[0], self.plan.sweep.metric):
                self._note_best(settings, scores)
        self.advance(new - sum(each.agents for each in missing))
        started = time.perf_counter()
        for pack, result in self.executor.run(missing, self.advance):
            self.store.add(pack, result)
            self.agents_trained += pack.agents
            if watching:
                self._note_best(pack.settings, result[self.plan.sweep.metric])
        self.seconds += time.perf_counter() - started
        columns = [self.store.agents(each, names) for each in wanted]
        if watching and not missing:
            self._note_best(request.settings, columns[0][self.plan.sweep.metric])
        return columns

    def search(self, preview: Callable[[SearchResult], None] | None = None) -> SearchResult:
        names = [environment.name for environment in self.plan.environments]
        return search(self.plan.sweep, self.plan.settings, names, self.evaluate, preview)

    def _note_best(self, settings: Settings, scores: Array) -> None:
        means, sign = scores.mean(axis=1), 1 if METRICS[self.plan.sweep.metric].more_is_better else -1
        row = int(np.nan_to_num(sign * means, nan=-np.inf).argmax())
        if np.isfinite(means[row]) and (not self.best or sign * means[row] > sign * self.best["mean"]):
            swept = {name for block in self.plan.sweep.blocks for name in block}
            values = (
                f"{name}={parameter_value(value)}" for name, value in settings.parameters(row).items() if name in swept
            )
            self.best = {"name": " ".join(values), "mean": float(means[row])}

    def winner_tables(self, searched: SearchResult) -> list[WinnerTables]:
        """In each environment, the Q-tables of the winner's first seeds. Packs keep none, so they train again."""
        if not searched.best:
            return []
        headline, wanted, keys = searched.headline, [], []
        parts: list[dict[int, Array]] = [{} for _ in self.plan.environments]  # by their first seed
        for index, environment in enumerate(self.plan.environments):
            seeds = max(1, min(MOST_WINNER_TABLES, headline.seeds, environment.kept_tables(headline.settings.columns)))
            keys.append(WinnerTables.key_of(searched.best["setting"], headline.phase, seeds))
            with suppress(OSError, *DAMAGE):
                if (stored := WinnerTables.read(self.store.folder.winner_tables(index))).key == keys[index]:
                    parts[index][0] = stored.q
            if not parts[index]:
                wanted.append(Pack(index, headline.phase, headline.settings, range(seeds), q_tables=True))
        for pack, result in self.executor.run(wanted, lambda agents: None):
            assert result.q is not None
            parts[pack.environment][pack.seeds.start] = result.q[0]
        return [
            WinnerTables(key, np.concatenate([part[start] for start in sorted(part)]))
            for key, part in zip(keys, parts, strict=True)
        ]
