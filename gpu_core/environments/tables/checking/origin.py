"""The environment that a table was read from, kept so that the two can be played side by side."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any

from gpu_core.environments.adapter import layers_of
from gpu_core.environments.fresh_imports import importable
from gpu_core.environments.seeding import GENERATORS, GLOBAL_GENERATORS, fixed_entropy, keeping_states, seed_each
from gpu_core.validation import Array


@dataclass(frozen=True, eq=False)
class Origin:
    """An environment with `P`, and how its observations and actions are numbered in its table.

    It is the very object whose `P` was read. Another, built from the same class, may have drawn another layout.

    Attributes:
        env: The environment, wrappers and all.
        state_of: An observation's number.
        actions: What `step` takes for each action's number.
        listed: [state, action]: whether `P` lists the action, whatever the mask says.
        heeds_masks: Whether its action masks count.
        has_own_start: Whether the table starts where `reset` does, and not at `env.start`.
        time_limit: The steps after which it truncates an episode, whatever `env.time_limit` says.
        modules: The user's own, by name.
        folder: Where the user's code looks for more modules.
    """

    env: Any
    state_of: Callable[[Any], int]
    actions: Sequence[Hashable]
    listed: Array
    heeds_masks: bool
    has_own_start: bool
    time_limit: int | None
    modules: Mapping[str, ModuleType] = field(default_factory=dict)
    folder: Path | None = None

    def _generators(self) -> list[object]:
        """Return the global generators, and those that its layers and modules hold, directly or in an object."""
        held = _attribute_values([*layers_of(self.env), *self.modules.values()])
        held_in_objects = _attribute_values(value for value in held if not isinstance(value, ModuleType))
        candidates = [*GLOBAL_GENERATORS, *held, *held_in_objects]
        by_id = {id(value): value for value in candidates if type(value) in GENERATORS}
        return list(by_id.values())

    @contextmanager
    def running(self, seed: int) -> Iterator[None]:
        """Within, the user's modules can be imported and the generators are seeded. After, all are as they were."""
        generators = self._generators()
        with importable(self.modules, self.folder), keeping_states(generators), fixed_entropy(seed):
            seed_each(generators, seed)
            yield


def _attribute_values(holders: Iterable[object]) -> list[object]:
    """Return the value of every attribute of each holder."""
    return [value for holder in holders for value in getattr(holder, "__dict__", {}).values()]
