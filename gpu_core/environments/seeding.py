"""Seeding the generators that a user's code draws from, and putting them back."""

import copy
import inspect
import pickle
import random
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from types import FrameType, MethodType
from typing import Any

import numpy as np
from numpy.random import bit_generator

from gpu_core.compiler.frontend.source import is_installed
from gpu_core.environments.adapter import has_class_named

GLOBAL_GENERATORS = [np.random.random.__self__, random.random.__self__]  # type: ignore[attr-defined]
GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)


def is_generator(value: object) -> bool:
    """Return whether it draws random numbers. Spaces count too, since they have `sample`."""
    return type(value) in GENERATORS or has_class_named(value, "Space")


def state_of(generator: Any) -> Any:
    """Return a copy of all that decides a generator's next draws, for `set_state`."""
    if type(generator) not in GENERATORS:
        return copy.deepcopy(vars(generator))
    if isinstance(generator, np.random.Generator):
        return generator.bit_generator.state
    if isinstance(generator, random.Random):
        return generator.getstate()
    return generator.get_state(legacy=False)


def set_state(generator: Any, state: Any) -> None:
    """Put a generator back as `state_of` found it."""
    if type(generator) not in GENERATORS:
        vars(generator).update(copy.deepcopy(state))
    elif isinstance(generator, np.random.Generator):
        generator.bit_generator.state = state
    elif isinstance(generator, random.Random):
        generator.setstate(state)
    else:
        generator.set_state(state)


def seed_each(generators: Sequence[Any], key: int) -> None:
    """Give each generator a seed of its own, which depends only on the key and on its place in the list."""
    seeds = np.random.SeedSequence([key]).generate_state(len(generators)).tolist()
    for generator, own_seed in zip(generators, seeds, strict=True):
        if isinstance(generator, np.random.Generator):
            # It has no method to seed it again, so it takes the state of a new one.
            new_bit_generator = type(generator.bit_generator)(own_seed)
            set_state(generator, new_bit_generator.state)
        else:
            generator.seed(own_seed)


@contextmanager
def keeping_states(generators: Sequence[Any]) -> Iterator[None]:
    """After, the generators are as they were, whatever was drawn within."""
    states = [state_of(generator) for generator in generators]
    try:
        yield
    finally:
        for generator, state in zip(generators, states, strict=True):
            set_state(generator, state)


@contextmanager
def seeded(key: int) -> Iterator[None]:
    """Within, `random` and `np.random` are seeded. After, they are as they were."""
    with keeping_states(GLOBAL_GENERATORS):
        seed_each(GLOBAL_GENERATORS, key)
        yield


def global_states() -> bytes:
    """Return the states of `random` and `np.random`, in a form that can be compared."""
    return pickle.dumps([state_of(generator) for generator in GLOBAL_GENERATORS])


def set_global_states(states: bytes) -> None:
    """Put `random` and `np.random` back as `global_states` found them."""
    for generator, state in zip(GLOBAL_GENERATORS, pickle.loads(states), strict=True):
        set_state(generator, state)


# A generator that is given no seed asks the operating system for one. Neither NumPy nor Python has a way to answer in
# its place, so `fixed_entropy` replaces the two functions through which every such request passes.
_system_bits = vars(bit_generator)["randbits"]
_python_seed = random.Random.seed


class _Entropy:
    """Seeds for unseeded generators. Each library has its own series, so that its caches shift no other's seeds."""

    def __init__(self, key: Sequence[int]) -> None:
        self.key = [int(part) for part in key]
        self.given: Counter[str] = Counter()

    def bits(self, library: str, count: int) -> int:
        """Return the next seed in a library's series, of so many bits."""
        self.given[library] += 1
        return random.Random(repr((self.key, library, self.given[library]))).getrandbits(count)


_entropy: ContextVar[_Entropy | None] = ContextVar("entropy", default=None)  # other threads keep the system's


def _library_of(frame: FrameType) -> str:
    """Return the installed package whose code this is, or an empty text for the user's own."""
    package = frame.f_globals.get("__name__", "").partition(".")[0]
    return package if is_installed(package, frame.f_code.co_filename) else ""


def _library_frames(frame: FrameType | None) -> Iterator[FrameType]:
    """Yield the callers, from this one out, as far as the user's own code."""
    while frame and _library_of(frame):
        yield frame
        frame = frame.f_back


def _numpy_bits(count: int) -> int:
    """Stand in for the `randbits` from which NumPy seeds a generator."""
    entropy = _entropy.get()
    frames = list(_library_frames(inspect.currentframe().f_back))  # type: ignore[union-attr]
    # What a library makes as it is imported outlives this environment, and is made only once in a process.
    if entropy is None or any(frame.f_code.co_name == "<module>" for frame in frames):
        return _system_bits(count)
    library = _library_of(frames[0]) if frames else ""
    return entropy.bits(library, count)


def seed(self: random.Random, a: Any = None, version: int = 2) -> None:
    """Stands in for `random.Random.seed`, and has its name, by which a bound method is pickled and compiled."""
    if a is None and (entropy := _entropy.get()):
        frames = _library_frames(inspect.currentframe().f_back)  # type: ignore[union-attr]
        # Libraries draw the names of temporary files and the like from these, which must stay unique.
        if all(_library_of(frame) == "random" for frame in frames):
            a = entropy.bits("", 128)
    _python_seed(self, a, version)


@contextmanager
def fixed_entropy(*key: int) -> Iterator[None]:
    """Within, a generator that is given no seed gets one that depends only on `key` and on how many came before it."""
    replacements: list[tuple[Any, str, Any]] = [
        (bit_generator, "randbits", _numpy_bits),
        (random.Random, "seed", seed),
        (random, "seed", MethodType(seed, GLOBAL_GENERATORS[1])),
    ]
    originals = [(owner, name, getattr(owner, name)) for owner, name, _ in replacements]
    token = _entropy.set(_Entropy(key))
    try:
        for owner, name, function in replacements:
            setattr(owner, name, function)
        yield
    finally:
        for owner, name, function in originals:
            setattr(owner, name, function)
        _entropy.reset(token)
