"""Where a batch's transitions come from, in the compiler's subset.

A transition is a row of words: its state, its next state, and the fields that `replay` names.
"""

from typing import Any

from gpu_core.agents.experience.replay import Replay
from gpu_core.learners.declarations import Component


class Fresh(Component):
    """The batch is the step that each copy of the environment has just taken."""

    transitions: Any  # [copy, word]

    def room_for(self, copy: int) -> Any:
        return self.transitions[copy]

    def add(self) -> None:
        """Keep the transition that has been written there."""

    def draw(self, added: int) -> int:
        """Choose a batch, and return its size."""
        return added

    def transition(self, item: int) -> Any:
        return self.transitions[item]

    def importance(self, item: int) -> Any:
        return 1.0

    def note_error(self, item: int, error: Any) -> None:
        pass

    def finish(self) -> None:
        pass


class Replayed(Component):
    """The batch is drawn from the latest transitions."""

    replay: Replay

    def room_for(self, copy: int) -> Any:
        return self.replay.transitions[self.replay.next_slot]

    def add(self) -> None:
        self.replay.keep()

    def draw(self, added: int) -> int:
        self.replay.draw(self.np_random.bits())
        return len(self.replay.slots)

    def transition(self, item: int) -> Any:
        return self.replay.transitions[self.replay.slots[item]]

    def importance(self, item: int) -> Any:
        return self.replay.importance(item)

    def note_error(self, item: int, error: Any) -> None:
        self.replay.errors[item] = error

    def finish(self) -> None:
        self.replay.reprioritise()
