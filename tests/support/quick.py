"""A pytest plugin for `--quick`, which runs only the tests marked `quick`, and keeps anything heavy out of them."""

import sys
from pathlib import Path

import pytest

HEAVY_PACKAGES = ("ray", "mlflow", "playwright")
LIGHT_PROGRAMS = ("g++", "git", "uname", "ldconfig")  # Python's own library runs the last two
ADVICE = "A test that needs it cannot be marked quick."


def refuse_heavy_work(event, arguments):
    """An audit hook. It raises pytest's own failure, which no `except Exception` in the product catches."""
    if event == "import" and arguments[0].partition(".")[0] in HEAVY_PACKAGES:
        pytest.fail(f"This imports {arguments[0]}. {ADVICE}")
    # What another process imports or starts would go unseen.
    if event == "subprocess.Popen" and Path(arguments[0]).name not in LIGHT_PROGRAMS:
        pytest.fail(f"This starts {arguments[1]}. {ADVICE}")


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="run only the tests that are marked quick")


def pytest_configure(config):
    if config.option.quick:
        config.option.markexpr = "quick"


def pytest_collectstart(collector):
    """xdist's main process, which starts the workers, collects nothing."""
    if isinstance(collector, pytest.Session) and collector.config.option.quick:
        assert not sys.modules.keys() & HEAVY_PACKAGES, "conftest.py has imported one already"
        sys.addaudithook(refuse_heavy_work)


def pytest_ignore_collect(collection_path, config):
    """Other files are not even imported, since some import Ray or MLflow."""
    is_test_file = collection_path.match("test_*.py")
    if config.option.quick and is_test_file and "pytest.mark.quick" not in collection_path.read_text():
        return True
    return None
