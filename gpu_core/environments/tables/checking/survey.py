"""What play has shown of an environment with a table, and what is still to be tried."""

import math
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from gpu_core.environments.adapter import time_limit_of
from gpu_core.environments.tables.checking.comparing import END, Cell, Comparison, Outcome
from gpu_core.environments.tables.checking.masks import Masks
from gpu_core.environments.tables.checking.origin import Origin
from gpu_core.environments.tables.table import Table

SEED = 0
PATIENCE = 25  # an outcome is given up once it should have come this many times
MOST_TRIES = 5_000  # of one action, for a rare outcome
SECONDS_PER_STEP = 2e-4  # of the processor: a slower environment gets fewer steps
STEPS_PER_LOOK = 64  # at the clock

Goal = Callable[[int, int], bool]  # whether an action is still to be tried in a state


class Budget:
    """A count of steps that may be taken. Only a slow environment is stopped by the clock, so verdicts repeat."""

    def __init__(self, steps: int) -> None:
        self.steps = steps
        self._deadline = time.thread_time() + steps * SECONDS_PER_STEP

    def spend(self) -> bool:
        """Take one step from it, or other work that is as long. Return whether there was one."""
        if self.steps % STEPS_PER_LOOK == 0 and time.thread_time() > self._deadline:
            self.steps = 0
        if self.steps <= 0:
            return False
        self.steps -= 1
        return True


@dataclass
class Findings:
    """All that a survey has learnt, not counting the frequencies of outcomes."""

    masks: Masks
    tries: Counter[Cell] = field(default_factory=Counter)
    outcomes: set[tuple[Cell, Outcome]] = field(default_factory=set)
    cut_at: int | None = None  # the length at which the environment truncates by a count of its own
    longest: int = 0  # the most steps after which an episode has gone on

    def copy(self) -> "Findings":
        return replace(self, masks=self.masks.copy(), tries=self.tries.copy(), outcomes=self.outcomes.copy())


class Survey(Comparison):
    """A comparison that also learns the masks and the time limit, neither of which P holds."""

    def __init__(self, table: Table, origin: Origin) -> None:
        super().__init__(table, origin, SEED)
        self.findings = Findings(Masks(table))
        self.wrappers_limit = time_limit_of(origin.env) or math.inf
        self.last_cell: Cell | None = None  # of the step under way, or the last; None after a reset

    def reset(self) -> None:
        self.last_cell = None
        super().reset()
        self._note_mask()

    def step(self, action: int) -> Outcome:
        cell = (self.state, action)
        self.last_cell = cell
        self.findings.tries[cell] += 1
        outcome = super().step(action)
        self.findings.outcomes.add((cell, outcome))
        if self.state != END:
            self._note_mask()
            self._note_length()
        return outcome

    def _note_mask(self) -> None:
        mask = self.env.mask() if self.origin.heeds_masks else None
        if self.is_truncated and mask is not None and not mask.any():  # as some say that the episode is over
            return
        self.findings.masks.note(self.state, mask, is_start=self.age == 0)

    def _note_length(self) -> None:
        """Learn the environment's own time limit. Raise `Mismatch` if it truncates at several lengths."""
        findings = self.findings
        if self.age >= self.wrappers_limit:
            return
        if self.is_truncated:
            findings.cut_at = min(self.age, findings.cut_at or self.age)
        if self.age != findings.cut_at or not self.is_truncated:
            findings.longest = max(findings.longest, self.age)
        if findings.cut_at is not None and findings.longest >= findings.cut_at:
            raise self.mismatch(f"it truncates episodes at no one length, but at {findings.cut_at:,} steps and later")

    def legal(self, state: int) -> list[int]:
        """Return the state's legal actions, as far as they are known."""
        return self.findings.masks.legal(state)

    def wanted(self, goal: Goal, state: int) -> list[int]:
        """Return the state's legal actions that the goal has still to try."""
        return [action for action in self.legal(state) if goal(state, action)]

    def is_met(self, goal: Goal) -> bool:
        """Return whether no state that has been visited has an action left to try."""
        masks = self.findings.masks
        visited = masks.shown.keys() | masks.absent | self.starts.keys()
        return not any(self.wanted(goal, state) for state in visited)

    def may_reach(self, state: int, action: int, tries: int, is_sought: Callable[[int], bool]) -> bool:
        """Return whether the action leads to a state that is sought, and is worth another try after so many."""
        for outcome, chance in self.listed(state, action).items():
            if outcome.state != END and is_sought(outcome.state) and _is_worth_trying(tries, chance):
                return True
        return False

    def leads_to_new_state(self, state: int, action: int) -> bool:
        """As a goal, want the actions that may lead to a state whose mask is unknown."""
        findings = self.findings
        return self.may_reach(state, action, findings.tries[state, action], findings.masks.is_unknown)

    def has_unseen_outcome(self, state: int, action: int) -> bool:
        """As a goal, want the actions that have an outcome which has yet to come up."""
        cell = (state, action)
        for outcome, chance in self.listed(state, action).items():
            if (cell, outcome) not in self.findings.outcomes and _is_worth_trying(self.findings.tries[cell], chance):
                return True
        return False

    def tried_less_than(self, count: int) -> Goal:
        """Return the goal of trying every action so many times."""
        return lambda state, action: self.findings.tries[state, action] < count


def _is_worth_trying(tries: int, chance: float) -> bool:
    return tries < min(PATIENCE / chance, MOST_TRIES)
