"""Holding a table to what its Gymnasium environment really does."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import chdtrc

from gpu_core.environments.adapter import Adapter
from gpu_core.environments.tables.solving import solve_table
from gpu_core.environments.tables.table import Table
from gpu_core.errors import Disagreement
from gpu_core.validation import Array, show

END = -1  # in place of the next state, which no longer matters
IMPLAUSIBLE = 1e-10  # chance of the counts seen, below which a table is refused


class Verifier:
    """Steps the environment, wrappers and all. `state_of` numbers an observation, and `actions` are what step takes."""

    def __init__(self, env: Adapter, table: Table, state_of: Callable[[Any], int], actions: Sequence[Any]) -> None:
        self.env, self.table, self.state_of, self.actions = env, table, state_of, actions
        self.generator = np.random.default_rng(0)
        self.starts: Counter[int] = Counter()
        self.seen: dict[tuple[int, int], Counter[tuple[int, float]]] = defaultdict(Counter)
        self.cut_at: set[int] = set()
        self.longest = 0

    def verify(self, briefly: bool, has_start: bool) -> int | None:
        """Refuses a table that the environment contradicts. Returns the length at which it truncated, if it did."""
        self.walk(500 if briefly else 10_000)
        if not briefly:
            self.linger(10_000)
            self.visit_everywhere(20_000)
        self.check_frequencies()
        if not has_start:
            self.check_starts()
        return self.time_limit()

    def refuse(self, problem: str) -> Disagreement:
        wrappers = "" if len(self.env.layers) == 1 else " A wrapper that changes steps is not part of P."
        return Disagreement(f"env {self.table.name} disagrees with its table: {problem}.{wrappers}")

    def _state(self, observation: Any) -> int:
        try:
            state = self.state_of(observation)
        except (TypeError, ValueError):
            state = -1
        if not 0 <= state < self.table.states:
            raise self.refuse(f"it gives the observation {show(observation)}, which is not one of the table's states")
        return state

    def listed(self, state: int, action: int) -> dict[tuple[int, float], float]:
        table, chances = self.table, defaultdict[tuple[int, float], float](float)
        for twin in (state, *(table.states + np.flatnonzero(table.hidden == state))):
            for at in range(*table.offsets[twin * table.actions + action :][:2]):
                after = END if table.terminated[at] else int(table.next_state[at])
                chances[after, float(table.reward[at])] += table.probability[at]
        return chances

    def reset(self) -> int:
        state = self._state(self.env.reset(None if self.starts else 0))
        self.starts[state] += 1
        return state

    def step(self, state: int, action: int) -> tuple[int, bool]:
        observation, reward, terminated, truncated = self.env.step(self.actions[action])
        after, listed = END if terminated else self._state(observation), self.listed(state, action)
        matches = (each for each in listed if each[0] == after and math.isclose(each[1], reward, rel_tol=1e-6))
        if (match := next(matches, None)) is None:
            given, *others = (
                f"{'the end' if each == END else f'state {each}'} with reward {paid:g}"
                for each, paid in [(after, float(reward)), *list(listed)[:6]]
            )
            raise self.refuse(f"state {state}, action {action}: step() gave {given}, but P lists {'; '.join(others)}")
        self.seen[state, action][match] += 1
        return after, truncated

    def walk(self, steps: int) -> None:
        for _ in range(steps // 10):
            self.reset()
        self._follow(np.full(self.table.states, -1), steps)

    def linger(self, steps: int) -> None:
        """Put off the end for as long as the table allows, to meet a limit that a random walk never lives to see."""
        if self.table.can_end:
            lengths = replace(self.table, reward=np.ones_like(self.table.reward))
            self._follow(solve_table(lengths, eval_gamma=1, eval_horizon=100).policy, steps)

    def _follow(self, policy: Array, steps: int) -> None:
        """At random where the policy has -1."""
        state, age = self.reset(), 0
        for share in self.generator.random(steps):
            legal = np.flatnonzero(self.table.legal[state])
            action = policy[state] if policy[state] >= 0 else legal[int(share * len(legal))]
            state, truncated = self.step(state, int(action))
            age += 1
            if truncated and state != END:
                self.cut_at.add(age)
            if truncated or state == END:
                state, age = self.reset(), 0
            self.longest = max(self.longest, age)

    def can_set_state(self) -> bool:
        return all(np.array_equal(self.reset(), getattr(self.env.core, "s", END)) for _ in range(3))

    def visit_everywhere(self, steps: int) -> None:
        """Reach what a random walk never would, where the state can be set as in Gymnasium's own environments."""
        if not self.can_set_state():
            return
        core, table, live = self.env.core, self.table, self.table.reachable
        cells = self.generator.permutation(np.argwhere(table.legal[live]))
        for index in range(min(steps, 100 * len(cells))):
            row, action = cells[index % len(cells)].tolist()
            core.s = state = int(live[row])
            after, truncated = self.step(state, action)
            if truncated or after == END:
                self.reset()

    def check_frequencies(self) -> None:
        if not len(self.table.hidden):  # else the table's chances are not those of what is seen
            samples = {cell: (counts, self.listed(*cell)) for cell, counts in self.seen.items()}
            if worst := _implausible(samples):
                raise self.refuse(f"state {worst[0]}, action {worst[1]}: step() does not follow P's probabilities")

    def check_starts(self) -> None:
        table = self.table
        start = np.bincount(np.append(np.arange(table.states), table.hidden), table.start)
        if impossible := [state for state in self.starts if start[state] == 0]:
            raise self.refuse(f"reset() gave state {impossible[0]}, which is not among its starts")
        if _implausible({"reset": (self.starts, {state: start[state] for state in np.flatnonzero(start)})}):
            raise self.refuse("reset() does not follow initial_state_distrib")

    def time_limit(self) -> int | None:
        if len(self.cut_at) > 1 or self.longest >= min(self.cut_at, default=math.inf):
            raise self.refuse(f"it truncates episodes at no one length, but at {show(sorted(self.cut_at))} and later")
        return next(iter(self.cut_at), None)


def _implausible(samples: dict[Any, tuple[Counter[Any], dict[Any, float]]]) -> Any:
    """The key that fits worst, if the counts as a whole fail a likelihood-ratio test."""
    misfits = {
        key: 2 * sum(count * math.log(count / (counts.total() * chances[each])) for each, count in counts.items())
        for key, (counts, chances) in samples.items()
    }
    # Small counts inflate the statistic by up to two fifths, which is allowed for.
    freedom = sum(len(chances) - 1 for _, chances in samples.values())
    worst = max(misfits, key=lambda key: misfits[key])
    tests = [(sum(misfits.values()), freedom), (misfits[worst], len(samples[worst][1]) - 1)]
    return worst if any(count and chdtrc(count, misfit / 1.4) < IMPLAUSIBLE for misfit, count in tests) else None
