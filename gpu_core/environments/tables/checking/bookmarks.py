"""Going on from where an environment has been before, to reach what luck or a long way keeps from real episodes.

A bookmark is a copy of the attributes of the environment and its wrappers, whatever they are called. It is put back
into the same objects, so that a closure over `self` still works. State that is kept elsewhere, such as in a global, is
missed, and so the caller must doubt a disagreement that follows a return to a bookmark.
"""

import io
import pickle
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from types import FunctionType, ModuleType
from typing import NamedTuple

import numpy as np

from gpu_core.environments.seeding import GENERATORS
from gpu_core.environments.tables.checking.survey import Budget, Goal, Survey

MOST_PARTS = 500  # of an attribute that is copied. A larger one is taken for fixed data, as P is
NUMBERS_PER_PART = 16  # of an array, which is quicker to copy
# Generators are not copied, so that each return to a bookmark draws anew.
NEVER_COPIED = (type, FunctionType, ModuleType, *GENERATORS)
# Nor are the attributes that only describe the environment.
DESCRIPTIONS = ("P", "initial_state_distrib", "isd", "observation_space", "action_space", "spec", "cached_spec")


class Bookmark(NamedTuple):
    """An environment as it was at one step."""

    age: int  # of the episode
    attributes: bytes  # those of each layer, pickled


class _Pickler(pickle.Pickler):
    """Writes only the id of what is shared, and adds code and generators to that."""

    def __init__(self, file: io.BytesIO, shared: dict[int, object]) -> None:
        super().__init__(file)
        self.shared = shared

    def persistent_id(self, value: object) -> int | None:
        if isinstance(value, NEVER_COPIED) or type(value) is object:  # a bare object is known by its identity
            self.shared[id(value)] = value
        return id(value) if id(value) in self.shared else None


class _Unpickler(pickle.Unpickler):
    """Reads what `_Pickler` wrote, with the shared objects themselves in place of their ids."""

    def __init__(self, data: bytes, shared: dict[int, object]) -> None:
        super().__init__(io.BytesIO(data))
        self.shared = shared

    def persistent_load(self, key: int) -> object:
        return self.shared[key]


def _is_small(value: object, shared: Mapping[int, object]) -> bool:
    """Return whether the value has few enough parts to copy, not counting those that are shared."""
    pending = [value]
    found = set(shared)
    parts = 0
    while pending and parts <= MOST_PARTS:
        part = pending.pop()
        if isinstance(part, NEVER_COPIED) or id(part) in found:
            continue
        found.add(id(part))
        if isinstance(part, np.ndarray):
            parts += part.size // NUMBERS_PER_PART
            continue
        if isinstance(part, dict):
            inner = list(part.values())
        elif isinstance(part, list | tuple | set | frozenset | deque):
            inner = list(part)
        else:
            inner = list(getattr(part, "__dict__", {}).values())
        parts += len(inner)
        pending += inner
    return parts <= MOST_PARTS


class Bookmarks:
    """A bookmark for each state, at the first arrival there."""

    def __init__(self, survey: Survey) -> None:
        self.survey = survey
        self.marks: dict[int, Bookmark] = {}
        self.order: list[int] = []  # of the states, which is that of their distance from a start
        layers = survey.env.layers
        self.scopes: list[dict[str, object]] = [getattr(layer, "__dict__", {}) for layer in layers]
        attributes = [item for scope in self.scopes for item in scope.items()]
        # What every bookmark refers to, and does not copy, by its id.
        self.shared: dict[int, object] = {id(layer): layer for layer in layers}
        self.shared |= {id(value): value for name, value in attributes if name.lstrip("_") in DESCRIPTIONS}
        self.shared |= {id(value): value for _, value in attributes if not self._can_copy(value)}

    def _pickled(self, value: object) -> bytes:
        file = io.BytesIO()
        _Pickler(file, self.shared).dump(value)
        return file.getvalue()

    def _can_copy(self, value: object) -> bool:
        try:
            if not _is_small(value, self.shared):
                return False
            _Unpickler(self._pickled(value), self.shared).load()
        except Exception:  # a lock or an open file, say
            return False
        return True

    def add(self) -> None:
        """Mark where the environment is, unless that state has a bookmark or the episode is over."""
        survey = self.survey
        if not survey.is_over and survey.state not in self.marks:
            self.marks[survey.state] = Bookmark(survey.age, self._pickled(self.scopes))
            self.order.append(survey.state)

    def _put(self, attributes: list[dict[str, object]]) -> None:
        """Replace the attributes of each layer."""
        for scope, own in zip(self.scopes, attributes, strict=True):
            scope.clear()
            scope.update(own)

    def _return_to(self, state: int) -> None:
        mark = self.marks[state]
        self._put(_Unpickler(mark.attributes, self.shared).load())
        self.survey.state = state
        self.survey.age = mark.age
        self.survey.is_truncated = False

    @contextmanager
    def keeping_originals(self) -> Iterator[None]:
        """After, the attributes are the user's own objects again, which others may refer to, and not copies."""
        originals = [scope.copy() for scope in self.scopes]
        try:
            yield
        finally:
            self._put(originals)

    def explore(self, goal: Goal, budget: Budget) -> None:
        """From each bookmark, and each new one that this makes, try the actions that the goal wants, by turns."""
        survey = self.survey
        pending = deque(self.order)
        while pending:
            state = pending.popleft()
            wanted = survey.wanted(goal, state)
            for action in wanted:
                if not budget.spend():
                    return
                marked = len(self.order)
                self._return_to(state)
                survey.step(action)
                self.add()
                pending.extend(self.order[marked:])
            if wanted:
                pending.append(state)

    def spread(self, budget: Budget) -> None:
        """Put a bookmark in every state that those with one lead to."""
        survey = self.survey
        tries_before = survey.findings.tries.copy()

        def leads_to_no_bookmark(state: int, action: int) -> bool:
            tries = survey.findings.tries[state, action] - tries_before[state, action]
            return survey.may_reach(state, action, tries, lambda next_state: next_state not in self.marks)

        self.explore(leads_to_no_bookmark, budget)
        self.explore(survey.leads_to_new_state, budget)  # a start, whose mask reset() did not give
