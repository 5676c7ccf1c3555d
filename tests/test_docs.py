"""The manual keeps up with the declarations."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

from gpu_core.metrics import METRICS
from gpu_core.parameters import PARAMETERS
from sweeps.spec.sweep import KEYS
from tests.support.commands import ROOT


def table_rows(page):
    rows = re.findall(r"(?m)^\| (`.*?) \|(.*)", (ROOT / "docs" / page).read_text())
    return {name: rest for first, rest in reversed(rows) for name in re.findall(r"`(\w+)`", first)}


def test_every_parameter_key_and_metric_is_in_its_table():
    rows = table_rows("learners.md")
    assert [name for name, each in PARAMETERS.items() if each.meaning not in rows.get(name, "")] == []
    assert set(KEYS) <= set(table_rows("sweep-files.md"))
    assert set(METRICS) <= set(table_rows("results.md"))


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for target in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), (page.name, target)


def test_the_recipe_adds_a_built_in_learner():
    [recipe] = re.findall(r"(?s)```python\n(.*?)```", (ROOT / "docs/internals.md").read_text())
    shutil.copytree(ROOT / "gpu_core", "gpu_core")
    Path("gpu_core/learners/rules/mean_q.py").write_text(recipe)
    training = "gpu_core.train('CliffWalking-v1', {'algorithm': 'mean_q'}, steps=9, q_tables=True)"
    program = f"import gpu_core; print({training}.q.min())"
    assert float(subprocess.check_output([sys.executable, "-c", program])) < 0
