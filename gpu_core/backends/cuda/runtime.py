"""The GPU, through CuPy: memory, modules and launches. No CuPy operation that compiles a kernel is used."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from gpu_core.backends.cuda.compiler import cached_cubin, supported_architectures
from gpu_core.backends.cuda.limits import Limits
from gpu_core.errors import DeviceError
from gpu_core.validation import Array


class Buffer(NamedTuple):
    pointer: int
    size: int
    dtype: np.dtype
    owner: Any

    def part(self, first: int, size: int) -> "Buffer":
        return self._replace(pointer=self.pointer + first * self.dtype.itemsize, size=size)


class Runtime:
    """The CUDA device that is current when this is made. Raises where there is none that works."""

    def __init__(self) -> None:
        import cupy

        self.cupy = cupy
        self.device_number = cupy.cuda.runtime.getDevice()
        properties = cupy.cuda.runtime.getDeviceProperties(self.device_number)
        self.name = properties["name"].decode()
        architecture = 10 * properties["major"] + properties["minor"]
        # A cubin also runs on later cards of the same generation.
        generation = architecture // 10 * 10
        usable = [known for known in supported_architectures() if generation <= known <= architecture]
        if not usable:
            raise RuntimeError(f"the installed NVRTC cannot compile for {self.name} (sm_{architecture})")
        self.limits = Limits(
            max(usable),
            properties["multiProcessorCount"],
            max(properties["sharedMemPerBlockOptin"], properties["sharedMemPerBlock"]),
            properties["maxThreadsPerBlock"],
        )
        self.modules: dict[tuple[str, bool], Any] = {}
        self.kernels: dict[tuple[str, str, bool], Any] = {}

    @contextmanager
    def _own_device_and_stream(self) -> Iterator[None]:
        """Set aside the caller's choice of both.

        CuPy copies and clears memory on the legacy stream, but allocates and launches on the current one. If that
        were non-blocking, a copy would not wait for the kernel before it.
        """
        cuda = self.cupy.cuda
        with cuda.Device(self.device_number):
            # A `with` of CuPy's would not bring back a stream that the caller had chosen by its `use`.
            callers_stream = cuda.get_current_stream()
            cuda.Stream.null.use()
            try:
                yield
            finally:
                callers_stream.use()

    def free_bytes(self) -> int:
        # The first call that needs a context on the card, and so the one that finds it busy or full.
        try:
            with self._own_device_and_stream():
                return int(self.cupy.cuda.runtime.memGetInfo()[0] + self.cupy.get_default_memory_pool().free_bytes())
        except self.cupy.cuda.runtime.CUDARuntimeError as error:
            raise DeviceError(
                f"{self.name} cannot be used now: {error}. Another program may hold it or its memory, which nvidia-smi "
                "shows. Wait for that, choose another GPU with CUDA_VISIBLE_DEVICES, or use device cpu."
            ) from error

    def allocate(self, size: int, dtype: Any) -> Buffer:
        with self._own_device_and_stream():
            memory = self.cupy.cuda.alloc(max(1, size) * np.dtype(dtype).itemsize)
        return Buffer(memory.ptr, size, np.dtype(dtype), memory)

    def zeros(self, size: int, dtype: Any) -> Buffer:
        buffer = self.allocate(size, dtype)
        with self._own_device_and_stream():
            buffer.owner.memset(0, size * buffer.dtype.itemsize)
        return buffer

    def upload(self, array: Array) -> Buffer:
        buffer = self.allocate(array.size, array.dtype)
        self.overwrite(buffer, array)
        return buffer

    def overwrite(self, buffer: Buffer, array: Array) -> None:
        assert (array.size, array.dtype) == (buffer.size, buffer.dtype)
        array = np.ascontiguousarray(array)
        with self._own_device_and_stream():
            buffer.owner.copy_from_host(array.ctypes.data, array.nbytes)

    def download(self, buffer: Buffer) -> Array:
        size = buffer.size * buffer.dtype.itemsize
        with self._own_device_and_stream():
            # Pooled, page-locked memory takes a copy several times as fast as fresh pages do.
            if 2**20 < size < 2**27:
                array = np.frombuffer(self.cupy.cuda.alloc_pinned_memory(size), buffer.dtype, buffer.size)
            else:
                array = np.empty(buffer.size, buffer.dtype)
            (buffer.owner + (buffer.pointer - buffer.owner.ptr)).copy_to_host(array.ctypes.data, array.nbytes)
        return array

    def wait(self) -> None:
        """Return once the work on every stream has ended."""
        with self._own_device_and_stream():
            self.cupy.cuda.Device().synchronize()

    def launch(
        self,
        source: str,
        name: str,
        grid: int,
        block: int,
        arguments: Sequence[Any],
        shared: int = 0,
        cooperative: bool = False,
    ) -> None:
        """A `cooperative` launch starts only when all its blocks can run at once, so they may wait for each other."""
        with self._own_device_and_stream():
            self.launch_on_current_stream(source, name, grid, block, arguments, shared, cooperative)

    def launch_on_current_stream(
        self,
        source: str,
        name: str,
        grid: int,
        block: int,
        arguments: Sequence[Any],
        shared: int = 0,
        cooperative: bool = False,
    ) -> None:
        """Launch within a `CallersStream`. Only `wait` orders that with this class's copies."""
        if (kernel := self.kernels.get((source, name, cooperative))) is None:
            if (source, cooperative) not in self.modules:
                path = str(cached_cubin(source, self.limits.architecture))
                self.modules[source, cooperative] = self.cupy.RawModule(
                    path=path, enable_cooperative_groups=cooperative
                )
            kernel = self.kernels[source, name, cooperative] = self.modules[source, cooperative].get_function(name)
        if shared:
            kernel.max_dynamic_shared_size_bytes = shared
        kernel((grid,), (block,), tuple(arguments), shared_mem=shared)
