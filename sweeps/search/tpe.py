"""Optuna's tree-structured Parzen estimator, a batch of settings a round."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from gpu_core.validation import Array
from sweeps.search.sampling import settings_of
from sweeps.search.settings import Settings
from sweeps.search.space import SearchOptions, Values

FIRST_BATCH, LARGEST_BATCH = 32, 256


def batch_size(asked: int, first: int = FIRST_BATCH) -> int:
    """Return how many settings a round has, after so many have been asked for."""
    return min(max(first, asked // 4), LARGEST_BATCH)


class Scored:
    """The settings that an adaptive search has tried, each of which is trained once."""

    def __init__(self, score: Callable[[Settings], Array]) -> None:
        self.score = score
        self.rounds: list[Settings] = []
        self.by_id: dict[int, float] = {}

    def of(self, proposals: list[Settings]) -> list[float]:
        """Return the score of each proposal, which is one setting."""
        batch = Settings.union(proposals)
        new = batch[~np.isin(batch.ids, np.array(list(self.by_id), np.uint64))]
        if len(new):
            self.rounds.append(new)
            self.by_id |= zip(new.ids.tolist(), self.score(new).tolist(), strict=True)
        return [self.by_id[proposal.ids.item()] for proposal in proposals]


def _propose(trial: Any, sweep: SearchOptions) -> Settings:
    index = trial.suggest_categorical("block", range(len(sweep.blocks)))
    values = {}
    for name, axis in sweep.blocks[index].items():
        if isinstance(axis, Values):
            values[name] = axis.values[trial.suggest_categorical(f"{index}.{name}", range(axis.count))]
        else:
            values[name] = axis.at(np.array([trial.suggest_float(f"{index}.{name}", 0, 1)]))
    return settings_of(sweep, index, values, range(trial.number, trial.number + 1))


def search_by_tpe(sweep: SearchOptions, score: Callable[[Settings], Array]) -> Settings:
    """Return all that is tried. `score` trains a round's new settings, and gives each a number: more is better."""
    import optuna

    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        seed = int(np.random.SeedSequence(sweep.random_seed).generate_state(1)[0])
        # Not catch_warnings, which is not safe in threads.
        warnings.filterwarnings("ignore", ".*(multivariate|group|constant_liar)", optuna.exceptions.ExperimentalWarning)
        # The constant liar keeps the proposals of one batch apart.
        sampler = optuna.samplers.TPESampler(seed=seed, multivariate=True, group=True, constant_liar=True)
        return _rounds(optuna.create_study(direction="maximize", sampler=sampler), sweep, score)
    finally:
        optuna.logging.set_verbosity(verbosity)


def _rounds(study: Any, sweep: SearchOptions, score: Callable[[Settings], Array]) -> Settings:
    samples = sweep.samples or 0
    scored = Scored(score)
    asked = 0
    while asked < samples:
        # The sizes do not depend on `samples`, so more samples extend the same sequence.
        size = min(batch_size(asked), samples - asked)
        asked += size
        trials = [study.ask() for _ in range(size)]
        scores = scored.of([_propose(trial, sweep) for trial in trials])
        for trial, value in zip(trials, scores, strict=True):
            study.tell(trial, value)
    return Settings.union(scored.rounds)
