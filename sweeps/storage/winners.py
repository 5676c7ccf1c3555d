"""What the folder keeps of each winner: its gain over the baselines, and its policies."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from analysis.format import Folder, WinnerTables, write_best_policy, write_compared_states
from analysis.statistics import Estimate
from gpu_core.validation import Array
from sweeps.environments.base import Agent, Chosen
from sweeps.execution.packing import Pack
from sweeps.search.phases import SearchResult, ends
from sweeps.spec.plan import Plan
from sweeps.storage.held_out_scores import Tested, headline
from sweeps.storage.pack_store import PackStore


def group_entry(
    label: Mapping[str, Any], searched: SearchResult, best: Mapping[str, Any] | None, difference: Any
) -> dict[str, Any]:
    """Return one of the summary's `groups`."""
    field = {"settings": len(searched.ranked), "finalists": searched.finalists, "ties": searched.ties}
    if searched.breaks_constraints:
        field["breaks_constraints"] = True
    return {"group": label, "best": best, "difference": difference, **field}


def _intervals(measured: Mapping[str, Estimate]) -> dict[str, Any]:
    """Return the interval of a policy's return, with that of each other metric under its name."""
    intervals = {name: estimate.interval()._asdict() for name, estimate in measured.items()}
    returns = intervals.pop("greedy_return")
    return returns | intervals


class Winners:
    def __init__(
        self,
        folder: Folder,
        plan: Plan,
        store: PackStore,
        tables: Mapping[tuple[str, int], WinnerTables],
        tested: Mapping[int, Tested],
    ) -> None:
        self.tested = tested
        self.folder = folder
        self.plan = plan
        self.store = store
        self.tables = tables
        self.names = [environment.name for environment in plan.environments]
        self.chosen: dict[tuple[str, int], Chosen | None] = {}  # a group's winner is often the sweep's too
        self.saved: list[list[Agent]] = [[] for _ in plan.environments]  # whose policies are to be, by environment

    def _agents(self, searched: SearchResult, index: int, name: str) -> Array:
        headline = searched.headline
        return self.store.agents(Pack(index, headline.phase, headline.settings, range(headline.seeds)), [name])[name]

    def _gains(self, searched: SearchResult, index: int) -> dict[str, Any]:
        environment = self.plan.environments[index]
        names = {"greedy_return", environment.objective.metric}
        return environment.gains({name: Estimate.of(self._agents(searched, index, name)[0]) for name in names})

    def describe(self, searched: SearchResult) -> dict[str, Any] | None:
        """Give the `best` of a sweep whose winner has no policies saved, with its gains in each environment."""
        best = searched.best
        if not best:
            return None
        described = [scores | self._gains(searched, index) for index, scores in enumerate(best["environments"])]
        return self._with_studies(searched, best | {"environments": described})

    def _with_studies(self, searched: SearchResult, best: dict[str, Any]) -> dict[str, Any]:
        """Add to a winner's `best` how it keeps the constraints, and its scores in `test_env`."""
        indices = [self.names.index(scores["name"]) for scores in best["environments"]]
        for index, scores in zip(indices, best["environments"], strict=True):
            if constraints := self.plan.sweep.constraints:
                scores["constraints"] = {name: ends(self._agents(searched, index, name)[0]) for name in constraints}
            if self.tested:
                scores["test"] = self.tested[index].described(best["setting"])
        if self.tested:
            tested = [self.tested[index] for index in indices]
            best["test"] = headline(tested, best["setting"], self.plan.sweep.metric, searched.scales)
        return best

    def choose(self, searched: SearchResult) -> None:
        """Find its best policy in each environment that it was judged in. This writes nothing."""
        best = searched.best
        if not best:
            return
        for scores in best["environments"]:
            index = self.names.index(scores["name"])
            if (best["setting"], index) in self.chosen:
                continue
            q = self.tables[best["setting"], index].q
            names = ("greedy_return", self.plan.environments[index].objective.metric, *self.plan.sweep.constraints)
            agents = {name: self._agents(searched, index, name)[0, : len(q)] for name in names}
            chosen = self.plan.environments[index].choose_policy(best["parameters"], q, agents)
            if chosen and chosen.policy is not None and index in self.tested:
                chosen = self.tested[index].with_score(chosen, best["parameters"], q[chosen.seed])
            self.chosen[best["setting"], index] = chosen
            if chosen:
                self.saved[index].append(Agent(best["parameters"], q[chosen.seed]))

    def write(
        self, searched: SearchResult, group: int | None = None, label: Mapping[str, Any] | None = None
    ) -> dict[str, Any] | None:
        """Save the policies that were chosen for a winner. Returns its `best`, for the summary."""
        best = searched.best
        if not best:
            return None
        described = []
        for scores in best["environments"]:
            index = self.names.index(scores["name"])
            described.append(scores | self._write_policy(searched, index, group, label))
        return self._with_studies(searched, best | {"environments": described})

    def _write_policy(
        self, searched: SearchResult, index: int, group: int | None, label: Mapping[str, Any] | None
    ) -> dict[str, Any]:
        """Save a winner's policy in one environment, if it has one. Returns what its `best` adds to its score there."""
        best = searched.best
        assert best
        chosen = self.chosen[best["setting"], index]
        if chosen is None:
            return {}
        gains = self._gains(searched, index)
        if chosen.policy is None:
            return gains
        agents = len(self.tables[best["setting"], index].q)
        policy = {"seed": chosen.seed, "agents": agents, **_intervals({"greedy_return": chosen.score, **chosen.info})}
        if chosen.test:
            policy["test"] = _intervals(chosen.test)
        about = {
            "env": self.names[index],
            "group": label,
            "setting": best["setting"],
            "parameters": best["parameters"],
            "phase": best["phase"],
            "best_policy": policy,
        }
        place = self.folder.winner_policy(index, len(self.names), group)
        write_best_policy(place, chosen.policy.save, about)
        return gains | {"policy": policy | {"folder": place.relative_to(self.folder.path).as_posix()}}

    def review(self, searched: SearchResult, index: int) -> tuple[dict[str, Any], list[dict[str, str]]]:
        """Review an environment's winner once it is written. Returns facts for its summary, and warnings."""
        assert searched.best
        environment = self.plan.environments[index]
        parameters = searched.best["parameters"]
        winner = self.tables[searched.best["setting"], index]
        chosen = self.chosen[searched.best["setting"], index]
        place = self.folder.winner_policy(index, len(self.plan.environments))
        environment.save_policy(place, winner.q[0], parameters)
        environment.save_other_policies(place)
        facts: dict[str, Any] = {}
        warnings: list[dict[str, str]] = []
        q_tables = winner.q
        if chosen:
            comparison = environment.compare(parameters, winner.q[chosen.seed])
            write_compared_states(place, self.folder.compared_states(index), comparison.states)
            facts["policy"] = comparison.facts
            warnings += chosen.warnings
            headline = searched.headline
            facts |= environment.in_own_copy(parameters, headline.settings.columns, headline.phase, chosen.seed)
            q_tables = np.roll(winner.q, -chosen.seed, axis=0)  # the report draws the first

        agents = partial(self._agents, searched, index)
        review = environment.review(parameters, agents, q_tables, self.plan.sweep.eval_horizon is not None)
        winner._replace(picture=review.picture).write(self.folder.winner_tables(index))
        return {"winner": searched.best["setting"], **facts, **review.facts}, review.warnings + warnings
