"""A sweep as a benchmark: each algorithm's winner, scored on the same seeds in each environment.

An *algorithm* is a group without its environment, whatever parameters the sweep is grouped by.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from analysis.arrays import Array
from analysis.errors import ResultsError
from analysis.results import Results
from analysis.setting_names import group_name
from analysis.statistics.ranking import Scale
from analysis.wording import counted, first_few, why_incomplete

UNGROUPED = "winner"  # the name of the one algorithm of a sweep that is grouped by no parameter
MOST_NAMED = 5  # environments in a sentence


@dataclass(frozen=True)
class Algorithm:
    name: str
    label: dict[str, Any]
    winners: dict[str, dict[str, Any] | None]  # by environment
    has_choice: bool  # whether it had several settings to choose among


def algorithms_of(results: Results) -> list[Algorithm]:
    """Return the algorithms, in the order of the groups."""
    summary = results.summary
    if not summary["complete"]:
        raise ResultsError(why_incomplete(results.folder, summary))
    of_environment = {"env", *results.conditions}
    groups = summary.get("groups") or [{"group": {}, "best": results.best, "settings": summary["settings"]}]
    by_label: dict[tuple[Any, ...], list[Mapping[str, Any]]] = {}
    for group in groups:
        key = tuple((name, value) for name, value in group["group"].items() if name not in of_environment)
        by_label.setdefault(key, []).append(group)

    names = [group_name(dict(key)) or UNGROUPED for key in by_label]
    algorithms = []
    for name, (key, own_groups) in zip(names, by_label.items(), strict=True):
        if names.count(name) > 1:  # sampled values may differ only in digits that are not shown
            name = " ".join(f"{parameter}={value}" for parameter, value in key)
        winners = dict.fromkeys(results.environments)
        for group in own_groups:
            served = [group["group"]["env"]] if "env" in group["group"] else results.environments
            winners.update(dict.fromkeys(served, group["best"]))
        algorithms.append(Algorithm(name, dict(key), winners, any(group["settings"] > 1 for group in own_groups)))
    return algorithms


def find_algorithm(algorithms: Sequence[Algorithm], choice: Any) -> Algorithm:
    """Look one up by its name, its values, or its only value."""
    for algorithm in algorithms:
        if choice in (algorithm.name, algorithm.label) or [choice] == list(algorithm.label.values()):
            return algorithm
    if not algorithms[0].label:
        raise ResultsError(f"unknown group {choice!r}. To compare algorithms, give the sweep group_by: algorithm.")
    known = ", ".join(algorithm.name for algorithm in algorithms)
    raise ResultsError(f"unknown group {choice!r}. Without their environments, the groups are {known}.")


def _as_list(name: str, given: Any) -> list[Any]:
    listed = [given] if isinstance(given, Mapping) or np.isscalar(given) else list(given)
    if not listed:
        raise ResultsError(f"{name} is empty. Leave it out to take them all.")
    return listed


def _some(names: Sequence[str]) -> str:
    return first_few(names, MOST_NAMED)


def _scales(results: Results, envs: Any, ranks_only: bool) -> dict[str, Scale]:
    names = results.environments if envs is None else _as_list("envs", envs)
    stored = {environment["name"]: environment.get("scale") for environment in results.summary["environments"]}
    scales = {}
    for name in names:
        if name not in stored:
            raise ResultsError(f"unknown env {name!r}. This sweep has {', '.join(stored)}.")
        if stored[name]:
            scales[name] = Scale(*stored[name])
        elif ranks_only:
            scales[name] = Scale(0, 1 if results.more_is_better(name) else -1)
        else:
            raise ResultsError(
                f"the scores on {name} have no scale, which a sweep finds only for several environments. "
                "In one, use interquartile_mean or probability_of_improvement."
            )
    return scales


def _read_scores(results: Results, algorithms: Sequence[Algorithm], envs: Sequence[str]) -> dict[str, Array]:
    """Return each algorithm's raw scores, [seed, environment], with NaN where there is none."""
    winners = [winner for algorithm in algorithms for env in envs if (winner := algorithm.winners[env])]
    seeds = max((winner["seeds"] for winner in winners), default=0)
    scores = {algorithm.name: np.full((seeds, len(envs)), np.nan) for algorithm in algorithms}
    if not winners:
        return scores
    agents = results.rows_of("agents", sorted({winner["setting"] for winner in winners}))
    rows_of = agents.groupby(["setting", "phase", "env"], observed=True).indices
    seed = agents.seed.to_numpy()
    score = agents[results.summary["sweep"]["metric"]].to_numpy()
    for algorithm in algorithms:
        for column, env in enumerate(envs):
            if winner := algorithm.winners[env]:
                rows = rows_of[winner["setting"], winner["phase"], env]
                rows = rows[seed[rows] < winner["seeds"]]
                scores[algorithm.name][seed[rows], column] = score[rows]
    return scores


def _fault(algorithm: Algorithm, scores: Array, envs: Sequence[str]) -> str | None:
    """Say why an algorithm cannot be compared. To drop only its missing scores would flatter it."""
    if unwon := [env for env in envs if not algorithm.winners[env]]:
        return f"{algorithm.name} has no winner on {_some(unwon)}"
    is_missing = ~np.isfinite(scores)
    if is_missing.any():
        where = [env for env, column in zip(envs, is_missing.T, strict=True) if column.any()]
        return f"{algorithm.name} has no score for {counted(int(is_missing.sum()), 'agent')} on {_some(where)}"
    return None


@dataclass(frozen=True)
class Suite:
    algorithms: list[Algorithm]  # those that have every score
    environments: list[str]  # those that carry weight
    scores: dict[str, Array]  # by the algorithm's name, scaled so that more is better: [seed, environment]
    faults: list[str]  # why each other algorithm is left out
    caveats: list[str]

    @property
    def seeds(self) -> int:
        return len(self.scores[self.algorithms[0].name])

    @classmethod
    def of(cls, results: Results, groups: Any = None, envs: Any = None, ranks_only: bool = False) -> "Suite":
        """Read the scores. With `ranks_only`, only their order in each environment matters, which needs no scale."""
        algorithms = algorithms_of(results)
        if groups is not None:
            chosen = [find_algorithm(algorithms, choice) for choice in _as_list("groups", groups)]
            algorithms = list({algorithm.name: algorithm for algorithm in chosen}.values())
        scales = _scales(results, envs, ranks_only)
        weighted = [env for env, scale in scales.items() if scale.has_weight]
        weightless = [env for env, scale in scales.items() if not scale.has_weight]
        if not weighted:
            raise ResultsError(f"no environment carries weight: nothing sets a scale on {_some(weightless)}.")

        raw = _read_scores(results, algorithms, weighted)
        scores = {}
        faults = []
        for algorithm in algorithms:
            own = raw[algorithm.name]
            if fault := _fault(algorithm, own, weighted):
                faults.append(fault)
                continue
            columns = [scales[env].apply(column) for env, column in zip(weighted, own.T, strict=True)]
            scores[algorithm.name] = np.column_stack(columns)
        whole = [algorithm for algorithm in algorithms if algorithm.name in scores]

        caveats = []
        if weightless:
            caveats.append(f"Environments that carry no weight in the sweep are left out: {_some(weightless)}.")
        if not results.summary["sweep"]["confirm"] and any(algorithm.has_choice for algorithm in whole):
            caveats.append("These are the seeds that chose the winners, which flatters them. confirm gives fresh ones.")
        return cls(whole, weighted, scores, faults, caveats)
