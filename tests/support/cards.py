"""The GPUs that the kernels are compiled for, by NVRTC and with no GPU."""

import os

import pytest

from gpu_core.backends.cuda.compiler import compile_cubin, nvrtc_version
from gpu_core.backends.cuda.limits import Limits

CARDS = {
    "T4": Limits(75, 40, 65536, 1024),
    "RTX 4090": Limits(89, 128, 101376, 1024),
    "H100": Limits(90, 132, 232448, 1024),
}


def assert_compiles(source, architecture):
    try:
        nvrtc_version()
    except (ImportError, RuntimeError) as error:
        if os.environ.get("CI") or "NVRTC failed" in str(error):
            raise
        pytest.skip(f"NVRTC is not installed: {error}")
    assert compile_cubin(source, architecture).startswith(b"\x7fELF")
