"""How the CPU's own kernels are compiled and cached."""

import hashlib
import pickletools
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

from numba import cfunc, njit
from numba.extending import intrinsic

# Without reference counting, passing arrays around is free. Nothing compiled may allocate.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def inlined(function: Callable[..., Any]) -> Any:
    """Compile a piece of a kernel. Inlining lets a kernel's constants remove the branches that it does not need."""
    return njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function)


@cache
def _source_digest() -> str:
    folder = Path(__file__).parent
    paths = sorted(folder.parents[1].rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()[:12]


def _is_whole(path: Path) -> bool:
    """Tell whether one of Numba's files can be read to its end. An index holds two pickles, and a file of code one."""
    try:
        with path.open("rb") as file:
            for _ in range(2 if path.suffix == ".nbi" else 1):
                list(pickletools.genops(file))
    except (OSError, ValueError, MemoryError, OverflowError):  # the last two are for a length that is nonsense
        return False
    return True


def _remove_damaged_files(function: Callable[..., Any]) -> None:
    """Numba compiles again where a file of its cache is missing, but fails at every run where one is cut short."""
    folder = Path(njit(cache=True)(function).stats.cache_path)
    for path in folder.glob(f"*.{function.__qualname__}-*.nb[ic]"):
        if not _is_whole(path):
            path.unlink(missing_ok=True)


def _cached(compiler: Callable[..., Any], function: Callable[..., Any], *constants: int) -> Any:
    # Numba names the cache after the function, and notices edits to that function's file alone.
    function.__qualname__ = "_".join([function.__name__, *map(str, constants), _source_digest()])
    try:
        _remove_damaged_files(function)
        return compiler(cache=True)(function)
    except RuntimeError:  # no folder for the cache can be written
        return compiler()(function)


def kernel(function: Callable[..., Any], *constants: int) -> Any:
    """Compile an entry point, cached on disk."""
    return _cached(partial(njit, **_OPTIONS), function, *constants)


def callback(function: Callable[..., Any], signature: Any) -> Any:
    """Compile a function that compiled code calls at its `address`."""
    return _cached(partial(cfunc, signature, error_model="numpy", _nrt=False), function)


@intrinsic(prefer_literal=True)
def with_field(typing_context: Any, fields: Any, name: Any, value: Any) -> Any:
    """Do as a named tuple's `_replace`, which Numba lacks."""
    index = fields.fields.index(name.literal_value)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.insert_value(arguments[0], arguments[2], index)

    return fields(fields, name, fields[index]), generate
