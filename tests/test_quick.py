"""`make quick` cannot start Ray, MLflow or the browser unnoticed."""

import subprocess
import sys
from pathlib import Path

from tests.support.commands import environment

MARKED = """
import subprocess, sys
import pytest

def test_unmarked():
    pass

@pytest.mark.quick
def test_light():
    import json

@pytest.mark.quick
@pytest.mark.parametrize("name", ["ray.tune", "mlflow", "playwright.sync_api"])
def test_import(name):
    try:
        __import__(name)
    except Exception:
        pass

@pytest.mark.quick
def test_process():
    subprocess.run([sys.executable, "-c", ""])
"""


def test_only_marked_tests_run_and_heavy_ones_fail():
    Path("test_marked.py").write_text(MARKED)
    Path("test_other.py").write_text("raise ImportError")
    command = [sys.executable, "-m", "pytest", "-p", "tests.support.quick", "--quick"]
    printed = subprocess.run(command, env=environment(), capture_output=True, text=True).stdout
    assert "4 failed, 1 passed, 1 deselected" in printed
    for cause in ("imports ray", "imports mlflow", "imports playwright", "starts ["):
        assert f"Failed: This {cause}" in printed
