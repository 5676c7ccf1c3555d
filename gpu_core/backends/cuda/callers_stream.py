"""Work that goes on the caller's current CUDA stream, so that it is ordered with the caller's own arrays."""

from typing import Any

from gpu_core.errors import InputError


class CallersStream:
    """A context in which the GPU that was current at the start is current again, and earlier work comes first.

    It is entered at every step of a `VectorEnv`, so it calls the driver as little as it can.
    """

    def __init__(self) -> None:
        import cupy

        self.cuda = cupy.cuda
        self.device_number = self.cuda.runtime.getDevice()
        self.callers_device_number = self.device_number
        self.last_stream: int | None = None

    def __enter__(self) -> None:
        self.callers_device_number = self.cuda.runtime.getDevice()
        if self.callers_device_number != self.device_number:
            self.cuda.runtime.setDevice(self.device_number)
        stream = self.cuda.get_current_stream().ptr
        if stream != self.last_stream:
            # The last stream may have been destroyed since, so no event can be recorded on it.
            self.wait()
            self.last_stream = stream

    def __exit__(self, *exception: object) -> None:
        if self.callers_device_number != self.device_number:
            self.cuda.runtime.setDevice(self.callers_device_number)

    def wait(self) -> None:
        """Return once the work on every stream has ended."""
        with self.cuda.Device(self.device_number) as device:
            device.synchronize()

    def check_actions(self, actions: Any) -> None:
        if actions.data.device_id != self.device_number:
            raise InputError(
                f"actions is on GPU {actions.data.device_id}, but the environments are on GPU {self.device_number}."
            )
