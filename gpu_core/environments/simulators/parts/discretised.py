"""A simulator, as compiled code steps it and turns its observations into states."""

import math
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from gpu_core.agents.allocator import Allocator, EnvironmentShape
from gpu_core.agents.loop import Environment
from gpu_core.agents.program import Program
from gpu_core.agents.values.table import raw_cells
from gpu_core.compiler.frontend.splice import (
    Home,
    InBuffer,
    InOneOfMany,
    InRegisters,
    InWords,
    Routine,
    has_constant_indices,
)
from gpu_core.compiler.frontend.values import Array, Axis, Instance, Method, Unusable
from gpu_core.compiler.ir import BOOL, FLOAT64, INT, Buffer, Site, Space
from gpu_core.compiler.library.primitives import within
from gpu_core.environments.info import InfoKey
from gpu_core.environments.simulators.encoding import Encoding, coordinates, state_number, tile_rows
from gpu_core.environments.simulators.lasting.scored_code import scored_code
from gpu_core.environments.simulators.lasting.scored_state import ScoredState
from gpu_core.environments.simulators.parts.info_totals import absence_sites, info_totals, make_room
from gpu_core.environments.simulators.parts.stepped import code_for_stepped
from gpu_core.environments.simulators.simulator import Simulator
from gpu_core.environments.simulators.simulator_code import KeptStatistics, SimulatorCode
from gpu_core.errors import InputError
from gpu_core.learners.declarations import Component, Register
from gpu_core.learners.model import Model, SampledModel
from gpu_core.learners.states import visited

MOST_IN_REGISTERS = 32  # elements of one of the simulator's arrays
STATISTICS = "statistics"  # the name of their buffer in an agent's memory
TILED_END = -1  # with several tilings, states are numbered by their coordinates


def _view_of(buffer: Buffer) -> Array:
    """Return a buffer of the observation as one number, or as the array that a wide observation is."""
    return Array(buffer, () if buffer.size == 1 else (Axis(buffer.size, 0, 1),))


class SimulatorEnvironment(Environment):
    first_reset: Any  # the simulator's own three functions,
    later_reset: Any
    take_step: Any
    observation: tuple[Any, ...]  # and the numbers that they leave
    reward: Any
    learned_reward: Any = None  # None where it is the reward
    terminated: Any
    truncated: Any
    legal: Any
    encoding: Encoding
    is_for_scoring: bool
    tiles: tuple[Any, ...]  # of the state that it is in: the row in each tiling, where there are several,
    mask: tuple[Any, ...]  # and the words of its mask, where there are masks
    weights: Any  # Q, as [row, action] with no tiles or masks
    q_init = Register(np.float32, column="q_init")
    last_reward: Any  # for a model
    last_state: int
    info_totals: tuple[Any, ...] = ()  # in scoring, one for each key that is measured

    def fill_q(self) -> None:
        """Memory starts at 0, where the end's rows stay."""
        if self.q_init != 0:
            for row in range(len(self.weights)):
                if row % (self.encoding.tiles + 1) != self.encoding.tiles:
                    self.weights[row] = self.q_init / self._tilings

    def start(self) -> int:
        self.first_reset()
        return self._observe(False)

    def reset(self) -> int:
        self.later_reset()
        return self._observe(False)

    def step(self, state: int, action: int) -> tuple[float, int, bool]:
        self.take_step(action)
        learned = self.reward if self.learned_reward is None else self.learned_reward
        self.last_reward = np.float32(learned[()])
        self.last_state = self._observe(self.terminated[()])
        return self.reward[()] if self.is_for_scoring else self.last_reward, self.last_state, self.truncated[()]

    def reported(self, reward: float) -> Any:
        return reward if self.learned_reward is None else np.float32(self.reward[()])

    def measure_step(self, age: int) -> None:
        for total in self.info_totals:
            total.add_step(age)

    def measure_episode(self, number: int, length: int) -> None:
        for total in self.info_totals:
            total.add_episode(number, length)

    def leave_measures(self, episodes: int) -> None:
        for total in self.info_totals:
            total.leave_mean(episodes)

    def _observe(self, has_ended: bool) -> Any:
        steps = coordinates(self.encoding, [number[()] for number in self.observation])
        if self.tiles:
            for kept, row in zip(self.tiles, tile_rows(self.encoding, steps, has_ended), strict=True):
                kept[()] = row
        for at, word in enumerate(self.mask):
            word[()] = self._mask_word(at, has_ended)
        # Where there are too many states to number, what is left of the number still tells the end from the rest.
        return np.where(has_ended, self.end, state_number(self.encoding, steps) & 2**31 - 1)

    def _mask_word(self, at: int, has_ended: bool) -> int:
        bits = 0
        for bit, is_legal in enumerate(self.legal[32 * at : 32 * at + 32]):
            bits |= int(is_legal | has_ended) << bit
        return bits

    def row_of(self, state: int) -> int:
        return self.seen_as(state, [word[()] for word in self.mask])

    def seen_as(self, state: int, mask: Any) -> int:
        return self._visit(state, [within(tile[()], self._rows) for tile in self.tiles], mask)

    def words_of(self, state: int) -> Any:
        """Return its number, its row in each of several tilings, and the words of its mask."""
        return (state, *[tile[()] for tile in self.tiles], *[word[()] for word in self.mask])

    def state_from(self, words: Any) -> int:
        tiles = [within(words[1 + at], self._rows) for at in range(len(self.tiles))]
        mask = [words[1 + len(self.tiles) + at] for at in range(len(self.mask))]
        return self._visit(words[0], tiles, mask)

    def rows_in(self, words: Any) -> Any:
        return words[1 : 1 + len(self.tiles)] if self.tiles else words[:1]

    def _visit(self, state: int, tiles: Any, mask: Any) -> int:
        number = within(state, 2**31 if tiles else self._rows, True)
        return visited(number, tiles, mask or None) if tiles or mask else number

    def tiles_of(self, state: int) -> list[int]:
        """Return the rows of a state that the learner has kept as a number."""
        if self.encoding.states > 2**31:
            raise ValueError(
                "these bins and tilings tell too many states apart for one to be kept as a number, as this learner "
                "does. Use fewer of either, or a learner with traces."
            )
        assert TILED_END <= state < self.encoding.states, "a state is out of range"
        rest = within(max(state, 0), self.encoding.states)
        steps: list[int] = []
        for scale in self.encoding.scales[::-1]:
            steps = [rest % (scale.top + 1), *steps]
            rest = rest // (scale.top + 1)
        return tile_rows(self.encoding, steps, state == TILED_END)


@dataclass(frozen=True)
class SimulatorShape(EnvironmentShape):
    digest: str
    sites: tuple[Site, ...] = field(repr=False)  # they hold paths, and the repr names the kind of a saved state
    actions: int
    has_masks: bool
    encoding: Encoding
    code: SimulatorCode = field(compare=False)
    is_for_scoring: bool = False  # in one call, with a copy of the simulator that ends with the call
    scored: ScoredState = field(default_factory=ScoredState)  # in which that copy begins
    statistics_at: int | None = None  # the word of the agent's memory at which that copy finds any statistics
    info: tuple[InfoKey, ...] = ()  # what scoring measures
    scored_registers: np.dtype = field(default=EnvironmentShape.scored_registers, repr=False)
    width = 4
    pads_rows = False

    def for_scoring(self, simulator: Simulator, scored: ScoredState, program: Program) -> Self:
        # The time limit, which the digest leaves out, cuts the episodes of a warm-up.
        digest = f"{simulator.code_digest} {simulator.time_limit}"
        if not simulator.code:
            code = code_for_stepped(simulator, is_for_scoring=True)
        elif scored != ScoredState():
            code = scored_code(simulator, scored)
        elif simulator.shared:
            code = simulator.shared.code
            digest = simulator.shared.digest
        else:
            code = simulator.code
        return replace(
            self,
            is_for_scoring=True,
            digest=digest,
            sites=(*code.sites, *absence_sites(simulator.name, self.info)),
            scored=scored,
            code=code,
            statistics_at=program.words_at.get(STATISTICS),
            scored_registers=program.registers.dtype if self.info else self.scored_registers,
        )

    @property
    def rows(self) -> int:  # type: ignore[override]
        return self.encoding.rows

    @property
    def tilings(self) -> int:  # type: ignore[override]
        return self.encoding.tilings

    @property
    def every_action_is_legal(self) -> bool:  # type: ignore[override]
        return not self.has_masks

    @property
    def n_states(self) -> Any:
        return self.encoding.tiles if self.tilings == 1 else Unusable("has no meaning with several tilings")

    def _kept(self, allocator: Allocator, name: str, kind: np.dtype, size: int = 1) -> Buffer:
        """Make a buffer that is kept from one step to the next."""
        if self.is_for_scoring:
            return allocator.local(name, kind, size)
        return allocator.register(name, Register(kind.type)).buffer

    def _home(self, allocator: Allocator, buffer: Buffer) -> Home:
        if self.is_for_scoring:
            return InBuffer(self._kept(allocator, "state", buffer.type, buffer.size))
        if allocator.copies:
            count, in_hand = allocator.copies
            words = allocator.words(InWords.table_for(replace(buffer, size=count * buffer.size)))
            return InOneOfMany(InWords(words, buffer.type), in_hand.buffer, buffer.size)
        if buffer.size <= MOST_IN_REGISTERS and has_constant_indices(buffer, self.code.functions):
            return InRegisters([self._kept(allocator, buffer.name, buffer.type) for _ in range(buffer.size)])
        return InWords(allocator.words(InWords.table_for(buffer)), buffer.type)

    def _statistics_homes(self, allocator: Allocator, statistics: KeptStatistics) -> dict[Buffer, Home]:
        """Keep the statistics in the agent's memory, where training writes them and scoring finds them frozen."""
        words = replace(InWords.table_for(statistics.numbers), name=STATISTICS)
        if self.is_for_scoring:
            assert self.statistics_at is not None
            words.place = self.statistics_at
        else:
            allocator.words(words)
        is_frozen = Buffer("is_frozen", BOOL, Space.CONSTANT, data=np.array([self.is_for_scoring]))
        return {statistics.numbers: InWords(words, FLOAT64), statistics.is_frozen: InBuffer(is_frozen)}

    def stepping(self, allocator: Allocator) -> dict[str, Any]:
        """Return the attributes with which an environment steps the simulator, whatever it observes."""
        code = self.code
        outputs = code.outputs
        chunk = allocator.chunk.attributes
        told = {output: allocator.local(output.name, output.type, output.size) for output in outputs.buffers()}
        homes: dict[Buffer, Home] = {output: InBuffer(local) for output, local in told.items()}
        homes |= {code.random: InBuffer(allocator.random.buffer), code.fault: InBuffer(chunk["fault"].buffer)}
        declared_before = {*allocator.registers, *allocator.tables}
        homes |= {buffer: self._home(allocator, buffer) for buffer in code.state}
        own_buffers = [buffer for buffer in (*allocator.registers, *allocator.tables) if buffer not in declared_before]
        if code.statistics:
            homes |= self._statistics_homes(allocator, code.statistics)
        totals: tuple[Instance, ...] = ()
        if not self.is_for_scoring:
            make_room(allocator, self.info)
        elif outputs.info:
            totals = info_totals(
                self.info, told[outputs.info], self.scored_registers, chunk["fault"].buffer, self.sites
            )
        allocator.module.has_users_loops |= code.has_loops
        routines = (Routine(function, homes) for function in code.functions)
        return {
            **dict(zip(("first_reset", "later_reset", "take_step"), routines, strict=True)),
            **{name: Array(told[getattr(outputs, name)], ()) for name in ("reward", "terminated", "truncated")},
            "observation": tuple(_view_of(told[buffer]) for buffer in outputs.observation),
            "legal": Array(told[outputs.legal], (Axis(self.actions, 0, 1),)),
            "learned_reward": outputs.learned_reward and Array(told[outputs.learned_reward], ()),
            "info_totals": totals,
            "own_buffers": tuple(own_buffers),
            "is_for_scoring": self.is_for_scoring,
            "last_state": allocator.for_one_call("last_state", INT),
            "last_reward": allocator.for_one_call("last_reward", np.dtype(np.float32)),
        }

    def component(self, allocator: Allocator, q: Array) -> Instance:
        def numbers(name: str, count: int) -> tuple[Array, ...]:
            return tuple(Array(self._kept(allocator, name, INT), ()) for _ in range(count))

        environment = allocator.instance(
            SimulatorEnvironment,
            **self.stepping(allocator),
            encoding=self.encoding,
            end=self.encoding.tiles if self.tilings == 1 else TILED_END,
            tiles=numbers("tile", self.kept_tiles),
            mask=numbers("mask", self.mask_words),
            weights=raw_cells(q),
        )
        allocator.module.tiles_of = Method(SimulatorEnvironment.tiles_of, environment)
        return environment

    @property
    def mask_words(self) -> int:
        return math.ceil(self.actions / 32) if self.has_masks else 0

    @property
    def kept_tiles(self) -> int:
        """Return how many rows a state has beside its number. With one tiling, its number is its row."""
        return self.tilings if self.tilings > 1 else 0

    @property
    def state_words(self) -> int:  # type: ignore[override]
        return 1 + self.kept_tiles + self.mask_words

    def instance_for(self, allocator: Allocator, declared: Component) -> Instance:
        if not isinstance(declared, Model):
            return super().instance_for(allocator, declared)
        if self.tilings > 1:
            raise InputError(
                "tilings is above 1, but a model keeps one outcome for each state, and so needs bins alone."
            )
        masks = allocator.by_action(np.int32(0), self.mask_words) if self.has_masks else ()
        return allocator.instance(SampledModel, _masks=masks)
