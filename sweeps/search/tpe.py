"""Optuna's tree-structured Parzen estimator, a batch of settings a round."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from gpu_core.validation import Array
from sweeps.search.sampling import settings_of
from sweeps.search.settings import Settings
from sweeps.search.space import SearchOptions, Values

FIRST_BATCH = 32


def batch_size(asked: int, first: int = FIRST_BATCH) -> int:
    """A round's settings, after so many."""
    return min(max(first, asked // 4), 256)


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
    """`score` trains a round's new settings, and gives a number for each: more is better."""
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
    asked, rounds, scores = 0, [], dict[int, float]()
    while asked < (sweep.samples or 0):
        # The sizes do not depend on `samples`, so more samples extend the same sequence.
        size = min(batch_size(asked), (sweep.samples or 0) - asked)
        asked += size
        trials = [study.ask() for _ in range(size)]
        proposals = [_propose(trial, sweep) for trial in trials]
        batch = Settings.union(proposals)
        if len(new := batch[~np.isin(batch.ids, np.array(list(scores), np.uint64))]):
            rounds.append(new)
            scores |= zip(new.ids.tolist(), score(new).tolist(), strict=True)
        for trial, proposal in zip(trials, proposals, strict=True):
            study.tell(trial, scores[proposal.ids.item()])
    return Settings.union(rounds)
