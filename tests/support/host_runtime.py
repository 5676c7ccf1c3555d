"""The CUDA core without a GPU: the real launch code and the real .cu source, built by g++."""

import atexit
import ctypes
import re
import shutil
import subprocess
import tempfile
from functools import cache, partial
from pathlib import Path

import numpy as np

from gpu_core.backends.cuda.limits import Limits
from gpu_core.backends.cuda.population import CudaPopulation
from gpu_core.backends.cuda.runtime import Buffer
from gpu_core.backends.cuda.source import FOLDER
from gpu_core.backends.devices import Device

SHIM = Path(__file__).with_name("host_shim.hpp")
OPTIONS = ["-std=c++17", "-O1", "-ffp-contract=off", "-fno-strict-aliasing", "-fno-gnu-unique", "-fPIC", "-w"]


@cache
def precompiled_shim():
    """A folder with it. Its headers would take nearly half of each build."""
    folder = tempfile.TemporaryDirectory()
    atexit.register(folder.cleanup)
    subprocess.run(["g++", *OPTIONS, "-x", "c++-header", shutil.copy(SHIM, folder.name)], check=True)
    return folder


@cache
def build(source):
    options = [*OPTIONS, "-shared", "-I", FOLDER, "-include", Path(precompiled_shim().name, SHIM.name), "-x", "c++"]
    expanded = subprocess.run(["g++", *options[:1], "-E", "-I", FOLDER, "-x", "c++", "-"], input=source, text=True,
                              capture_output=True, check=True).stdout  # fmt: skip
    kernels = re.findall(r"__global__ void (?:__launch_bounds__\(.*?\)\s+)?(\w+)\(", expanded)
    with tempfile.TemporaryDirectory() as folder:
        library = f"{folder}/kernels.so"
        exports = "".join(f"\nEXPORT({name})" for name in kernels)
        subprocess.run(["g++", *options, "-o", library, "-"], input=source + exports, text=True, check=True)
        return ctypes.CDLL(library)


class HostRuntime:
    def __init__(self, limits):
        self.limits = limits

    def allocate(self, size, dtype):
        # Poisoned, as device memory may be.
        return self.upload(np.full(size * np.dtype(dtype).itemsize, 0xFF, np.uint8).view(dtype))

    def zeros(self, size, dtype):
        return self.upload(np.zeros(size, dtype))

    def upload(self, array):
        array = np.array(array, order="C")
        return Buffer(array.ctypes.data, array.size, array.dtype, array)

    def download(self, buffer):
        first = (buffer.pointer - buffer.owner.ctypes.data) // buffer.dtype.itemsize
        return buffer.owner.ravel()[first : first + buffer.size].copy()

    def overwrite(self, buffer, array):
        buffer.owner.ravel()[:] = array

    def wait(self):
        pass

    def launch(self, source, name, grid, block, arguments, shared=0, cooperative=False):
        assert block <= self.limits.threads_per_block and shared <= self.limits.shared_bytes_per_block
        values = [np.array(argument) for argument in arguments]
        pointers = (ctypes.c_void_p * len(values))(*(value.ctypes.data for value in values))
        getattr(build(source), f"launch_{name}")(grid, block, shared, pointers)


def host_device(shared_bytes=65536, threads=1024):
    """By default a T4 with two multiprocessors."""
    runtime = HostRuntime(Limits(75, 2, shared_bytes, threads))
    return Device("cuda", "host", partial(CudaPopulation, runtime=runtime), lambda: 2**30)
