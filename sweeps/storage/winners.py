"""What the folder keeps of each winner: its gain over the baselines, and its policies."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from analysis.format import Folder, WinnerTables, write_best_policy, write_compared_states
from analysis.statistics import Estimate
from sweeps.environments.base import Agent, Chosen
from sweeps.execution.packing import Pack
from sweeps.search.phases import SearchResult
from sweeps.spec.plan import Plan
from sweeps.storage.pack_store import PackStore


class Winners:
    def __init__(
        self, folder: Folder, plan: Plan, store: PackStore, tables: Mapping[tuple[str, int], WinnerTables]
    ) -> None:
        self.folder, self.plan, self.store, self.tables = folder, plan, store, tables
        self.chosen: dict[tuple[str, int], Chosen | None] = {}  # a group's winner is often the sweep's too
        self.saved: list[list[Agent]] = [[] for _ in plan.environments]  # whose policies are to be, by environment

    def _agents(self, searched: SearchResult, index: int, name: str) -> Any:
        headline = searched.headline
        return self.store.agents(Pack(index, headline.phase, headline.settings, range(headline.seeds)), [name])[name]

    def _gains(self, searched: SearchResult, index: int) -> dict[str, Any]:
        returns = Estimate.of(self._agents(searched, index, "greedy_return")[0])
        baselines = self.plan.environments[index].baselines
        return {name: returns.minus(baseline.score)._asdict() for name, baseline in baselines.items()}

    def describe(self, searched: SearchResult) -> Any:
        """Give the `best` of a sweep whose winner has no policies saved, with its gains in each environment."""
        if not (best := searched.best):
            return None
        described = [
            scores | {"gains": self._gains(searched, index)} for index, scores in enumerate(best["environments"])
        ]
        return best | {"environments": described}

    def choose(self, searched: SearchResult) -> None:
        """Find its best policy in each environment that it was judged in. This writes nothing."""
        if not (best := searched.best):
            return
        names = [environment.name for environment in self.plan.environments]
        for scores in best["environments"]:
            index = names.index(scores["name"])
            if (best["setting"], index) in self.chosen:
                continue
            returns = self._agents(searched, index, "greedy_return")[0]
            q = self.tables[best["setting"], index].q
            chosen = self.plan.environments[index].choose_policy(best["parameters"], q, returns[: len(q)])
            self.chosen[best["setting"], index] = chosen
            if chosen:
                self.saved[index].append(Agent(best["parameters"], q[chosen.seed]))

    def write(self, searched: SearchResult, group: int | None = None, label: Mapping[str, Any] | None = None) -> Any:
        """Save the policies that were chosen for it. Returns its `best`, for the summary."""
        if not (best := searched.best):
            return None
        names, described = [each.name for each in self.plan.environments], []
        for scores in best["environments"]:
            environment = self.plan.environments[index := names.index(scores["name"])]
            q = self.tables[best["setting"], index].q
            chosen, place = self.chosen[best["setting"], index], self.folder.winner_policy(index, len(names), group)
            if chosen is None:
                described.append(scores)
                continue
            gains = self._gains(searched, index)
            if chosen.policy is None:
                described.append(scores | {"gains": gains})
                continue
            policy = {"seed": chosen.seed, "agents": len(q), **chosen.score.interval()._asdict()}
            about = {
                "env": environment.name,
                "group": label,
                **{key: best[key] for key in ("setting", "parameters", "phase")},
            }
            write_best_policy(place, chosen.policy.save, about | {"best_policy": policy})
            where = {"folder": place.relative_to(self.folder.path).as_posix()}
            described.append(scores | {"gains": gains, "policy": policy | where})
        return best | {"environments": described}

    def review(self, searched: SearchResult, index: int) -> tuple[dict[str, Any], list[dict[str, str]]]:
        """Of an environment's winner, once it is written: facts for that environment's summary, and warnings."""
        assert searched.best
        environment, parameters = self.plan.environments[index], searched.best["parameters"]
        winner, chosen = self.tables[searched.best["setting"], index], self.chosen[searched.best["setting"], index]
        place = self.folder.winner_policy(index, len(self.plan.environments))
        environment.save_policy(place, winner.q[0], parameters)
        environment.save_other_policies(place)
        facts, q_tables, warnings = {}, winner.q, list[dict[str, str]]()
        if chosen:
            comparison = environment.compare(parameters, winner.q[chosen.seed])
            write_compared_states(place, self.folder.compared_states(index), comparison.states)
            facts, warnings = {"policy": comparison.facts}, list(chosen.warnings)
            headline = searched.headline
            facts |= environment.in_own_copy(parameters, headline.settings.columns, headline.phase, chosen.seed)
            q_tables = np.roll(winner.q, -chosen.seed, axis=0)  # the report draws the first

        agents = partial(self._agents, searched, index)
        review = environment.review(parameters, agents, q_tables, self.plan.sweep.eval_horizon is not None)
        winner._replace(picture=review.picture).write(self.folder.winner_tables(index))
        return {"winner": searched.best["setting"], **facts, **review.facts}, review.warnings + warnings
