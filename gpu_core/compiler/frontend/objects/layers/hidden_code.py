"""Finding the user's code that an operation on an opaque value might run.

Such an operation is dropped. But the value may be one of the user's objects, whose property, method or operator changes
something. So the operation is refused if any of the user's classes has code by that name that may do so.
"""

import dis
import sys
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache
from types import CodeType, FunctionType

from gpu_core.compiler.frontend import purity, source

STORES = ("STORE_ATTR", "STORE_SUBSCR", "STORE_SLICE", "STORE_GLOBAL", "DELETE_ATTR", "DELETE_SUBSCR")
# The methods and builtins by which collections and arrays are changed.
CHANGERS = {"add", "append", "appendleft", "clear", "discard", "extend", "fill", "insert", "next", "pop", "popitem"}
CHANGERS |= {"popleft", "put", "remove", "reverse", "rotate", "setattr", "setdefault", "shuffle", "sort", "update"}
CHANGERS |= {"copyto", "heapify", "heappop", "heappush", "heappushpop", "heapreplace", "insort"}
TEXT_METHODS = ("__format__", "__repr__", "__str__")
# No operation that is dropped calls these.
NEVER_DROPPED = {*purity.HARMLESS_METHODS, "__setitem__", "__delitem__", "__setattr__", "__delattr__"}


@lru_cache(2**12)
def _stores(code: CodeType) -> bool:
    """Tell whether the code assigns more than its variables, or has an operator such as +=, which may work in place."""
    for inner in source.nested(code):
        for step in dis.get_instructions(inner):
            if step.opname in STORES or (step.opname == "BINARY_OP" and step.argrepr.endswith("=")):
                return True
    return False


def _functions_of(classes: Iterable[type]) -> Iterator[tuple[str, FunctionType]]:
    for base in {base for kind in classes for base in kind.__mro__}:
        for name, member in vars(base).items():
            if isinstance(member, property):
                member = member.fget
            elif isinstance(member, cached_property):
                member = member.func
            if isinstance(member, FunctionType) and not purity.is_trusted(member):
                yield name, member


def text_method_that_assigns(classes: Iterable[type]) -> FunctionType | None:
    """Find a `__str__` or the like that assigns an attribute. A print or a text that is dropped would have run it."""
    for name, function in _functions_of(classes):
        if name in TEXT_METHODS and any(step.opname == "STORE_ATTR" for step in dis.get_instructions(function)):
            return function
    return None


def classes_named_by(function: FunctionType) -> Iterator[type]:
    """Give the classes that a function names, or whose objects it names, but for those of other installed packages."""
    for name in source.names_in(function.__code__).globals:
        named = function.__globals__.get(name)
        kind = named if isinstance(named, type) else type(named)
        package = str(kind.__module__).partition(".")[0]
        file = getattr(sys.modules.get(str(kind.__module__)), "__file__", None) or ""
        if package == source.package_of(function) or not source.is_installed(package, file):
            yield kind


def _names_used_by(function: FunctionType) -> frozenset[str]:
    names = source.names_in(function.__code__)
    return names.attributes | names.globals


@lru_cache(64)
def names_that_change(classes: frozenset[type]) -> frozenset[str]:
    """Return the names of the classes' properties and methods that may change something, or that use one which may."""
    members = [(name, function) for name, function in _functions_of(classes) if name not in NEVER_DROPPED]
    helpers = []
    for _, function in members:
        for name in source.names_in(function.__code__).globals:
            helper = function.__globals__.get(name)
            if isinstance(helper, FunctionType) and not purity.is_trusted(helper):
                helpers.append((name, helper))
    changing: set[str] = set()
    if any(name == "__call__" and _stores(function.__code__) for name, function in _functions_of(classes)):
        changing = {name for name, _ in members if not name.startswith("__")}  # since a call of an object has no name
    while True:
        found = {
            name
            for name, function in (*members, *helpers)
            if _stores(function.__code__) or not _names_used_by(function).isdisjoint(changing | CHANGERS)
        }
        if found <= changing:
            return frozenset(changing)
        changing |= found
