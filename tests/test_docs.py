"""The manual keeps up with the declarations."""

import os
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from gpu_core.metrics import METRICS
from gpu_core.parameters import PARAMETERS
from sweeps.spec.sweep import KEYS
from tests.support.commands import ROOT, environment, free_port, listening, running, wait_until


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


def test_the_tutorial_runs_from_a_class_to_a_served_policy():
    text, port = (ROOT / "docs/tutorial.md").read_text(), free_port()
    env, printed = environment(PATH=f"{Path(sys.executable).parent}:{os.environ['PATH']}", BROWSER="true"), ""
    with ExitStack() as servers:
        for language, block in re.findall(r"(?s)```(\w+)\n(.*?)```", text.replace("5001", str(port))):
            if name := re.match(r"# (\w+\.\w+)\n", block):
                Path(name[1]).write_text(block)
            elif "qsweep ui" in block:
                with running(
                    ["bash", "-ec", block.replace("ui", f"ui --port {free_port()}")], env=env, stdout=subprocess.PIPE
                ) as ui:
                    assert any(line.startswith("Answer") for line in ui.stdout)
            elif "models serve" in block:
                server = servers.enter_context(running(["bash", "-ec", block], env=env))
                wait_until(lambda: listening(port) or server.poll() is not None)  # noqa: B023
            else:
                command = [sys.executable, "-c", block] if language == "python" else ["bash", "-ec", block]
                printed += subprocess.check_output(command, env=env, text=True)
    assert "compiled, in float64" in printed and "beats half_full by" in printed and "\n1 0\n" in printed
    assert printed.endswith(re.search(r"The reply is `(.*?)`", text)[1])
