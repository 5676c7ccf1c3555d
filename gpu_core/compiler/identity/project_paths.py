"""Describing the paths that a user's code holds, in words that stay the same wherever the project lies.

A project moves often: Ray unpacks a job's working folder in another place after each edit to any file in it.
"""

import ast
import os
import re
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path, PurePath
from types import ModuleType
from typing import Any

import numpy as np

LEVELS_UP = 2  # from where a package is imported, within which a path is taken to move with the project
ABSOLUTE_PATH = re.compile(r"(?<![\w.])(/|[A-Za-z]:[/\\])[^/\\\n]+[/\\]|^/\w")
# A folder's path may stand within a longer text, such as a database's address or a message.
BEFORE_FOLDER = r"(?<![\w.-])"
AFTER_FOLDER = r"(?![\w-]|\.\w)"
NEXT_PART = re.compile(r"([/\\][\w.-]*)?")


def texts_of(value: Any) -> list[str]:
    """Returns the texts of a path, a string, or an array of strings. Any other value has none."""
    if isinstance(value, PurePath) or type(value) in (str, np.str_):
        return [str(value)]
    if type(value) is bytes:
        return [value.decode(errors="backslashreplace")]
    if type(value) is np.ndarray and value.dtype.kind == "U":
        return value.ravel().tolist()
    return []


def holds_absolute_path(value: object) -> bool:
    return any(ABSOLUTE_PATH.search(text) for text in texts_of(value))


def import_root(module: ModuleType) -> Path:
    """Returns the folder that holds the module's top package, or the module itself if it is in no package."""
    folder = Path(str(module.__file__)).absolute().parent
    if module.__package__:
        for _ in module.__package__.split("."):
            folder = folder.parent
    return folder


def _holds_other_projects(folder: Path) -> bool:
    """Says whether it is such a folder as /tmp or the home folder, which no project takes along."""
    home = Path(os.path.expanduser("~"))  # noqa: PTH111 (Path's own raises where a container's user has no home)
    return len(folder.parts) <= 2 or home.is_relative_to(folder)


class ProjectPaths:
    """The folders that move together when the user's project is moved, each with the mark that stands for it."""

    def __init__(self, modules: Iterable[ModuleType], folder: Path | None = None, given: Iterable[str] = ()) -> None:
        """Finds the project's folders.

        Args:
            modules: The user's own.
            folder: The one that the user's relative paths start from.
            given: The texts among the arguments that the user's code was given.
        """
        self.modules = [module for module in modules if getattr(module, "__file__", None)]
        self.marks: dict[str, str] = {}  # by folder, in the order in which they are tried
        roots = list(dict.fromkeys(map(import_root, self.modules)))
        for root in roots:
            self._add(root, "<project>")
        for root in roots:
            for level, parent in enumerate(root.parents[:LEVELS_UP], 1):
                if parent == folder or not _holds_other_projects(parent):
                    self._add(parent, "<project>" + "/.." * level)
        own_folders = list(roots)
        if folder is not None:  # it is last, since by default it is merely the current one
            self._add(folder, "<folder>")
            own_folders.append(folder)
        self.given_outside = [text for text in given if not any(str(own) in text for own in own_folders)]
        self.pattern = re.compile(f"{BEFORE_FOLDER}({'|'.join(map(re.escape, self.marks))}){AFTER_FOLDER}")

    def _add(self, folder: Path, mark: str) -> None:
        for spelling in (folder, folder.resolve()):
            if spelling != spelling.parent:  # the file system's root begins every path
                self.marks.setdefault(str(spelling), mark)

    @cached_property
    def fixed_paths(self) -> list[str]:
        """The absolute paths that the user spelt out. They stay put, even if a copy of the project lies near one."""
        texts = list(self.given_outside)
        for module in self.modules:
            file = Path(str(module.__file__))
            if file.suffix == ".py" and file.is_file():
                nodes = list(ast.walk(ast.parse(file.read_bytes())))
                docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
                constants = [node.value for node in nodes if isinstance(node, ast.Constant) and node not in docstrings]
                texts += [constant for constant in constants if isinstance(constant, str)]
        return [text for text in texts if self.pattern.search(text)]

    def _marked(self, folder: re.Match[str]) -> str:
        next_part = NEXT_PART.match(folder.string, folder.end())
        assert next_part
        beginning = folder[0] + next_part[0]
        is_fixed = any(beginning in path or path.rstrip(os.sep) == folder[0] for path in self.fixed_paths)
        return folder[0] if is_fixed else self.marks[folder[0]]

    def portable(self, text: str) -> str:
        """Returns the text with a mark in place of each of the project's folders."""
        if not self.marks or os.sep not in text:
            return text
        marked = self.pattern.sub(self._marked, text)
        return text if marked == text else marked.replace(os.sep, "/")

    def portable_value(self, value: Any) -> Any:
        """Returns what to describe in the value's place. That is the value itself, unless it holds such a folder."""
        texts = texts_of(value)
        marked = [self.portable(text) for text in texts]
        if isinstance(value, np.ndarray):
            return value if marked == texts else (value.shape, *marked)
        if isinstance(value, PurePath) or marked != texts:
            return marked[0]
        return value
