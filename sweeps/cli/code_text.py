"""What `qsweep check --show-code` prints: the generated CUDA of each kernel, with the user's lines marked."""

import linecache
import re
from collections.abc import Iterator
from pathlib import Path

from analysis.redaction import KNOWN, is_secret, references_in
from gpu_core.engine import Listing, SourceLine, Task, as_comment
from gpu_core.parameters import Columns, select, variant_groups
from sweeps.spec.plan import Plan

WORD = re.compile(r"[\w-]+")
NUMBER = re.compile(r"\b\d[\d_]{0,30}")

ONLY_ON_CPU = "It has no CUDA: the environment is stepped in Python, so it trains on the CPU. `qsweep check` says why."
WITHOUT_NUMBERS = "Its numbers are shown as ***, since a secret or the value of a variable may be among them."
WITHOUT_TEXT = "(not shown, since it may hold a secret)"


def _text_of(source: SourceLine) -> str:
    """Return the line as the compiler read it, which is from this same cache."""
    return linecache.getline(source.file, source.line).strip()


def _names_a_secret(text: str) -> bool:
    """Tell whether a line of code has a word under which even a small number is a secret, such as `password`.

    Code can put a secret anywhere near its name, as in `if self.api_key == "x"`, so such a line is hidden whole.
    """
    return any(is_secret([word], 0) for word in WORD.findall(text))


def _may_hold_a_secret(text: str) -> bool:
    """Tell whether a line names a secret, or has a text or a large number beside a word that may name one."""
    if _names_a_secret(text):
        return True
    values: list[str | int] = [int(number.replace("_", "")) for number in NUMBER.findall(text)]
    values += re.split("[\"']", text)[1:]
    return any(is_secret([word], value) for word in WORD.findall(text) for value in values)


def _describe_line(source: SourceLine) -> str:
    """Return the file, the number and the text of one of the user's lines."""
    path = Path(source.file)
    if path.is_relative_to(Path.cwd()):
        path = path.relative_to(Path.cwd())
    text = _text_of(source)
    shown = WITHOUT_TEXT if _may_hold_a_secret(text) else KNOWN.hide(text)
    return f"{KNOWN.hide(str(path))}:{source.line}: {shown}"


def _describe_variant(columns: Columns, naming: list[str]) -> str:
    """Return the values that a group of settings has of these parameters, leaving out any that it does not use."""
    used = [name for name in naming if columns.declared[name].used(columns)[0]]
    return ", ".join(f"{name} {columns[name][0]}" for name in used)


def _naming_parameters(columns: Columns) -> list[str]:
    """Return the parameters that tell a sweep's kernels apart: the algorithm, and the others that it varies."""
    names = []
    for name, parameter in columns.declared.items():
        is_varied = (columns[name] != columns[name][0]).any()
        selects_a_kernel = parameter.structural or parameter.is_fraction or name == "priority_exponent"
        if parameter.base_name == "algorithm" or (selects_a_kernel and is_varied):
            names.append(name)
    return names


def _marked(listing: Listing, has_variables: bool) -> str:
    # The compiler works out whatever is constant, so a secret may be in the code in a form that no search would find.
    hides_constants = has_variables or any(_may_hold_a_secret(_text_of(source)) for source in listing.sources)
    code = listing.marked(_describe_line, hides_constants).rstrip("\n")
    if hides_constants:
        return f"{as_comment(WITHOUT_NUMBERS)}\n{code}"
    return code


def _code_of(task: Task, has_variables: bool) -> str:
    if task.program.listing.calls_python:
        return as_comment(ONLY_ON_CPU)
    return _marked(task.program.listing, has_variables)


def describe_kernels(plan: Plan) -> Iterator[str]:
    """Yield a piece of C++ for each kernel of the sweep: a comment that names it, and then its code."""
    columns = plan.settings.columns
    naming = _naming_parameters(columns)
    variants = [select(columns, rows) for rows in variant_groups(columns)]
    count = len(plan.environments) * len(variants)
    number = 0
    for environment, problem in zip(plan.environments, plan.sweep.problems, strict=True):
        # A secret that was typed has become a variable too.
        has_variables = bool(references_in([problem.listed, plan.sweep.eval_env]))
        for variant in variants:
            number += 1
            title = f"Kernel {number} of {count}: {environment.name}, {_describe_variant(variant, naming)}"
            code = _code_of(environment.task(variant, seeds=1), has_variables)
            yield f"{as_comment(KNOWN.hide(title))}\n{code}\n"
