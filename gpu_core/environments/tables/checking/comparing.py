"""Playing an environment beside its table, and comparing each step."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from gpu_core.environments.adapter import Adapter
from gpu_core.environments.tables.checking.frequencies import Sample, worst_implausible
from gpu_core.environments.tables.checking.origin import Origin
from gpu_core.environments.tables.table import Table
from gpu_core.errors import Disagreement
from gpu_core.validation import show

END = -1  # in place of the next state, which no longer matters
ROUNDING = 1e-6  # the share by which two rewards may differ, as float32 and float64 do
MOST_SHOWN = 6  # of an action's outcomes, in a message

Cell = tuple[int, int]  # a state and an action


class Outcome(NamedTuple):
    """What can be seen of a step."""

    state: int  # or END
    reward: float


class Mismatch(Disagreement):
    """The environment did what its table rules out. `problem` says what, without the environment's name."""

    def __init__(self, name: str, problem: str) -> None:
        super().__init__(f"env {name} disagrees with its table: {problem}.")
        self.problem = problem


def state_name(table: Table, state: int) -> str:
    """Return what a message calls a state."""
    if state == END:
        return "the end"
    return f"state {table.state_names[state] if table.state_names else state}"


def _negligible_reward(table: Table) -> float:
    """Return the size below which a reward counts as 0. Through cancellation, step() may give 1e-17 for that."""
    sizes = np.abs(table.reward[table.reward != 0])
    if not len(sizes):
        return 1e-12
    return ROUNDING * min(1.0, float(np.median(sizes)))


class Comparison:
    """Steps the environment, wrappers and all, and raises `Mismatch` at an outcome that the table does not list.

    Attributes:
        state: Where the environment is now, or END.
        age: The steps of this episode.
        is_truncated: Whether the environment has cut this episode short.
        episodes, steps: How many it has played in all.
        starts, seen: How often each start, and each outcome of each state and action, has come up.
    """

    def __init__(self, table: Table, origin: Origin, seed: int) -> None:
        self.table = table
        self.origin = origin
        self.env = Adapter(origin.env)
        self.generator = np.random.default_rng(seed)
        self.state = END
        self.age = 0
        self.is_truncated = False
        self.episodes = 0
        self.steps = 0
        self.starts: Counter[int] = Counter()
        self.seen: dict[Cell, Counter[Outcome]] = defaultdict(Counter)
        self._listed: dict[Cell, dict[Outcome, float]] = {}
        self._negligible_reward = _negligible_reward(table)

    @property
    def is_over(self) -> bool:
        """Whether the episode has ended, or been cut short."""
        return self.state == END or self.is_truncated

    def mismatch(self, problem: str) -> Mismatch:
        """Return the error to raise for a problem."""
        return Mismatch(self.table.name, problem)

    def cell_name(self, state: int, action: int) -> str:
        """Return what a message calls a state and an action."""
        return f"{state_name(self.table, state)}, action {self.origin.actions[action]}"

    def listed(self, state: int, action: int) -> dict[Outcome, float]:
        """Return the table's outcomes and their chances. Those that cannot be told apart count as one."""
        if (state, action) in self._listed:
            return self._listed[state, action]
        table = self.table
        twins = [state]  # with the hidden states that look like it
        if len(table.hidden):
            twins += (table.states + np.flatnonzero(table.hidden == state)).tolist()
        chances: dict[Outcome, float] = {}
        for twin in twins:
            cell = twin * table.actions + action
            for row in range(table.offsets[cell], table.offsets[cell + 1]):
                next_state = END if table.terminated[row] else int(table.next_state[row])
                outcome = Outcome(next_state, float(table.reward[row]))
                outcome = self._match(outcome, chances) or outcome
                chances[outcome] = chances.get(outcome, 0.0) + float(table.probability[row])
        self._listed[state, action] = chances
        return chances

    def _match(self, outcome: Outcome, listed: Mapping[Outcome, float]) -> Outcome | None:
        """Return the listed outcome that this one is, but for rounding."""
        if outcome in listed:
            return outcome
        for other in listed:
            if other.state != outcome.state:
                continue
            if math.isclose(other.reward, outcome.reward, rel_tol=ROUNDING, abs_tol=self._negligible_reward):
                return other
        return None

    def _state_of(self, observation: object) -> int:
        try:
            state = self.origin.state_of(observation)
        except (TypeError, ValueError):
            state = END
        if not 0 <= state < self.table.states:
            raise self.mismatch(f"it gives the observation {show(observation)}, which is not one of the table's states")
        return state

    def reset(self) -> None:
        """Begin an episode. Each has a seed of its own, since a class may make a new generator from it every time."""
        self.episodes += 1
        self.age = 0
        self.is_truncated = False
        seed = int(self.generator.integers(2**31))
        self.state = self._state_of(self.env.reset(seed))
        self.starts[self.state] += 1

    def step(self, action: int) -> Outcome:
        """Take an action, and return which of the table's outcomes came of it."""
        self.steps += 1
        self.age += 1
        observation, reward, terminated, truncated = self.env.step(self.origin.actions[action])
        given = Outcome(END if terminated else self._state_of(observation), reward)
        listed = self.listed(self.state, action)
        outcome = self._match(given, listed)
        if outcome is None:
            allowed = "; ".join(map(self._outcome_name, list(listed)[:MOST_SHOWN]))
            place = self.cell_name(self.state, action)
            raise self.mismatch(f"{place}: step() gave {self._outcome_name(given)}, but P lists {allowed}")
        self.seen[self.state, action][outcome] += 1
        self.state = outcome.state
        self.is_truncated = truncated and not terminated
        return outcome

    def _outcome_name(self, outcome: Outcome) -> str:
        return f"{state_name(self.table, outcome.state)} with reward {outcome.reward:.8g}"

    def implausible_cell(self, seen: Mapping[Cell, Counter[Outcome]]) -> Cell | None:
        """Return the state and action whose counts fit the table worst, if chance cannot explain the counts."""
        if len(self.table.hidden):  # the table's chances are then not those of what is seen
            return None
        return worst_implausible({cell: Sample(counts, self.listed(*cell)) for cell, counts in seen.items()})

    def check_frequencies(self, seen: Mapping[Cell, Counter[Outcome]]) -> None:
        """Raise `Mismatch` if these counts of outcomes do not fit the table's chances."""
        cell = self.implausible_cell(seen)
        if cell is None:
            return
        counts = seen[cell]
        chances = self.listed(*cell)
        worst = max(chances, key=lambda outcome: abs(counts[outcome] / counts.total() - chances[outcome]))
        raise self.mismatch(
            f"{self.cell_name(*cell)}: step() does not follow P's probabilities. It gave "
            f"{self._outcome_name(worst)} {counts[worst]:,} times in {counts.total():,}, "
            f"and P's chance of that is {chances[worst]:.3g}"
        )

    def start_chances(self) -> dict[int, float]:
        """Return the chance of each state that can be seen at the start."""
        table = self.table
        looks_like = np.append(np.arange(table.states), table.hidden)
        chances = np.bincount(looks_like, table.start)
        return {state: chances[state] for state in np.flatnonzero(chances).tolist()}

    def check_starts(self) -> None:
        """Raise `Mismatch` if the starts so far do not fit those of the table."""
        chances = self.start_chances()
        for state in self.starts:
            if state not in chances:
                raise self.mismatch(f"reset() gave {state_name(self.table, state)}, which is not among its starts")
        if worst_implausible({"reset": Sample(self.starts, chances)}):
            raise self.mismatch("reset() does not follow initial_state_distrib")
