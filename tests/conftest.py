import gc
import os
import shutil

import pytest

from analysis.mlflow_store import SETTINGS
from gpu_core.backends.devices import count_gpus, open_device
from sweeps.execution.ray_private import LOOPBACK_RAY, QUIET
from tests.support.host_runtime import host_device

# Before Ray or MLflow is imported, and for every process that the tests start.
os.environ.update(QUIET | LOOPBACK_RAY | SETTINGS)
for name in ("RAY_ADDRESS", "MLFLOW_TRACKING_URI", "MLFLOW_EXPERIMENT_NAME", "MLFLOW_EXPERIMENT_ID"):
    os.environ.pop(name, None)

# Compiling makes millions of small objects, and by default Python would look for cycles after every 700.
gc.set_threshold(50_000, 20, 20)


@pytest.fixture(scope="session", autouse=True)
def compile_cache(tmp_path_factory):
    """Keep compiled code in a folder that starts empty, and that all of xdist's workers share."""
    folder = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        folder = folder.parent
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(folder / "cache"))
        yield


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def pytest_collection_modifyitems(items):
    """The files that take minutes go first, so that neither worker is left alone with one at the end."""
    slowest = (
        "test_cluster.py",
        "test_cores.py",
        "test_long_packs.py",
        "test_faults.py",
        "test_mlflow_server.py",
        "test_command.py",
        "test_mlflow_projects.py",
    )
    items.sort(key=lambda item: item.path.name not in slowest)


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
