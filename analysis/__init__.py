"""What results mean: reading a results folder, and statistics."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from analysis.errors import ResultsError
    from analysis.results import Results, load

__all__ = ["Results", "ResultsError", "load"]

_MODULES = {"Results": "results", "load": "results", "ResultsError": "errors"}


def __getattr__(name: str) -> Any:
    # Imported when first used, so that `qsweep check` does not wait for pandas.
    if name in _MODULES:
        return getattr(import_module(f"analysis.{_MODULES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
