"""Checking the seeds, the parameters and the learners that a public call is given."""

import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from gpu_core.backends.python.checking import check_tasks
from gpu_core.environments.kinds import Environment, traits_of
from gpu_core.inputs.user_learners import UserLearners
from gpu_core.inputs.variants import Tasks
from gpu_core.parameters import Columns, complete, refuse_unused
from gpu_core.protocol import SEEDS, Protocol
from gpu_core.validation import Number

SEED = Number(0, 2**53, integer=True)


def check_seeds(seeds: int | range) -> range:
    """Return a count of seeds, or a range of them, as a checked range."""
    if not isinstance(seeds, range):
        seeds = range(SEEDS.check("seeds", seeds))
    SEEDS.check("the number of seeds", len(seeds))
    SEED.column("a seed", [seeds[0], seeds[-1]])
    return seeds


def check_parameters(parameters: Mapping[str, Any] | None, env: Environment | None = None) -> Columns:
    """Return a checked column for every parameter, with the default for each that is not given."""
    learners = UserLearners(Path())
    given = learners.named_in({} if parameters is None else dict(parameters))
    declared = learners.declarations(given)
    columns = complete(given, declared)
    used = [name for name in given if declared[name].used(columns).any()]
    fixed = [name for name, values in given.items() if name not in used and np.unique(np.asarray(values)).size == 1]
    refuse_unused(given, used, declared, fixed)
    if env is not None:
        traits_of(env).learning.check_parameters(given, columns)
    for caveat in learners.caveats:
        warnings.warn(caveat, stacklevel=3)
    return columns


def check_learners(env: Environment, protocol: Protocol, columns: Columns) -> None:
    """Refuse a user's learner whose compiled code does not do what its Python does. Call it where the class is."""
    if columns.declared.users:
        check_tasks(Tasks.of(env, protocol, columns, "search", range(1)).each)
