"""Holding the compiled code to the real class, step by step, with the real class's own draws."""

import copy
import ctypes
from collections.abc import Iterator
from typing import Any

import numpy as np

from gpu_core.compiler.builder import Module
from gpu_core.compiler.draws import Twins
from gpu_core.compiler.ir import FLOAT32, INT, Buffer, Variable
from gpu_core.compiler.methods import Declined
from gpu_core.compiler.native import Callback, addresses, loop_over
from gpu_core.compiler.splice import InBuffer, Routine
from gpu_core.compiler.translator import translate
from gpu_core.compiler.values import is_number
from gpu_core.environments.simulators.compiling import Compiler, SimulatorCode
from gpu_core.environments.simulators.stepping import Mask, Stepper, at_random, reporting_failures
from gpu_core.validation import show

STEPS, LONGEST_EPISODE = 3_000, 1_000
START, RESET = -2, -1  # in place of an action
TOLERANCES = {32: 1e-5, 64: 1e-12}  # of a float, over its size or over 1


def _dispatch(start: Any, reset: Any, step: Any, action: int) -> None:
    if action == START:
        start()
    elif action == RESET:
        reset()
    else:
        step(action)


class Native:
    """One compiled environment on the CPU, with every outer buffer in a NumPy array."""

    def __init__(self, code: SimulatorCode, callback: Any = None) -> None:
        outer = [*code.state, *code.outputs.buffers(), code.random, code.fault]
        self.memory = {each: np.zeros(each.size, each.type) for each in outer}
        self.memory[code.random][0] = 1
        homes = {each: InBuffer(Buffer(each.name, each.type, "arrays", at)) for at, each in enumerate(outer)}
        routines = [Routine(each, homes) for each in code.functions]
        self._run = loop_over(translate(Module(), _dispatch, *routines, Variable("action", INT), name="dispatch"))
        self.callback, self.inputs = callback, addresses(list(self.memory.values()), callback)

    def run(self, action: int) -> None:
        self._run(self.inputs, action, action + 1)


class Check:
    def __init__(self, compiler: Compiler) -> None:
        self.compiler, self.simulator = compiler, compiler.simulator
        self.code = compiler.compile(draws_in_python=True)
        self.native, self.twins = Native(self.code, Callback(self._draw)), Twins({})
        self.errors: list[BaseException] = []
        # NumPy rounds to float32 at places of its own choosing, wherever a class computes with such an array.
        constants = (each for function in self.code.functions for each in function.buffers("constant"))
        self.bits = (
            32 if any(each.type == FLOAT32 for each in (*self.code.state, *constants)) else self.simulator.precision
        )

    def _draw(self, request: int, address: int) -> None:
        numbers = (ctypes.c_double * self.compiler.draws.exchanged).from_address(address)
        try:
            drawn = (self.compiler.draws.requests or [])[request](self.twins, iter(numbers))
            for at, value in enumerate(() if drawn is None else np.ravel(drawn).tolist()):
                numbers[at] = value
        except BaseException as error:  # it cannot pass through compiled code
            self.errors.append(error)

    def run(self) -> None:
        """Raises Declined at the first difference."""
        simulator, generator = self.simulator, np.random.default_rng(0)
        policy, age, is_over = at_random(simulator.actions), 0, True
        stepper = Stepper(simulator, 0)
        generators = simulator.prototype.generators(stepper.env.env)
        self.twins.generators = dict(zip(self.compiler.streams, map(copy.deepcopy, generators), strict=True))
        observation, mask = list[float](), None
        for step in range(STEPS):
            outcome: list[Any] = []
            with reporting_failures(simulator.name):
                if is_over:
                    action, age, self.twins.seed = RESET if step else START, 0, int(generator.integers(2**31))
                    observation, mask = stepper.reset(self.twins.seed)
                else:
                    action, age = policy(observation, mask, generator), age + 1
                    observation, mask, *outcome = stepper.step(action)
            self.native.run(action)
            if problem := next(self._differences(stepper.env.core, observation, mask, outcome), None):
                method = (type(self.compiler.env).step if age else type(self.compiler.env).reset).__code__
                when = f"on step {age} of an episode" if age else "after a reset"
                raise Declined(f"{method.co_filename}, line {method.co_firstlineno}: {when}, {problem}.")
            is_over = any(outcome[1:]) or age == min(simulator.time_limit or LONGEST_EPISODE, LONGEST_EPISODE)

    def _differences(self, real: Any, observation: list[float], mask: Mask, outcome: list[Any]) -> Iterator[str]:
        memory, outputs = self.native.memory, self.code.outputs
        for error in self.errors:
            if not isinstance(error, Exception):
                raise error
            yield f"a draw of the compiled code raised {type(error).__name__}: {error}"
        if site := int(memory[self.code.fault][0]):
            raise Declined(f"{self.code.sites[site - 1]}. Python goes on there, and compiled code cannot.")
        names = [each.name for each in self.simulator.observations.dimensions] + [
            "the reward",
            "terminated",
            "truncated",
        ]
        told = zip(names, [*observation, *outcome], outputs.buffers(), strict=False)
        compared = [(name, value, memory[buffer]) for name, value, buffer in told]
        compared += [("the action mask", mask, memory[outputs.legal])] if mask else []
        for name, slot in self.compiler.methods.slots.items():
            compared += slot.matched(getattr(real, name), memory) if hasattr(real, name) else ()
        for name, value, ours in compared:
            if not self._agree(value, ours):
                ours = ours[0] if isinstance(ours, np.ndarray) and ours.size == 1 else ours
                yield f"{name} was {show(value)} in Python, and {show(ours)} compiled"

    def _agree(self, real: Any, ours: Any) -> bool:
        """Floats that agree are then made equal, so that rounding does not grow along an episode."""
        if not isinstance(ours, np.ndarray) or ours.dtype.kind not in "biuf":
            return not (is_number(ours) or isinstance(ours, str | None)) or (np.ndim(real) == 0 and real == ours)
        if not (is_number(real) or isinstance(real, np.ndarray | list)) or np.size(real) != ours.size:
            return False
        expected = [real] if is_number(real) else np.ravel(real).tolist()
        if (found := ours.ravel().tolist()) == expected:
            return True
        tolerance = TOLERANCES[min(self.bits, 8 * ours.itemsize)] if ours.dtype.kind == "f" else 0
        for left, right in zip(expected, found, strict=True):
            if not (
                left == right or abs(left - right) <= tolerance * max(1, abs(left)) or (left != left and right != right)
            ):
                return False
        ours.flat[:] = expected
        return True
