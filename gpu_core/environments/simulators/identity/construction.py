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
from gpu_core.environments.simulators.copies.reach import Reach, own_package
from gpu_core.environments.simulators.copies.shared_state import SharedState
from gpu_core.environments.simulators.identity.opened_files import OpenedFiles
from gpu_core.environments.user_code import Made

IMPORTING, BUILDING = range(2)  # each has its own seeds for unseeded generators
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
        with keeping_states(self.unseeded), fixed_entropy(self.random_seed, BUILDING):
            seed_each(self.unseeded, int(np.random.default_rng().integers(2**63)))
            yield

    @contextmanager
    def repeated(self) -> Iterator[None]:
        with keeping_states(GLOBAL_GENERATORS), self.for_unseeded_generators():
            set_global_states(self.states)
            yield


def _is_made_without_seed(name: str, source: str) -> bool:
    """Says whether a module's one assignment to the name is a generator's constructor with nothing in its brackets."""
    values = re.findall(rf"^\s*{name}\s*(?::[^=\n]+)?=\s*(.*)", source, re.MULTILINE)
    return len(values) == 1 and bool(UNSEEDED.match(values[0])) and not re.search(rf"\b{name}\.{SEEDING}", source)


def _unseeded_globals(functions: Iterable[FunctionType]) -> list[Any]:
    """A program may have imported its module already, and only the source shows that a generator had no seed."""
    found = {}
    for function in functions:
        for name in sorted(names_in(function.__code__).globals):
            if type(value := function.__globals__.get(name)) in GENERATORS:
                linecache.checkcache(function.__code__.co_filename)
                source = "".join(linecache.getlines(function.__code__.co_filename))
                if _is_made_without_seed(name, source):
                    found[id(value)] = value
    return list(found.values())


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
        code = [part for part in getattr(self.build, "args", ())[:1] if callable(part)]
        package = own_package(code[0]) if code and isinstance(code[0], type) else ""
        reach = Reach(package, code=code)
        self.before = SharedState(reach.holders)
        if self.is_made:
            self.luck = Luck.of_seed(random_seed)
        else:
            self.luck = Luck(random_seed, global_states(), _unseeded_globals(reach.functions))

    def run(self) -> Any:
        with self.luck.for_unseeded_generators(), self.files.recording():
            return self.build()

    @contextmanager
    def again(self) -> Iterator[Any]:
        """Gives another environment, built from the same beginning. After, the user's classes are as they were."""
        with self.before.kept():
            self.before.reset()
            with self.luck.repeated():
                env = self.build()
            yield env
