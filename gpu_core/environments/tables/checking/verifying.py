"""Holding a table to what its environment really does, in every state that it can reach."""

import math
from collections import Counter, defaultdict
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from gpu_core.compiler.identity.description import attributes_of
from gpu_core.environments.adapter import time_limits_lifted
from gpu_core.environments.tables.checking.bookmarks import Bookmarks
from gpu_core.environments.tables.checking.comparing import Cell, Mismatch, Outcome, state_name
from gpu_core.environments.tables.checking.origin import Origin
from gpu_core.environments.tables.checking.survey import SEED, Budget, Goal, Survey
from gpu_core.environments.tables.checking.touring import tour
from gpu_core.environments.tables.exact.solving import solve_table
from gpu_core.environments.tables.table import Table
from gpu_core.errors import Disagreement
from gpu_core.validation import Array

# The budgets, in steps.
BRIEF_WALK = 500
WALK = 5_000
LINGERING = 10_000
LONG_LINGERING = 100_000  # where the environment seems to count its steps
RESETS = 2_000  # in search of the starts, or of a long episode
TOUR = 15_000
FROM_BOOKMARKS = 30_000  # to reach each state and try each action
REPEATS_FROM_BOOKMARKS = 10_000
LONG_TOUR = 100_000  # where bookmarks do not work
FOR_MASKS = 200_000  # all of which must be seen

REPEATS = (8, 30, 100)  # of each action, in rounds, to meet a rare outcome that P omits or a wrong probability
MOST_REPEATS = 1_000  # in a small table, which leaves steps to spare
CONFIRMING_TRIES = 300  # of an action that went wrong from a bookmark, in real episodes
REAL_TRIES_PER_TRY = 5  # or so many for each try that it took from the bookmark, if that is fewer
STEPS_PER_RESET = 10  # a walk begins with one reset for so many of its steps, to sample the starts
LINGERING_HORIZON = 100  # how far ahead the policy that puts off the end looks
COUNTED_STEPS = 7  # over which attributes are watched, to find a count of steps


class Verifier:
    """Plays an environment at random, then steered by its table, and then on from bookmarks."""

    def __init__(self, table: Table, origin: Origin) -> None:
        self.origin = origin
        self.survey = Survey(table, origin)

    def verify(self, briefly: bool) -> tuple[Table, int | None]:
        """Return the table with its masks applied, and the length at which the environment truncates by its own count.

        Raises Disagreement where the environment contradicts the table, or hides some of its masks.
        """
        survey = self.survey
        try:
            with self.origin.running(SEED):
                if briefly:
                    self._look_briefly()
                else:
                    self._look_everywhere()
            survey.check_frequencies(survey.seen)
            if self.origin.has_own_start:
                survey.check_starts()
        except Mismatch as mismatch:
            wrappers = "" if len(survey.env.layers) == 1 else " A wrapper that changes steps is not part of P."
            raise Disagreement(f"{mismatch}{wrappers}", has_masks=self.has_masks()) from None
        if unseen := survey.findings.masks.unseen():
            raise Disagreement(
                f"env {survey.table.name} has action masks, but showed none in {len(unseen):,} of the states that "
                f"P can reach, such as {state_name(survey.table, unseen[0])}.",
                has_masks=True,
            )
        return survey.findings.masks.applied(), survey.findings.cut_at

    def has_masks(self) -> bool:
        """Return whether the environment has shown any action mask."""
        return bool(self.survey.findings.masks.shown)

    def _look_briefly(self) -> None:
        """Take a short walk, and find the masks if it shows that there are any."""
        self._walk(BRIEF_WALK)
        if self.has_masks():
            with time_limits_lifted(self.origin.env):
                self._see_masks()

    def _look_everywhere(self) -> None:
        """Try to see every state and every outcome, and to repeat every action."""
        survey = self.survey
        self._walk(WALK)
        self._see_starts(Budget(RESETS))
        coverage = [survey.leads_to_new_state, survey.tried_less_than(1), survey.has_unseen_outcome]
        repeats = [survey.tried_less_than(count) for count in REPEATS]
        self._tour([*coverage, *repeats, survey.tried_less_than(MOST_REPEATS)], Budget(TOUR), survey.wrappers_limit)
        # `env.start`, `env.time_limit` and `eval_horizon` can all take an agent where the wrappers' limit does not.
        with time_limits_lifted(self.origin.env):
            if not all(map(survey.is_met, [*coverage, *repeats])):
                bookmarks_work = self._use_bookmarks(coverage, repeats)
                if not bookmarks_work:
                    self._tour(coverage, Budget(LONG_TOUR), math.inf)
            if self.has_masks():
                self._see_masks()
        self._linger()

    def _walk(self, steps: int) -> None:
        """Play at random."""
        for _ in range(steps // STEPS_PER_RESET):
            self.survey.reset()
        self._follow(self._no_policy(), steps)

    def _no_policy(self) -> Array:
        """Return a policy that has an action in no state, and so leaves them all to chance."""
        return np.full(self.survey.table.states, -1)

    def _linger(self) -> None:
        """Put off the end for as long as the table allows, to meet a limit that a random walk never lives to see."""
        table = self.survey.findings.masks.applied()
        if table.can_end:
            lengths = replace(table, reward=np.ones_like(table.reward))
            policy = solve_table(lengths, eval_gamma=1, eval_horizon=LINGERING_HORIZON).policy
        else:
            policy = self._no_policy()
        self._follow(policy, LINGERING)
        if self.survey.age == LINGERING and self._counts_steps(policy):
            self._go_on(policy, LONG_LINGERING - LINGERING)

    def _counts_steps(self, policy: Array) -> bool:
        """Return whether an attribute goes up or down by one at each step, as the count behind a time limit must."""
        before = self._numeric_attributes()
        self._go_on(policy, COUNTED_STEPS)
        after = self._numeric_attributes()
        return any(abs(after[key] - before[key]) == COUNTED_STEPS for key in before.keys() & after.keys())

    def _numeric_attributes(self) -> dict[tuple[int, str], Any]:
        """Return the attributes that are numbers, by their layer's depth and their name."""
        numbers = {}
        for depth, layer in enumerate(self.survey.env.layers):
            for name, value in attributes_of(layer).items():
                if isinstance(value, Real) and not isinstance(value, bool):
                    numbers[depth, name] = value
        return numbers

    def _follow(self, policy: Array, steps: int) -> None:
        """Play a policy from a new episode."""
        self.survey.reset()
        self._go_on(policy, steps)

    def _go_on(self, policy: Array, steps: int) -> None:
        """Play on for so many steps, at random where the policy has no legal action."""
        survey = self.survey
        last_episode = survey.episodes + RESETS - 1
        for draw in survey.generator.random(steps).tolist():
            if survey.is_over:
                if survey.episodes == last_episode:
                    return
                survey.reset()
            legal = survey.legal(survey.state)
            action = int(policy[survey.state])
            if action not in legal:
                action = legal[int(draw * len(legal))]
            survey.step(action)

    def _see_starts(self, budget: Budget) -> None:
        """Reset until every start has come up."""
        survey = self.survey
        missing = survey.start_chances().keys() - survey.starts.keys()
        while self.origin.has_own_start and missing and budget.spend():
            survey.reset()
            missing.discard(survey.state)

    def _see_masks(self) -> None:
        """Visit every state whose mask is unknown."""
        survey = self.survey
        budget = Budget(FOR_MASKS)
        self._tour([survey.leads_to_new_state], budget, math.inf)
        if survey.findings.masks.unseen():  # they may lie beyond a rare start
            self._see_starts(budget)
            self._tour([survey.leads_to_new_state], budget, math.inf)

    def _tour(self, goals: list[Goal], budget: Budget, longest: float) -> None:
        """Tour for each goal in turn, while the budget lasts."""
        for goal in goals:
            if budget.steps and not self.survey.is_met(goal):
                tour(self.survey, goal, budget, longest)

    def _use_bookmarks(self, coverage: list[Goal], repeats: list[Goal]) -> bool:
        """Try from bookmarks what real episodes have left. Return whether bookmarks work in this environment."""
        survey = self.survey
        before = survey.findings.copy()
        # A class may draw its luck ahead of the step, so the counts from one bookmark are kept apart from real ones.
        real_counts = survey.seen
        counts: dict[Cell, Counter[Outcome]] = defaultdict(Counter)
        survey.seen = counts
        failure = None
        try:
            self._explore_from_bookmarks(coverage, repeats)
        except Exception as error:  # a bookmark that misses some of the state may lead to any error at all
            failure = error
        survey.seen = real_counts
        if failure is None:
            self._check_counts_from_bookmarks(counts)
            return True
        cell = survey.last_cell
        found = survey.findings
        survey.findings = before
        # Either the bookmarks are at fault, or P is. Real episodes tell which, if they can get there often enough.
        if cell is None:
            return False
        enough_tries = min(REAL_TRIES_PER_TRY * (counts[cell].total() + 1), CONFIRMING_TRIES)
        if self._real_tries(cell) >= enough_tries:
            return False
        survey.findings = found
        raise failure

    def _explore_from_bookmarks(self, coverage: list[Goal], repeats: list[Goal]) -> None:
        """Put a bookmark at each start and in each state that those lead to, and pursue the goals from them."""
        survey = self.survey
        survey.reset()
        bookmarks = Bookmarks(survey)
        bookmarks.add()
        resets = Budget(RESETS)
        while len(bookmarks.marks) < len(survey.starts) and resets.spend():
            survey.reset()
            bookmarks.add()
        with bookmarks.keeping_originals():
            budget = Budget(FROM_BOOKMARKS)
            bookmarks.spread(Budget(FOR_MASKS) if self.has_masks() else budget)
            for goal in coverage:
                bookmarks.explore(goal, budget)
            budget = Budget(min(budget.steps, REPEATS_FROM_BOOKMARKS))
            for goal in repeats:
                bookmarks.explore(goal, budget)

    def _check_counts_from_bookmarks(self, counts: dict[Cell, Counter[Outcome]]) -> None:
        """Send real episodes to an action that looks wrong. Where they cannot go, judge by the bookmarks' counts."""
        cell = self.survey.implausible_cell(counts)
        if cell is None:
            return
        draws_anew = any(len(outcomes) > 1 for outcomes in counts.values())
        if self._real_tries(cell) < counts[cell].total() and draws_anew:
            self.survey.check_frequencies(counts)

    def _real_tries(self, cell: Cell) -> int:
        """Steer real episodes to one state and action. Return how often real episodes have tried it in all."""
        counts = self.survey.seen[cell]

        def is_wanted(state: int, action: int) -> bool:
            return (state, action) == cell and counts.total() < CONFIRMING_TRIES

        tour(self.survey, is_wanted, Budget(2 * TOUR), math.inf)
        return counts.total()
