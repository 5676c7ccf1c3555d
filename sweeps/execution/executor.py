"""What trains a sweep's packs."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Sequence

from sweeps.execution.pack_run import Update
from sweeps.execution.packing import Pack


class Executor(ABC):
    name: str
    device: str  # "cuda" or "cpu"
    hardware: str
    workers: int  # packs under way at once
    remark: str  # why "auto" fell back to the CPU, if it did

    @abstractmethod
    def run(self, wanted: Sequence[Pack], is_stopping: Callable[[], bool]) -> Generator[Update, None, None]:
        """Cut the wanted agents, of one variant each, into packs, and say how they go.

        Once `is_stopping`, it hands over the work under way and ends.
        """

    @abstractmethod
    def close(self) -> None:
        """Let go of the devices. It may be called again."""

    def release(self) -> None:
        """Begin to close, without waiting for it."""
        self.close()
