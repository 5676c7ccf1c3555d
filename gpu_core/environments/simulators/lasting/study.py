"""Finding what outlives `reset`: a cycle of recorded episodes, state that training would change, or both."""

from collections.abc import Sequence
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from gpu_core.environments.simulators.compiled import with_enough_room
from gpu_core.environments.simulators.copies.used import ReplayedPrototype
from gpu_core.environments.simulators.lasting.periods import cycle_in, is_reordered, labels_of
from gpu_core.environments.simulators.lasting.player import LENGTH, PASS_OVER, UNLIMITED, Player
from gpu_core.environments.simulators.lasting.suspicion import what_may_last
from gpu_core.environments.simulators.lasting.warm_up import keep_warm, player_of
from gpu_core.environments.simulators.simulator import Simulator
from gpu_core.validation import Array

FEWEST_SURVEYED = 4  # episodes
MOST_SURVEYED = 256
FEWEST_PLANS = 8
EPISODES_PER_PLAN = 4  # at the least, in a survey
FEWEST_SCORED = 20  # episodes that a used copy must still be able to play
SCANNED_PASSES = 3.5  # over the longest data
MOST_REPLAYED_STEPS = 20_000  # of a warm-up that each scoring has to play again


class Cycle(NamedTuple):
    """Recorded episodes that a copy goes through in turn, again and again."""

    episodes: int
    moves_by: str  # "reset", or "step" where a reset alone does not bring the next episode
    affordable: int  # the episodes that a scoring may take by default
    is_noisy: bool  # whether its episodes depend on the seed too


class WarmUp(NamedTuple):
    """The random play that takes a copy through an agent's budget, or as far as is affordable."""

    steps: int
    episodes: int
    kept: Any  # the state that it led to, as its player keeps it


class Findings(NamedTuple):
    cycle: Cycle | None = None
    warm_up: WarmUp | None = None  # None where a used copy plays as a fresh one does


_found: WeakKeyDictionary[Simulator, dict[tuple[str, int, int], Findings]] = WeakKeyDictionary()


def study(simulator: Simulator, unit: str, budget: int, horizon: int) -> Findings:
    """Find what outlives `reset`. `unit` and `budget` are an agent's, and `horizon` is that of a scored episode."""
    if not what_may_last(simulator).anything:
        return Findings()

    def findings_in(played: Simulator) -> Findings:
        player = player_of(played)
        with player.running():
            return Study(player, unit, budget, horizon).findings()

    found = _found.setdefault(simulator, {})
    if (unit, budget, horizon) not in found:
        found[unit, budget, horizon] = with_enough_room(simulator, findings_in)
    return found[unit, budget, horizon]


def _agree(first: Array, second: Array) -> bool:
    """Say whether two runs of rows are the same, as far as both go."""
    count = min(len(first), len(second))
    return np.array_equal(first[:count], second[:count], equal_nan=True)


def _are_reordered(first: Array, second: Array) -> bool:
    return is_reordered(labels_of(first), labels_of(second))


class Study:
    """The experiments on one simulator. A *survey* is the rows that a copy gives for one fixed sequence of plans.

    Attributes:
        steps, episodes: The most that a warm-up may take.
        length: The steps of a typical episode.
        plans: Those of a survey.
        fresh: The survey of a fresh copy.
    """

    def __init__(self, player: Player[Any], unit: str, budget: int, horizon: int) -> None:
        self.player = player
        self.limits = player.limits
        self.horizon = horizon
        self.steps = self.limits.warm_up_steps
        self.episodes = self.limits.warm_up_episodes
        if unit == "steps":
            self.steps = min(self.steps, budget)
        elif unit == "episodes":
            self.episodes = min(self.episodes, budget)

        player.restart()
        lengths = player.trace([0, 2], horizon)[:, LENGTH]
        self.length = max(1, int(lengths.mean())) if len(lengths) else horizon

        surveyed = min(max(self.limits.survey_steps // self.length, FEWEST_SURVEYED), MOST_SURVEYED)
        distinct_plans = min(max(2 * player.simulator.actions, FEWEST_PLANS), surveyed // EPISODES_PER_PLAN)
        # They come in a random order, since a fixed one could fall in step with a cycle.
        self.plans = np.random.default_rng(0).permutation(surveyed) % distinct_plans
        self.survey_steps = max(self.limits.survey_steps, FEWEST_SURVEYED * self.length)
        self.fresh = self._survey(None)

    def _survey(self, kept: Any, passed_over: Sequence[int] = ()) -> Array:
        """Survey a copy in a kept state, or a fresh one, once it has gone through the plans that are passed over."""
        self.player.restart(kept)
        self.player.trace(passed_over, self.horizon)
        return self.player.trace(self.plans, self.horizon, self.survey_steps)

    def _survey_far(self, episodes: int) -> Array:
        """Survey that many episodes thinly, since a record may begin with a long run of days that are all alike."""
        stride = min(episodes, self.limits.most_scanned_episodes) // len(self.plans) + 1
        if stride == 1:
            return self.fresh
        plans = np.full((len(self.plans), stride), PASS_OVER)
        plans[:, 0] = self.plans
        self.player.restart()
        rows = self.player.trace(plans.ravel(), self.horizon, self.survey_steps)[::stride]
        if not _agree(self.fresh, rows):
            return rows
        # Where only a step moves it on, the episodes between have to be played.
        self.player.restart()
        return self.player.trace(self.plans.repeat(stride), self.horizon, self.survey_steps)[::stride]

    def findings(self) -> Findings:
        self.player.restart()
        again = self.player.trace(self.plans[:FEWEST_SURVEYED], self.horizon)
        if not len(self.fresh) or not _agree(self.fresh, again):  # nothing can be told of one that never repeats
            return Findings()
        warm_up = self._warm_up()
        used = self._survey(warm_up.kept) if warm_up else self.fresh[:0]
        if self.player.has_failed and len(used) < min(len(self.fresh), FEWEST_SCORED):  # it has run out of data
            warm_up = None
        lengths = self.player.lengths_of_data()
        plan = self._most_telling_plan([self.fresh, used])
        if plan is None:
            plan = self._most_telling_plan([self.fresh, self._survey_far(max(lengths, default=0))])
        if plan is None:
            return Findings()
        cycle = self._cycle(plan, lengths)
        if cycle and warm_up:
            return Findings(cycle, self._beside_cycle(warm_up, cycle, plan))
        if _agree(self.fresh, used):
            return Findings(cycle)
        return Findings(cycle, warm_up)

    def _warm_up(self, whole_cycles_of: int = 1) -> WarmUp | None:
        """Take a fresh copy through the budget, and on to the end of a cycle. Return None if it fails on the way."""
        player = self.player
        player.restart()
        player.wander(self.steps, self.episodes, overrun=self.horizon)
        more_episodes = -player.episodes % whole_cycles_of
        player.wander(player.steps + more_episodes * self.horizon, player.episodes + more_episodes)
        if player.has_failed:
            return None
        warm_up = WarmUp(player.steps, player.episodes, keep_warm(player))
        is_replayed = isinstance(getattr(warm_up.kept, "prototype", None), ReplayedPrototype)
        if is_replayed and min(self.steps, warm_up.steps) > MOST_REPLAYED_STEPS:
            self.steps = MOST_REPLAYED_STEPS
            return self._warm_up(whole_cycles_of)
        return warm_up

    def _most_telling_plan(self, surveys: list[Array]) -> int | None:
        """Return the plan whose episodes differ most among themselves, or None if each plan's are all alike."""
        plans = np.concatenate([self.plans[: len(rows)] for rows in surveys])
        labels = labels_of(np.concatenate(surveys))
        most_telling = None
        most_variety = 1
        for plan in np.unique(plans):
            variety = len(np.unique(labels[plans == plan]))
            if variety > most_variety:
                most_telling = int(plan)
                most_variety = variety
        return most_telling

    def _cycle(self, plan: int, lengths: set[int]) -> Cycle | None:
        """Return the cycle that the episodes of this plan go through, if any. `lengths` are those of the data."""
        horizon = self.horizon
        episodes, rows = self._scan(plan, horizon, lengths)
        if not episodes and rows[:, LENGTH].sum() >= self.limits.most_scanned_steps:
            # The beginnings of episodes may show a cycle that is too long to be played whole.
            horizon = max(1, self.limits.most_scanned_steps // self._episodes_to_scan(lengths))
            episodes, rows = self._scan(plan, horizon, lengths)
        if not episodes:
            return None
        if self._moves_by_reset(plan, horizon, rows[: 2 * episodes]):
            return Cycle(episodes, "reset", self.limits.scored_steps // self.length, self._is_noisy())
        if horizon != self.horizon:  # steps move it on, so episodes that were cut short do not show its true cycle
            return None
        # An episode that is passed over would cost as much as one that is scored, so all are scored.
        return Cycle(episodes, "step", UNLIMITED, self._is_noisy())

    def _episodes_to_scan(self, lengths: set[int]) -> int:
        wanted = max(int(SCANNED_PASSES * max(lengths, default=0)), self.limits.least_scanned_episodes)
        return min(wanted, self.limits.most_scanned_episodes)

    def _scan(self, plan: int, horizon: int, lengths: set[int]) -> tuple[int | None, Array]:
        """Play one plan again and again, for longer and longer. Return the episodes in a cycle, and the rows."""
        player = self.player
        limits = self.limits
        longest = max(lengths, default=0)
        player.restart()
        rows = player.trace([plan] * limits.least_scanned_episodes, horizon, limits.least_scanned_steps)
        while True:
            episodes = cycle_in(rows, lengths)
            steps_left = limits.most_scanned_steps - int(rows[:, LENGTH].sum())
            episodes_left = min(int(SCANNED_PASSES * longest), limits.most_scanned_episodes) - len(rows)
            # Until the data could have been gone through twice, a week's pattern might be taken for the whole.
            is_sure = episodes is not None and len(rows) * self.length >= 2 * longest and len(rows) >= 2 * episodes
            if is_sure or steps_left <= 0 or episodes_left <= 0 or player.has_failed:
                return episodes, rows
            more_rows = player.trace([plan] * min(len(rows), episodes_left), horizon, steps_left)
            rows = np.concatenate([rows, more_rows])

    def _moves_by_reset(self, plan: int, horizon: int, rows: Array) -> bool:
        """Say whether a reset alone brings the next episode of the cycle that `rows` go through.

        If it does, episodes with a bare reset between them are every second one of `rows`, and not each in turn.
        """
        count = len(rows) // 2
        self.player.restart()
        spaced = self.player.trace([plan, PASS_OVER] * count, horizon)[::2]
        if len(spaced) < count:
            return False
        rows = np.nan_to_num(rows, posinf=0, neginf=0)
        spaced = np.nan_to_num(spaced, posinf=0, neginf=0)
        scale = np.maximum(np.ptp(rows, axis=0), 1e-300)  # which is never 0
        from_every_second = np.mean(np.abs(spaced - rows[: 2 * count : 2]) / scale)
        from_each_in_turn = np.mean(np.abs(spaced - rows[:count]) / scale)
        return bool(from_every_second < from_each_in_turn)

    def _is_noisy(self) -> bool:
        """Say whether the seed changes the episodes, where the actions are the same.

        Two odd plans that lie twice the number of actions apart repeat the same action, on other seeds.
        """
        actions = self.player.simulator.actions
        for first in range(1, 2 * min(actions, FEWEST_PLANS), 2):
            surveys = []
            for seeded in (first, first + 2 * actions):
                self.player.restart()
                surveys.append(self.player.trace([seeded] * FEWEST_SURVEYED, self.horizon, self.length))
            if not _agree(*surveys):
                return True
        return False

    def _beside_cycle(self, warm_up: WarmUp, cycle: Cycle, plan: int) -> WarmUp | None:
        """Return the warm-up if the used copy differs from a fresh one by more than its place in the cycle."""
        # These bring the used copy round to the beginning of the cycle.
        passing_plan = PASS_OVER if cycle.moves_by == "reset" else plan
        passed_over = [passing_plan] * (-warm_up.episodes % cycle.episodes)
        used = self._survey(warm_up.kept, passed_over)
        if _agree(self.fresh, used):
            return None
        if cycle.episodes * self.length > self.limits.most_scanned_steps:
            return warm_up
        # A pass in another order is the same task. Each pass has one plan, so that its episodes can be matched.
        other = self._first_plan_to_differ(used)
        is_shuffled = False
        is_same = True
        for repeated in dict.fromkeys([plan, other]):
            fresh = self._one_pass(None, [], repeated, cycle)
            used = self._one_pass(warm_up.kept, passed_over, repeated, cycle)
            if not _agree(fresh, used) and not _are_reordered(fresh, used):
                is_same = False
            for fresh_column, used_column in zip(fresh.T, used.T, strict=True):
                is_shuffled = is_shuffled or _are_reordered(fresh_column, used_column)
        if is_shuffled and is_same:
            return None
        if is_shuffled and passed_over:
            # A scoring that began within a shuffled pass would meet some episodes twice, and others never.
            return self._warm_up(whole_cycles_of=cycle.episodes)
        return warm_up

    def _first_plan_to_differ(self, used: Array) -> int:
        count = min(len(self.fresh), len(used))
        differs = labels_of(self.fresh[:count]) != labels_of(used[:count])
        return int(self.plans[np.argmax(differs)])

    def _one_pass(self, kept: Any, passed_over: list[int], plan: int, cycle: Cycle) -> Array:
        """Return the rows of one whole cycle, in which every episode has this plan."""
        self.player.restart(kept)
        self.player.trace(passed_over, self.horizon)
        return self.player.trace([plan] * cycle.episodes, self.horizon)
