"""A table from a transition function, explored from the start."""

import warnings
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from gpu_core.environments.tables.building import LIMITS, Outcomes, build_table, check_size
from gpu_core.environments.tables.names import names_of
from gpu_core.environments.tables.repeatability import CallLog
from gpu_core.environments.tables.table import Table
from gpu_core.errors import InputError
from gpu_core.validation import show

Transitions = Callable[[Any, Any], Iterable[tuple[float, Hashable, float, bool]] | None]


def in_order(items: Any) -> Any:
    """A set's order changes from run to run, and would change the table."""
    if not isinstance(items, set | frozenset):
        return items
    try:
        return sorted(items, key=_comparable)
    except TypeError:
        return sorted(items, key=lambda item: repr(_comparable(item)))


def _comparable(item: Any) -> Any:
    """Sets compare by inclusion, which is no order."""
    return tuple(map(_comparable, in_order(item))) if isinstance(item, frozenset | tuple) else item


def start_chances(start: Any) -> Mapping[Any, float]:
    if isinstance(start, Mapping):
        return start
    listed = in_order(start) if isinstance(start, list | set) else [start]
    return {each: times / len(listed) for each, times in Counter(listed).items()}


def table_from_function(
    transitions: Transitions,
    *,
    start: Hashable | list[Any] | Mapping[Any, float],
    actions: int | Iterable[Hashable] | Callable[[Any], Iterable[Hashable]],
    time_limit: int | None = None,
    name: str = "function",
) -> Table:
    """Build a table from a transition function, by exploring from the start.

    States and actions may be anything hashable, and are numbered as they are met.

    Args:
        transitions: Takes a state and an action, and lists every (probability, next state, reward, terminated); or
            none, for an illegal action. A function that draws one outcome is refused.
        start: A state, a list of equally likely states, or a mapping from states to probabilities.
        actions: A count, the actions, or a function from a state to its legal actions.
        time_limit: The steps after which an episode is cut.
        name: What results call it.

    Returns:
        The `Table`.

    Example:
        >>> def toss(state, bet):
        ...     return [(0.6, state, bet, True), (0.4, state, -bet, True)]
        >>> round(solve(table_from_function(toss, start="in", actions=[1, 5])).optimal_return, 6)
        1.0
    """
    try:
        starts = start_chances(start)
        # An Enum is both callable and iterable.
        legal_in = actions if callable(actions) and not isinstance(actions, Iterable) else None
        everywhere = () if legal_in else range(actions) if isinstance(actions, Integral) else [*in_order(actions)]
        check_size(name, actions=len(everywhere))
        action_numbers = {action: number for number, action in enumerate(everywhere)}
    except TypeError as error:
        raise InputError(f"{name}: start is {show(start)} and actions is {show(actions)}: {error}.") from error
    numbers = {state: number for number, state in enumerate(starts)}
    reached, queue = set(starts), list(starts)  # leaving out states that are only ever an episode's last

    calls = CallLog()

    def outcomes_of(state: Any, action: Any) -> Iterator[tuple[float, int, float, bool]]:
        listed = list(in_order(transitions(state, action) or ()))
        calls.add(state, action, listed)
        for outcome in listed:
            if not isinstance(outcome, tuple | list) or len(outcome) != 4:
                raise ValueError(f"an outcome is {show(outcome)}, not (probability, next state, reward, terminated)")
            probability, after, reward, terminated = outcome
            if probability > 0:
                numbers.setdefault(after, len(numbers))
                if not terminated and after not in reached:
                    reached.add(after)
                    queue.append(after)
            yield float(probability), numbers[after] if probability > 0 else 0, float(reward), bool(terminated)

    def rows() -> Iterator[tuple[Any, ...]]:
        count = 0
        for state in queue:  # which grows as it is read
            action = None
            try:
                for action in in_order(legal_in(state)) if legal_in else everywhere:
                    action_number = action_numbers.setdefault(action, len(action_numbers))
                    for outcome in outcomes_of(state, action):
                        count += 1
                        yield (numbers[state], action_number, *outcome)
                    if (
                        len(numbers) > LIMITS["states"]
                        or count > LIMITS["outcomes"]
                        or action_number >= LIMITS["actions"]
                    ):
                        check_size(name, states=len(numbers), actions=len(action_numbers), outcomes=count)
            except InputError:
                raise
            except Exception as error:  # the user's code may fail in any way at all
                raise InputError(f"{name}: state {state}, action {action}: {type(error).__name__}: {error}") from error

    outcomes = Outcomes.from_rows(rows())
    table = build_table(
        name,
        outcomes,
        np.append(np.array(list(starts.values()), np.float64), np.zeros(len(numbers) - len(starts))),
        max(1, len(action_numbers)),
        time_limit=time_limit,
        absorbing_ends=True,
        state_names=names_of(numbers),
        action_names=names_of(action_numbers),
        state_values=tuple(numbers),
        action_values=tuple(action_numbers),
    )
    if caveat := calls.check_repeats(name, transitions):
        warnings.warn(caveat, stacklevel=2)
        return replace(table, caveats={"estimated_table": caveat})
    return table
