"""The objects whose attributes may change: the subject, and the inner objects that it was built with.

An inner object stays Python's own object while it is translated, so aliases and back references need nothing more.
Each is known by the shortest route to it from the subject, which also finds its twin in another copy of the subject.
"""

import inspect
import sys
from abc import ABC, ABCMeta
from collections import deque
from collections.abc import Iterator
from functools import cached_property, lru_cache
from types import SimpleNamespace
from typing import Any, Generic, NamedTuple, Protocol

import numpy as np

from gpu_core.compiler.frontend import purity
from gpu_core.compiler.frontend.source import is_installed
from gpu_core.compiler.frontend.values import Instance, Value
from gpu_core.compiler.identity.description import attributes_of, module_of

PLAIN_BASES: tuple[object, ...] = (object, SimpleNamespace, ABC, Generic, Protocol)
# The translator takes what these modules' objects hold for constant, without asking for each attribute.
READ_DIRECTLY = ("gpu_core.compiler", "gym.spaces", "gymnasium.spaces", "numpy", "pandas", "scipy")
SEQUENCES = (tuple, list, deque)
BUILT_TO_CHANGE = (list, dict, set, deque, np.ndarray)

Step = str | int  # an attribute's name, or a position among the items of a sequence or the values of a dict


class Route(NamedTuple):
    """The way from the subject to an object."""

    owner: Any
    steps: tuple[Step, ...]
    text: str  # as it would follow `self`, such as ".units[2]"


class Attribute(NamedTuple):
    owner: Any
    name: str


def _is_plain_base(base: type) -> bool:
    if base in PLAIN_BASES:
        return True
    module = module_of(base)
    if any(module == prefix or module.startswith(f"{prefix}.") for prefix in READ_DIRECTLY):
        return False
    package = module.partition(".")[0]
    file = getattr(sys.modules.get(module), "__file__", None) or ""
    return not (package in sys.stdlib_module_names and is_installed(package, file))


def is_plain_class(kind: type) -> bool:
    """Tell whether all that the class's objects hold is in their attributes, and all that they do is in Python."""
    return _is_plain_class(kind)


@lru_cache(1024)
def _is_plain_class(kind: type) -> bool:
    if not (type(kind) is type or isinstance(kind, ABCMeta)) or inspect.isfunction(kind.__getattribute__):
        return False
    makers: tuple[object, ...] = (object.__new__, SimpleNamespace.__new__)
    return kind.__new__ in makers and kind is not object and all(map(_is_plain_base, kind.__mro__))


def _steps_from(value: Any) -> Iterator[tuple[Step, str, Any]]:
    """Give what a collection holds, other than numbers and texts, each with its step and the text for that."""
    if isinstance(value, dict):
        for position, (key, part) in enumerate(value.items()):
            if type(part) not in purity.PLAIN_TYPES:
                is_plain_key = type(key) in (str, int)
                yield position, f"[{key!r}]" if is_plain_key else f".values()[{position}]", part
    elif isinstance(value, SEQUENCES):
        for position, part in enumerate(value):
            if type(part) not in purity.PLAIN_TYPES:
                yield position, f"[{position}]", part


def follow(subject: Any, steps: tuple[Step, ...]) -> Any:
    """Return the object at the end of a route."""
    found = subject
    for step in steps:
        if isinstance(step, str):
            found = attributes_of(found)[step]
        else:
            found = list(found.values() if isinstance(found, dict) else found)[step]
    return found


class Owners:
    """What all the methods of one subject share about the objects within it.

    Attributes:
        itself: What stands for the subject in the code.
        attributes: Each attribute of an inner object that the code has met, by its key.
        assigned: The keys of those that it assigns.
        changing: The inner objects that have such an attribute, by id.
    """

    def __init__(self, subject: object) -> None:
        self.subject = subject
        self.itself = Instance(type(subject))
        self.attributes: dict[str, Attribute] = {}
        self.assigned: set[str] = set()
        self.changing: dict[int, object] = {}

    @cached_property
    def routes(self) -> dict[int, Route]:
        """The route to the subject and to each inner object, by id."""
        first = Route(self.subject, (), "")
        routes = {id(self.subject): first}
        seen = {id(self.subject)}
        pending = deque([first])
        while pending:
            route = pending.popleft()
            onward = list(_steps_from(route.owner))
            if id(route.owner) in routes:
                onward += [(name, f".{name}", part) for name, part in attributes_of(route.owner).items()]
            for step, text, part in onward:
                is_owner = is_plain_class(type(part))
                if id(part) in seen or not (is_owner or isinstance(part, (*SEQUENCES, dict))):
                    continue
                seen.add(id(part))
                pending.append(Route(part, (*route.steps, step), route.text + text))
                if is_owner:
                    routes[id(part)] = pending[-1]
        return routes

    def is_inner(self, value: Value) -> bool:
        return value is not self.subject and is_plain_class(type(value)) and id(value) in self.routes

    def key_of(self, owner: object, name: str) -> str:
        """Return the key of an attribute, which is how it would follow `self.`. The subject's own are their names."""
        if owner is self.subject:
            return name
        key = f"{self.routes[id(owner)].text}.{name}".removeprefix(".")
        self.attributes[key] = Attribute(owner, name)
        return key

    def attribute_at(self, key: str) -> Attribute:
        return self.attributes.get(key) or Attribute(self.subject, key)

    def names_in(self, owner: object) -> list[str]:
        """Return the names of the attributes that an inner object was built with, and of those that it is given."""
        given = [self.attributes[key] for key in sorted(self.assigned)]
        names = [*attributes_of(owner), *(name for other, name in given if other is owner)]
        return list(dict.fromkeys(names))

    def _reached_from(self, built: object) -> Iterator[Any]:
        """Give each object and collection that what was built leads to, once for each way into it."""
        seen: set[int] = set()
        pending = [built]
        while pending:
            value = pending.pop()
            if value is self.subject or self.is_inner(value) or isinstance(value, BUILT_TO_CHANGE):
                yield value
                if id(value) in seen:
                    continue
                seen.add(id(value))
            parts = attributes_of(value) if self.is_inner(value) else value
            pending += [part for _, _, part in _steps_from(parts)]

    def has_repeats(self, built: object) -> bool:
        """Tell whether what was built leads to one object or collection by two ways."""
        reached = [id(value) for value in self._reached_from(built)]
        return len(set(reached)) < len(reached)

    def leads_to_changes(self, built: object) -> bool:
        """Tell whether what was built leads to the subject, or to an object whose attributes are assigned."""
        return any(value is self.subject or id(value) in self.changing for value in self._reached_from(built))

    def every_attribute(self) -> Iterator[tuple[Attribute, Any]]:
        """Give each attribute of the subject and of its inner objects, with the value that it was built with."""
        for route in self.routes.values():
            for name, value in attributes_of(route.owner).items():
                yield Attribute(route.owner, name), value
