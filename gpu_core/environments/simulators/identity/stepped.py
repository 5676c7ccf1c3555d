"""What a stepped simulator is known by, besides its play: the user's modules, its attributes' data and its files."""

import ast
import hashlib
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from gpu_core.compiler.identity.description import syntax
from gpu_core.environments.simulators.copies.prototype import called_in_play
from gpu_core.environments.simulators.identity.data_description import DataDescription, Leaf, Project
from gpu_core.environments.simulators.identity.labels import without_labels
from gpu_core.environments.simulators.identity.named_files import code_of_functions, code_of_module, named_files
from gpu_core.environments.simulators.identity.opened_files import OpenedFiles, is_data_file
from gpu_core.environments.simulators.simulator import Simulator
from gpu_core.environments.simulators.source import Source
from gpu_core.environments.simulators.stepping import random_play


def code_and_data_of(simulator: Simulator, source: Source) -> tuple[object, list[Leaf], list[tuple[str, str]]]:
    """Return the syntax of the user's modules, a description of a fresh copy, and each data file's name and hash."""
    prototype = simulator.prototype
    opened = source.construction.files
    project = Project(prototype, source.kwargs)
    description = DataDescription(prototype.package, project)
    leaves = description.leaves_of(prototype, source.kwargs)

    trees = [ast.parse(file.read_bytes()) for file in project.files]
    code = code_of_functions(description.functions)
    for module, tree in zip(project.modules, trees, strict=True):
        code += code_of_module(module, tree)
    code_in_play = code_of_functions(called_in_play(description.functions))
    if any(part.reads_a_file() for part in code_in_play):
        with opened.recording():
            random_play(simulator)  # which lasts for whole episodes, and so opens files that the probe did not
    named = named_files(code, description.users_attributes(), [*project.folders, Path.cwd()])
    hashes = _hashes_of_data_files(opened, named, project)

    leaves = without_labels(leaves, simulator, source)
    held = _held_files(description, opened, hashes)
    # An attribute that holds a data file's path counts by what the file holds, wherever that lies.
    in_place_of_paths = {leaf: (path.name, hashes[path]) for leaf, path in held.items()}
    leaves = [in_place_of_paths.get(leaf, leaf) for leaf in leaves]
    held_paths = set(held.values())
    files = {(_name_of(path, project, opened, held_paths), content) for path, content in hashes.items()}
    return syntax(trees), leaves, sorted(files)


def _hashes_of_data_files(opened: OpenedFiles, named: set[Path], project: Project) -> dict[Path, str]:
    """Return a hash of each data file that the environment has read, or that its code names."""
    sources = {file.resolve() for file in project.files}  # which count by their syntax, and so not by comments
    hashes = {}
    for path in (opened.read | named) - sources:
        # A file that we cannot read is one that the environment cannot read either.
        if not is_data_file(path) or not os.access(path, os.R_OK):
            continue
        if path in opened.read or not opened.is_output(path):
            with path.open("rb") as file:
                hashes[path] = hashlib.file_digest(file, "sha256").hexdigest()
    return hashes


def _held_files(description: DataDescription, opened: OpenedFiles, hashes: Mapping[Path, str]) -> dict[Leaf, Path]:
    """Return the data files whose paths the environment holds, by the leaf that describes each path."""
    held = {}
    for leaf, text in description.held_paths.items():
        with suppress(OSError, ValueError):  # a text may begin with a slash and yet be no path
            path = Path(text).resolve()
            if path in hashes and not opened.is_output(path):
                held[leaf] = path
    return held


def _name_of(path: Path, project: Project, opened: OpenedFiles, held_paths: set[Path]) -> str:
    """Return a name for a data file that stays the same when the project is moved."""
    if opened.is_output(path):
        return ""  # a temporary file has another name each time
    portable = project.paths.portable(str(path))
    if path in held_paths or not portable.startswith("<project>"):
        return path.name
    return portable
