"""Action masks, which an environment shows only for the state that it is in."""

from collections import deque
from dataclasses import replace

import numpy as np

from gpu_core.environments.tables.table import Table
from gpu_core.environments.tables.verifying import END, Verifier
from gpu_core.errors import InputError
from gpu_core.validation import Array, show

MOST_STEPS = 200_000
TRIES = 50  # of one action, for an outcome not yet seen


class MaskSurvey:
    """Steps the environment, by legal actions alone, until it has shown the mask of every state that those reach."""

    def __init__(self, verifier: Verifier) -> None:
        self.verifier, self.table = verifier, verifier.table
        self.legal = self.table.legal.copy()
        self.seen = np.zeros(len(self.legal), bool)
        self.unseen = set(np.flatnonzero(self.table.start).tolist())  # of those known to be reachable
        self.found: deque[int] = deque()  # seen, and not yet stepped from
        self.has_masks = False

    def successors(self, state: int, action: int) -> Array:
        at = slice(*self.table.offsets[state * self.table.actions + action :][:2])
        return self.table.next_state[at][~self.table.terminated[at]]

    def note(self, state: int) -> None:
        """Read the mask of the state that the environment is in."""
        mask, name = self.verifier.env.mask(), self.table.name
        if mask is None:  # as where step() gives one and reset() does not
            return
        legal = self.table.legal[state]
        if mask.shape != legal.shape:
            raise InputError(f"env {name}: its action mask has shape {mask.shape}, but P has {len(legal)} actions.")
        self.has_masks, legal = True, legal & mask
        if not legal.any() or (self.seen[state] and (legal != self.legal[state]).any()):
            problem = (
                "changes from one visit to the next" if legal.any() else "allows no action, and the episode goes on"
            )
            raise InputError(
                f"env {name}: in state {state} its action mask, {show(mask)}, {problem}. "
                "To ignore masks, give env.mask: false."
            )
        if not self.seen[state]:
            self.seen[state], self.legal[state] = True, legal
            self.found.append(state)
            self.unseen.discard(state)
            for action in np.flatnonzero(legal).tolist():
                after = self.successors(state, action)
                self.unseen.update(after[~self.seen[after]].tolist())

    def reset(self) -> int:
        self.note(state := self.verifier.reset())
        return state

    def step(self, state: int, action: int) -> int:
        """The next state; or the next episode's first."""
        after, truncated = self.verifier.step(state, int(action))
        if after != END:
            self.note(after)
        return self.reset() if after == END or truncated else after

    def visit_starts(self) -> None:
        """Those of `env.start`, which reset() may never lead to. Only action_masks() can be asked there."""
        env = self.verifier.env
        for state in np.flatnonzero((self.table.start > 0) & ~self.seen).tolist():
            env.core.s, env.info = state, {}
            self.note(state)

    def spread_out(self) -> None:
        """Where the state can be set, step from each state seen to those that it leads to."""
        while self.found:
            state = self.found.popleft()
            for action in np.flatnonzero(self.legal[state]).tolist():
                for _ in range(TRIES):
                    if self.seen[self.successors(state, action)].all():
                        break
                    self.verifier.env.core.s = state
                    self.step(state, action)

    def explore(self, steps: int, until_all_seen: bool) -> None:
        """Prefer the action that leads to the least visited state."""
        visits, can_set = np.zeros(len(self.legal)), self.has_masks and self.verifier.can_set_state()
        if can_set:
            self.visit_starts()
        state = self.reset()
        for _ in range(steps):
            if can_set and self.found:
                self.spread_out()
                state = self.reset()
            if until_all_seen and not self.unseen:
                return
            visits[state] += 1
            actions = np.flatnonzero(self.legal[state]).tolist()
            least = [visits[self.successors(state, action)].min(initial=np.inf) for action in actions]
            at_random = self.verifier.generator.random() < 0.05
            state = self.step(
                state, self.verifier.generator.choice(actions) if at_random else actions[np.argmin(least)]
            )


def with_masks(verifier: Verifier, required: bool) -> Table:
    """The verifier's table, without the actions that the environment's masks forbid."""
    survey, table = MaskSurvey(verifier), verifier.table
    survey.explore(20, until_all_seen=False)
    if not survey.has_masks:
        if required:
            raise InputError(f"env.mask is true, but {table.name} has no info['action_mask'] and no action_masks().")
        return table
    survey.explore(1000, until_all_seen=False)  # to see a mask change, if it does
    survey.explore(MOST_STEPS, until_all_seen=True)

    counts = np.diff(table.offsets)
    kept = np.repeat(survey.legal.ravel(), counts)
    offsets = np.append(0, np.cumsum(counts * survey.legal.ravel())).astype(table.offsets.dtype)
    caveats = {}
    if survey.unseen:
        caveats["masks_unseen"] = (
            f"the action masks of {len(survey.unseen):,} or more states of {table.name} were not seen in "
            f"{MOST_STEPS:,} steps, so every action that P lists counts as legal there. Leave illegal actions out of P."
        )
    arrays = {name: getattr(table, name)[kept] for name in ("probability", "next_state", "reward", "terminated")}
    return replace(table, offsets=offsets, caveats=table.caveats | caveats, **arrays)
