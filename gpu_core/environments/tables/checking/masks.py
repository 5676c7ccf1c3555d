"""Action masks, which an environment shows only for the state that it is in."""

from dataclasses import replace

import numpy as np

from gpu_core.environments.tables.checking.comparing import Mismatch, state_name
from gpu_core.environments.tables.table import Table
from gpu_core.errors import InputError
from gpu_core.validation import Array, show


class Masks:
    """The masks that an environment has shown so far.

    Attributes:
        shown: The legal actions of each state that has shown a mask.
        absent: The states that step() has given without one. reset() does not count: many give masks only in step().
    """

    def __init__(self, table: Table) -> None:
        self.table = table
        self.shown: dict[int, list[int]] = {}
        self.absent: set[int] = set()

    def copy(self) -> "Masks":
        other = Masks(self.table)
        other.shown = self.shown.copy()
        other.absent = self.absent.copy()
        return other

    def is_unknown(self, state: int) -> bool:
        """Return whether the state has yet to show its mask, or that it has none."""
        return state not in self.shown and state not in self.absent

    def legal(self, state: int) -> list[int]:
        """Return the legal actions. Until the state has shown a mask, those are all that P lists."""
        return self.shown.get(state) or self._listed(state)

    def _listed(self, state: int) -> list[int]:
        actions: list[int] = self.table.legal[state].nonzero()[0].tolist()
        return actions

    def note(self, state: int, mask: Array | None, is_start: bool) -> None:
        """Record what a state shows. Raise `Mismatch` if it showed another mask before, as a table's state cannot."""
        if mask is not None:
            legal = self._allowed(state, mask)
            if self.shown.setdefault(state, legal) != legal:
                raise self._changed(state)
        elif not is_start:
            self.absent.add(state)
        # To show no mask is to allow all that P lists.
        if state in self.shown and state in self.absent and self.shown[state] != self._listed(state):
            raise self._changed(state)

    def _changed(self, state: int) -> Mismatch:
        place = state_name(self.table, state)
        return Mismatch(self.table.name, f"in {place} its action mask changes from one visit to the next")

    def _allowed(self, state: int, mask: Array) -> list[int]:
        """Return the actions that both the mask and P allow, of which there must be some."""
        table = self.table
        if mask.shape != (table.actions,):
            raise InputError(
                f"env {table.name}: its action mask has shape {mask.shape}, but P has {table.actions} actions."
            )
        legal: list[int] = (mask & table.legal[state]).nonzero()[0].tolist()
        if not legal:
            raise InputError(
                f"env {table.name}: in {state_name(table, state)} its action mask, {show(mask)}, allows no action, "
                "and the episode goes on. To ignore masks, give env.mask: false."
            )
        return legal

    def applied(self) -> Table:
        """Return the table without the actions that the masks shown so far forbid."""
        table = self.table
        if not self.shown:
            return table
        legal = table.legal.copy()
        for state, actions in self.shown.items():
            legal[state] = False
            legal[state, actions] = True
        counts = np.diff(table.offsets)  # of each cell's outcomes
        is_kept = np.repeat(legal.ravel(), counts)
        kept_counts = np.where(legal.ravel(), counts, 0)
        return replace(
            table,
            offsets=np.append(0, np.cumsum(kept_counts)).astype(table.offsets.dtype),
            probability=table.probability[is_kept],
            next_state=table.next_state[is_kept],
            reward=table.reward[is_kept],
            terminated=table.terminated[is_kept],
        )

    def unseen(self) -> list[int]:
        """Return the states that an agent may reach and that have shown no mask, in an environment that has masks."""
        if not self.shown:
            return []
        return [state for state in self.applied().reachable.tolist() if state not in self.shown]
