"""The audit of a table: trained policies play in the environment that it was read from, beside it."""

import math
import time
from collections.abc import Sequence
from contextlib import nullcontext

import numpy as np

from gpu_core.environments.adapter import time_limit_of, time_limits_lifted
from gpu_core.environments.tables.checking.comparing import END, Comparison, Mismatch, state_name
from gpu_core.environments.tables.checking.origin import Origin
from gpu_core.environments.tables.table import Table
from gpu_core.errors import Disagreement
from gpu_core.validation import Array, show

SEED = 1  # not that of the check at loading, so that other episodes are played
EXPLORATION = (0.0, 0.1, 0.02, 0.3)  # the share of random actions, in each policy's episodes in turn
MOST_RESETS = 1_000  # in search of a start that the table can reach, where `env.start` replaces those of reset()


class Audit:
    """Plays episodes of at most `horizon` steps, and compares their outcomes, masks and lengths with the table."""

    def __init__(self, table: Table, origin: Origin, horizon: int) -> None:
        self.table = table
        self.origin = origin
        self.horizon = horizon
        self.comparison = Comparison(table, origin, SEED)
        self.starts = self.comparison.start_chances()
        self.is_reachable = np.zeros(len(table.start), bool)
        self.is_reachable[table.reachable] = True
        self.is_reachable[list(self.starts)] = True
        # Agents are trained and scored for as long as the sweep says, whatever a TimeLimit wrapper does.
        self.outlasts_wrappers = horizon > (time_limit_of(origin.env) or math.inf)

    def run(self, policies: Sequence[Array], steps: int, deadline: float) -> None:
        """Play one whole greedy episode of each policy, and then more by turns, until the steps or the time run out."""
        for policy in policies:
            if not self._begin():
                return
            self._play(policy, exploration=0.0, last_step=math.inf, deadline=math.inf)
        turn = len(policies)
        while policies and self._may_go_on(steps, deadline) and self._begin():
            rounds, index = divmod(turn, len(policies))
            self._play(policies[index], EXPLORATION[rounds % len(EXPLORATION)], steps, deadline)
            turn += 1
        self.comparison.check_frequencies(self.comparison.seen)
        if self.origin.has_own_start:
            self.comparison.check_starts()

    def _may_go_on(self, last_step: float, deadline: float) -> bool:
        return self.comparison.steps < last_step and time.monotonic() < deadline

    def _begin(self) -> bool:
        """Reset the environment. Return whether it came to a state in which an agent can stand."""
        for _ in range(MOST_RESETS):
            self.comparison.reset()
            if self.origin.has_own_start and self.comparison.state not in self.starts:
                self.comparison.check_starts()
            if self.is_reachable[self.comparison.state]:
                return True
        return False

    def _play(self, policy: Array, exploration: float, last_step: float, deadline: float) -> None:
        """Play out the episode. An action is random by exploration, or where the policy has no legal one."""
        comparison = self.comparison
        while not comparison.is_over and comparison.age < self.horizon:
            if not self._may_go_on(last_step, deadline):
                return
            self._check_mask()
            legal = self.table.legal[comparison.state]
            action = int(policy[comparison.state])
            if action < 0 or not legal[action] or comparison.generator.random() < exploration:
                choices = np.flatnonzero(legal)
                action = int(choices[comparison.generator.integers(len(choices))])
            comparison.step(action)
            self._check_truncation()

    def _check_mask(self) -> None:
        """Raise `Mismatch` if the present state's mask is not the table's."""
        comparison = self.comparison
        if not self.origin.heeds_masks:
            return
        listed = self.origin.listed[comparison.state]
        legal = self.table.legal[comparison.state]
        mask = comparison.env.mask()
        if mask is None:
            agrees = comparison.age == 0 or np.array_equal(listed, legal)  # step() may give masks, and reset() none
        else:
            agrees = mask.shape == listed.shape and np.array_equal(mask & listed, legal)
        if not agrees:
            given = "no action mask" if mask is None else f"the action mask {show(mask.astype(int).tolist())}"
            place = state_name(self.table, comparison.state)
            raise comparison.mismatch(
                f"in {place} it gave {given}, but the table has {show(legal.astype(int).tolist())}"
            )

    def _check_truncation(self) -> None:
        """Raise `Mismatch` if the environment and the table do not cut the episode at the same step."""
        comparison = self.comparison
        age = comparison.age
        own_limit = self.origin.time_limit
        if comparison.is_truncated:
            if age != own_limit and age < min(self.horizon, self.table.time_limit or math.inf):
                expected = "has no time limit" if own_limit is None else f"cuts episodes at step {own_limit:,}"
                raise comparison.mismatch(f"step() truncated the episode, but the table {expected}")
        elif age == own_limit == self.table.time_limit and comparison.state != END and not self.outlasts_wrappers:
            raise comparison.mismatch("step() let the episode go on, but the table cuts it here")

    def failure(self, problem: str) -> Disagreement:
        """Return the error that tells the user of a problem at the present step."""
        comparison = self.comparison
        moment = f"step {comparison.age:,}" if comparison.age else "the start"
        return Disagreement(
            f"env {self.table.name} disagrees with its table, as the audit found at {moment} of episode "
            f"{comparison.episodes:,}: {problem}. Agents were trained and scored on the table. Mend P or step(), "
            "or give env.compile: false to train on step() itself."
        )


def audit_table(
    table: Table, policies: Sequence[Array], steps: int, horizon: int, seconds: float = math.inf
) -> int | None:
    """Play policies in the environment that a table was read from, greedily and with some exploration.

    Args:
        table: The table that they were trained on.
        policies: Each holds an action for each state, or -1 where it has none.
        steps: About how many to play in all. Each policy plays one whole greedy episode, however long that takes.
        horizon: The most steps of an episode.
        seconds: When to stop, if `steps` have not been played by then.

    Returns:
        The steps played, or None where there is no environment to compare with.

    Raises:
        Disagreement: The environment did what the table calls impossible, or less likely than 1e-9.
    """
    origin = table.origin
    if origin is None:
        return None
    deadline = time.monotonic() + seconds
    audit = Audit(table, origin, horizon)
    time_limits = time_limits_lifted(origin.env) if audit.outlasts_wrappers else nullcontext()
    with origin.running(SEED), time_limits:
        try:
            audit.run(policies, steps, deadline)
        except Mismatch as mismatch:
            raise audit.failure(mismatch.problem) from None
        except (Exception, SystemExit) as error:  # the user's code may fail in any way at all
            raise audit.failure(f"it raised {type(error).__name__}: {error}") from error
    return audit.comparison.steps
