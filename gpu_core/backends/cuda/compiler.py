"""NVRTC, called directly. CuPy's own compiler flushes subnormal numbers to zero, and the CPU does not."""

import os
import threading
from functools import cache
from pathlib import Path
from typing import Any

from gpu_core.backends.cuda.source import FOLDER
from gpu_core.compiler.emit.cache import cached_file

OPTIONS = ("--std=c++17", "--fmad=false", "--ftz=false")
_compilers = threading.Semaphore(os.cpu_count() or 1)  # each takes a core, and some hundreds of megabytes


def _checked(result: tuple[Any, ...]) -> Any:
    if result[0] != 0:
        raise RuntimeError(f"NVRTC failed: {result[0]!r}")
    return result[1] if len(result) == 2 else result[1:]


def nvrtc_version() -> tuple[int, int]:
    from cuda.bindings import nvrtc

    return _checked(nvrtc.nvrtcVersion())


def supported_architectures() -> list[int]:
    from cuda.bindings import nvrtc

    return list(_checked(nvrtc.nvrtcGetSupportedArchs()))


@cache
def _headers() -> dict[bytes, bytes]:
    return {path.name.encode(): path.read_bytes() for path in sorted(FOLDER.glob("*.cuh"))}


def compile_cubin(source: str, architecture: int) -> bytes:
    """Compile a source for one architecture. That needs no GPU."""
    from cuda.bindings import nvrtc

    headers = _headers()
    program = _checked(
        nvrtc.nvrtcCreateProgram(source.encode(), b"kernels.cu", len(headers), list(headers.values()), list(headers))
    )
    try:
        options = [option.encode() for option in (*OPTIONS, f"--gpu-architecture=sm_{architecture}")]
        if nvrtc.nvrtcCompileProgram(program, len(options), options)[0] != 0:
            log = b" " * _checked(nvrtc.nvrtcGetProgramLogSize(program))
            nvrtc.nvrtcGetProgramLog(program, log)
            raise RuntimeError(f"NVRTC could not compile the kernels:\n{log.decode()}")
        cubin = b" " * _checked(nvrtc.nvrtcGetCUBINSize(program))
        _checked(nvrtc.nvrtcGetCUBIN(program, cubin))
        return cubin
    finally:
        nvrtc.nvrtcDestroyProgram(program)


def cached_cubin(source: str, architecture: int) -> Path:
    key = repr((source, _headers(), OPTIONS, architecture, nvrtc_version()))

    def compile_in_turn() -> bytes:
        with _compilers:
            return compile_cubin(source, architecture)

    return cached_file(key, ".cubin", compile_in_turn)
