"""A compiled simulator's instructions for scoring: they begin in the scored state, and pass over episodes."""

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from gpu_core.compiler.frontend.builder import Module
from gpu_core.compiler.frontend.splice import InBuffer, Routine
from gpu_core.compiler.frontend.translator import translate
from gpu_core.compiler.frontend.values import Array, Axis, Field, Instance
from gpu_core.compiler.ir import INT, Buffer
from gpu_core.compiler.library.random import Generator
from gpu_core.environments.simulators.checking.native import Memory, outer_buffers
from gpu_core.environments.simulators.compiling import SimulatorCode
from gpu_core.environments.simulators.lasting.compiled_player import legal_action_at
from gpu_core.environments.simulators.lasting.scored_state import ScoredState, Spread, position_in_cycle
from gpu_core.environments.simulators.lasting.warm_up import warmed_up
from gpu_core.environments.simulators.simulator import Simulator


class ScoredCopy:
    """This is in the compiler's subset. It does what a `Stepper` of the scored simulator does."""

    first_reset: Any
    later_reset: Any
    take_step: Any
    warm_state: tuple[tuple[Any, Any], ...]  # each buffer, with its numbers after the warm-up
    is_spread: bool
    episodes: int
    span: int
    passed_steps: int  # the most that are played of an episode that is passed over
    episode: Any  # the number of the one under way
    np_random: Generator
    terminated: Any
    truncated: Any
    legal: Any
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

    def _position(self, episode: int) -> Any:
        return np.int32(position_in_cycle(np.int64(episode), self.episodes, self.span))  # type: ignore[arg-type]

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
    """Returns the numbers in each of a compiled simulator's buffers after so many steps of random play."""
    assert simulator.code
    memory = Memory(outer_buffers(simulator.code))
    memory.block[:] = warmed_up(simulator, steps)[: len(memory.block)]
    return {buffer: memory[buffer] for buffer in simulator.code.state}


def _whole(buffer: Buffer) -> Array:
    return Array(buffer, (Axis(buffer.size, 0, 1),))


def _constant(name: str, numbers: np.ndarray) -> Array:
    return _whole(Buffer(name, numbers.dtype, "constant", size=len(numbers), data=numbers))


@lru_cache(16)
def scored_code(simulator: Simulator, scored: ScoredState) -> SimulatorCode:
    warm = warm_state(simulator, scored.warm_up_steps) if scored.warm_up_steps else {}
    return code_from_state(simulator, warm, scored.spread)


def code_from_state(simulator: Simulator, warm: Mapping[Buffer, np.ndarray], spread: Spread | None) -> SimulatorCode:
    """`warm` has the numbers of each buffer of the state, or is empty for a fresh copy."""
    code = simulator.code
    assert code
    homes = {buffer: InBuffer(buffer) for buffer in outer_buffers(code)}
    episode = Buffer("episode", INT, "outer")
    attributes = {
        "first_reset": Routine(code.start, homes),
        "later_reset": Routine(code.reset, homes),
        "take_step": Routine(code.step, homes),
        "warm_state": tuple(
            (_whole(buffer), _constant(f"warm{index}", numbers)) for index, (buffer, numbers) in enumerate(warm.items())
        ),
        "is_spread": spread is not None,
        **(spread._asdict() if spread else {}),
        "episode": _whole(episode),
        "np_random": Instance(Generator, {"state": Field(code.random)}),
        "terminated": _whole(code.outputs.terminated),
        "truncated": _whole(code.outputs.truncated),
        "legal": _whole(code.outputs.legal) if simulator.has_masks else None,
        "actions": simulator.actions,
    }
    copy = Instance(ScoredCopy, attributes)
    module = Module(code.fault, sites=list(code.sites))
    start = translate(module, ScoredCopy.start, copy)
    reset = translate(module, ScoredCopy.reset, copy)
    return replace(code, start=start, reset=reset, state=[*code.state, episode])
