"""Building a user's environment so that it can be built again alike."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from gpu_core.environments.seeding import (
    GLOBAL_GENERATORS,
    fixed_entropy,
    global_states,
    keeping_states,
    seeded,
    set_global_states,
)
from gpu_core.environments.simulators.opened_files import OpenedFiles
from gpu_core.environments.simulators.reach import Reach, own_package
from gpu_core.environments.simulators.shared_state import SharedState
from gpu_core.environments.user_code import Made

IMPORTING, BUILDING = range(2)  # each has its own seeds for unseeded generators
CLOCKS = (time.monotonic, time.perf_counter, time.process_time)


@dataclass(frozen=True)
class Luck:
    """All that decides a constructor's draws."""

    random_seed: int
    states: bytes  # of `random` and `np.random`

    @classmethod
    def of_seed(cls, random_seed: int) -> "Luck":
        with seeded(random_seed):
            return cls(random_seed, global_states())

    @contextmanager
    def repeated(self) -> Iterator[None]:
        with keeping_states(GLOBAL_GENERATORS), fixed_entropy(self.random_seed, BUILDING):
            set_global_states(self.states)
            yield


class Construction:
    """It imports and builds an environment under `random_seed`, and notes what that depended on.

    Attributes:
        build: What makes the environment.
        luck: What its draws came from.
        files: Those that it opened.
        before: The user's classes and globals as they were before it, since a constructor may count its instances.
        clocks: The readings of `CLOCKS` before it.
    """

    def __init__(self, find_builder: Callable[[], Callable[[], Any]], random_seed: int) -> None:
        self.files = OpenedFiles()
        self.clocks = [clock() for clock in CLOCKS]
        with fixed_entropy(random_seed, IMPORTING), self.files.recording():
            self.build = find_builder()
        self.is_made = isinstance(self.build, Made)
        self.luck = Luck.of_seed(random_seed) if self.is_made else Luck(random_seed, global_states())
        code = [part for part in getattr(self.build, "args", ())[:1] if callable(part)]
        package = own_package(code[0]) if code and isinstance(code[0], type) else ""
        self.before = SharedState(Reach(package, code=code).holders)

    def run(self) -> Any:
        with fixed_entropy(self.luck.random_seed, BUILDING), self.files.recording():
            return self.build()

    @contextmanager
    def again(self) -> Iterator[Any]:
        """Gives another environment, built from the same beginning. After, the user's classes are as they were."""
        with self.before.kept():
            self.before.reset()
            with self.luck.repeated():
                env = self.build()
            yield env
