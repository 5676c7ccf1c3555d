"""A sweep as written: from a file, a bundled example or a dict, with `--set` applied."""

import json
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from analysis.redaction import REFERENCE, map_scalars, references_in, withhold
from gpu_core import InputError
from gpu_core.engine import read_text
from gpu_core.validation import refusal, show, typed_path, unknown
from sweeps.spec.public_text import public_text
from sweeps.spec.variables import Variables, unset_error
from sweeps.spec.yaml_text import Lines, parse

EXAMPLES = Path(__file__).parent.parent / "examples"
LARGEST_FILE = 2**21
MOST_PROBLEMS = 50  # that are listed
# These keep their references until they are used, since they are stored as they are.
ENVIRONMENT_KEYS = ("env", "eval_env", "test_env")
UNEXPANDED_KEYS = ("name", *ENVIRONMENT_KEYS, "baselines")
CHECKED_ENV_KEYS = ("mask", "compile", "precision")  # before anything is built, and so they are expanded at once

SweepSource = str | Path | Mapping[str, Any]


@dataclass
class Document:
    """A sweep as it was written. Once it has been read, it holds no secret but in `variables`.

    Attributes:
        values: What it says. The references outside UNEXPANDED_KEYS have been replaced by their values.
        written: The same, with every reference as it was written.
        text: The file without its secrets, unless --set changed what it says.
    """

    values: dict[str, Any]
    stem: str = "sweep"
    folder: Path = field(default_factory=Path)  # what paths in it are relative to
    origin: str = "the sweep"
    lines: Lines = field(default_factory=dict)
    text: str | None = None
    path: Path | None = None  # of the file
    problems: list[tuple[int | None, InputError]] = field(default_factory=list)
    written: dict[str, Any] = field(default_factory=dict)
    variables: Variables = field(default_factory=Variables)
    unset: list[str] = field(default_factory=list)  # the variables that it names in vain

    @contextmanager
    def at(self, *path: Any) -> Iterator[None]:
        """Note any bad input that is found within, with the line of this key, and go on reading."""
        try:
            yield
        except InputError as error:
            # A variable that is not set is one problem, wherever it is met again.
            if not any(re.search(rf"\b{name}\b", str(error)) for name in self.unset):
                self.problems.append((self.lines.get(path), error))

    def with_references(self, resolved: dict[str, Any]) -> dict[str, Any]:
        """Returns a sweep whose defaults are filled in, with each key that had a reference as it was written."""
        restored = dict(resolved)
        for key, value in self.written.items():
            if key not in UNEXPANDED_KEYS and references_in(value):
                with suppress(yaml.YAMLError):  # a dict may hold Tune's objects
                    restored[key] = yaml.safe_load(yaml.safe_dump(value, sort_keys=False))
        return restored

    def refuse_problems(self) -> None:
        """Raise every problem noted so far, in one message."""
        if len(self.problems) == 1:
            [(line, error)] = self.problems
            raise InputError(f"{self.origin}, line {line}: {error}" if line else str(error)) from error
        if self.problems:
            ordered = sorted(self.problems, key=lambda problem: problem[0] or math.inf)
            listed = [f"- line {line}: {error}" if line else f"- {error}" for line, error in ordered[:MOST_PROBLEMS]]
            raise InputError("\n".join([f"{self.origin} has {len(ordered):,} problems:", *listed]))

    def set(self, assignment: str) -> None:
        key, equals, text = assignment.partition("=")
        path = tuple(key.strip().split("."))
        if not equals or not all(path):
            raise refusal("--set", assignment, "KEY=VALUE, such as parameters.alpha=0.5")
        self.text = None
        self.values = _assigned(self.values, path, parse(text, f"--set {key}")[0], ())
        self.lines = {known: line for known, line in self.lines.items() if _named(known)[: len(path)] != path}


def _named(path: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(part for part in path if isinstance(part, str))


def _assigned(container: Any, path: tuple[str, ...], value: Any, above: tuple[str, ...]) -> Any:
    """Return a copy with the value set. In a list of blocks, a number picks one and a name is set in all."""
    if not path:
        return value
    key, rest = path[0], path[1:]
    if len(above) == 1 and above[0] in ENVIRONMENT_KEYS:
        as_mapping = [{"id": env} if isinstance(env, str) else env for env in _listed(container)]
        container = as_mapping if isinstance(container, list) else as_mapping[0]
    if isinstance(container, list) and key.isdecimal() and int(key) < len(container):
        return [_assigned(old, rest, value, path[:1]) if at == int(key) else old for at, old in enumerate(container)]
    if isinstance(container, list) and container and all(isinstance(block, Mapping) for block in container):
        return [_assigned(block, path, value, ()) for block in container]
    old = container if isinstance(container, Mapping) else {}
    return {**old, key: _assigned(old.get(key), rest, value, (*above, key))}


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def example_paths() -> dict[str, Path]:
    return {path.stem: path for path in sorted(EXAMPLES.glob("*.yaml"))}


def example_path(name: str) -> Path:
    if name not in example_paths():
        raise InputError(unknown("example", name, example_paths()))
    return example_paths()[name]


def example_text(name: str) -> str:
    """Return an example's file with its data's full path, so that a copy saved anywhere runs."""
    text = example_path(name).read_text(encoding="utf-8")
    for module in EXAMPLES.glob("*.py"):
        text = text.replace(f'"{module.stem}:', json.dumps(f"{module}:")[:-1])
    return re.sub(r"(?<=file: )[\w.-]+", lambda match: json.dumps(str(EXAMPLES / match[0])), text)


def read_document(source: SweepSource, assignments: Sequence[str] = ()) -> Document:
    if isinstance(source, Mapping):
        document = Document(dict(source))
    elif isinstance(source, str | Path):
        path = typed_path(source)
        if not path.exists() or path.is_dir():
            try:
                path = example_path(str(source))
            except InputError as error:
                raise InputError(f"there is no sweep file {source}, and it is an {error}") from None
        text = read_text(path, LARGEST_FILE)
        values, lines = parse(text, str(source))
        if not isinstance(values, dict):
            raise InputError(f"{source} holds {show(values)}, but must hold keys such as env, steps and parameters.")
        document = Document(values, path.stem, path.parent, str(source), lines, text, path)
    else:
        raise refusal("sweep", source, "a path, an example's name or a dict")
    for assignment in assignments:
        document.set(assignment)
    _withhold_secrets(document)
    _expand_references(document)
    with document.at("base_dir"):
        base = document.values.get("base_dir", ".")
        if not isinstance(base, str | Path):
            raise refusal("base_dir", base, "the path of a folder")
        document.folder /= typed_path(base)
        if not document.folder.is_dir():
            raise refusal("base_dir", str(base), f"a folder, and {document.folder.resolve()} is none")
    return document


def _withhold_secrets(document: Document) -> None:
    typed = document.values
    public, withheld = withhold(typed)
    document.values = dict(public)
    document.written = dict(public)
    document.variables = Variables(withheld)
    if document.text:
        document.text = public_text(document.text, typed, public, withheld)


def _refuse_misspelt_reference(keys: tuple[str, ...], scalar: Any) -> Any:
    if isinstance(scalar, str) and "${env:" in REFERENCE.sub("", scalar):
        raise InputError(
            f"{'.'.join(keys) or 'a key'} has a reference that cannot be read. Write ${{env:NAME}}, with only letters, "
            "digits and _ in the name, and no default."
        )
    return scalar


def _expand_references(document: Document) -> None:
    variables = document.variables
    unset = []
    for key, value in document.written.items():
        with document.at(key):
            map_scalars(_refuse_misspelt_reference, value, (str(key),))
            if missing := [name for name in references_in(value) if not variables.is_set(name)]:
                unset += missing
                raise unset_error(missing)
            if key in ENVIRONMENT_KEYS:
                document.values[key] = _with_checked_keys_expanded(value, variables)
            elif key not in UNEXPANDED_KEYS:
                document.values[key] = variables.expand(value)
    document.unset = unset


def _with_checked_keys_expanded(env: Any, variables: Variables) -> Any:
    if not references_in(env):
        return env
    if isinstance(env, list | tuple):
        return [_with_checked_keys_expanded(part, variables) for part in env]
    if not isinstance(env, Mapping):
        return env
    return {key: variables.expand(value) if key in CHECKED_ENV_KEYS else value for key, value in env.items()}
