"""What a copy of a simulator holds, on its instances, its classes and its modules."""

import gc
import hashlib
import pickle
from collections import deque
from collections.abc import Iterator
from itertools import islice
from types import GeneratorType
from typing import Any

import numpy as np

from gpu_core.compiler.identity.description import SCALARS, attributes_of
from gpu_core.environments.seeding import is_generator
from gpu_core.environments.simulators.copies.holders import AttributeHolder, GeneratorHolder
from gpu_core.environments.simulators.copies.ownership import is_users_class, own_layers
from gpu_core.environments.simulators.copies.prototype import Prototype

DEEPEST = 3  # of objects or of collections within each other
MOST_PARTS = 16  # of a collection, that are searched for longer ones

# The way to a value. Its last part is the name by which code reads the value, or None where that is not known.
Route = tuple[str | int | None, ...]


def _within(owner: object, route: Route, package: str, seen: set[int]) -> Iterator[tuple[Route, Any]]:
    """Yield an object's attributes. For one that is itself an object of the user's, yield its attributes instead."""
    for name, value in attributes_of(owner).items():
        if is_generator(value) or id(value) in seen:
            continue
        is_collection = isinstance(value, list | dict | tuple)
        if len(route) <= DEEPEST and is_users_class(type(value), package) and not is_collection:
            seen.add(id(value))
            yield from _within(value, (*route, name), package, seen)
        else:
            yield (*route, name), value


def _of_instances(prototype: Prototype, env: Any) -> Iterator[tuple[Route, Any]]:
    """Yield what the environment and the user's wrappers hold, other than each other."""
    layers = own_layers(env)
    seen = {id(layer) for layer in layers}
    for index, layer in enumerate(layers):
        for route, value in _within(layer, (index,), prototype.package, seen):
            if getattr(value, "unwrapped", None) is None:
                yield route, value


def _outside(prototype: Prototype, only_changed: bool) -> Iterator[tuple[Route, Any]]:
    """Yield what the user's classes, globals and closures hold."""
    for index, holder in enumerate(prototype.state.holders):
        if isinstance(holder, GeneratorHolder) or (only_changed and not holder.is_changed()):
            continue
        if not isinstance(holder, AttributeHolder):
            yield ("outside", index, None), holder.target
            continue
        for name, value in holder.read().items():
            is_unchanged = value is holder.first.get(name)
            if is_generator(value) or (only_changed and is_unchanged):
                continue
            yield ("outside", index, name), value


def _digest(value: object) -> bytes:
    if isinstance(value, GeneratorType) and value.gi_frame:
        # It cannot be pickled, so it is known by how far it has run, and by its variables.
        numbers = [local for local in value.gi_frame.f_locals.values() if type(local) in SCALARS]
        value = value.gi_frame.f_lasti, numbers
    try:
        return hashlib.sha256(pickle.dumps(value)).digest()
    except Exception:  # pickling fails in many ways. Only play can then show a change
        return b""


def digests_of(prototype: Prototype, env: Any) -> dict[Route, bytes]:
    """Return a digest of each of a copy's attributes, and of whatever it has changed outside its instances."""
    values = [*_of_instances(prototype, env), *_outside(prototype, only_changed=True)]
    return {route: _digest(value) for route, value in values}


def _lengths(value: object, depth: int = DEEPEST) -> Iterator[int]:
    """Yield the length of a collection or of each axis of an array, and then those of its first parts."""
    shape = getattr(value, "shape", None)
    parts: list[object] = []
    if isinstance(shape, tuple) and not isinstance(value, np.generic):
        yield from (length for length in shape if isinstance(length, int))
    elif isinstance(value, list | tuple | deque | dict | range):
        yield len(value)
        members = value.values() if isinstance(value, dict) else value
        parts = list(islice(members, MOST_PARTS))
    elif hasattr(type(value), "__next__"):  # an iterator, such as itertools.cycle, hides what it goes through
        parts = gc.get_referents(value)
    if depth > 0:
        for part in parts:
            yield from _lengths(part, depth - 1)


def lengths_of_data(prototype: Prototype, env: Any, counts: set[str]) -> set[int]:
    """Return the length of each collection that the copy can reach, and each integer with a name among `counts`."""
    lengths = set()
    for route, value in [*_of_instances(prototype, env), *_outside(prototype, only_changed=False)]:
        if route[-1] in counts and isinstance(value, int | np.integer):
            lengths.add(int(value))
        lengths.update(_lengths(value))
    return lengths
