"""A table from a transition function, explored from the start."""

import warnings
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from gpu_core.environments.tables.building import LIMITS, Outcomes, Row, build_table, check_size
from gpu_core.environments.tables.names import names_of
from gpu_core.environments.tables.sources.repeatability import CallLog
from gpu_core.environments.tables.table import Table
from gpu_core.errors import InputError
from gpu_core.validation import show

Transitions = Callable[[Any, Any], Iterable[tuple[float, Hashable, float, bool]] | None]
Start = Hashable | list[Any] | Mapping[Any, float]
Actions = int | Iterable[Hashable] | Callable[[Any], Iterable[Hashable]]


def in_order(items: Any) -> Any:
    """Return a set sorted, and anything else as it is. A set's order changes from run to run, as then would a table."""
    if not isinstance(items, set | frozenset):
        return items
    try:
        return sorted(items, key=_comparable)
    except TypeError:
        return sorted(items, key=lambda item: repr(_comparable(item)))


def _comparable(item: Any) -> Any:
    """Return the item with sorted tuples for its sets, which compare by inclusion and so have no order."""
    if isinstance(item, frozenset | tuple):
        return tuple(map(_comparable, in_order(item)))
    return item


def start_chances(start: Start) -> Mapping[Hashable, float]:
    """Return the probability of each state that can be the first."""
    if isinstance(start, Mapping):
        return start
    listed = in_order(start) if isinstance(start, list | set) else [start]
    return {state: times / len(listed) for state, times in Counter(listed).items()}


class _Explorer:
    """Calls a transition function in every state that it can reach, and numbers states and actions as it meets them."""

    def __init__(self, name: str, transitions: Transitions, starts: Iterable[Hashable], actions: Actions) -> None:
        self.name = name
        self.transitions = transitions
        self.legal_in: Callable[[Any], Iterable[Hashable]] | None = None
        self.fixed_actions: Sequence[Hashable] = ()
        if isinstance(actions, Integral):
            self.fixed_actions = range(actions)
        elif callable(actions) and not isinstance(actions, Iterable):  # an Enum is both
            self.legal_in = actions
        else:
            self.fixed_actions = [*in_order(actions)]
        check_size(name, actions=len(self.fixed_actions))
        self.action_numbers = {action: number for number, action in enumerate(self.fixed_actions)}
        self.state_numbers = {state: number for number, state in enumerate(starts)}
        # A state that is only ever an episode's last gets a number, but is never queued.
        self.queue = list(starts)
        self.queued = set(starts)
        self.calls = CallLog()

    def rows(self) -> Iterator[Row]:
        """Yield every outcome of every legal action, breadth first."""
        count = 0
        for state in self.queue:  # which grows as it is read
            action = None
            try:
                for action in self._actions_in(state):
                    action_number = self.action_numbers.setdefault(action, len(self.action_numbers))
                    for outcome in self._outcomes_of(state, action):
                        count += 1
                        yield (self.state_numbers[state], action_number, *outcome)
                    self._check_size(action_number, count)
            except InputError:
                raise
            except Exception as error:  # the user's code may fail in any way at all
                place = f"{self.name}: state {state}, action {action}"
                raise InputError(f"{place}: {type(error).__name__}: {error}") from error

    def _actions_in(self, state: Hashable) -> Iterable[Hashable]:
        if self.legal_in is None:
            return self.fixed_actions
        return in_order(self.legal_in(state))

    def _outcomes_of(self, state: Hashable, action: Hashable) -> Iterator[tuple[float, int, float, bool]]:
        listed = list(in_order(self.transitions(state, action) or ()))
        self.calls.add(state, action, listed)
        for outcome in listed:
            if not isinstance(outcome, tuple | list) or len(outcome) != 4:
                raise ValueError(f"an outcome is {show(outcome)}, not (probability, next state, reward, terminated)")
            probability, next_state, reward, terminated = outcome
            number = 0  # any will do for an outcome that cannot happen, which is only checked
            if probability > 0:
                number = self.state_numbers.setdefault(next_state, len(self.state_numbers))
                if not terminated and next_state not in self.queued:
                    self.queued.add(next_state)
                    self.queue.append(next_state)
            yield float(probability), number, float(reward), bool(terminated)

    def _check_size(self, action_number: int, outcomes: int) -> None:
        """Stop a function that has no end of states. This runs after every call, so the test is kept quick."""
        states = len(self.state_numbers)
        if states > LIMITS["states"] or outcomes > LIMITS["outcomes"] or action_number >= LIMITS["actions"]:
            check_size(self.name, states=states, actions=len(self.action_numbers), outcomes=outcomes)


def table_from_function(
    transitions: Transitions,
    *,
    start: Start,
    actions: Actions,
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
        explorer = _Explorer(name, transitions, starts, actions)
    except TypeError as error:
        raise InputError(f"{name}: start is {show(start)} and actions is {show(actions)}: {error}.") from error
    outcomes = Outcomes.from_rows(explorer.rows())
    state_values = tuple(explorer.state_numbers)
    action_values = tuple(explorer.action_numbers)
    # The starts were numbered first.
    chances = np.append(np.array(list(starts.values()), np.float64), np.zeros(len(state_values) - len(starts)))
    table = build_table(
        name,
        outcomes,
        chances,
        max(1, len(action_values)),
        time_limit=time_limit,
        absorbing_ends=True,
        state_names=names_of(state_values),
        action_names=names_of(action_values),
        state_values=state_values,
        action_values=action_values,
    )
    caveat = explorer.calls.check_repeats(name, transitions)
    if caveat:
        warnings.warn(caveat, stacklevel=2)
        return replace(table, caveats={"estimated_table": caveat})
    return table
