"""A simulator's random generators, and what its methods have been found to do with them.

In training all draws come from the agent's stream. While the compiled code is held to the real class, each is handed to
the real generator instead, so that both meet the same luck if and only if they ask for the same things. `drawing`
translates them.
"""

import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gpu_core.compiler.frontend.values import Unsupported, Value
from gpu_core.compiler.ir import Buffer
from gpu_core.compiler.library.generators import InFullPrecision, NumpyGenerator, NumpyRandomState, PythonRandom

Family = type[InFullPrecision]  # our own code for the methods of one class of generator

FAMILIES: dict[type, Family] = {
    np.random.Generator: NumpyGenerator,
    np.random.RandomState: NumpyRandomState,
    random.Random: PythonRandom,
}
MAKERS: dict[Value, Family] = {
    np.random.default_rng: NumpyGenerator,
    np.random.RandomState: NumpyRandomState,
    random.Random: PythonRandom,
}
# The functions of np.random that are no methods of its generator, as the others are, with the method that each calls.
LOOSE_FUNCTIONS = ((np.random.seed, "seed"), (np.random.sample, "random_sample"), (np.random.ranf, "random_sample"))
SEEDING_MODULES = ("gymnasium.utils.seeding", "gym.utils.seeding")


class Seed:
    """What `reset` is given as its seed. The agent's stream goes on, so it is only ever passed to a generator."""


SEED = Seed()


@dataclass(eq=False)
class Stream:
    """One of the simulator's generators."""

    family: Family | None  # None for a space, which has `sample`
    like: Any = None  # the real one, where it was made before training


@dataclass(frozen=True)
class Draw:
    """A method of one of the generators."""

    stream: Stream
    name: str


@dataclass
class Twins:
    """The real generators, while the compiled code is checked."""

    generators: dict[Stream, Any]
    seed: int = 0


Request = Callable[[Twins, Iterator[float]], Any]  # takes the numbers among a draw's arguments


def is_gymnasiums_maker(function: Value) -> bool:
    """Tell whether this is Gymnasium's or old gym's `np_random`, which returns a generator and its seed."""
    name = getattr(function, "__name__", "")
    return name == "np_random" and getattr(function, "__module__", "") in (
        "gymnasium.utils.seeding",
        "gym.utils.seeding",
    )


def family_made_by(function: Value) -> Family | None:
    """Return the family of the generator that a function makes, if it makes one."""
    if is_gymnasiums_maker(function):
        return NumpyGenerator
    for maker, family in MAKERS.items():
        if maker is function:
            return family
    return None


@dataclass
class Draws:
    """What all the methods of one simulator share about its draws."""

    state: Buffer  # of the agent's stream
    streams: dict[int | str, Stream] = field(default_factory=dict)  # by the real one's id, or the line that makes it
    requests: list[Request] | None = None  # a list, to hand the draws to Python
    exchanged: int = 1  # the most numbers that a request takes or gives

    seeded: dict[Stream, Family] = field(default_factory=dict)  # those that reset seeds
    drawn: set[Stream] = field(default_factory=set)
    drawn_in_reset: set[Stream] | None = None  # in the reset under way; None in a step

    def know(self, generators: Sequence[object]) -> list[Stream]:
        """Learn the generators and spaces that the simulator was built with, and return a stream for each."""
        self.streams = {id(generator): Stream(FAMILIES.get(type(generator)), generator) for generator in generators}
        return list(self.streams.values())

    def method(self, owner: Value, name: str) -> Draw | None:
        """Return owner.name, if it is a method that draws or seeds."""
        stream = owner if isinstance(owner, Stream) else self.streams.get(id(owner))
        if stream and (stream.family or name in ("sample", "seed")):
            return Draw(stream, name)
        return None

    def as_draw(self, function: Value) -> Draw | None:
        if isinstance(function, Draw):
            return function
        for loose, name in LOOSE_FUNCTIONS:
            if function is loose:
                return self.method(getattr(np.random.random, "__self__", None), name)
        return self.method(getattr(function, "__self__", None), getattr(function, "__name__", ""))

    def takes(self, function: Value) -> bool:
        """Tell whether a function draws, seeds or makes a generator."""
        return self.as_draw(function) is not None or family_made_by(function) is not None

    def note_draw(self, stream: Stream) -> None:
        self.drawn.add(stream)
        if self.drawn_in_reset is not None:
            self.drawn_in_reset.add(stream)
        families = [family for seeded, family in self.seeded.items() if seeded in self.drawn]
        if len(set(families)) < len(families):
            raise Unsupported("two generators with one seed repeat each other's draws. Draw from one of them.")

    def note_seed(self, stream: Stream) -> None:
        """The agent's stream stands for a seeded one only if that is seeded once an episode, before any draw."""
        if self.drawn_in_reset is None or stream in self.drawn_in_reset:
            raise Unsupported("this seeds a generator again, so that its draws repeat. Seed it once, in reset.")
        self.seeded[stream] = stream.family or NumpyGenerator
