"""Whether a table's agents can be scored in another."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gpu_core.environments.tables.table import Table
from gpu_core.environments.traits import Pairing
from gpu_core.errors import InputError
from gpu_core.validation import Array, show


@dataclass(frozen=True)
class TablePairing(Pairing):
    trained: Table

    def as_seen(self, other: Table) -> Table:
        """States and actions are matched by name, since a table numbers them in the order in which it meets them."""
        trained = self.trained
        if (other.states, other.actions) != (trained.states, trained.actions):
            raise InputError(
                f"has {other.states:,} states and {other.actions:,} actions, and agents train with "
                f"{trained.states:,} and {trained.actions:,}."
            )
        states = _places("state", trained.state_names, other.state_names, trained.states)
        actions = _places("action", trained.action_names, other.action_names, trained.actions)
        if (states != np.arange(trained.states)).any() or (actions != np.arange(trained.actions)).any():
            other = _renumbered(other, states, actions)
        self._refuse_other_legal_actions(other)
        if not np.array_equal(other.features, trained.features):  # type: ignore[arg-type]  # None equals None
            raise InputError("has other features than agents train on.")
        return other

    def _refuse_other_legal_actions(self, other: Table) -> None:
        """An agent's Q marks the illegal actions of training, and its policy knows of no others."""
        trained = self.trained
        seen = np.append(np.arange(other.states), other.hidden)[other.reachable]
        differing = seen[(other.legal[seen] != trained.legal[seen]).any(axis=1)]
        if len(differing):
            state = (trained.state_names or range(trained.states))[differing[0]]
            raise InputError(f"has other legal actions in the state {show(state)} than agents train with.")


def _places(noun: str, ours: tuple[str, ...] | None, theirs: tuple[str, ...] | None, count: int) -> Array:
    """Return the other table's number for each of ours."""
    if ours == theirs:
        return np.arange(count)
    numbers = tuple(map(str, range(count)))
    places = {name: place for place, name in enumerate(theirs or numbers)}
    for name in ours or numbers:
        if name not in places:
            raise InputError(f"has no {noun} {show(name)}, which agents train with.")
    if len(places) < count:
        raise InputError(f"has two {noun}s of one name, so they cannot be matched with those that agents train with.")
    return np.array([places[name] for name in ours or numbers])


def _reordered(items: tuple[Any, ...] | None, places: Array) -> tuple[Any, ...] | None:
    return items and tuple(items[place] for place in places)


def _renumbered(table: Table, states: Array, actions: Array) -> Table:
    """Return the table whose state i is this one's `states[i]`, and likewise its actions."""
    if table.origin or table.grid:  # which know a state by its number
        raise InputError("lists its states or its actions in another order than the table that agents train in.")
    with_hidden = np.append(states, np.arange(table.states, len(table.start)))
    new_numbers = np.argsort(with_hidden)
    cells = (with_hidden[:, None] * table.actions + actions).ravel()
    counts = np.diff(table.offsets)[cells]
    offsets = np.append(0, np.cumsum(counts))
    outcomes = np.repeat(table.offsets[cells] - offsets[:-1], counts) + np.arange(offsets[-1])
    return replace(
        table,
        offsets=offsets.astype(table.offsets.dtype),
        probability=table.probability[outcomes],
        next_state=new_numbers[table.next_state[outcomes]].astype(table.next_state.dtype),
        reward=table.reward[outcomes],
        terminated=table.terminated[outcomes],
        start=table.start[with_hidden],
        hidden=new_numbers[table.hidden].astype(table.hidden.dtype),
        features=None if table.features is None else table.features[states],
        state_names=_reordered(table.state_names, states),
        state_values=_reordered(table.state_values, states),
        action_names=_reordered(table.action_names, actions),
        action_values=_reordered(table.action_values, actions),
    )
