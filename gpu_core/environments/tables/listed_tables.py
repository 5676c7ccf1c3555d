"""A table from `P`, where P[state][action] lists (probability, next state, reward, terminated)."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sized
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from gpu_core.environments.tables.building import Outcomes, check_size
from gpu_core.environments.tables.names import names_of
from gpu_core.errors import InputError
from gpu_core.validation import refusal


class Listing(NamedTuple):
    """`P` with its states and actions numbered."""

    outcomes: Outcomes
    states: list[Any] | range  # as the user wrote them
    actions: list[Any] | range
    state_of: Callable[[Any], int]  # an observation's number

    def names(self) -> dict[str, Any]:
        if isinstance(self.states, range):
            return {}
        names = {"state_names": names_of(self.states), "action_names": names_of(self.actions)}
        return names | {"state_values": tuple(self.states), "action_values": tuple(self.actions)}


def _entries(container: Any) -> Iterable[tuple[Any, Any]]:
    if isinstance(container, Mapping):
        return container.items()
    # By its length, since a table that works out its entries may answer any index.
    return () if container is None else zip(range(len(container)), container, strict=False)


def _hashable(state: Any) -> Any:
    state = state.tolist() if hasattr(state, "tolist") else state
    return tuple(map(_hashable, state)) if isinstance(state, list | tuple) else state


def is_listing(value: Any) -> bool:
    """Whether a mapping or a list has the shape of `P`, judging by its first outcome."""
    for _ in range(3):
        if not isinstance(value, Mapping | list | tuple):
            return False
        value = next((each for _, each in _entries(value) if isinstance(each, Mapping | list | tuple) and each), None)
    return isinstance(value, list | tuple) and len(value) >= 3 and not isinstance(value[0], Mapping | list | tuple)


def _rows(name: str, transitions: Any) -> Iterator[tuple[Any, ...]]:
    for state, by_action in _entries(transitions):
        for action, outcomes in _entries(by_action):
            for outcome in () if outcomes is None else outcomes:
                if len(outcome) != 4:
                    key = f"env {name}: P[{state}][{action}]'s outcome"
                    raise refusal(key, outcome, "(probability, state, reward, done)")
                yield (state, action, *outcome)


def _count(space: Any) -> int | None:
    """Of a discrete space that starts at 0, Gymnasium's or old gym's."""
    is_discrete = any(kind.__name__ == "Discrete" for kind in type(space).__mro__)
    return int(space.n) if is_discrete and getattr(space, "start", 0) == 0 else None


def _spelled_out(name: str, container: Any, count: int | None) -> Any:
    """A table that works out its entries when indexed may have no length. Its space says how many there are."""
    if container is None or isinstance(container, Sized):
        return container
    if count is None:
        raise InputError(f"env {name}: P has no length, and no Discrete space gives one. Make it of dicts or lists.")
    return [container[at] for at in range(count)]


def _in_order(keys: Iterable[Any]) -> list[Any]:
    distinct = list(dict.fromkeys(keys))
    return sorted(distinct) if all(isinstance(each, Integral) for each in distinct) else distinct


def read_listing(name: str, transitions: Any, spaces: tuple[Any, Any] = (None, None)) -> Listing:
    """Discrete spaces give the numbering. Without them, whole numbers are put in order, and other states as listed."""
    if getattr(transitions, "dtype", np.dtype(object)) != np.dtype(object):
        raise InputError(f"env {name}: P is an array, not lists of outcomes. Give it to gpu_core.table_from_arrays.")
    states, actions = map(_count, spaces)
    check_size(name, states=states or 0, actions=actions or 0)
    transitions = _spelled_out(name, transitions, states)
    check_size(name, states=states or len(transitions))
    transitions = {state: _spelled_out(name, by_action, actions) for state, by_action in _entries(transitions)}
    if states and actions and all(isinstance(state, Integral) for state, _ in _entries(transitions)):
        rows = (row for row in _rows(name, transitions) if 0 <= row[0] < states and 0 <= row[1] < actions)
        return Listing(Outcomes.from_rows(rows), range(states), range(actions), _whole_number)

    listed = [
        (state, action, chance, _hashable(after), *rest)
        for state, action, chance, after, *rest in _rows(name, transitions)
    ]
    state_keys = _in_order([*(state for state, _ in _entries(transitions)), *(row[3] for row in listed)])
    if twins := [text for text, count in Counter(map(str, state_keys)).items() if count > 1]:
        raise InputError(
            f"env {name}: P has the state {twins[0]} both as text and not, as JSON leaves it. Use one form."
        )
    action_keys = _in_order(row[1] for row in listed)
    state_numbers, action_numbers = ({key: at for at, key in enumerate(keys)} for keys in (state_keys, action_keys))
    outcomes = Outcomes.from_rows(
        (state_numbers[state], action_numbers[action], chance, state_numbers[after], *rest)
        for state, action, chance, after, *rest in listed
    )
    return Listing(outcomes, state_keys, action_keys, lambda seen: state_numbers.get(_hashable(seen), -1))


def _whole_number(observation: Any) -> int:
    return int(observation) if isinstance(_hashable(observation), Integral) else -1
