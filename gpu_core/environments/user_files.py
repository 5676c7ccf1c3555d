"""Importing the module that a sweep names: a file in the sweep's folder, or else an installed one."""

import ast
import importlib
import importlib.util
import sys
import warnings
from pathlib import Path
from types import ModuleType


def import_user_module(name: str, folder: Path) -> ModuleType:
    """Import a module by its name, or by its path from the folder. Call it within `fresh_imports`."""
    # A module runs afresh each time, and so registers its Gymnasium ids again.
    warnings.filterwarnings("ignore", ".*Overriding environment", module="gymnasium")
    file_name = name if name.endswith(".py") else f"{name}.py"
    path = (folder / file_name).resolve()
    # It gets a name of its own, since the file may be called analysis.py.
    specification = importlib.util.spec_from_file_location(f"qsweep_user_{path.stem}", path)
    if not path.is_file() or specification is None:
        return importlib.import_module(name)
    sys.path.insert(0, str(path.parent))  # for its helpers, until `fresh_imports` ends
    levels = _levels_imported(path)
    if levels:
        return _import_within_package(path, levels)
    module = importlib.util.module_from_spec(specification)
    sys.modules[specification.name] = module
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    return module


def _levels_imported(path: Path) -> int:
    """Return how many dots the file's farthest relative import has, which is 0 if it has none."""
    nodes = ast.walk(ast.parse(path.read_bytes(), path))
    return max((node.level for node in nodes if isinstance(node, ast.ImportFrom)), default=0)


def _import_within_package(path: Path, levels: int) -> ModuleType:
    """Import a file by its full name in its package, without which its relative imports would not work."""
    root = path.parents[levels]
    while (root / "__init__.py").is_file() and root != root.parent:
        root = root.parent
    sys.path.insert(0, str(root))
    name = ".".join(path.relative_to(root).with_suffix("").parts)
    module = importlib.import_module(name)
    if Path(str(module.__file__)).resolve() != path:
        raise ImportError(f"{name} has already been imported from {module.__file__}, and not from {path}")
    return module
