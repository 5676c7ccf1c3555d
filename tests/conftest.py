import shutil

import pytest

from gpu_core.devices import count_gpus, open_device
from tests.support.host_runtime import host_device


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
