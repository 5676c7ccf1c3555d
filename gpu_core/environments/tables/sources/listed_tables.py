"""Reading `P`, where P[state][action] lists (probability, next state, reward, terminated).

Each level of `P` may be a mapping or a list, or an object that works out its entries when it is indexed.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence, Sized
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from gpu_core.environments.adapter import has_class_named
from gpu_core.environments.tables.building import Details, Outcomes, check_size
from gpu_core.environments.tables.names import names_of
from gpu_core.errors import InputError
from gpu_core.validation import refusal

CONTAINERS = (Mapping, list, tuple)
NO_STATE = -1


class NumberedListing(NamedTuple):
    """`P` with its states and actions numbered."""

    outcomes: Outcomes
    states: Sequence[Hashable]  # as the user wrote them, or a range where discrete spaces number them
    actions: Sequence[Hashable]
    state_of: Callable[[Any], int]  # an observation's number, which is out of range if it is no state

    def details(self) -> Details:
        """Return the names and values for its table. Those of discrete spaces need none."""
        if isinstance(self.states, range):
            return Details()
        return Details(
            state_names=names_of(self.states),
            action_names=names_of(self.actions),
            state_values=tuple(self.states),
            action_values=tuple(self.actions),
        )


def is_listing(value: object) -> bool:
    """Return whether a mapping or a list has the shape of `P`, judging by its first outcome."""
    by_action = _first_container_in(value)
    outcomes = _first_container_in(by_action)
    outcome = _first_container_in(outcomes)
    return isinstance(outcome, list | tuple) and len(outcome) >= 3 and not isinstance(outcome[0], CONTAINERS)


def _first_container_in(value: object) -> object:
    """Return its first entry that is a container and is not empty, or None."""
    if not isinstance(value, CONTAINERS):
        return None
    for _, entry in _entries(value):
        if isinstance(entry, CONTAINERS) and entry:
            return entry
    return None


def read_listing(
    name: str, transitions: Any, observation_space: object = None, action_space: object = None
) -> NumberedListing:
    """Number the states and actions of `P`: by its spaces where they are discrete, and otherwise by its keys."""
    if getattr(transitions, "dtype", np.dtype(object)) != np.dtype(object):
        raise InputError(f"env {name}: P is an array, not lists of outcomes. Give it to gpu_core.table_from_arrays.")
    states = _size_of(observation_space)
    actions = _size_of(action_space)
    check_size(name, states=states or 0, actions=actions or 0)
    transitions = _spelled_out(name, transitions, states)
    check_size(name, states=states or len(transitions))
    by_state = {state: _spelled_out(name, by_action, actions) for state, by_action in _entries(transitions)}
    if states and actions and all(isinstance(state, Integral) for state in by_state):
        return _numbered_by_spaces(name, by_state, states, actions)
    return _numbered_by_keys(name, by_state)


def _numbered_by_spaces(name: str, by_state: Mapping[Hashable, Any], states: int, actions: int) -> NumberedListing:
    """Take the keys for numbers. Entries that lie outside the spaces are left out."""
    rows = (
        (state, action, *outcome)
        for state, action, outcome in _outcomes(name, by_state)
        if 0 <= state < states and 0 <= action < actions
    )
    return NumberedListing(Outcomes.from_rows(rows), range(states), range(actions), _whole_number)


def _numbered_by_keys(name: str, by_state: Mapping[Hashable, Any]) -> NumberedListing:
    """Number whole numbers in their order, and other keys as they are listed."""
    rows = []
    next_states = []
    actions_listed = []
    for state, action, (probability, next_state, reward, terminated) in _outcomes(name, by_state):
        next_state = _hashable(next_state)
        rows.append((state, action, probability, next_state, reward, terminated))
        next_states.append(next_state)
        actions_listed.append(action)
    states = _distinct([*by_state, *next_states])
    for text, count in Counter(map(str, states)).items():
        if count > 1:
            raise InputError(
                f"env {name}: P has the state {text} both as text and not, as JSON leaves it. Use one form."
            )
    actions = _distinct(actions_listed)
    state_numbers = {state: number for number, state in enumerate(states)}
    action_numbers = {action: number for number, action in enumerate(actions)}
    outcomes = Outcomes.from_rows(
        (state_numbers[state], action_numbers[action], probability, state_numbers[next_state], reward, terminated)
        for state, action, probability, next_state, reward, terminated in rows
    )

    def state_of(observation: object) -> int:
        return state_numbers.get(_hashable(observation), NO_STATE)

    return NumberedListing(outcomes, states, actions, state_of)


def _outcomes(name: str, by_state: Mapping[Hashable, Any]) -> Iterator[tuple[Any, Any, Sequence[Any]]]:
    """Yield each outcome, after its state and its action."""
    for state, by_action in by_state.items():
        for action, outcomes in _entries(by_action):
            if outcomes is None:
                continue
            for outcome in outcomes:
                if len(outcome) != 4:
                    key = f"env {name}: P[{state}][{action}]'s outcome"
                    raise refusal(key, outcome, "(probability, state, reward, done)")
                yield state, action, outcome


def _entries(container: Any) -> Iterable[tuple[Hashable, Any]]:
    """Return the items of a mapping, or a list's entries with their indices. None has no entries."""
    if container is None:
        return ()
    if isinstance(container, Mapping):
        return container.items()
    # It goes by the length, since a table that works out its entries may answer any index.
    return zip(range(len(container)), container, strict=False)


def _size_of(space: Any) -> int | None:
    """Return the size of a discrete space that starts at 0, Gymnasium's or old gym's. Any other has none."""
    if has_class_named(space, "Discrete") and getattr(space, "start", 0) == 0:
        return int(space.n)
    return None


def _spelled_out(name: str, container: Any, size: int | None) -> Any:
    """Return the container, or a list of its entries if it has no length. Its space then says how many there are."""
    if container is None or isinstance(container, Sized):
        return container
    if size is None:
        raise InputError(f"env {name}: P has no length, and no Discrete space gives one. Make it of dicts or lists.")
    return [container[index] for index in range(size)]


def _distinct(keys: Iterable[Any]) -> list[Hashable]:
    """Return each key once: sorted if they are all whole numbers, and otherwise as they first come."""
    distinct = list(dict.fromkeys(keys))
    if all(isinstance(key, Integral) for key in distinct):
        return sorted(distinct)
    return distinct


def _hashable(state: Any) -> Hashable:
    """Return a state with tuples in place of its lists, arrays and tensors."""
    if hasattr(state, "tolist"):
        state = state.tolist()
    if isinstance(state, list | tuple):
        return tuple(map(_hashable, state))
    return state


def _whole_number(observation: Any) -> int:
    if isinstance(_hashable(observation), Integral):
        return int(observation)
    return NO_STATE
