"""Choosing a winner among finalists, and measuring it."""

import numpy as np

from analysis import statistics
from analysis.statistics import mean_interval
from gpu_core.validation import Array
from sweeps.search import counts
from sweeps.search.judging import Judge, Judged, Request
from sweeps.search.settings import Settings

MOST_CONTESTS = 4  # each but the last was won by a setting that then diverged, or broke a constraint


def can_win(judged: Judged) -> bool:
    return bool(judged.faults[0] < statistics.HAS_DIVERGED and not np.isnan(judged.scores[0]).all())


class Contest:
    """Confirmation and the final phase. Arrays stay in the order of `settings`, and `order` ranks them."""

    def __init__(self, judge: Judge, settings: Settings, faults: Array) -> None:
        self.judge = judge
        self.settings = settings
        self.faults = faults.copy()
        self.order = np.argsort(faults, kind="stable")
        self.confirm_scores = np.full((3, len(settings)), np.nan)  # the means, and their intervals' two ends
        self.confirmed = np.zeros(len(settings), bool)
        self.finals: list[Request] = []

    def _judged(self, phase: str, rows: Array, seeds: int) -> Judged:
        """Rank the leading `rows` on fresh seeds. Those that diverge drop below every setting that has not."""
        judged = self.judge(Request(phase, self.settings[rows], seeds))
        rows = rows[judged.rows]
        self.order[: len(rows)] = rows
        self.faults[rows[judged.faults == statistics.HAS_DIVERGED]] = statistics.HAS_DIVERGED
        self.order = self.order[np.argsort(self.faults[self.order], kind="stable")]
        if phase == "confirm":
            self.confirm_scores[:, rows] = mean_interval(judged.scores)
            self.confirmed[rows] = True
        return judged

    def hold(self, confirmation: counts.Confirmation) -> Judged | None:
        """Return the round that picked the winner, who is then first in `order`, or None where there is none."""
        for contests_left in reversed(range(MOST_CONTESTS)):
            top = self.order[: confirmation.top]
            if self.faults[top[0]] == statistics.HAS_DIVERGED:
                break
            deciding = None
            if confirmation.seeds:
                deciding = self._judged("confirm", top[self.faults[top] == self.faults[top[0]]], confirmation.seeds)
                if not can_win(deciding):
                    continue
                if contests_left and self._give_way(deciding):
                    continue
            first = self.order[:1].copy()
            self.finals.append(Request("final", self.settings[first], confirmation.final_seeds))
            final = self._judged("final", first, confirmation.final_seeds)
            if final.faults[0] < statistics.HAS_DIVERGED:
                return deciding or final
        return None

    def _give_way(self, confirmed: Judged) -> bool:
        """Where no finalist kept the constraints as it did in the search, let the next have a turn. Tell whether so."""
        if confirmed.faults[0] != statistics.BREAKS_CONSTRAINT:
            return False
        has_fallen = np.isin(self.settings.ids, confirmed.settings.ids) & (self.faults < statistics.BREAKS_CONSTRAINT)
        self.faults[has_fallen] = statistics.BREAKS_CONSTRAINT
        self.order = self.order[np.argsort(self.faults[self.order], kind="stable")]
        return bool(has_fallen.any())

    def requests(self, confirmation: counts.Confirmation) -> list[Request]:
        finalists = self.settings[np.flatnonzero(self.confirmed)]
        if not len(finalists):
            return list(self.finals)
        return [Request("confirm", finalists, confirmation.seeds), *self.finals]

    def admit(self, others: list["Contest"], own: int) -> int:
        """Take other contests' finalists beside the first `own`, and note which diverged there. Gives their count."""
        is_finalist = np.isin(np.arange(len(self.order)), self.order[:own])
        for other in others:
            is_finalist |= np.isin(self.settings.ids, other.settings.ids[other.confirmed])
            diverged = np.isin(self.settings.ids, other.settings.ids[other.faults == statistics.HAS_DIVERGED])
            self.faults[diverged] = statistics.HAS_DIVERGED
        self.order = np.lexsort((~is_finalist, self.faults))
        return max(1, int((is_finalist & (self.faults < statistics.HAS_DIVERGED)).sum()))
