"""A table from a transition function, explored from the start."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from gpu_core.environments.building import LIMITS, Outcomes, build_table, check_size
from gpu_core.environments.table import Table
from gpu_core.errors import InputError, show

Transitions = Callable[[Any, Any], Iterable[tuple[float, Hashable, float, bool]] | None]


def table_from_function(
    transitions: Transitions,
    *,
    start: Hashable | Mapping[Any, float],
    actions: int | Iterable[Hashable] | Callable[[Any], Iterable[Hashable]],
    time_limit: int | None = None,
    name: str = "function",
) -> Table:
    """`transitions(state, action)` lists (probability, next state, reward, terminated); none, for an illegal action.

    `start` is a state, or a mapping from states to probabilities. `actions` is a count, the actions, or a function
    from a state to its legal actions. States and actions may be anything hashable, and are numbered as they are met.
    """
    starts = start if isinstance(start, Mapping) else {start: 1.0}
    everywhere = [] if callable(actions) else range(actions) if isinstance(actions, int) else list(actions)
    check_size(name, actions=len(everywhere))
    states = list(starts)
    numbers = {state: number for number, state in enumerate(states)}
    action_numbers = {action: number for number, action in enumerate(everywhere)}

    def outcomes_of(state: Any, action: Any) -> Iterator[tuple[float, int, float, bool]]:
        for outcome in transitions(state, action) or ():
            if not isinstance(outcome, tuple | list) or len(outcome) != 4:
                raise ValueError(f"an outcome is {show(outcome)}, not (probability, next state, reward, terminated)")
            probability, after, reward, terminated = outcome
            goes_on = probability > 0 and not terminated
            if goes_on and after not in numbers:
                numbers[after] = len(states)
                states.append(after)
            yield float(probability), numbers[after] if goes_on else 0, float(reward), not goes_on

    def rows() -> Iterator[tuple[Any, ...]]:
        count = 0
        for number, state in enumerate(states):  # which grows as it is read
            action = None
            try:
                for action in actions(state) if callable(actions) else everywhere:
                    action_number = action_numbers.setdefault(action, len(action_numbers))
                    for outcome in outcomes_of(state, action):
                        count += 1
                        yield (number, action_number, *outcome)
                    if (
                        len(states) > LIMITS["states"]
                        or count > LIMITS["outcomes"]
                        or action_number >= LIMITS["actions"]
                    ):
                        check_size(name, states=len(states), actions=len(action_numbers), outcomes=count)
            except InputError:
                raise
            except Exception as error:  # the user's code may fail in any way at all
                raise InputError(f"{name}: state {state}, action {action}: {type(error).__name__}: {error}") from error

    outcomes = Outcomes.from_rows(rows())
    return build_table(
        name,
        outcomes,
        np.append(np.array(list(starts.values()), np.float64), np.zeros(len(states) - len(starts))),
        max(1, len(action_numbers)),
        time_limit=time_limit,
        absorbing_ends=True,
        state_names=tuple(map(str, states)),
        action_names=tuple(map(str, action_numbers)),
    )
