"""What `train` and `Population` are given, checked and made into tasks."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from gpu_core.agents.streams import stream_starts
from gpu_core.agents.task import Task
from gpu_core.backends.python.checking import check_tasks
from gpu_core.environments.games.game import Game
from gpu_core.environments.loading import Environment
from gpu_core.environments.parts import make_task
from gpu_core.errors import InputError
from gpu_core.parameters import Columns, complete, refuse_overridden, refuse_unused, select, variant_groups
from gpu_core.protocol import PHASES, SEEDS, Protocol
from gpu_core.user_learners import UserLearners
from gpu_core.validation import Array, Number


def check_seeds(seeds: int | range) -> range:
    seeds = seeds if isinstance(seeds, range) else range(SEEDS.check("seeds", seeds))
    SEEDS.check("the number of seeds", len(seeds))
    Number(0, 2**53, integer=True).column("a seed", [seeds[0], seeds[-1]])
    return seeds


def check_parameters(parameters: Mapping[str, Any] | None, env: Environment | None = None) -> Columns:
    learners = UserLearners(Path())
    given = learners.named_in({} if parameters is None else dict(parameters))
    columns = complete(given, declared := learners.declarations(given))
    refuse_unused(given, (name for name in given if declared[name].used(columns).any()), declared)
    if isinstance(env, Game):
        refuse_overridden(given, columns, env.players)
    for name in given if isinstance(env, Game) and not env.ends else ():
        # Afterwards it cannot be told from the default, which such a game ignores.
        if name.endswith("schedule_unit") and "episode" in np.ravel(given[name]):
            raise InputError(f"{name} is episode, but this game never ends, so its schedules count steps.")
    for caveat in learners.caveats:
        warnings.warn(caveat, stacklevel=3)
    return columns


def check_learners(env: Environment, protocol: Protocol, columns: Columns) -> None:
    """Refuse a user's learner whose compiled code does not do what its Python does. Call it where the class is."""
    if columns.declared.users:
        check_tasks(Tasks.of(env, protocol, columns, "search", range(1)).each)


@dataclass(frozen=True)
class Tasks:
    """One for each kernel variant, with the positions of its settings."""

    each: list[Task]
    positions: list[Array]

    @classmethod
    def of(cls, env: Environment, protocol: Protocol, columns: Columns, phase: str, seeds: range) -> "Tasks":
        streams, groups = (
            stream_starts(protocol.random_seed, PHASES.check("phase", phase), seeds),
            variant_groups(columns),
        )
        parts = [select(columns, rows) for rows in groups] if len(groups) > 1 else [columns]
        return cls([make_task(env, protocol, part, streams) for part in parts], groups)

    def check_one_shape(self) -> None:
        if len({task.q_shape for task in self.each}) > 1:
            raise InputError(
                "q_tables needs one shape of table, and these settings differ in bins, tilings or network."
            )
