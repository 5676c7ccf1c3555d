"""Building a user's environment so that it can be built again alike."""

import linecache
import re
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from types import FunctionType
from typing import Any

import numpy as np

from gpu_core.compiler.frontend.source import names_in
from gpu_core.environments.seeding import (
    GENERATORS,
    GLOBAL_GENERATORS,
    fixed_entropy,
    global_states,
    keeping_states,
    seed_each,
    seeded,
    set_global_states,
)
from gpu_core.environments.simulators.copies.ownership import own_package
from gpu_core.environments.simulators.copies.reach import Reach
from gpu_core.environments.simulators.copies.shared_state import SharedState
from gpu_core.environments.simulators.identity.opened_files import OpenedFiles
from gpu_core.environments.user_code import Made

# Each of these stages has its own seeds for unseeded generators.
IMPORTING = 0
BUILDING = 1
CLOCKS = (time.monotonic, time.perf_counter, time.process_time)
UNSEEDED = re.compile(r"[\w.]*\b(default_rng|RandomState|Random)\((None)?\)")
SEEDING = "(seed|setstate|set_state|bit_generator)"


@dataclass(frozen=True)
class Luck:
    """All that decides a constructor's draws."""

    random_seed: int
    states: bytes  # of `random` and `np.random`
    unseeded: Sequence[Any] = ()  # the user's global generators that were given no seed

    @classmethod
    def of_seed(cls, random_seed: int) -> "Luck":
        with seeded(random_seed):
            return cls(random_seed, global_states())

    @contextmanager
    def for_unseeded_generators(self) -> Iterator[None]:
        """Within the block, give `random_seed` the say over each generator that has no seed of its own."""
        with keeping_states(self.unseeded), fixed_entropy(self.random_seed, BUILDING):
            seed_each(self.unseeded, int(np.random.default_rng().integers(2**63)))
            yield

    @contextmanager
    def repeated(self) -> Iterator[None]:
        """Within the block, give a constructor the draws that it had the first time."""
        with keeping_states(GLOBAL_GENERATORS), self.for_unseeded_generators():
            set_global_states(self.states)
            yield


def _is_made_without_seed(name: str, source: str) -> bool:
    """Say whether a module's one assignment to the name is a generator's constructor with nothing in its brackets."""
    values = re.findall(rf"^\s*{name}\s*(?::[^=\n]+)?=\s*(.*)", source, re.MULTILINE)
    if len(values) != 1 or not UNSEEDED.match(values[0]):
        return False
    is_seeded_later = re.search(rf"\b{name}\.{SEEDING}", source)
    return not is_seeded_later


def _unseeded_globals(functions: Iterable[FunctionType]) -> list[Any]:
    """Return the global generators that these functions name, and that were given no seed.

    Only the source shows that, since a program may have imported the module already.
    """
    found = {}
    for function in functions:
        for name in sorted(names_in(function.__code__).globals):
            value = function.__globals__.get(name)
            if type(value) in GENERATORS:
                linecache.checkcache(function.__code__.co_filename)
                source = "".join(linecache.getlines(function.__code__.co_filename))
                if _is_made_without_seed(name, source):
                    found[id(value)] = value
    return list(found.values())


def _reach_of(build: Callable[[], Any]) -> Reach:
    """Search from the user's class or function, which is the first argument that a builder has bound."""
    arguments = getattr(build, "args", ())
    if not arguments or not callable(arguments[0]):
        return Reach(package="")
    maker = arguments[0]
    package = own_package(maker) if isinstance(maker, type) else ""
    return Reach(package, code=[maker])


class Construction:
    """Imports and builds an environment under `random_seed`, and notes what that depended on.

    Attributes:
        build: What makes the environment.
        is_made: Whether the user gave it ready made, so that `build` can make no other.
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
        reach = _reach_of(self.build)
        self.before = SharedState(reach.holders)
        if self.is_made:
            self.luck = Luck.of_seed(random_seed)
        else:
            self.luck = Luck(random_seed, global_states(), _unseeded_globals(reach.functions))

    def run(self) -> Any:
        """Build the environment, and return it."""
        with self.luck.for_unseeded_generators(), self.files.recording():
            return self.build()

    @contextmanager
    def again(self) -> Iterator[Any]:
        """Give the block another environment, built from the same beginning, and then put the user's classes back."""
        with self.before.kept():
            self.before.reset()
            with self.luck.repeated():
                env = self.build()
            yield env
