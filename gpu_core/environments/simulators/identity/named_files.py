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
DEEPEST = 2  # of the collections within each other that are searched for texts

Attributes = Sequence[Mapping[str, Any]]  # those of each of the user's objects, classes and modules


class Code(NamedTuple):
    """A function, or a statement at the top of a module, with the values that its names may stand for."""

    name: str
    tree: ast.AST
    values: Mapping[str, Any]

    def calls(self) -> list[ast.Call]:
        return _calls_in(self.tree)

    def reads_a_file(self) -> bool:
        return _reads_a_file(self.tree)

    def calls_any_of(self, names: set[str]) -> bool:
        return any(_called(call) in names for call in self.calls())


def code_of_functions(functions: Iterable[FunctionType]) -> list[Code]:
    """Return the code of those functions whose source can be found."""
    found = []
    for function in functions:
        with suppress(Unsupported):
            tree = tree_of(function)
            values = {}
            for name in _variables_in(tree):
                with suppress(KeyError):
                    values[name] = outer_value(function, name)
            found.append(Code(function.__name__, tree, values))
    return found


def code_of_module(module: ModuleType, tree: ast.Module) -> list[Code]:
    """Return the statements that load a module's constants."""
    statements = [node for node in tree.body if isinstance(node, ast.Assign | ast.AnnAssign | ast.With)]
    return [Code("<module>", statement, vars(module)) for statement in statements]


def _variables_in(tree: ast.AST) -> set[str]:
    return {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}


def _calls_in(tree: ast.AST) -> list[ast.Call]:
    return [node for node in ast.walk(tree) if isinstance(node, ast.Call)]


def _called(call: ast.Call) -> str:
    """Return the last name of what is called, such as `load` for `np.load(...)`."""
    if isinstance(call.func, ast.Attribute):
        return call.func.attr
    if isinstance(call.func, ast.Name):
        return call.func.id
    return ""


def _writes(call: ast.Call) -> bool:
    arguments = [*call.args, *(keyword.value for keyword in call.keywords)]
    texts = [str(argument.value) for argument in arguments if isinstance(argument, ast.Constant)]
    is_opened_to_write = _called(call) == "open" and any(map(WRITING_MODE.fullmatch, texts))
    return is_opened_to_write or bool(WRITING_CALL.fullmatch(_called(call)))


def _reads_a_file(tree: ast.AST) -> bool:
    return any(READING_CALL.fullmatch(_called(call)) and not _writes(call) for call in _calls_in(tree))


def _with_callers(readers: list[Code], code: Sequence[Code]) -> list[Code]:
    """Return the readers and all the code that leads to them, since a caller may pass a file's name down."""
    found = {id(reader): reader for reader in readers}
    while True:
        names = {reader.name for reader in found.values()}
        callers = [part for part in code if id(part) not in found and part.calls_any_of(names)]
        if not callers:
            return list(found.values())
        found |= {id(caller): caller for caller in callers}


def _texts_in_value(value: object, depth: int = DEEPEST) -> Iterator[str]:
    if isinstance(value, str | PurePath):
        yield str(value)
    elif depth > 0 and isinstance(value, list | tuple | set | dict):
        items = value.values() if isinstance(value, dict) else value
        for item in items:
            yield from _texts_in_value(item, depth - 1)


def _texts_in(tree: ast.AST, code: Code, attributes: Attributes) -> Iterator[str]:
    """Yield the texts that a part of the code holds or names. What is filled in as the code runs becomes a star."""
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


def _texts_written(code: Code, attributes: Attributes) -> Iterator[str]:
    """Yield the texts in the calls that write, and in the assignments to the variables of such calls."""
    # An assignment that reads a file gives what is written, and not the name that it is written under.
    assignments = [node for node in ast.walk(code.tree) if isinstance(node, ast.Assign) and not _reads_a_file(node)]
    for call in filter(_writes, code.calls()):
        yield from _texts_in(call, code, attributes)
        variables = _variables_in(call)
        for assignment in assignments:
            target = assignment.targets[0]
            if isinstance(target, ast.Name) and target.id in variables:
                yield from _texts_in(assignment.value, code, attributes)


def _with_named_subfolders(folders: set[Path], texts: set[str]) -> set[Path]:
    names = sorted(text for text in texts if not FILE_NAME.fullmatch(text))[:MOST_FOLDER_NAMES]
    found = set(folders)
    for folder in folders:
        for name in names:
            with suppress(OSError, ValueError):  # most texts are no path at all
                if (folder / name).is_dir():
                    found.add(folder / name)
    return found


def _files_matching(text: str, folder: Path) -> set[Path]:
    # Where a text's folder is filled in as the code runs, it may be this one.
    fixed_parts = text.removeprefix("*/").split("*")
    pattern = "*".join(glob.escape(part) for part in fixed_parts)
    return {(folder / name).resolve() for name in glob.glob(pattern, root_dir=folder)}  # noqa: PTH207


def named_files(code: Sequence[Code], attributes: Attributes, folders: Iterable[Path]) -> set[Path]:
    """Return the existing files that are named by code that reads files, and not by a call that writes one.

    Args:
        code: All of the user's that the environment may run.
        attributes: Those of each of the user's objects, classes and modules.
        folders: Where a relative name may lie.
    """
    texts: set[str] = set()
    written: set[str] = set()
    for reader in _with_callers([part for part in code if part.reads_a_file()], code):
        texts.update(_texts_in(reader.tree, reader, attributes))
        written.update(_texts_written(reader, attributes))
    searched = _with_named_subfolders(set(folders), texts)
    found = set()
    for text in filter(FILE_NAME.fullmatch, texts - written):
        for folder in searched:
            found |= _files_matching(text, folder)
    return {path for path in found if path.suffix != ".py"}
