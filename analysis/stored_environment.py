"""What a results folder keeps of an environment, and of the winner's policy in it."""

import json
from dataclasses import dataclass

import numpy as np

from analysis.errors import ResultsError
from analysis.results import Results, environment_file, winner_file
from analysis.statistics.intervals import Array


@dataclass(frozen=True)
class StoredEnvironment:
    grid: list[str] | None
    action_names: list[str] | None
    optimal_values: Array
    optimal_policy: Array  # -1 where the agent never stands
    winner_q: Array | None  # of the winner's seed 0


def read_environment(results: Results, index: int) -> StoredEnvironment:
    try:
        q = None
        if results.best:
            with np.load(results._files.source(winner_file(results.folder, index))) as file:
                q = file["q"][0]
        with np.load(environment_file(results.folder, index)) as file:
            header = json.loads(file["header"].tobytes())
            return StoredEnvironment(
                header["grid"], header["action_names"], file["optimal_values"], file["optimal_policy"], q
            )
    except OSError as error:
        raise ResultsError(f"{error.filename} is missing. Run the sweep again to restore it.") from error
