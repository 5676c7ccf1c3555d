"""The player of a compiled simulator. It needs only the instructions, and so runs on a worker too."""

from collections.abc import Callable

import numpy as np

from gpu_core.compiler.emit.native import addresses, loop_over
from gpu_core.compiler.frontend.builder import Module
from gpu_core.compiler.frontend.splice import InBuffer, Routine
from gpu_core.compiler.frontend.translator import translate
from gpu_core.compiler.frontend.values import Array, Axis, Field, Instance
from gpu_core.compiler.ir import FLOAT64, INT, UINT64, Buffer, Space, Variable
from gpu_core.compiler.library.primitives import below, within
from gpu_core.compiler.library.random import Generator
from gpu_core.environments.simulators.checking.native import Memory
from gpu_core.environments.simulators.lasting.player import (
    LENGTH,
    MASKS,
    OBSERVATIONS,
    PASS_OVER,
    REWARDS,
    UNLIMITED,
    Limits,
    Player,
    row_width,
    weight_of_step,
)
from gpu_core.environments.simulators.observations import MOST_SEPARATE
from gpu_core.environments.simulators.simulator import Simulator
from gpu_core.errors import InputError
from gpu_core.validation import Array as NumpyArray

WANDER = -2  # in place of a plan: random play, with luck that goes on from the episode before
# The indices of `Episodes.counts`, and then its length.
HAS_BEGUN, STEPS, EPISODES, ENOUGH_STEPS, MOST_STEPS, HORIZON, COUNTS = range(7)
GOLDEN_BITS = 0x9E3779B97F4A7C15  # the fraction of the golden ratio, from which generators' states are made


def legal_action_at(bits: np.uint32 | NumpyArray, legal: NumpyArray | None, count: int) -> int:
    """Return the action that lies so far along the legal ones. `legal` is None where all are."""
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


def _state_for(seed: int) -> np.uint64:
    """Return a state for a generator: well mixed, below 2^63, and never 0."""
    word = np.uint64(seed + 1) * GOLDEN_BITS
    mixed = word ^ (word >> 29)
    return (mixed >> 1) | 1


class Episodes:
    """Plays episodes of a simulator's code, and fills in their rows. It is in the compiler's subset."""

    first_reset: Callable[[], None]
    later_reset: Callable[[], None]
    take_step: Callable[[int], None]
    np_random: Generator  # the simulator's
    luck: Generator  # for the actions
    observation: tuple[NumpyArray, ...]
    reward: NumpyArray
    terminated: NumpyArray
    truncated: NumpyArray
    legal: NumpyArray | None  # None where there are no masks
    fault: NumpyArray
    actions: int
    counts: NumpyArray
    plans: NumpyArray
    rows: NumpyArray

    def play(self, index: int) -> None:
        """Play the episode of one of the plans, unless the steps are spent."""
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

    def _take_steps(self, plan: int, row: NumpyArray) -> None:
        counts = self.counts
        # An odd plan always draws the same 32 bits, which lie in the middle of one action's share of them all.
        repeated_action = plan // 2 % self.actions
        repeated_bits = np.uint32((np.int64(2 * repeated_action + 1) << 31) // self.actions)
        self._note(row, weight_of_step(0))
        age = 0
        is_over = False
        while not is_over and age < counts[HORIZON] and counts[STEPS] < counts[MOST_STEPS]:
            bits = np.where(plan % 2 == 1, repeated_bits, self.luck.bits())
            self.take_step(legal_action_at(bits, self.legal, self.actions))
            is_over = self.terminated[0] | self.truncated[0]
            age += 1
            counts[STEPS] += 1
            if plan != WANDER:
                row[REWARDS] += weight_of_step(age) * self.reward[0]
                self._note(row, weight_of_step(age))
        row[LENGTH] = age

    def _note(self, row: NumpyArray, weight: float) -> None:
        """Add the observation and the mask to the episode's row."""
        for first, numbers in enumerate(self.observation):
            for at in range(len(numbers)):
                lap_weight = weight_of_step(at // MOST_SEPARATE)
                row[OBSERVATIONS + first + at % MOST_SEPARATE] += weight * lap_weight * np.float64(numbers[at])
        if self.legal is not None:
            for action in range(self.actions):
                row[MASKS] += weight * weight_of_step(action) * int(self.legal[action])


class CompiledPlayer(Player[NumpyArray]):
    """A player that keeps a copy's state as the bytes of its memory."""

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
        code = simulator.code
        self.code = code
        self.luck = Buffer("luck", UINT64, Space.OUTER)
        counts = Buffer("counts", INT, Space.OUTER, size=COUNTS)
        self.memory = Memory([*code.outer_buffers(), self.luck, counts])
        self.counts = self.memory[counts]
        placed = self.memory.arguments()
        homes = {buffer: InBuffer(home) for buffer, home in placed.items()}

        def array(buffer: Buffer) -> Array:
            return Array(placed[buffer], (Axis(buffer.size, 0, 1),))

        outputs = code.outputs
        self.width = row_width(simulator)
        # These two are passed after the arrays of the memory.
        plans = Buffer("plans", INT, Space.ARRAYS, len(placed))
        rows = Buffer("rows", FLOAT64, Space.ARRAYS, len(placed) + 1)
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
            "plans": Array(plans, (Axis(UNLIMITED, 0, 1),)),
            "rows": Array(rows, (Axis(UNLIMITED, 0, self.width), Axis(self.width, 0, 1))),
        }
        episodes = Instance(Episodes, attributes)
        play = translate(Module(real=FLOAT64), Episodes.play, episodes, Variable("index", INT), name="play_episode")
        self._loop = loop_over(play)

    @property
    def has_failed(self) -> bool:
        return bool(self.memory[self.code.fault][0])

    def restart(self, kept: NumpyArray | None = None) -> None:
        self.memory.block[:] = 0 if kept is None else kept
        self.memory[self.code.random][0] = GOLDEN_BITS >> 1
        self.memory[self.luck][0] = GOLDEN_BITS >> 2
        if statistics := self.code.statistics:  # they belong to an agent and not to the task, so they stand still
            self.memory[statistics.numbers][:] = statistics.first
            self.memory[statistics.is_frozen][0] = True
        self.steps = 0
        self.episodes = 0

    def keep(self) -> NumpyArray:
        return self.memory.block.copy()

    def _play(self, plans: NumpyArray, rows: NumpyArray, horizon: int, enough_steps: int, most_steps: int) -> None:
        """Play an episode of each plan. None begins after `enough_steps`, and none goes on after `most_steps`."""
        self.counts[STEPS] = 0
        self.counts[EPISODES] = 0
        self.counts[ENOUGH_STEPS] = min(enough_steps, UNLIMITED)
        self.counts[MOST_STEPS] = min(most_steps, UNLIMITED)
        self.counts[HORIZON] = min(horizon, UNLIMITED)
        self._loop(addresses([*self.memory.values(), plans, rows]), 0, len(plans))
        site = self.memory[self.code.fault][0]
        if site and self.code.sites[site - 1] in self.code.more_room:  # which says nothing of the class itself
            raise InputError(f"{self.code.sites[site - 1]}.")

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
        return {buffer.size for buffer in [*self.code.constant_buffers(), *self.code.state]}
