import os
import runpy
import shutil
import tempfile
from functools import partial
from pathlib import Path

import pytest

from analysis.mlflow_store import SETTINGS
from gpu_core.backends.devices import count_gpus, open_device
from sweeps.execution.ray_private import LOOPBACK_RAY, QUIET
from tests.support.host_runtime import host_device

STARTUP_FOLDER = Path(__file__).parent / "support/startup"
# These take the longest, in this order.
SLOWEST_FILES = (
    "test_cluster.py",
    "test_mlflow_links.py",
    "test_cores.py",
    "test_mlflow_projects.py",
    "test_docs.py",
    "test_compiled_learners.py",
    "test_faults.py",
    "test_functions.py",
    "test_mlflow_server.py",
    "test_submitted_jobs.py",
    "test_bins_and_tiles.py",
    "test_long_packs.py",
    "test_command.py",
    "test_trainable.py",
)

# Before Ray or MLflow is imported, and for every process that the tests start.
os.environ.update(QUIET | LOOPBACK_RAY | SETTINGS)
for name in ("RAY_ADDRESS", "MLFLOW_TRACKING_URI", "MLFLOW_EXPERIMENT_NAME", "MLFLOW_EXPERIMENT_ID"):
    os.environ.pop(name, None)

# The emitters then verify every function, here and in each process that the tests start.
os.environ["QSWEEP_VERIFY_IR"] = "1"
# Ray gives its workers a low priority, at which they would starve beside the other tests.
os.environ["RAY_worker_niceness"] = "0"  # noqa: SIM112
# OpenBLAS's threads spin while they wait, in every process that imports NumPy.
os.environ["OPENBLAS_NUM_THREADS"] = "1"

runpy.run_path(STARTUP_FOLDER / "sitecustomize.py")


def pytest_configure(config):
    """Keep compiled code in a folder that starts empty. xdist's workers inherit it, and so share what they compile."""
    if "PYTEST_XDIST_WORKER" not in os.environ:
        os.environ["XDG_CACHE_HOME"] = tempfile.mkdtemp(prefix="qsweep-tests-")
        config.add_cleanup(partial(shutil.rmtree, os.environ["XDG_CACHE_HOME"], ignore_errors=True))


@pytest.fixture(scope="session", autouse=True)
def startup_code():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(STARTUP_FOLDER), prepend=os.pathsep)
        yield


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def pytest_collection_modifyitems(items):
    """Run long files first and short ones last, so that no worker is left alone with a long one at the end."""

    def turn(item):
        if item.path.name in SLOWEST_FILES:
            return 0, SLOWEST_FILES.index(item.path.name)
        if item.nodeid.startswith("tests/sweeps/"):
            return 1, 0
        if any(mark.name == "quick" for mark in item.getparent(pytest.Module).own_markers):
            return 3, 0
        return 2, 0

    items.sort(key=turn)


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not count_gpus():
        pytest.skip("no GPU")


@pytest.fixture(params=["host", pytest.param("gpu", marks=pytest.mark.gpu)])
def cuda(request):
    """The CUDA core: built for the host, and on a GPU."""
    if request.param == "gpu":
        return open_device("cuda")
    if not shutil.which("g++"):
        pytest.skip("no g++")
    return host_device()


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    return request.param
