"""Many copies of a compiled simulator, a step at a time, for a learner that lives elsewhere."""

from typing import Any, NamedTuple

import gymnasium
import numpy as np

from gpu_core.compiler.frontend import arithmetic, arrays
from gpu_core.compiler.frontend.builder import Builder, Module
from gpu_core.compiler.frontend.splice import Home, InBuffer, Routine
from gpu_core.compiler.frontend.translator import translate
from gpu_core.compiler.frontend.values import Array, Axis, Instance, Scalar
from gpu_core.compiler.ir import BOOL, FLOAT32, FLOAT64, INT, INT64, Buffer, Function, Operand, Space, Variable
from gpu_core.environments.simulators.compiling import SimulatorCode
from gpu_core.environments.simulators.simulator import Simulator
from gpu_core.environments.vector import VectorDevice
from gpu_core.errors import InputError
from gpu_core.validation import Array as NumpyArray

# These stand in place of an episode's age.
NEW = -2
OVER = -1
ILLEGAL = -1  # in place of a fault's site
LONGEST_PLAIN_ROW = 16  # numbers. On a GPU, longer rows are interleaved
LARGEST_NUMBER = 2**30  # of an age or an action, which leaves room below the end of 32 bits
MOST_ELEMENTS = 2**31 - 1  # of an array, whose indices have 32 bits


class Copies:
    """The step of one copy, in the compiler's subset. Each array has a row for each copy."""

    routines: tuple[Any, ...]  # the simulator's, which keep its buffers in this copy's rows
    rows: dict[Buffer, Any]  # of those buffers
    outputs: Any
    is_wide: bool  # whether the routines write the observation straight into `observations`
    time_limit: int | None
    has_masks: bool
    age: Any
    actions: Any
    observations: Any
    rewards: Any
    terminated: Any
    truncated: Any
    report: Any  # a fault's site, and its copy

    def step(self, index: int) -> None:
        """Step this copy, or start it again if its episode ended on the last step."""
        start, reset, step = self.routines
        outputs = self.outputs
        age = self.age[index]
        action = self.actions[index]
        legal = self.rows[outputs.legal]
        self.rewards[index] = 0.0
        self.terminated[index] = False
        self.truncated[index] = False
        if age == NEW:
            start()
        elif age == OVER:
            reset()
        elif action < 0 or action >= legal.shape[1] or (self.has_masks and not legal[index, action]):
            self.report[0] = ILLEGAL
            self.report[1] = index
            self.rewards[index] = np.nan
            return
        else:
            step(action)
            self.rewards[index] = self.rows[outputs.reward][index, 0]
            self.terminated[index] = self.rows[outputs.terminated][index, 0]
            self.truncated[index] = self.rows[outputs.truncated][index, 0] or age + 1 == (self.time_limit or 0)
        if self.terminated[index] or self.truncated[index]:
            self.age[index] = OVER
        elif age < 0:
            self.age[index] = 0
        else:
            self.age[index] = min(age + 1, LARGEST_NUMBER)
        if not self.is_wide:
            for at, buffer in enumerate(outputs.observation):
                self.observations[index, at] = self.rows[buffer][index, 0]


class Rows(NamedTuple):
    """The type and the shape of an array that has a row for each copy."""

    dtype: np.dtype
    copies: int
    width: int | None = None  # None where a row is one number, and the array has one axis
    # Whether it lies in column-major order. The threads of a warp then touch neighbouring addresses, not a row each.
    is_interleaved: bool = False

    def zeros(self, xp: Any) -> Any:
        shape = (self.copies,) if self.width is None else (self.copies, self.width)
        return xp.zeros(shape, self.dtype, order="F" if self.is_interleaved else "C")

    def as_argument(self, place: int) -> Array:
        """Return the array as compiled code sees it, at this place among those that the code is given."""
        buffer = Buffer("rows", self.dtype, Space.ARRAYS, place)
        if self.width is None:
            return Array(buffer, (Axis(MOST_ELEMENTS, 0, 1),))
        if self.is_interleaved:
            return Array(buffer, (Axis(MOST_ELEMENTS, 0, 1), Axis(self.width, 0, self.copies)))
        return Array(buffer, (Axis(MOST_ELEMENTS, 0, self.width), Axis(self.width, 0, 1)))


class InRow(InBuffer):
    """Keeps one of the simulator's buffers in one copy's row of an array."""

    def __init__(self, rows: Array, index: Scalar) -> None:
        super().__init__(rows.buffer)
        self.rows = rows
        self.index = index

    def _column(self, builder: Builder, column: Operand) -> Operand:
        row = arrays.at(builder, self.rows, self.index)
        return arithmetic.operand(builder, arrays.at(builder, row, Scalar(column)).column, INT)


class VectorSimulators:
    """A simulator's `VectorCopies`."""

    def __init__(self, simulator: Simulator, count: int, device: VectorDevice) -> None:
        if simulator.code is None:
            raise InputError(f"env {simulator.name} is not compiled, which VectorEnv needs. {simulator.why_stepped}")
        code = simulator.code
        self.code = code
        self.count = count
        self.has_masks = simulator.has_masks
        self.is_wide = simulator.observations.is_wide
        dimensions = len(simulator.observations.dimensions)

        def rows_for(dtype: np.dtype, width: int, may_interleave: bool) -> Rows:
            if count * width > MOST_ELEMENTS:
                raise InputError(f"num_envs is {count:,}, which is too many for the state of {simulator.name}.")
            return Rows(dtype, count, width, may_interleave and device.prefers_columns and width > LONGEST_PLAIN_ROW)

        self.outer: dict[Buffer, Rows] = {}
        for buffer in code.outer_buffers():
            is_returned = self.is_wide and buffer in code.outputs.observation
            if buffer is not code.fault and not is_returned:
                self.outer[buffer] = rows_for(buffer.type, buffer.size, may_interleave=buffer in code.state)
        observed = rows_for(_observed_type(code), dimensions, may_interleave=self.is_wide)

        # Each step returns these, and so makes them afresh.
        self.returned = {
            "observations": observed,
            "rewards": Rows(FLOAT32, count),
            "terminated": Rows(BOOL, count),
            "truncated": Rows(BOOL, count),
        }
        self.loop = device.loop_over_copies(*self._translate_step(simulator.time_limit))
        self.xp = self.loop.xp
        self.observation_space = _unbounded_box(observed.dtype, dimensions)
        self.action_count = simulator.actions
        self.attributes: dict[str, Any] = {}

    def _translate_step(self, time_limit: int | None) -> tuple[Function, int]:
        """Return `Copies.step`, and how many arrays it is given. `step` must give them in this order."""
        code = self.code
        numbers = Rows(INT, self.count)
        named = self.returned | {"actions": numbers, "report": numbers, "age": numbers}
        arguments = {name: rows.as_argument(place) for place, (name, rows) in enumerate(named.items())}
        outer_arrays = {}
        for place, (buffer, rows) in enumerate(self.outer.items(), start=len(named)):
            outer_arrays[buffer] = rows.as_argument(place)

        index = Variable("index", INT)
        homes: dict[Buffer, Home] = {buffer: InRow(rows, Scalar(index)) for buffer, rows in outer_arrays.items()}
        homes[code.fault] = InBuffer(arguments["report"].buffer)
        if self.is_wide:
            homes[code.outputs.observation[0]] = InRow(arguments["observations"], Scalar(index))
        attributes = {
            **arguments,
            "rows": outer_arrays,
            "routines": tuple(Routine(function, homes) for function in code.functions),
            "outputs": code.outputs,
            "is_wide": self.is_wide,
            "time_limit": time_limit,
            "has_masks": self.has_masks,
        }
        function = translate(Module(), Copies.step, Instance(Copies, attributes), index, name="step_copy")
        return function, len(named) + len(self.outer)

    def seed(self, streams: NumpyArray) -> None:
        xp = self.xp
        self.loop.wait()  # for a step that is still using the old arrays
        self.loop.report[0] = 0
        self.age = xp.asarray(np.full(self.count, NEW, INT))
        self.kept = {buffer: rows.zeros(xp) for buffer, rows in self.outer.items()}
        self.kept[self.code.random] = xp.asarray(streams)

    def step(self, actions: Any) -> tuple[Any, ...]:
        xp = self.xp
        self._raise_any_fault()
        returned = [rows.zeros(xp) for rows in self.returned.values()]
        given = [*returned, self._as_argument(actions), self.loop.report, self.age, *self.kept.values()]
        self.loop.run(given, self.count)
        if xp is np:  # a GPU has not finished yet, so its fault is raised by a later step
            self._raise_any_fault()
        if not self.has_masks:
            return *returned, {}
        # Gymnasium's Discrete.sample takes a mask of int8 alone.
        return *returned, {"action_mask": self.kept[self.code.outputs.legal].astype(np.int8)}

    def _as_argument(self, actions: Any) -> Any:
        """Return the actions as contiguous 32-bit integers."""
        if actions is None:  # every copy is new and ignores its action, so any array will do
            return self.age
        if actions.dtype != INT:  # an illegal action must not become a legal one by losing its high bits
            actions = self.xp.clip(actions.astype(INT64), -1, LARGEST_NUMBER)
        return self.xp.ascontiguousarray(actions, INT)

    def _raise_any_fault(self) -> None:
        report = self.loop.report
        site = int(report[0])
        if site == 0:
            return
        index = int(report[1])
        report[0] = 0
        if site == ILLEGAL:
            raise InputError(f"environment {index} was given an illegal action, and stood still.")
        raise InputError(f"{self.code.sites[site - 1]}. Reset the environments.")


def _observed_type(code: SimulatorCode) -> np.dtype:
    """Return the widest type among an observation's numbers."""
    types = {buffer.type for buffer in code.outputs.observation}
    if len(types) == 1:
        return types.pop()
    if FLOAT64 in types:
        return FLOAT64
    if FLOAT32 in types:
        return FLOAT32
    return INT


def _unbounded_box(dtype: np.dtype, size: int) -> gymnasium.Space[Any]:
    """Return a space without the simulator's bounds, which are where its bins end, and which it may pass."""
    if dtype == BOOL:
        return gymnasium.spaces.Box(0, 1, (size,), dtype.type)
    if dtype.kind == "i":
        return gymnasium.spaces.Box(np.iinfo(dtype).min, np.iinfo(dtype).max, (size,), dtype.type)
    return gymnasium.spaces.Box(-np.inf, np.inf, (size,), dtype.type)
