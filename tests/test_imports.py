"""Rules about imports that the contracts in pyproject.toml do not state."""

import re
from graphlib import CycleError, TopologicalSorter

import grimp
import pytest

from tests.support.commands import ROOT

pytestmark = pytest.mark.quick


def test_no_files_import_each_other_in_a_circle():
    """Imports within functions count, as do those for type checking."""
    graph = grimp.build_graph("gpu_core", "sweeps", "analysis", cache_dir=None)
    imported = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    try:
        TopologicalSorter(imported).prepare()
    except CycleError as error:
        circle = reversed(error.args[1])
        pytest.fail(" imports ".join(circle), pytrace=False)


def test_tests_share_helpers_only_through_support():
    """The text is searched, since a test may also import from a program that it writes."""
    other_import = re.compile(r"^\s*(?:from|import) tests\b(?!\.support\b).*", re.MULTILINE)
    for path in (ROOT / "tests").rglob("*.py"):
        assert other_import.findall(path.read_text()) == [], path
