"""Many copies of a compiled simulator, a step at a time, for a learner that lives elsewhere."""

from typing import Any

import numpy as np

from gpu_core.compiler.emit.cuda import emit_cuda
from gpu_core.compiler.emit.native import addresses, loop_over
from gpu_core.compiler.frontend.builder import Module
from gpu_core.compiler.frontend.translator import translate
from gpu_core.compiler.frontend.values import Array, Axis, Instance
from gpu_core.compiler.ir import BOOL, FLOAT32, FLOAT64, INT, INT64, Buffer, Function, Variable
from gpu_core.compiler.library.primitives import routine_in
from gpu_core.environments.simulators.simulator import Simulator
from gpu_core.errors import InputError
from gpu_core.validation import Array as NumpyArray

NEW, OVER = -2, -1  # in place of an episode's age
ILLEGAL = -1  # in place of a site


class Copies:
    """Each array has a row for each copy."""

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
        """One whose episode ended on the last step starts again on this one."""
        homes = [(buffer, rows[index]) for buffer, rows in self.rows.items()] + [(self.fault, self.report)]
        start, reset, step = (routine_in(each, homes) for each in self.functions)
        outputs, age, action, legal = self.outputs, self.age[index], self.actions[index], self.rows[self.outputs.legal]
        self.rewards[index], self.terminated[index], self.truncated[index] = 0.0, False, False
        if age == NEW:
            start()
        elif age == OVER:
            reset()
        elif action < 0 or action >= legal.shape[1] or (self.has_masks and not legal[index, action]):
            self.report[0], self.report[1], self.rewards[index] = ILLEGAL, index, np.nan
            return
        else:
            step(action)
            self.rewards[index] = self.rows[outputs.reward][index, 0]
            self.terminated[index] = self.rows[outputs.terminated][index, 0]
            self.truncated[index] = self.rows[outputs.truncated][index, 0] or age + 1 == (self.time_limit or 0)
        is_over = self.terminated[index] or self.truncated[index]
        self.age[index] = OVER if is_over else 0 if age < 0 else min(age + 1, 2**30)
        for at, buffer in enumerate(outputs.observation):
            self.observations[index, at] = self.rows[buffer][index, 0]


def observed_type(simulator: Simulator) -> np.dtype:
    assert simulator.code
    kinds = {each.type for each in simulator.code.outputs.observation}
    return FLOAT64 if FLOAT64 in kinds else FLOAT32 if FLOAT32 in kinds else INT


class VectorSimulators:
    def __init__(self, simulator: Simulator, count: int, device: str) -> None:
        if simulator.code is None:
            raise InputError(f"env {simulator.name} is not compiled, which VectorEnv needs. {simulator.why_stepped}")
        self.code = code = simulator.code
        self.count, self.has_masks = count, simulator.has_masks
        self.outer = [*code.state, *code.outputs.buffers(), code.random]
        dimensions = len(code.outputs.observation)
        if count * max(dimensions, *(each.size for each in self.outer)) >= 2**31:
            raise InputError(f"num_envs is {count:,}, which is too many for the state of {simulator.name}.")
        # Those that each step makes afresh, and then those that last.
        self.fresh = {"observations": (observed_type(simulator), dimensions), "rewards": (FLOAT32, 0)}
        self.fresh |= {"terminated": (BOOL, 0), "truncated": (BOOL, 0)}
        named = self.fresh | dict.fromkeys(("actions", "report", "age"), (INT, 0))
        arrays = [
            _rows(at, *each)
            for at, each in enumerate([*named.values(), *((each.type, each.size) for each in self.outer)])
        ]
        attributes: dict[str, Any] = dict(zip(named, arrays, strict=False))
        attributes |= {"rows": dict(zip(self.outer, arrays[len(named) :], strict=True)), "functions": code.functions}
        attributes |= {
            "outputs": code.outputs,
            "fault": code.fault,
            "time_limit": simulator.time_limit,
            "has_masks": self.has_masks,
        }
        function = translate(
            Module(), Copies.step, Instance(Copies, attributes), Variable("index", INT), name="step_copy"
        )
        self.core = (OnGpu if device == "cuda" else OnCpu)(function, len(arrays))
        self.xp = self.core.xp

    def seed(self, streams: NumpyArray) -> None:
        xp = self.xp
        self.core.wait()  # for a step that is still using the old arrays
        self.age, self.core.report[0] = xp.asarray(np.full(self.count, NEW, INT)), 0
        self.kept = {each: xp.zeros((self.count, each.size), each.type) for each in self.outer}
        self.kept[self.code.random] = xp.asarray(streams)

    def _raise_any_fault(self) -> None:
        if site := int(self.core.report[0]):
            index, self.core.report[0] = int(self.core.report[1]), 0
            if site == ILLEGAL:
                raise InputError(f"environment {index} was given an illegal action, and stood still.")
            raise InputError(f"{self.code.sites[site - 1]}. Reset the environments.")

    def step(self, actions: Any) -> tuple[Any, ...]:
        """With no actions, every copy is new, and is reset."""
        xp = self.xp
        self._raise_any_fault()
        if actions is not None and actions.dtype != INT:
            actions = xp.clip(actions.astype(INT64), -1, 2**30)
        actions = self.age if actions is None else xp.ascontiguousarray(actions, INT)
        made = [xp.zeros((self.count, width) if width else self.count, kind) for kind, width in self.fresh.values()]
        self.core.run([*made, actions, self.core.report, self.age, *self.kept.values()], self.count)
        if xp is np:  # a GPU has not finished yet
            self._raise_any_fault()
        if not self.has_masks:
            return *made, {}
        # Gymnasium's Discrete.sample takes a mask of int8 alone.
        return *made, {"action_mask": self.kept[self.code.outputs.legal].astype(np.int8)}


def _rows(place: int, kind: np.dtype, width: int) -> Array:
    axes = (Axis(2**31 - 1, 0, width), Axis(width, 0, 1)) if width else (Axis(2**31 - 1, 0, 1),)
    return Array(Buffer("rows", kind, "arrays", place), axes)


class OnCpu:
    xp: Any = np

    def __init__(self, function: Function, arrays: int) -> None:
        self.loop, self.report = loop_over(function), np.zeros(2, INT)

    def run(self, arrays: list[Any], count: int) -> None:
        self.loop(addresses(arrays), 0, count)

    def wait(self) -> None:
        """Every step has ended by the time that `run` returns."""


class OnGpu:
    def __init__(self, function: Function, arrays: int) -> None:
        from gpu_core.backends.cuda.runtime import Runtime
        from gpu_core.backends.cuda.source import source_for_arrays

        self.runtime = Runtime()
        self.runtime.free_bytes()  # which says so if the card is busy
        self.xp, self.source = (
            self.runtime.cupy,
            source_for_arrays(emit_cuda([function], "const Arrays& arrays"), arrays),
        )
        # In host memory that the kernel can write, so that reading it needs no wait.
        self.pinned = self.xp.cuda.alloc_pinned_memory(8)
        self.report = np.frombuffer(self.pinned, INT, 2)
        self.report[0] = 0

    def wait(self) -> None:
        self.runtime.wait()

    def run(self, arrays: list[Any], count: int) -> None:
        pointers = [self.pinned.ptr if each is self.report else each.data.ptr for each in arrays]
        argument = np.array([(pointers,)], [("at", np.uint64, (len(pointers),))])
        self.runtime.launch_on_current_stream(
            self.source, "step_copies", -(-count // 128), 128, [argument, np.uint32(count)]
        )
