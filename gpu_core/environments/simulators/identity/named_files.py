"""The data files that a user's code names. Play may never open one, or a library in C may open it unseen."""

import ast
import glob
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path, PurePath
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

from gpu_core.compiler.frontend.source import outer_value, tree_of
from gpu_core.compiler.frontend.values import Unsupported

READING_CALL = re.compile(r"open|connect|memmap|genfromtxt|from_?file|(read|load|scan).*|.*File")
WRITING_CALL = re.compile(r"(save|write|dump|to_).*|.*(Handler|Writer)|basicConfig")
WRITING_MODE = re.compile(r"[wax][bt+]*")
FILE_NAME = re.compile(r"[^\n\0]{1,1000}\.[A-Za-z]\w{0,9}")
PLACEHOLDER = re.compile(r"\{[^{}]*\}|%[\d.]*[sdif]")
MOST_FOLDER_NAMES = 256  # a longer list of texts is data


class Code(NamedTuple):
    """A function, or a statement at the top of a module, with the values that its names may stand for."""

    name: str
    tree: ast.AST
    values: Mapping[str, Any]

    def calls(self) -> list[ast.Call]:
        return [node for node in ast.walk(self.tree) if isinstance(node, ast.Call)]

    def reads_a_file(self) -> bool:
        return any(map(_is_reading, self.calls()))


def code_of_functions(functions: Iterable[FunctionType]) -> list[Code]:
    found = []
    for function in functions:
        with suppress(Unsupported):
            tree = tree_of(function)
            values = {}
            for name in {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}:
                with suppress(KeyError):
                    values[name] = outer_value(function, name)
            found.append(Code(function.__name__, tree, values))
    return found


def code_of_module(module: ModuleType, tree: ast.Module) -> list[Code]:
    """Returns the statements that load its constants."""
    statements = [node for node in tree.body if isinstance(node, ast.Assign | ast.AnnAssign | ast.With)]
    return [Code("<module>", statement, vars(module)) for statement in statements]


def _called(call: ast.Call) -> str:
    return getattr(call.func, "attr", None) or getattr(call.func, "id", "")


def _writes(call: ast.Call) -> bool:
    arguments = [*call.args, *(keyword.value for keyword in call.keywords)]
    texts = [str(argument.value) for argument in arguments if isinstance(argument, ast.Constant)]
    is_opened_to_write = _called(call) == "open" and any(map(WRITING_MODE.fullmatch, texts))
    return is_opened_to_write or bool(WRITING_CALL.fullmatch(_called(call)))


def _with_callers(readers: list[Code], code: Sequence[Code]) -> list[Code]:
    """A caller may pass the file's name to the function that reads it."""
    found = {id(reader): reader for reader in readers}
    while True:
        names = {reader.name for reader in found.values()}
        callers = [part for part in code if id(part) not in found and names & set(map(_called, part.calls()))]
        if not callers:
            return list(found.values())
        found |= {id(caller): caller for caller in callers}


def _texts_in_value(value: Any, depth: int = 2) -> Iterator[str]:
    if isinstance(value, str | PurePath):
        yield str(value)
    elif depth and isinstance(value, list | tuple | set | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts_in_value(item, depth - 1)


def _texts_in(tree: ast.AST, code: Code, attributes: Sequence[Mapping[str, Any]]) -> Iterator[str]:
    """What is filled in as the code runs becomes a star."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield PLACEHOLDER.sub("*", node.value)
        elif isinstance(node, ast.JoinedStr):
            yield "".join(str(part.value) if isinstance(part, ast.Constant) else "*" for part in node.values)
        elif isinstance(node, ast.Name):
            yield from _texts_in_value(code.values.get(node.id))
        elif isinstance(node, ast.Attribute):
            for owner in attributes:
                yield from _texts_in_value(owner.get(node.attr))


def _texts_written(code: Code, attributes: Sequence[Mapping[str, Any]]) -> Iterator[str]:
    """Yields those in its calls that write, and in the assignments to the variables of such calls."""
    assignments = [node for node in ast.walk(code.tree) if isinstance(node, ast.Assign)]
    for call in filter(_writes, code.calls()):
        yield from _texts_in(call, code, attributes)
        variables = {node.id for node in ast.walk(call) if isinstance(node, ast.Name)}
        for assignment in assignments:
            is_a_name = not any(isinstance(node, ast.Call) and _is_reading(node) for node in ast.walk(assignment))
            if is_a_name and getattr(assignment.targets[0], "id", None) in variables:
                yield from _texts_in(assignment.value, code, attributes)


def _is_reading(call: ast.Call) -> bool:
    return bool(READING_CALL.fullmatch(_called(call))) and not _writes(call)


def named_files(code: Sequence[Code], attributes: Sequence[Mapping[str, Any]], folders: Iterable[Path]) -> set[Path]:
    """Returns the existing files that are named by code that reads files, and not by a call that writes one.

    Args:
        code: All of the user's that the environment may run.
        attributes: Those of each of the user's objects, classes and modules.
        folders: Where a relative name may lie.
    """
    readers = _with_callers([part for part in code if part.reads_a_file()], code)
    texts = {text for reader in readers for text in _texts_in(reader.tree, reader, attributes)}
    written = {text for reader in readers for text in _texts_written(reader, attributes)}
    places = set(folders)
    folder_names = sorted(text for text in texts if not FILE_NAME.fullmatch(text))[:MOST_FOLDER_NAMES]
    for place in list(places):
        for name in folder_names:
            with suppress(OSError, ValueError):  # most texts are no path at all
                if (place / name).is_dir():
                    places.add(place / name)
    found = set()
    for text in filter(FILE_NAME.fullmatch, texts - written):
        # Where the folder is filled in as the code runs, it is one of the places.
        pattern = "*".join(map(glob.escape, text.removeprefix("*/").split("*")))
        for place in places:
            found |= {(place / name).resolve() for name in glob.glob(pattern, root_dir=place)}  # noqa: PTH207
    return {path for path in found if path.suffix != ".py"}
