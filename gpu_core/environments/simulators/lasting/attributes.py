"""What a copy of a simulator holds, on its instances, its classes and its modules."""

import gc
import hashlib
import pickle
from collections import deque
from collections.abc import Iterator
from types import GeneratorType
from typing import Any

import numpy as np

from gpu_core.compiler.identity.description import SCALARS, attributes_of
from gpu_core.environments.seeding import is_generator
from gpu_core.environments.simulators.copies.holders import AttributeHolder, GeneratorHolder
from gpu_core.environments.simulators.copies.prototype import Prototype
from gpu_core.environments.simulators.copies.reach import is_users_object, own_layers

DEEPEST = 3  # of objects or of collections within each other
MOST_PARTS = 16  # of a collection, that are searched for longer ones

Path = tuple[Any, ...]  # its last part is the name by which code reads the value, or None where that is not known


def _within(owner: Any, path: Path, package: str, seen: set[int]) -> Iterator[tuple[Path, Any]]:
    for name, value in attributes_of(owner).items():
        if is_generator(value) or id(value) in seen:
            continue
        if len(path) <= DEEPEST and is_users_object(value, package) and not isinstance(value, list | dict | tuple):
            seen.add(id(value))
            yield from _within(value, (*path, name), package, seen)
        else:
            yield (*path, name), value


def _of_instances(prototype: Prototype, env: Any) -> Iterator[tuple[Path, Any]]:
    layers = own_layers(env)
    seen = {id(layer) for layer in layers}
    for index, layer in enumerate(layers):
        attributes = _within(layer, (index,), prototype.package, seen)
        yield from ((path, value) for path, value in attributes if getattr(value, "unwrapped", None) is None)


def _outside(prototype: Prototype, only_changed: bool) -> Iterator[tuple[Path, Any]]:
    for index, holder in enumerate(prototype.state.holders):
        if isinstance(holder, GeneratorHolder) or (only_changed and not holder.is_changed()):
            continue
        if not isinstance(holder, AttributeHolder):
            yield ("outside", index, None), holder.target
            continue
        for name, value in holder.read().items():
            if not (is_generator(value) or (only_changed and value is holder.first.get(name))):
                yield ("outside", index, name), value


def _digest(value: Any) -> bytes:
    if isinstance(value, GeneratorType) and value.gi_frame:
        numbers = [local for local in value.gi_frame.f_locals.values() if type(local) in SCALARS]
        value = value.gi_frame.f_lasti, numbers
    try:
        return hashlib.sha256(pickle.dumps(value)).digest()
    except Exception:  # pickling fails in many ways. Only play can then show a change
        return b""


def digests_of(prototype: Prototype, env: Any) -> dict[Path, bytes]:
    """Of each attribute, and of whatever the copy has changed outside its instances."""
    values = [*_of_instances(prototype, env), *_outside(prototype, only_changed=True)]
    return {path: _digest(value) for path, value in values}


def _lengths(value: Any, depth: int = DEEPEST) -> Iterator[int]:
    parts: list[Any] = []
    if isinstance(shape := getattr(value, "shape", None), tuple) and not isinstance(value, np.generic):
        yield from (length for length in shape if isinstance(length, int))
    elif isinstance(value, list | tuple | deque | dict | range):
        yield len(value)
        members = value.values() if isinstance(value, dict) else value
        parts = [part for part, _ in zip(members, range(MOST_PARTS), strict=False)]
    elif hasattr(type(value), "__next__"):  # an iterator, such as itertools.cycle, hides what it goes through
        parts = gc.get_referents(value)
    for part in parts if depth else ():
        yield from _lengths(part, depth - 1)


def lengths_of_data(prototype: Prototype, env: Any, counts: set[str]) -> set[int]:
    """Returns the length of each collection that the copy can reach, and each integer with a name among `counts`."""
    lengths = set()
    for path, value in [*_of_instances(prototype, env), *_outside(prototype, only_changed=False)]:
        if path[-1] in counts and isinstance(value, int | np.integer):
            lengths.add(int(value))
        lengths.update(_lengths(value))
    return lengths
