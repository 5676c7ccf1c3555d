"""Which project a Ray job is from.

Ray tells a job neither who submitted it nor what its working folder was called, so only the files can say.
"""

import json
import re
import tomllib
from contextlib import suppress
from pathlib import Path

from sweeps.paths import folder_name, results_root
from sweeps.spec.plan import Plan

PROJECT_MARK = "@"  # no sweep's folder can begin with it
# What many projects have, and what a clone of qsweep itself has.
COMMON_NAMES = {"tests", "test", "docs", "examples", "scripts", "src", "setup", "conftest", "__init__", "__main__"}
COMMON_NAMES |= {"qsweep", "sweeps", "gpu_core", "analysis", "benchmarks"}


def _declared_name(project: Path) -> str | None:
    with suppress(OSError, ValueError, KeyError, TypeError):  # most projects declare none
        return str(tomllib.loads((project / "pyproject.toml").read_text(encoding="utf-8"))["project"]["name"])
    return None


def _importable_names(project: Path) -> list[str]:
    """Returns its packages, and then its modules."""
    packages: set[str] = set()
    modules: set[str] = set()
    for root in (project, project / "src"):
        packages |= {file.parent.name for file in root.glob("*/*.py")}
        modules |= {file.stem for file in root.glob("*.py")}
    return [name for name in [*sorted(packages), *sorted(modules)] if name.isidentifier()]


def _words_of_code(plan: Plan) -> set[str]:
    """Returns the words with which the sweep names its environments and learners."""
    named = json.dumps([plan.sweep.written()["env"], list(plan.sweep.declared.algorithms)], ensure_ascii=False)
    return set(re.findall(r"\w+(?=[.:/])", named))


def project_names(project: Path, plan: Plan) -> list[str]:
    """Returns what the project may be called, best first. One with no code and no pyproject.toml has no name."""
    declared = _declared_name(project)
    if declared and declared not in COMMON_NAMES:
        return [declared]
    names = [name for name in _importable_names(project) if name not in COMMON_NAMES]
    used = _words_of_code(plan)
    return sorted(names, key=lambda name: name not in used)


def project_results(plan: Plan) -> Path:
    """Returns the folder that holds the sweeps of this job's project."""
    folders = [results_root() / (PROJECT_MARK + folder_name(name)) for name in project_names(Path.cwd(), plan)]
    for folder in folders:  # a project that has gained a module keeps its folder
        if folder.is_dir():
            return folder
    return folders[0] if folders else results_root()
