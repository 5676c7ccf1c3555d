"""A table's answers to the questions in `environments.traits`."""

import os
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from gpu_core.environments.tables.exact.horizon import default_horizon, resolve_scoring, whole_return
from gpu_core.environments.tables.exact.solving import Solution, solve_table
from gpu_core.environments.tables.exact.table_process import TableProcess
from gpu_core.environments.tables.given_policies import policy_matrix
from gpu_core.environments.tables.pairing import TablePairing
from gpu_core.environments.tables.parts.part import TablePart
from gpu_core.environments.tables.table import Table
from gpu_core.environments.traits import (
    Evaluation,
    Horizons,
    Learning,
    PolicyRequest,
    PolicyScore,
    ScoredOver,
    Scoring,
    ScoringOptions,
    Traits,
)
from gpu_core.environments.vector import VectorCopies, VectorDevice


def table_traits(table: Table) -> Traits:
    return Traits(
        part=TablePart,
        scoring=TableScoring(table),
        horizons=TableHorizons(table),
        learning=Learning(),
        evaluation=TableEvaluation(table),
        vector=partial(_vector, table),
        pairing=TablePairing(table),
    )


@dataclass(frozen=True)
class TableScoring(Scoring):
    """A table is scored exactly, unless the user asks for episodes."""

    table: Table

    def resolve(self, options: ScoringOptions) -> ScoredOver:
        gamma, horizon = resolve_scoring(self.table, options.eval_gamma, options.eval_horizon)
        return ScoredOver(gamma, horizon, options.eval_episodes)


@dataclass(frozen=True)
class TableHorizons(Horizons):
    """A table's default is already long enough for its optimal policy, if that ends at all."""

    table: Table

    def who_never_ends(self, is_best_setting_cut: bool) -> str | None:
        if default_horizon(self.table).is_enough is False:  # it is None where the table is too large to tell
            return "the optimal policy"
        return None


@dataclass(frozen=True)
class TableEvaluation(Evaluation):
    """Returns in a table are found by dynamic programming."""

    table: Table

    def evaluate(self, policy: Any, request: PolicyRequest) -> PolicyScore:
        protocol = request.protocol
        if isinstance(policy, str | os.PathLike):
            policy = Path(policy)
        model = TableProcess(self.table)
        matrix = policy_matrix(model, policy, "the policy")
        if request.plays_to_the_end:
            return PolicyScore(whole_return(model, matrix, protocol.eval_horizon))
        return PolicyScore(model.score(matrix, protocol.eval_gamma, protocol.eval_horizon))

    def solve(self, eval_gamma: float | None, eval_horizon: int | None) -> Solution:
        return solve_table(self.table, eval_gamma=eval_gamma, eval_horizon=eval_horizon)


def _vector(table: Table, count: int, device: VectorDevice) -> VectorCopies:
    from gpu_core.environments.tables.vector import VectorTables  # which needs Gymnasium, as training does not

    return VectorTables(table, device)
