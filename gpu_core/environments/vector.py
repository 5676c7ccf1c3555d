"""What a `VectorEnv` asks of an environment's copies, and what those ask of a device."""

from typing import TYPE_CHECKING, Any, Protocol

from gpu_core.compiler.ir import Function
from gpu_core.environments.tables.table import Table
from gpu_core.validation import Array

if TYPE_CHECKING:
    from gymnasium import Space


class Steps(Protocol):
    """Steps many copies of an environment at once."""

    @property
    def xp(self) -> Any:
        """NumPy or CuPy, whichever makes the device's arrays."""

    def seed(self, streams: Array) -> None:
        """Make every copy new, each with one of these generator states."""

    def step(self, actions: Any) -> tuple[Any, ...]:
        """Return what `VectorEnv.step` does. With None for the actions, every copy is reset."""


class VectorCopies(Steps, Protocol):
    """An environment's copies, with all that a `VectorEnv` shows of them."""

    observation_space: "Space[Any]"  # of one copy
    action_count: int
    attributes: dict[str, Any]  # further attributes for the `VectorEnv`, by name


class CopyLoop(Protocol):
    """Calls one compiled function for each copy."""

    xp: Any
    report: Array  # two integers that the function can write, and that the host can read without waiting

    def run(self, arrays: list[Any], count: int) -> None:
        """Call the function on these arrays, with each index below `count`. A GPU may return before it has ended."""

    def wait(self) -> None:
        """Return once every call has ended."""


class VectorDevice(Protocol):
    """The two ways in which a device can step copies."""

    prefers_columns: bool  # whether it is faster where each number of a copy lies beside that of the next copy

    def sample_outcomes(self, table: Table, seen_as: Array) -> Steps:
        """Step by drawing from listed outcomes. `seen_as` is the observation for each of them, and then each start."""

    def loop_over_copies(self, function: Function, array_count: int) -> CopyLoop:
        """Step by a compiled function, which is given a copy's index and reads so many arrays."""
