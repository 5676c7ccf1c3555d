"""How the CPU core is compiled and cached."""

import hashlib
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

from numba import cfunc, njit
from numba.extending import intrinsic

# Without reference counting, passing arrays around is free. Nothing compiled may allocate.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def inlined(function: Callable[..., Any]) -> Any:
    """A piece of a kernel. Inlining lets a kernel's constants remove the branches that it does not need."""
    return njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function)


@cache
def _source_digest() -> str:
    folder = Path(__file__).parent
    paths = sorted(folder.parents[1].rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()[:12]


def _cached(compiler: Callable[..., Any], function: Callable[..., Any], *constants: int) -> Any:
    # Numba names the cache after the function, and notices edits to that function's file alone.
    function.__qualname__ = "_".join([function.__name__, *map(str, constants), _source_digest()])
    try:
        return compiler(cache=True)(function)
    except RuntimeError:  # no folder for the cache can be written
        return compiler()(function)


def kernel(function: Callable[..., Any], *constants: int) -> Any:
    """An entry point, cached on disk."""
    return _cached(partial(njit, **_OPTIONS), function, *constants)


def callback(function: Callable[..., Any], signature: Any) -> Any:
    """The same, for compiled code to call at its `address`."""
    return _cached(partial(cfunc, signature, error_model="numpy", _nrt=False), function)


@intrinsic(prefer_literal=True)
def with_field(typing_context: Any, fields: Any, name: Any, value: Any) -> Any:
    """A named tuple's `_replace`, which Numba lacks."""
    index = fields.fields.index(name.literal_value)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.insert_value(arguments[0], arguments[2], index)

    return fields(fields, name, fields[index]), generate
