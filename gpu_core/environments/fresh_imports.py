"""Importing the user's modules as their files stand now.

Python keeps a module by its name for the life of the process, and trusts bytecode that is under a second old. Either
would give a sweep another folder's `config.py`, or the one from before an edit.
"""

import importlib
import sys
import sysconfig
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, FunctionType, ModuleType

from gpu_core.compiler.frontend.source import is_from_pip
from gpu_core.environments.module_data import differing_values

NEVER_RELOADED = ("__main__", "__mp_main__", "gpu_core", "sweeps", "analysis")
STANDARD_LIBRARY = sysconfig.get_path("stdlib")
_lock = threading.RLock()  # sys.path and sys.modules are the whole process's


class FromSource(SourceFileLoader):
    """A loader that never uses cached bytecode."""

    def get_code(self, fullname: str) -> CodeType:
        return self.source_to_code(self.get_data(self.path), self.path)


def _users_file(specification: object) -> Path | None:
    """Return the source file that a module's specification names, or None for what Python or pip installed."""
    if not isinstance(specification, ModuleSpec):
        return None
    package = specification.name.partition(".")[0]
    origin = specification.origin or ""
    if package in NEVER_RELOADED or is_from_pip(package, origin) or origin.startswith(STANDARD_LIBRARY):
        return None
    return Path(origin) if origin.endswith(".py") else None


def _file_of(module: object) -> Path | None:
    """Return the source file of one of the user's modules, or None for anything else that `sys.modules` holds."""
    return _users_file(getattr(module, "__dict__", {}).get("__spec__"))


def _loaded_files() -> dict[str, Path]:
    """Return the file of each of the user's modules that is imported now, by the module's name."""
    files = {}
    for name, module in sys.modules.copy().items():
        if path := _file_of(module):
            files[name] = path
    return files


class UserFiles:
    """A finder for the user's own files: those in their folders, and any others edited since this process began.

    Attributes:
        roots: The user's folders.
        started: When this process began.
        search_path: `sys.path` as it was before those folders were put on it.
        found: The names of the modules that it has found.
    """

    def __init__(self, roots: list[Path]) -> None:
        import psutil

        self.roots = roots
        self.started = psutil.Process().create_time()
        self.search_path = sys.path.copy()
        self.found: list[str] = []

    def is_edited(self, path: Path) -> bool:
        """Return whether the file has changed since this process began."""
        return path.exists() and path.stat().st_mtime > self.started

    def owns(self, path: Path | None) -> bool:
        """Return whether it is one of the files that must be read afresh."""
        if path is None:
            return False
        return any(path.is_relative_to(root) for root in self.roots) or self.is_edited(path)

    def is_shadowed(self, name: str, path: Path) -> bool:
        """Return whether the user's folders have another file by this module's name."""
        found = PathFinder.find_spec(name.partition(".")[0], list(map(str, self.roots)))
        if found is None:
            return False
        if found.origin is None:  # a bare folder, which shadows only what it holds
            folder = Path(next(iter(found.submodule_search_locations or ())))
            held = folder.parent.joinpath(*name.split(".")).with_suffix(".py")
            return held.exists() and held != path
        if found.submodule_search_locations:  # a package, whose origin is its __init__.py
            return not path.is_relative_to(Path(found.origin).parent)
        return not path.is_relative_to(found.origin)

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        """Answer Python's import of one of the user's modules, and leave any other to the next finder."""
        # A folder that the user's code has put on the path is theirs too.
        for entry in sys.path:
            if entry not in self.search_path and Path(entry) not in self.roots:
                self.roots = list(dict.fromkeys([*self.roots, Path(entry).resolve()]))
        if name in sys.builtin_module_names:
            return None
        found = PathFinder.find_spec(name, path)
        if found is None or not self.owns(_users_file(found)):
            return None
        found.loader = FromSource(name, str(found.origin))
        self.found.append(name)
        return found


def user_modules(roots: Iterable[object]) -> dict[str, ModuleType]:
    """Return, by name, the user's modules that these modules, classes and functions are from, and all that they name.

    Call it within `fresh_imports`, so that it also finds those imported there.
    """
    loaded = sys.modules.copy()
    pending = [_module_name_of(root) for root in roots]
    for finder in sys.meta_path:
        if isinstance(finder, UserFiles):
            pending += finder.found
    found: dict[str, ModuleType] = {}
    while pending:
        name = pending.pop()
        if name not in loaded or name in found or not _file_of(loaded[name]):
            continue
        found[name] = loaded[name]
        for value in vars(loaded[name]).values():
            if isinstance(value, ModuleType | type | FunctionType):
                pending.append(_module_name_of(value))
    return found


def _module_name_of(value: object) -> str:
    """Return the name of a module, or of the module that something is from. It is empty where that is not known."""
    if isinstance(value, ModuleType):
        return value.__name__
    return getattr(value, "__module__", "")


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


def _take_out(names: list[str]) -> dict[str, ModuleType]:
    """Remove modules from `sys.modules`, and return them."""
    taken = {name: sys.modules.pop(name) for name in names}
    # A package that stays must lose them too, or `from package import module` would find them there.
    for name in taken:
        package, _, last = name.rpartition(".")
        getattr(sys.modules.get(package), "__dict__", {}).pop(last, None)
    return taken


def _put_back(modules: dict[str, ModuleType]) -> None:
    """Undo `_take_out`."""
    sys.modules.update(modules)
    for name, module in modules.items():
        package, _, last = name.rpartition(".")
        if package in sys.modules and package not in modules:
            setattr(sys.modules[package], last, module)


def _differences(in_program: dict[str, ModuleType], from_files: dict[str, ModuleType]) -> list[tuple[str, str]]:
    """Describe each value that differs between two imports of the same file, after its module's name."""
    differences: list[tuple[str, str]] = []
    for name in in_program.keys() & from_files.keys():
        if _file_of(in_program[name]) == _file_of(from_files[name]):
            differences += [(name, text) for text in differing_values(name, in_program[name], from_files[name])]
    return sorted(differences)


@contextmanager
def fresh_imports(folder: Path) -> Iterator[list[str]]:
    """Within, modules are looked for in `folder` and then the current folder, and the user's are read from source.

    Those that the program itself has imported are used as they are, unless a file has changed or is another folder's.
    The list that this gives is filled at the end, with a warning for each value that differs from its file's.
    """
    files = UserFiles([folder.resolve(), Path.cwd()])
    warnings: list[str] = []
    with _lock:
        loaded = _loaded_files()
        stale = [name for name, path in loaded.items() if files.is_edited(path) or files.is_shadowed(name, path)]
        hidden = {}
        if stale:
            # Any of the user's modules may hold values that it took from a stale one.
            hidden = _take_out([name for name, path in loaded.items() if name in stale or files.owns(path)])
        known = set(sys.modules)
        sys.path[:0] = map(str, files.roots)
        sys.meta_path.insert(0, files)
        importlib.invalidate_caches()
        try:
            yield warnings
        finally:
            sys.meta_path.remove(files)
            # The user's code may have added folders of its own, which belong to this environment alone.
            sys.path[:] = files.search_path
            new = {name: module for name, module in sys.modules.copy().items() if name not in known}
            fresh = _take_out([name for name, module in new.items() if name in hidden or files.owns(_file_of(module))])
            for name, difference in _differences(hidden, fresh):
                blamed = loaded[name if name in stale else stale[0]]
                cause = f"{blamed.name} was edited after this program began, or is another folder's"
                warnings.append(f"{difference}. The files were used, since {cause}.")
            _put_back(hidden)
