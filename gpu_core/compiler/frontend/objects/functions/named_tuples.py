"""Named tuples that a simulator makes. Each is of its real class, and its items are the translator's values."""

import inspect
import sys
from collections.abc import Callable
from types import FunctionType
from typing import Any

from gpu_core.compiler.frontend.calls import Arguments, Keywords
from gpu_core.compiler.frontend.objects.layers.unions import UnionTranslator
from gpu_core.compiler.frontend.values import Entries, Method, Unsupported, Value

MADE_BY_PYTHON = ("_replace", "_asdict")  # the methods that only move the items about


def _plain_class(kind: type) -> Any:
    """Return the class that Python wrote, from which the user's may be derived."""
    return next(base for base in kind.__mro__ if "_fields" in vars(base))


def _moving_items(function: Callable[..., Value], arguments: Arguments, keywords: Keywords) -> Value:
    try:
        return function(*arguments, **keywords)
    except (TypeError, ValueError) as error:
        raise Unsupported(f"{type(error).__name__}: {error}.") from None


def make(translator: UnionTranslator, kind: type, arguments: Arguments, keywords: Keywords) -> Value:
    """Translate a call of the class."""
    plain = _plain_class(kind)
    if kind.__new__ is not plain.__new__ or inspect.getattr_static(kind, "__init__") is not object.__init__:
        raise Unsupported(f"{kind.__name__} has a __new__ or an __init__ of its own. Use a plain named tuple.")
    translator.builder.note_read("named tuple", kind, plain._fields, plain._field_defaults)
    return _moving_items(kind, arguments, keywords)


def attribute(translator: UnionTranslator, owner: tuple[Value, ...], name: str) -> Value:
    """Translate a field, a method or a class attribute of one that is not constant."""
    kind = type(owner)
    plain = _plain_class(kind)
    found = inspect.getattr_static(kind, name, None)
    if name in plain._fields and found is vars(plain)[name]:
        return owner[plain._fields.index(name)]
    translator.builder.note_read("class attribute", kind, sys.intern(name), found)
    if isinstance(found, FunctionType):
        return Method(found, owner)
    if found is None or hasattr(found, "__get__"):
        raise Unsupported(f"{name} cannot be compiled for a {kind.__name__}. Use its fields.")
    return found


def is_made_by_python(function: Value, owner: tuple[Value, ...]) -> bool:
    """Tell whether this is the owner's `_replace` or `_asdict`."""
    return any(function is vars(_plain_class(type(owner)))[name] for name in MADE_BY_PYTHON)


def call_made_by_python(function: FunctionType, arguments: Arguments, keywords: Keywords) -> Value:
    result = _moving_items(function, arguments, keywords)
    return Entries(result) if isinstance(result, dict) else result
