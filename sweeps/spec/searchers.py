"""A Ray Tune `Searcher` given as a sweep's method: the object, or a function that makes it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gpu_core.engine import find_in_module, fresh_imports, reporting_errors
from gpu_core.validation import refusal


def names_searcher(given: Any) -> bool:
    return not isinstance(given, str | int | float | list | None)


def read_searcher(given: Any, folder: Path) -> tuple[Any, Any]:
    """Return the searcher, and the method as a sweep file would write it."""
    from ray.tune.search import Searcher

    searcher = given
    written: Any = f"<{type(given).__name__}>"
    if isinstance(given, Mapping):
        reference = given.get("python")
        if list(given) != ["python"] or not isinstance(reference, str):
            raise refusal("method", given, "a name, or {python: module:function}")
        written = dict(given)
        with fresh_imports(folder):
            searcher = find_in_module("method.python", reference, folder, "search:make")
            with reporting_errors(f"method.python is {reference!r}", folder):
                searcher = searcher() if callable(searcher) else searcher
    if not isinstance(searcher, Searcher):
        raise refusal("method", searcher, "grid, random, sobol, tpe, or an instance of ray.tune.search.Searcher")
    return searcher, written
