"""The player of a compiled simulator. It needs only the instructions, and so runs on a worker too."""

from typing import Any

import numpy as np

from gpu_core.compiler.emit.native import addresses, loop_over
from gpu_core.compiler.frontend.builder import Module
from gpu_core.compiler.frontend.splice import InBuffer, Routine
from gpu_core.compiler.frontend.translator import translate
from gpu_core.compiler.frontend.values import Array, Axis, Field, Instance
from gpu_core.compiler.ir import FLOAT64, INT, UINT64, Buffer, Variable
from gpu_core.compiler.library.primitives import below, within
from gpu_core.compiler.library.random import Generator
from gpu_core.environments.simulators.checking.native import Memory, outer_buffers
from gpu_core.environments.simulators.lasting.player import (
    LENGTH,
    MASKS,
    OBSERVATIONS,
    PASS_OVER,
    REWARDS,
    UNLIMITED,
    Limits,
    Player,
    weight_of_step,
)
from gpu_core.environments.simulators.simulator import Simulator
from gpu_core.validation import Array as NumpyArray

WANDER = -2  # in place of a plan: random play, with luck that goes on from the episode before
HAS_BEGUN, STEPS, EPISODES, ENOUGH_STEPS, MOST_STEPS, HORIZON, COUNTS = range(7)
STATE_OF_ZERO = 0x9E3779B97F4A7C15  # a generator's state is made from it


def legal_action_at(bits: Any, legal: Any, count: int) -> int:
    """Returns the action that lies so far along the legal ones. `legal` is None where all are."""
    if legal is None:
        return within(below(bits, count), count)
    choices = 0
    for action in range(count):
        choices += int(legal[action])
    remaining = below(bits, choices)
    chosen = 0
    for action in range(count):
        if legal[action]:
            if remaining == 0:
                chosen = action
            remaining -= 1
    return within(chosen, count)


def _state_for(seed: int) -> Any:
    word = np.uint64(seed + 1) * STATE_OF_ZERO
    return (word ^ word >> 29) >> 1 | 1


class Episodes:
    """This is in the compiler's subset."""

    first_reset: Any
    later_reset: Any
    take_step: Any
    np_random: Generator  # the simulator's
    luck: Generator  # for the actions
    observation: tuple[Any, ...]
    reward: Any
    terminated: Any
    truncated: Any
    legal: Any  # None where there are no masks
    fault: Any
    actions: int
    counts: Any
    plans: Any
    rows: Any

    def play(self, index: int) -> None:
        counts = self.counts
        if self.fault[0] != 0 or counts[STEPS] >= counts[ENOUGH_STEPS]:
            return
        plan = self.plans[index]
        if plan >= 0:
            self.np_random.state = _state_for(2 * plan)
            self.luck.state = _state_for(2 * plan + 1)
        if counts[HAS_BEGUN] != 0:
            self.later_reset()
        else:
            self.first_reset()
        counts[HAS_BEGUN] = 1
        if plan != PASS_OVER:
            self._take_steps(plan, self.rows[index])
        counts[EPISODES] += 1

    def _take_steps(self, plan: int, row: Any) -> None:
        counts = self.counts
        repeated = np.uint32((np.int64(2 * (plan // 2 % self.actions) + 1) << 31) // self.actions)
        self._note(row, weight_of_step(0))
        age = 0
        is_over = False
        while not is_over and age < counts[HORIZON] and counts[STEPS] < counts[MOST_STEPS]:
            bits = np.where(plan % 2 == 1, repeated, self.luck.bits())
            self.take_step(legal_action_at(bits, self.legal, self.actions))
            is_over = self.terminated[0] | self.truncated[0]
            age += 1
            counts[STEPS] += 1
            if plan != WANDER:
                row[REWARDS] += weight_of_step(age) * self.reward[0]
                self._note(row, weight_of_step(age))
        row[LENGTH] = age

    def _note(self, row: Any, weight: float) -> None:
        for dimension, number in enumerate(self.observation):
            row[OBSERVATIONS + dimension] += weight * np.float64(number[0])
        if self.legal is not None:
            for action in range(self.actions):
                row[MASKS] += weight * weight_of_step(action) * int(self.legal[action])


class CompiledPlayer(Player):
    limits = Limits(
        survey_steps=200_000,
        warm_up_steps=20_000_000,
        warm_up_episodes=20_000_000,
        least_scanned_steps=1_000_000,
        least_scanned_episodes=2**14,
        most_scanned_steps=50_000_000,
        most_scanned_episodes=2**19,
        scored_steps=2_000_000,
    )
    WANDERED_AT_ONCE = 2**12  # episodes

    def __init__(self, simulator: Simulator) -> None:
        super().__init__(simulator)
        assert simulator.code
        self.code = code = simulator.code
        self.luck = Buffer("luck", UINT64, "outer")
        counts = Buffer("counts", INT, "outer", size=COUNTS)
        self.memory = Memory([*outer_buffers(code), self.luck, counts])
        self.counts = self.memory[counts]
        placed = {buffer: Buffer(buffer.name, buffer.type, "arrays", place) for place, buffer in enumerate(self.memory)}
        homes = {buffer: InBuffer(home) for buffer, home in placed.items()}

        def array(buffer: Buffer) -> Array:
            return Array(placed[buffer], (Axis(buffer.size, 0, 1),))

        outputs = code.outputs
        self.width = OBSERVATIONS + len(outputs.observation)
        rows = Buffer("rows", FLOAT64, "arrays", len(placed) + 1)
        attributes = {
            "first_reset": Routine(code.start, homes),
            "later_reset": Routine(code.reset, homes),
            "take_step": Routine(code.step, homes),
            "np_random": Instance(Generator, {"state": Field(placed[code.random])}),
            "luck": Instance(Generator, {"state": Field(placed[self.luck])}),
            "observation": tuple(map(array, outputs.observation)),
            "reward": array(outputs.reward),
            "terminated": array(outputs.terminated),
            "truncated": array(outputs.truncated),
            "legal": array(outputs.legal) if simulator.has_masks else None,
            "fault": array(code.fault),
            "actions": simulator.actions,
            "counts": array(counts),
            "plans": Array(Buffer("plans", INT, "arrays", len(placed)), (Axis(UNLIMITED, 0, 1),)),
            "rows": Array(rows, (Axis(UNLIMITED, 0, self.width), Axis(self.width, 0, 1))),
        }
        episodes = Instance(Episodes, attributes)
        play = translate(Module(real=FLOAT64), Episodes.play, episodes, Variable("index", INT), name="play_episode")
        self._loop = loop_over(play)

    @property
    def has_failed(self) -> bool:  # type: ignore[override]
        return bool(self.memory[self.code.fault][0])

    def restart(self, kept: NumpyArray | None = None) -> None:
        self.memory.block[:] = 0 if kept is None else kept
        self.memory[self.code.random][0] = STATE_OF_ZERO >> 1
        self.memory[self.luck][0] = STATE_OF_ZERO >> 2
        self.steps = 0
        self.episodes = 0

    def keep(self) -> NumpyArray:
        return self.memory.block.copy()

    def _play(self, plans: NumpyArray, rows: NumpyArray, horizon: int, enough_steps: int, most_steps: int) -> None:
        self.counts[STEPS:] = 0, 0, min(enough_steps, UNLIMITED), min(most_steps, UNLIMITED), min(horizon, UNLIMITED)
        self._loop(addresses([*self.memory.values(), plans, rows]), 0, len(plans))

    def wander(self, steps: int, episodes: int = UNLIMITED, overrun: int = 0) -> None:
        rows = np.zeros((self.WANDERED_AT_ONCE, self.width))
        horizon = self.simulator.time_limit or UNLIMITED
        while self.steps < steps and self.episodes < episodes and not self.has_failed:
            plans = np.full(min(len(rows), episodes - self.episodes), WANDER, INT)
            self._play(plans, rows, horizon, steps - self.steps, steps + overrun - self.steps)
            self.steps += int(self.counts[STEPS])
            self.episodes += int(self.counts[EPISODES])

    def _trace(self, plans: NumpyArray, horizon: int, steps: int, rows: NumpyArray) -> int:
        self._play(plans, rows, horizon, steps, UNLIMITED)
        return int(self.counts[EPISODES])

    def lengths_of_data(self) -> set[int]:
        constants = [buffer for function in self.code.functions for buffer in function.buffers("constant")]
        return {buffer.size for buffer in [*constants, *self.code.state]}
