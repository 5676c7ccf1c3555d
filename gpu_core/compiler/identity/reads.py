"""What the translator has read of the user's code and data. Compiled code depends on nothing else, so this names it."""

import ast
import hashlib
import inspect
from collections import deque
from collections.abc import Sequence
from enum import Enum
from types import BuiltinMethodType, MethodType
from typing import Any

import numpy as np

from gpu_core.compiler.emit.cuda import emit_cuda
from gpu_core.compiler.frontend.purity import parts_within
from gpu_core.compiler.frontend.source import is_installed
from gpu_core.compiler.frontend.values import RUN_TIME_VALUES, Entries, Items
from gpu_core.compiler.identity.description import Described, syntax
from gpu_core.compiler.identity.project_paths import holds_absolute_path
from gpu_core.compiler.ir import Function

PLAIN = (int, float, complex, str, bytes, range, slice, np.dtype, type(None), type(...))
COLLECTIONS = (tuple, list, dict, set, frozenset, np.ndarray)


class Reads:
    """The translator's reads. Each is a tuple: what kind of read it was, what was asked, and what was found.

    Equal reads count once. So a read must name the object that was asked, or an edit that makes one object answer as
    another does would go unseen.
    """

    def __init__(self) -> None:
        self.found: list[tuple[Any, ...]] = []

    def note(self, *read: Any) -> None:
        self.found.append(read)

    def note_answer(self, function: Any, arguments: tuple[Any, ...], result: Any) -> None:
        """Keep what Python has worked out from an object. From plain data, it follows from what is kept already."""
        if any(map(_holds_an_object, (getattr(function, "__self__", None), *arguments))):
            self.note("answer", function, *arguments, result)

    def digest(self, translation: Sequence[Function]) -> str:
        """Return a hash of all that was read. `translation` is what the translator made of it."""
        # The translator passes over some code several times, which must not count.
        distinct = {tuple(map(id, read)): read for read in self.found}
        describer = Describer()
        described = dict.fromkeys(repr([describer.of(part) for part in read]) for read in distinct.values())
        # A path changes when the project moves. Whatever the code made of one shows in the instructions.
        if describer.has_left_out_a_path:
            described[emit_cuda(translation)] = None
        return hashlib.sha256("".join(described).encode()).hexdigest()


def _holds_an_object(value: Any) -> bool:
    if isinstance(value, (*PLAIN, np.generic, *RUN_TIME_VALUES)):
        return False
    is_collection = type(value) in (*COLLECTIONS, Items, Entries)
    return not is_collection or any(map(_holds_an_object, parts_within(value)))


class Describer:
    """Describes data whole. Any other object is only numbered, since each thing read from it has its own entry."""

    def __init__(self) -> None:
        self.numbers: dict[int, int] = {}  # by id, so that two names for one list differ from two equal lists
        self.has_left_out_a_path = False

    def of(self, value: Any) -> Described:
        if holds_absolute_path(value):
            self.has_left_out_a_path = True
            return "a path"
        if isinstance(value, ast.AST):
            return syntax(value)
        if isinstance(value, Enum):
            return value.name, self.of(value.value), self.of(type(value)), isinstance(value, PLAIN)
        if isinstance(value, property):
            return "property", self.of(value.fget)
        if isinstance(value, staticmethod | classmethod):
            return type(value).__name__, self.of(value.__func__)
        if isinstance(value, np.generic):
            return value.dtype.str, value.tobytes()
        if isinstance(value, PLAIN):
            return repr(value)
        if isinstance(value, RUN_TIME_VALUES):
            return "known at run time"
        if isinstance(value, set | frozenset):
            return "set", sorted(repr(self.of(member)) for member in value)
        if isinstance(value, tuple):
            return getattr(value, "_fields", type(value).__name__), [self.of(part) for part in value]
        if isinstance(value, MethodType):  # which is bound anew each time that it is read
            return self.of(value.__func__), self.of(value.__self__)
        if isinstance(value, BuiltinMethodType) and not inspect.ismodule(value.__self__):
            return value.__name__, self.of(value.__self__)
        if id(value) in self.numbers:
            return self.numbers[id(value)]
        self.numbers[id(value)] = len(self.numbers)
        return self._of_object(value)

    def _of_object(self, value: Any) -> Described:
        if isinstance(value, np.ndarray) and value.dtype != object:
            return value.dtype.str, value.shape, hashlib.sha256(value.tobytes()).hexdigest()
        if isinstance(value, deque):
            return "deque", value.maxlen, [self.of(part) for part in value]
        if isinstance(value, COLLECTIONS):
            parts = [self.of(part) for part in parts_within(value)]
            return _library_name(type(value)), getattr(value, "shape", None), parts
        is_named = isinstance(value, type | np.ufunc) or inspect.isroutine(value)
        return _library_name(value if is_named else type(value))


def _library_name(named: Any) -> str:
    """Name a library's function or class. The user's own may be renamed or moved."""
    module = getattr(named, "__module__", None) or "numpy"
    package = module.partition(".")[0]
    file = getattr(inspect.getmodule(named), "__file__", None) or ""
    if package == "gpu_core" or is_installed(package, file):
        return f"{package}.{named.__name__}"
    return "the user's"
