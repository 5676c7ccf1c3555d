"""A compiled simulator's instructions for scoring: they begin in the scored state, and pass over episodes."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import lru_cache

import numpy as np

from gpu_core.compiler.frontend.builder import Module
from gpu_core.compiler.frontend.splice import InBuffer, Routine
from gpu_core.compiler.frontend.translator import translate
from gpu_core.compiler.frontend.values import Array, Axis, Field, Instance
from gpu_core.compiler.ir import INT, Buffer, Space
from gpu_core.compiler.library.random import Generator
from gpu_core.environments.simulators.checking.native import Memory
from gpu_core.environments.simulators.lasting.compiled_player import legal_action_at
from gpu_core.environments.simulators.lasting.scored_state import ScoredState, Spread, position_in_cycle
from gpu_core.environments.simulators.lasting.warm_up import warmed_up
from gpu_core.environments.simulators.simulator import Simulator
from gpu_core.environments.simulators.simulator_code import SimulatorCode
from gpu_core.validation import Array as NumpyArray


class ScoredCopy:
    """Resets as a `Stepper` of the scored simulator does. It is in the compiler's subset."""

    first_reset: Callable[[], None]
    later_reset: Callable[[], None]
    take_step: Callable[[int], None]
    warm_state: tuple[tuple[NumpyArray, NumpyArray], ...]  # each buffer, with its numbers after the warm-up
    is_spread: bool
    episodes: int
    span: int
    passed_steps: int  # the most that are played of an episode that is passed over
    episode: NumpyArray  # the number of the one under way
    np_random: Generator
    terminated: NumpyArray
    truncated: NumpyArray
    legal: NumpyArray | None  # None where there are no masks
    actions: int

    def start(self) -> None:
        if self.warm_state:
            for buffer, numbers in self.warm_state:
                buffer[:] = numbers
            self.later_reset()
        else:
            self.first_reset()
        if self.is_spread:
            self.episode[0] = 0
            self._pass_over(self._position(0))

    def reset(self) -> None:
        self.later_reset()
        if self.is_spread:
            self.episode[0] += 1
            self._pass_over(self._position(self.episode[0]) - self._position(self.episode[0] - 1) - 1)

    def _position(self, episode: int) -> int:
        # The product within may pass 32 bits.
        return np.int32(position_in_cycle(np.int64(episode), self.episodes, self.span))  # type: ignore[arg-type, return-value]

    def _pass_over(self, count: int) -> None:
        while count > 0:
            if self.passed_steps:
                self._play_at_random()
            self.later_reset()
            count -= 1

    def _play_at_random(self) -> None:
        age = 0
        is_over = False
        while not is_over and age < self.passed_steps:
            self.take_step(legal_action_at(self.np_random.bits(), self.legal, self.actions))
            is_over = self.terminated[0] | self.truncated[0]
            age += 1


def warm_state(simulator: Simulator, steps: int) -> Mapping[Buffer, np.ndarray]:
    """Return the numbers in each of a compiled simulator's buffers after so many steps of random play."""
    assert simulator.code
    memory = Memory(simulator.code.outer_buffers())
    # A player's memory begins with these buffers, and its own come after them.
    memory.block[:] = warmed_up(simulator, steps)[: len(memory.block)]
    return {buffer: memory[buffer] for buffer in simulator.code.state}


def _whole(buffer: Buffer) -> Array:
    return Array(buffer, (Axis(buffer.size, 0, 1),))


def _constant(name: str, numbers: np.ndarray) -> Array:
    return _whole(Buffer(name, numbers.dtype, Space.CONSTANT, size=len(numbers), data=numbers))


@lru_cache(16)
def scored_code(simulator: Simulator, scored: ScoredState) -> SimulatorCode:
    """Return the code that plays the episodes of one scoring."""
    warm = warm_state(simulator, scored.warm_up_steps) if scored.warm_up_steps else {}
    return code_from_state(simulator, warm, scored.spread)


def code_from_state(simulator: Simulator, warm: Mapping[Buffer, np.ndarray], spread: Spread | None) -> SimulatorCode:
    """Return code that begins with the numbers in `warm` for its state, or as a fresh copy if there are none."""
    code = simulator.code
    assert code
    homes = {buffer: InBuffer(buffer) for buffer in code.outer_buffers()}
    episode = Buffer("episode", INT, Space.OUTER)
    warm_arrays = []
    for index, (buffer, numbers) in enumerate(warm.items()):
        warm_arrays.append((_whole(buffer), _constant(f"warm{index}", numbers)))
    attributes = {
        "first_reset": Routine(code.start, homes),
        "later_reset": Routine(code.reset, homes),
        "take_step": Routine(code.step, homes),
        "warm_state": tuple(warm_arrays),
        "is_spread": spread is not None,
        "episode": _whole(episode),
        "np_random": Instance(Generator, {"state": Field(code.random)}),
        "terminated": _whole(code.outputs.terminated),
        "truncated": _whole(code.outputs.truncated),
        "legal": _whole(code.outputs.legal) if simulator.has_masks else None,
        "actions": simulator.actions,
    }
    if spread:
        attributes |= spread._asdict()
    copy = Instance(ScoredCopy, attributes)
    module = Module(code.fault, sites=list(code.sites))
    start = translate(module, ScoredCopy.start, copy)
    reset = translate(module, ScoredCopy.reset, copy)
    return replace(code, start=start, reset=reset, state=[*code.state, episode])
