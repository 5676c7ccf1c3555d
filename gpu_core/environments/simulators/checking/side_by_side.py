"""The real class and its compiled code, stepped together from the same state and with the same draws."""

import random
from dataclasses import dataclass, replace
from enum import Enum
from functools import cache, cached_property

import numpy as np

from gpu_core.compiler.frontend.objects.functions.draws import Stream
from gpu_core.compiler.frontend.objects.twins import Twin
from gpu_core.compiler.ir import FLOAT32, Function
from gpu_core.compiler.ir.passes.watching import NUDGES, BranchFlags, Nudges
from gpu_core.environments.simulators.checking.differences import FAILURE, Differences, unexplained, within_spread
from gpu_core.environments.simulators.checking.native import RESET, START, Memory, Native
from gpu_core.environments.simulators.checking.record import CheckRecord
from gpu_core.environments.simulators.checking.shared_draws import SharedDraws
from gpu_core.environments.simulators.simulator import Simulator
from gpu_core.environments.simulators.simulator_code import SimulatorCode
from gpu_core.environments.simulators.stepping import Mask, Stepper
from gpu_core.validation import Array

FEWEST_NUDGED_RUNS = 16  # before a difference is put down to a flip
MOST_NUDGED_RUNS = 192  # before it is put down to the translation
# Successive nudged runs move results by up to so many units in the last place, and move so large a share of them.
NUDGE_SIZES = (4, 1, 2)
NUDGED_SHARES = (1, 1, 1, 0.25)
ENDINGS = {("terminated", 0), ("truncated", 0), FAILURE}


class Cause(Enum):
    FLIP = "rounding took a comparison, a floor or the like the other way"
    FAULT = "the compiled code stopped at one of its limits, which training would report"
    ROOM = "the compiled code needs more room for an integer or a list"
    TRANSLATION = "the compiled code means something else"


@dataclass(frozen=True)
class Difference:
    """A difference that is more than a float's last digits."""

    cause: Cause
    problem: str
    changes_ending: bool = False


@cache
def _nudges() -> Array:
    """Return the units by which each run moves each result in turn, as [run, turn]. The first run moves nothing."""
    generator = np.random.default_rng(0)
    rows = [np.zeros(NUDGES, int)]
    for run in range(MOST_NUDGED_RUNS):
        size = NUDGE_SIZES[run % len(NUDGE_SIZES)]
        share = NUDGED_SHARES[run % len(NUDGED_SHARES)]
        units = generator.integers(-size, size + 1, NUDGES)
        is_moved = generator.random(NUDGES) < share
        rows.append(np.where(is_moved, units, 0))
    return np.array(rows, np.int32)


def _with_functions(code: SimulatorCode, functions: list[Function]) -> SimulatorCode:
    start, reset, step = functions
    return replace(code, start=start, reset=reset, step=step)


def _bits_of(code: SimulatorCode, precision: int) -> int:
    """Return the bits of its narrowest floats. If it computes in float32, even its float64 results are that coarse."""
    has_float32 = any(buffer.type == FLOAT32 for buffer in (*code.state, *code.constant_buffers()))
    return 32 if has_float32 else precision


class SideBySide:
    """A copy of the real class and its compiled code. Use it while the simulator's prototype runs.

    `reset` and `step` run both sides, and compare what the agent is told and every attribute. Floats that agree are
    then made equal, so that rounding does not grow along an episode.

    Attributes:
        lines: The compiled lines that neither the record's check nor this pair has run.
        observation, mask: What the real class last told the agent.
        actions: Those of this episode so far.
        is_over: Whether only `reset` may follow.
        raised: What the real class last raised, if it did.
        follows_faults: Whether the real class takes a step at which the compiled code has stopped.
        runs: How often the compiled code has run, which is the measure of the work done.
        roundings, flips: How often floats differed in their last digits, and how often that tipped a decision.
    """

    _twin: Twin  # of the real class in play

    def __init__(self, simulator: Simulator, record: CheckRecord, seed: int) -> None:
        self.simulator = simulator
        self.record = record
        self.code = record.code
        self.lines = replace(record.lines, unreached=set(record.lines.unreached))
        self.draws = SharedDraws(record.methods.draws)
        self.bits = _bits_of(self.code, simulator.precision)

        self.branches = BranchFlags()
        self.nudges = Nudges(narrows=simulator.precision == 32)
        flagged = _with_functions(self.code, self.branches.over(self.code.functions))
        watching = [self.branches.flags, *self.nudges.shares.values(), self.nudges.path]
        self.memory = Memory([*self.code.outer_buffers(), *watching])
        self.native = Native(flagged, self.draws.callback, self.memory)

        # These are in the order of the observation's numbers, and then of `_outcome`.
        outputs = self.code.outputs
        names = [dimension.name for dimension in simulator.observations.dimensions]
        if simulator.observations.is_wide:
            names = ["the flattened observation"]
        names += ["the reward", "terminated", "truncated"]
        buffers = [*outputs.observation, outputs.reward, outputs.terminated, outputs.truncated]
        if outputs.learned_reward:
            names.append("the normalised reward")
            buffers.append(outputs.learned_reward)
        self._outputs = [(name, self.memory[buffer]) for name, buffer in zip(names, buffers, strict=True)]

        self.observation: list[float] = []
        self.mask: Mask = None
        self.actions: list[int] = []
        self.is_over = True
        self.raised: BaseException | None = None
        self.follows_faults = True
        self.runs = 0
        self.roundings = 0
        self.flips = 0
        self._real: Stepper | None = None  # None where the two no longer share a state
        self._lucks = random.Random(seed)
        self._outcome: list[float] = []  # the real reward, endings and learned reward. A reset gives none
        self._info: list[float] = []  # what the real step gave for each key that is measured
        self._overwritten: list[tuple[Array, list[float]]] = []  # the compiled floats that were last given Python's

    @cached_property
    def nudged(self) -> Native:
        """A build of the code whose rounding can be nudged. Most classes never need it."""
        code = _with_functions(self.code, self.nudges.over(self.code.functions))
        return Native(code, self.draws.callback, self.memory)

    @property
    def age(self) -> int:
        return len(self.actions)

    def allows(self, action: int) -> bool:
        return not self.is_over and (self.mask is None or self.mask[action])

    def new_luck(self) -> int:
        """Return a number to give to a reset or a step, which decides its draws."""
        return self._lucks.getrandbits(31)

    def reset(self, luck: int) -> Difference | None:
        self.actions = []
        if self._real is not None:
            return self._advance(RESET, luck)
        env = self.simulator.prototype.fresh(luck)
        self._twin = self.record.methods.twin(env)
        self._real = Stepper(self.simulator, luck, env)
        generators = self.simulator.prototype.generators(self._real.env)
        self.draws.generators = dict(zip(self.record.streams, generators, strict=True))
        self.memory.block[:] = 0
        self._overwritten = []
        return self._advance(START, luck)

    def step(self, action: int, luck: int) -> Difference | None:
        self.actions.append(action)
        return self._advance(action, luck)

    def look_ahead(self, action: int, luck: int) -> None:
        """Step the compiled code alone. The caller puts its memory back."""
        self.draws.luck = luck
        self._run_compiled(self.native, action)

    def _advance(self, call: int, luck: int) -> Difference | None:
        """Run both sides, and compare them. `call` is an action's number, START or RESET."""
        self.draws.luck = luck
        before = self.memory.block.copy()
        self._run_compiled(self.native, call)
        self.raised = None
        fault = self._fault()
        if fault and self.code.room_for(f"{fault}."):
            self._part()
            return Difference(Cause.ROOM, fault, changes_ending=True)
        if fault and not self.follows_faults:
            self._part()
            return None
        self._run_real(call, luck)

        found = self._differences()
        if not found.gaps:
            self._go_on_from(found)
            return None
        if self.draws.error and not self.raised and self.simulator.precision == 32:
            # Its probabilities may no longer sum to 1, say. Training draws for itself, and does not mind.
            self._part()
            return Difference(Cause.FLIP, found.describe(FAILURE), changes_ending=True)
        difference = self._judge(found, call, before)
        if difference and difference.cause is Cause.TRANSLATION and fault:
            return Difference(Cause.FAULT, found.describe(FAILURE), changes_ending=True)
        return difference

    def _run_compiled(self, build: Native, call: int) -> None:
        self.runs += 1
        self.draws.begin_compiled_run()
        build.run(call)
        error = self.draws.error
        if error and not isinstance(error, Exception):  # such as Ctrl-C
            raise error

    def _run_real(self, call: int, luck: int) -> None:
        assert self._real
        self.draws.seed_generators()
        try:
            if call in (START, RESET):
                self.observation, self.mask = self.lines.call(self._real.reset, luck)
                self._outcome = []
                self._info = []
                self.is_over = False
            else:
                self.observation, self.mask, reward, terminated, truncated = self.lines.call(self._real.step, call)
                self._outcome = [reward, terminated, truncated, self._real.learned_reward]
                self._info = self._real.info_numbers()
                self.is_over = terminated or truncated
        except (Exception, SystemExit) as error:  # the user's code may fail in any way at all
            self.raised = error

    def _fault(self) -> str | None:
        """Return the check at which the compiled code has stopped, if it has."""
        site = self.memory[self.code.fault][0]
        return str(self.code.sites[site - 1]) if site else None

    def _differences(self) -> Differences:
        """Compare the last run of the compiled code with the real class. Where both have failed, they agree."""
        found = Differences(self.bits)
        fault = self._fault()
        error = self.draws.error
        if self.raised:
            if not (fault or error):
                raised = f"{type(self.raised).__name__}: {self.raised}"
                found.add_failure(f"Python raised {raised}, and the compiled code went on")
        elif error:
            found.add_failure(f"a draw of the compiled code raised {type(error).__name__}: {error}")
        elif fault:
            found.add_failure(f"{fault}. Python goes on there, and compiled code cannot")
        else:
            self._compare_outputs(found)
            self._compare_attributes(found)
        return found

    def _compare_outputs(self, found: Differences) -> None:
        observed = [self.observation] if self.simulator.observations.is_wide else self.observation
        for (name, compiled), real in zip(self._outputs, [*observed, *self._outcome], strict=False):
            if compiled.size > 1 or compiled.item() != real:
                found.compare(name, real, compiled)
        for place, real in enumerate(self._info):
            assert self.code.outputs.info
            compiled = self.memory[self.code.outputs.info][place : place + 1]
            found.compare(f"info[{self.simulator.info[place].key!r}]", real, compiled)
        if self.mask:
            found.compare("the action mask", self.mask, self.memory[self.code.outputs.legal])

    def _compare_attributes(self, found: Differences) -> None:
        for name, real, compiled in self._twin.matched(self.memory):
            if isinstance(compiled, Stream):  # a generator that reset has made
                self.draws.generators[compiled] = real
            else:
                found.compare(name, real, compiled)

    def _go_on_from(self, found: Differences) -> None:
        """Give Python's floats to the memory, which is of a run that differs from Python by rounding at the most."""
        if self.raised:  # on both sides, and each may have been left half way
            self._part()
            return
        with np.errstate(over="ignore"):
            for compiled, real in found.unequal:
                compiled.flat[:] = real
        self._overwritten = found.unequal
        if found.unequal:
            self.roundings += 1

    def _part(self) -> None:
        """End the episode, and give up the copy. The next reset is of a fresh one."""
        self._real = None
        self.is_over = True

    def _judge(self, found: Differences, call: int, before: Array) -> Difference | None:
        """Run the call again from the memory `before` it, with its rounding nudged, to see if that gives Python's.

        If a run that takes the same decisions as the compiled code accounts for the difference, it is only rounding.
        If one that takes other decisions does, it is a flip. If none does, the translation is wrong.
        """
        build = self.nudged
        runs_by_path: dict[int, list[Differences]] = {}
        own_path = None  # that of the first run, which is not nudged
        agreeing_memory: Array | None = None  # after a run that decided as Python did
        agreeing_run = found
        for count, units in enumerate(_nudges()):
            self._run_nudged(build, call, before, units)
            run = self._differences()
            path = self.memory[self.nudges.path].item()
            if count == 0:
                own_path = path
            elif FAILURE in run.gaps:  # it has no values to compare
                continue
            runs = runs_by_path.setdefault(path, [])
            runs.append(run)
            may_be_rounding = path == own_path and FAILURE not in found.gaps
            if may_be_rounding and not unexplained([*found.gaps, *run.gaps], [runs]):
                self._go_on_from(run)
                if not run.unequal:  # or else it has been counted
                    self.roundings += 1
                return None
            if agreeing_memory is None and all(within_spread(position, runs) for position in run.gaps):
                agreeing_memory = self.memory.block.copy()
                agreeing_run = run
            if agreeing_memory is not None and count >= FEWEST_NUDGED_RUNS:
                break

        if agreeing_memory is not None:
            self.memory.block[:] = agreeing_memory
            self._go_on_from(agreeing_run)
            return self._flip(found)
        self._part()
        positions = unexplained(found.gaps, list(runs_by_path.values()))
        if positions:
            return Difference(Cause.TRANSLATION, found.describe(positions[0]))
        return self._flip(found)

    def _flip(self, found: Differences) -> Difference:
        """Count a flip, and describe it: by how the episode ends, if it has changed that."""
        self.flips += 1
        for position in found.gaps:
            if position in ENDINGS:
                return Difference(Cause.FLIP, found.describe(position), changes_ending=True)
        first = next(iter(found.gaps))
        return Difference(Cause.FLIP, found.describe(first))

    def _run_nudged(self, build: Native, call: int, before: Array, units: Array) -> None:
        self.memory.block[:] = before
        self.nudges.fill(self.memory, units)
        # A state that float32 cannot hold was itself rounded, on its way from Python, and so is nudged too.
        directions = np.sign(units[::-1])
        for compiled, real in self._overwritten:
            numbers = compiled.reshape(-1)
            was_rounded = numbers != np.array(real, float)
            moves = np.where(was_rounded, np.resize(directions, numbers.size), 0)
            numbers[moves > 0] = np.nextafter(numbers[moves > 0], np.inf)
            numbers[moves < 0] = np.nextafter(numbers[moves < 0], -np.inf)
            directions = np.roll(directions, -numbers.size)
        self._run_compiled(build, call)
