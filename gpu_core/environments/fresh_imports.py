"""Importing the user's modules as their files stand now.

Python keeps a module by its name for the life of the process, and trusts bytecode that is under a second old. Either
would give a sweep another folder's `config.py`, or the one from before an edit.
"""

import importlib
import sys
import sysconfig
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from gpu_core.compiler.frontend.source import is_from_pip
from gpu_core.validation import show

NEVER_RELOADED = ("__main__", "__mp_main__", "gpu_core", "sweeps", "analysis")
STANDARD_LIBRARY = sysconfig.get_path("stdlib")
DEEPEST = 5  # of containers within containers, which may hold themselves
_lock = threading.RLock()  # sys.path and sys.modules are the whole process's


class FromSource(SourceFileLoader):
    def get_code(self, fullname: str) -> Any:
        return self.source_to_code(self.get_data(self.path), self.path)


def _location(module: Any) -> Path | None:
    """The source file of a module or its specification; None for what Python or pip installed."""
    attributes = getattr(module, "__dict__", {})
    specification = module if isinstance(module, ModuleSpec) else attributes.get("__spec__")
    if not isinstance(specification, ModuleSpec) or specification.name.partition(".")[0] in NEVER_RELOADED:
        return None
    place = specification.origin or ""
    if is_from_pip(specification.name.partition(".")[0], place) or place.startswith(STANDARD_LIBRARY):
        return None
    return Path(place) if place.endswith(".py") else None


class UserFiles:
    """A finder for the user's own files: those in their folders, and any others edited since this process began."""

    def __init__(self, roots: list[Path]) -> None:
        import psutil

        self.roots, self.started = roots, psutil.Process().create_time()
        self.search_path, self.found = sys.path.copy(), list[str]()

    def is_edited(self, path: Path) -> bool:
        return path.exists() and path.stat().st_mtime > self.started

    def owns(self, path: Path | None) -> bool:
        return path is not None and (any(map(path.is_relative_to, self.roots)) or self.is_edited(path))

    def is_shadowed(self, name: str, path: Path) -> bool:
        """Whether the user's folders have another file by this module's name."""
        found = PathFinder.find_spec(name.partition(".")[0], list(map(str, self.roots)))
        if found is None:
            return False
        if found.origin is None:  # a bare folder, which shadows only what it holds
            folder = Path(next(iter(found.submodule_search_locations or ())))
            held = folder.parent.joinpath(*name.split(".")).with_suffix(".py")
            return held.exists() and held != path
        origin = Path(found.origin)
        return not path.is_relative_to(origin.parent if found.submodule_search_locations else origin)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        # A folder that the user's code has put on the path is theirs too.
        for entry in sys.path:
            if entry not in self.search_path and Path(entry) not in self.roots:
                self.roots = list(dict.fromkeys([*self.roots, Path(entry).resolve()]))
        found = None if name in sys.builtin_module_names else PathFinder.find_spec(name, path)
        if found is None or not self.owns(_location(found)):
            return None
        found.loader = FromSource(name, str(found.origin))
        self.found.append(name)
        return found


def user_modules(roots: Iterable[Any]) -> dict[str, ModuleType]:
    """The user's modules among these or that these classes and functions are from, and those that they name, by name.

    Call it within `fresh_imports`, so that it also finds those imported there.
    """
    loaded = {name: module for name, module in sys.modules.copy().items() if _location(module)}
    pending = [root.__name__ if isinstance(root, ModuleType) else getattr(root, "__module__", None) for root in roots]
    pending += [name for finder in sys.meta_path if isinstance(finder, UserFiles) for name in finder.found]
    found: dict[str, ModuleType] = {}
    while pending:
        if (name := pending.pop()) in loaded and name not in found:
            found[name] = loaded[name]
            for value in vars(loaded[name]).values():
                is_code = isinstance(value, type | FunctionType)
                pending.append(
                    value.__name__ if isinstance(value, ModuleType) else value.__module__ if is_code else None
                )
    return found


@contextmanager
def importable(modules: Mapping[str, ModuleType], folder: Path | None) -> Iterator[None]:
    """Within, the user's code can import these modules, which `fresh_imports` has put away, and others in `folder`."""
    hidden = {name: sys.modules[name] for name in modules if name in sys.modules}
    sys.modules.update(modules)
    if folder:
        sys.path.insert(0, str(folder))
    try:
        yield
    finally:
        if folder and str(folder) in sys.path:
            sys.path.remove(str(folder))
        for name in modules:
            sys.modules.pop(name, None)
        sys.modules.update(hidden)


def _take_out(names: list[str]) -> dict[str, Any]:
    """From sys.modules, and from a package that stays, through which `from package import module` would find it."""
    taken = {name: sys.modules.pop(name) for name in names}
    for name in taken:
        package, _, last = name.rpartition(".")
        getattr(sys.modules.get(package), "__dict__", {}).pop(last, None)
    return taken


def _put_back(modules: dict[str, Any]) -> None:
    sys.modules.update(modules)
    for name, module in modules.items():
        package, _, last = name.rpartition(".")
        if package in sys.modules and package not in modules:
            setattr(sys.modules[package], last, module)


def _data_in(value: Any, depth: int = DEEPEST) -> Any:
    """The numbers and texts that it holds, in a form that can be compared."""
    if value is None or isinstance(value, int | float | str | np.generic):
        return repr(value)
    if isinstance(value, np.ndarray) and value.dtype != object:
        return value.shape, value.tobytes()
    if depth == 0 or callable(value) or isinstance(value, ModuleType):
        return None
    if isinstance(value, set | frozenset):
        return sorted(repr(_data_in(each, depth - 1)) for each in value)
    if isinstance(value, list | tuple | dict):
        return [_data_in(each, depth - 1) for each in (value.items() if isinstance(value, dict) else value)]
    return _data_in(getattr(value, "__dict__", {}), depth - 1)


def _differences(before: dict[str, Any], after: dict[str, Any]) -> Iterator[str]:
    for name in before.keys() & after.keys():
        if _location(before[name]) == _location(after[name]):
            for key, new in vars(after[name]).items():
                old = vars(before[name]).get(key, new)
                if key[0] != "_" and old is not new and _data_in(old) != _data_in(new):
                    yield f"{name}.{key} is {show(new)} in its file, and {show(old)} as this program imported it"


@contextmanager
def fresh_imports(folder: Path) -> Iterator[list[str]]:
    """Within, modules are looked for in `folder` and then the current folder, and the user's are read from source.

    Those that the program itself has imported are used as they are, unless a file has changed or is another folder's.
    The list that this gives is filled at the end, with a warning for each value that differs from its file's.
    """
    files, differences = UserFiles([folder.resolve(), Path.cwd()]), list[str]()
    with _lock:
        loaded = {name: path for name, module in sys.modules.copy().items() if (path := _location(module))}
        stale = [name for name, path in loaded.items() if files.is_edited(path) or files.is_shadowed(name, path)]
        # Any of the user's modules may hold values that it took from a stale one.
        hidden = _take_out([name for name, path in loaded.items() if stale and (name in stale or files.owns(path))])
        known = set(sys.modules)
        sys.path[:0] = map(str, files.roots)
        sys.meta_path.insert(0, files)
        importlib.invalidate_caches()
        try:
            yield differences
        finally:
            sys.meta_path.remove(files)
            # The user's code may have added folders of its own, which belong to this environment alone.
            sys.path[:] = files.search_path
            new = {name: module for name, module in sys.modules.copy().items() if name not in known}
            fresh = _take_out([name for name, module in new.items() if name in hidden or files.owns(_location(module))])
            for difference in sorted(_differences(hidden, fresh)):
                cause = f"{loaded[stale[0]].name} was edited after this program began, or is another folder's"
                differences.append(f"{difference}. The files were used, since {cause}.")
            _put_back(hidden)
