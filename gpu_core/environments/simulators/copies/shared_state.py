"""What all instances of a class would share: class attributes, module globals and closures.

Only one copy of an environment runs at a time. So each can have this state to itself, if the state is reset for it and
is then put back for whoever had it before.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from gpu_core.environments.simulators.copies.holders import Holder

SMALL_COST = 20_000  # counted in items of a list. Comparing so many takes about a millisecond
HOLDER_COST = 20  # of looking at a holder at all

Changes = list[tuple[Holder, Any]]  # each holder with the content that it had


class LargeDataChanged(Exception):
    """Data that was taken to be constant has been changed, so one copy may have seen another's changes."""


class SharedState:
    """The holders of one environment.

    Attributes:
        small: Those that are compared for every copy.
        large: The rest, which may be left out for a while, on the guess that they are constant.
        large_data_changes: Whether any copy has been seen to change one of those.
    """

    def __init__(self, holders: Iterable[Holder], large_data_changes: bool = False) -> None:
        self.large_data_changes = large_data_changes
        self.holders = list(holders)
        self.small: list[Holder] = []
        self.large: list[Holder] = []
        room = SMALL_COST
        for holder in self.holders:
            cost = HOLDER_COST + holder.cost()
            if holder.is_always_watched or cost <= room:
                self.small.append(holder)
                room -= cost
            else:
                self.large.append(holder)
        self._watches_large = True

    def reset(self) -> None:
        """Make the state as it was when the holders were made."""
        _reset(self.small)
        if self._watches_large and _reset(self.large):
            self.large_data_changes = True

    @contextmanager
    def kept(self) -> Iterator[None]:
        """Put the state back after the block, to what it was before."""
        changes = _changes(self.small)
        if self._watches_large:
            changes += _changes(self.large)
        try:
            yield
        finally:
            self.reset()
            _write(changes)

    @contextmanager
    def assuming_large_data_constant(self) -> Iterator[None]:
        """Compare no large data for the copies within the block. Raise LargeDataChanged after it if that was wrong."""
        if self.large_data_changes or not self._watches_large:
            yield
            return
        changes = _changes(self.large)
        _reset(holder for holder, _ in changes)
        self._watches_large = False
        try:
            yield
        finally:
            self._watches_large = True
            self.large_data_changes = _reset(self.large)
            _write(changes)
        if self.large_data_changes:
            raise LargeDataChanged


def _changes(holders: Iterable[Holder]) -> Changes:
    return [(holder, holder.read()) for holder in holders if holder.is_changed()]


def _write(changes: Changes) -> None:
    for holder, content in changes:
        holder.write(content)


def _reset(holders: Iterable[Holder]) -> bool:
    """Reset the holders that have changed, and return whether there were any."""
    changed = [holder for holder in holders if holder.is_changed()]
    for holder in changed:
        holder.reset()
    return bool(changed)
