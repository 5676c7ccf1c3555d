"""Many copies of a compiled simulator, a step at a time, for a learner that lives elsewhere."""

from typing import Any, NamedTuple

import gymnasium
import numpy as np

from gpu_core.compiler.frontend.builder import Module
from gpu_core.compiler.frontend.translator import translate
from gpu_core.compiler.frontend.values import Array, Axis, Instance
from gpu_core.compiler.ir import BOOL, FLOAT32, FLOAT64, INT, INT64, Buffer, Function, Space, Variable
from gpu_core.compiler.library.primitives import routine_in
from gpu_core.environments.simulators.compiling import SimulatorCode
from gpu_core.environments.simulators.simulator import Simulator
from gpu_core.environments.vector import VectorDevice
from gpu_core.errors import InputError
from gpu_core.validation import Array as NumpyArray

# These stand in place of an episode's age.
NEW = -2
OVER = -1
ILLEGAL = -1  # in place of a fault's site
LARGEST_NUMBER = 2**30  # of an age or an action, which leaves room below the end of 32 bits
MOST_ELEMENTS = 2**31 - 1  # of an array, whose indices have 32 bits


class Copies:
    """The step of one copy, in the compiler's subset. Each array has a row for each copy."""

    functions: tuple[Any, ...]
    rows: dict[Buffer, Any]  # of the simulator's outer buffers
    outputs: Any
    fault: Buffer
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
        homes = [(buffer, rows[index]) for buffer, rows in self.rows.items()] + [(self.fault, self.report)]
        start, reset, step = (routine_in(function, homes) for function in self.functions)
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
        for first, buffer in enumerate(outputs.observation):
            for at in range(buffer.size):
                self.observations[index, first + at] = self.rows[buffer][index, at]


class Rows(NamedTuple):
    """The type and the shape of an array that has a row for each copy."""

    dtype: np.dtype
    width: int | None = None  # None where a row is one number, and the array has one axis

    def shape(self, count: int) -> tuple[int, ...]:
        return (count,) if self.width is None else (count, self.width)

    def as_argument(self, place: int) -> Array:
        """Return the array as compiled code sees it, at this place among those that the code is given."""
        buffer = Buffer("rows", self.dtype, Space.ARRAYS, place)
        if self.width is None:
            return Array(buffer, (Axis(MOST_ELEMENTS, 0, 1),))
        return Array(buffer, (Axis(MOST_ELEMENTS, 0, self.width), Axis(self.width, 0, 1)))


class VectorSimulators:
    """A simulator's `VectorCopies`."""

    def __init__(self, simulator: Simulator, count: int, device: VectorDevice) -> None:
        if simulator.code is None:
            raise InputError(f"env {simulator.name} is not compiled, which VectorEnv needs. {simulator.why_stepped}")
        code = simulator.code
        self.code = code
        self.count = count
        self.has_masks = simulator.has_masks
        self.outer = [*code.state, *code.outputs.buffers(), *code.statistics_buffers(), code.random]
        dimensions = len(simulator.observations.dimensions)
        observed = Rows(_observed_type(code), dimensions)
        widest = max(dimensions, *(buffer.size for buffer in self.outer))
        if count * widest > MOST_ELEMENTS:
            raise InputError(f"num_envs is {count:,}, which is too many for the state of {simulator.name}.")

        # Each step returns these, and so makes them afresh.
        self.returned = {
            "observations": observed,
            "rewards": Rows(FLOAT32),
            "terminated": Rows(BOOL),
            "truncated": Rows(BOOL),
        }
        self.loop = device.loop_over_copies(*self._translate_step(simulator.time_limit))
        self.xp = self.loop.xp
        self.observation_space = _unbounded_box(observed.dtype, dimensions)
        self.action_count = simulator.actions
        self.attributes: dict[str, Any] = {}

    def _translate_step(self, time_limit: int | None) -> tuple[Function, int]:
        """Return `Copies.step`, and how many arrays it is given. `step` must give them in this order."""
        named = self.returned | {"actions": Rows(INT), "report": Rows(INT), "age": Rows(INT)}
        arrays = {name: rows.as_argument(place) for place, (name, rows) in enumerate(named.items())}
        outer_arrays = {}
        for place, buffer in enumerate(self.outer, start=len(named)):
            outer_arrays[buffer] = Rows(buffer.type, buffer.size).as_argument(place)
        attributes = {
            **arrays,
            "rows": outer_arrays,
            "functions": self.code.functions,
            "outputs": self.code.outputs,
            "fault": self.code.fault,
            "time_limit": time_limit,
            "has_masks": self.has_masks,
        }
        copies = Instance(Copies, attributes)
        function = translate(Module(), Copies.step, copies, Variable("index", INT), name="step_copy")
        return function, len(named) + len(self.outer)

    def seed(self, streams: NumpyArray) -> None:
        xp = self.xp
        self.loop.wait()  # for a step that is still using the old arrays
        self.loop.report[0] = 0
        self.age = xp.asarray(np.full(self.count, NEW, INT))
        self.kept = {buffer: xp.zeros((self.count, buffer.size), buffer.type) for buffer in self.outer}
        self.kept[self.code.random] = xp.asarray(streams)

    def step(self, actions: Any) -> tuple[Any, ...]:
        xp = self.xp
        self._raise_any_fault()
        returned = [xp.zeros(rows.shape(self.count), rows.dtype) for rows in self.returned.values()]
        arrays = [*returned, self._as_argument(actions), self.loop.report, self.age, *self.kept.values()]
        self.loop.run(arrays, self.count)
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
