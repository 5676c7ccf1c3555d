"""The real class and its compiled code, stepped together from the same state and with the same draws."""

import random
from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum
from functools import cache, cached_property
from typing import Any

import numpy as np

from gpu_core.compiler.frontend.objects.draws import Stream
from gpu_core.compiler.ir import FLOAT32, Function
from gpu_core.compiler.ir.passes.watching import NUDGES, BranchFlags, Nudges
from gpu_core.environments.simulators.checking.differences import FAILURE, Differences, unexplained, within_spread
from gpu_core.environments.simulators.checking.native import RESET, START, Memory, Native, outer_buffers
from gpu_core.environments.simulators.checking.reached_lines import LineWatch
from gpu_core.environments.simulators.checking.shared_draws import SharedDraws
from gpu_core.environments.simulators.compiling import Compiler, SimulatorCode
from gpu_core.environments.simulators.stepping import Mask, Stepper

FEWEST_NUDGED_RUNS, MOST_NUDGED_RUNS = 16, 192  # before a difference is put down to a flip, and to the translation
ENDINGS = {("terminated", 0), ("truncated", 0), FAILURE}


class Cause(Enum):
    FLIP = "rounding took a comparison, a floor or the like the other way"
    FAULT = "the compiled code stopped at one of its limits, which training would report"
    TRANSLATION = "the compiled code means something else"


@dataclass(frozen=True)
class Difference:
    """One that is more than a float's last digits."""

    cause: Cause
    problem: str
    changes_ending: bool = False


@cache
def _nudges() -> np.ndarray:
    """[run, turn]. The first run moves nothing. The others move results by up to 1, 2 or 4 units: all, or a few."""
    generator = np.random.default_rng(0)
    rows = [np.zeros(NUDGES, int)]
    for run in range(MOST_NUDGED_RUNS):
        most = (4, 1, 2)[run % 3]
        share = (1, 1, 1, 0.25)[run % 4]
        rows.append(generator.integers(-most, most + 1, NUDGES) * (generator.random(NUDGES) < share))
    return np.array(rows, np.int32)


def _with_functions(code: SimulatorCode, functions: list[Function]) -> SimulatorCode:
    start, reset, step = functions
    return replace(code, start=start, reset=reset, step=step)


class SideBySide:
    """`reset` and `step` run both sides, and compare what the agent is told and every attribute. Floats that agree are
    then made equal, so that rounding does not grow along an episode. Use it while the simulator's prototype runs.

    Attributes:
        observation, mask: What the real class last told the agent.
        actions: Those of this episode so far.
        is_over: Whether only `reset` may follow.
        raised: What the real class last raised, if it did.
        follows_faults: Whether the real class takes a step at which the compiled code has stopped.
        runs: Of the compiled code so far, which is the measure of the work done.
        roundings, flips: How often floats differed in their last digits, and how often that tipped a decision.
    """

    def __init__(self, compiler: Compiler, code: SimulatorCode, lines: LineWatch, seed: int) -> None:
        """`code` is what the compiler gave with its draws in Python."""
        self.compiler = compiler
        self.simulator = compiler.simulator
        self.code = code
        self.lines = lines
        self.draws = SharedDraws(compiler.draws)
        # Where a class computes in float32, even its float64 results are only that accurate.
        constants = [buffer for function in code.functions for buffer in function.buffers("constant")]
        has_float32 = any(buffer.type == FLOAT32 for buffer in (*code.state, *constants))
        precision = self.simulator.precision
        self.bits = 32 if has_float32 else precision
        self.branches = BranchFlags()
        self.nudges = Nudges(narrows=precision == 32)
        flagged = _with_functions(code, self.branches.over(code.functions))
        watching = [self.branches.flags, *self.nudges.shares.values(), self.nudges.path]
        self.memory = Memory([*outer_buffers(code), *watching])
        self.native = Native(flagged, self.draws.callback, self.memory)
        names = [dimension.name for dimension in self.simulator.observations.dimensions]
        arrays = [self.memory[buffer] for buffer in code.outputs.buffers()]
        self.outputs = list(zip([*names, "the reward", "terminated", "truncated"], arrays, strict=False))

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
        self._outcome: list[Any] = []
        self._narrowed: list[tuple[np.ndarray, list[float]]] = []

    @cached_property
    def nudged(self) -> Native:
        """Most classes never need this build."""
        code = _with_functions(self.code, self.nudges.over(self.code.functions))
        return Native(code, self.draws.callback, self.memory)

    @property
    def age(self) -> int:
        return len(self.actions)

    def allows(self, action: int) -> bool:
        return not self.is_over and (self.mask is None or self.mask[action])

    def new_luck(self) -> int:
        """What a reset or a step takes, and its draws depend on."""
        return self._lucks.getrandbits(31)

    def reset(self, luck: int) -> Difference | None:
        call = RESET
        if self._real is None:
            call = START
            self._real = Stepper(self.simulator, luck)
            generators = self.simulator.prototype.generators(self._real.env.env)
            self.draws.generators = dict(zip(self.compiler.streams, generators, strict=True))
            self.memory.block[:] = 0
            self._narrowed = []
        self.actions = []
        self.draws.luck = luck
        return self._advance(call, self._real.reset, luck)

    def step(self, action: int, luck: int) -> Difference | None:
        assert self._real
        self.actions.append(action)
        self.draws.luck = luck
        return self._advance(action, self._real.step, action)

    def look_ahead(self, action: int, luck: int) -> None:
        """Step the compiled code alone. The caller puts its memory back."""
        self.draws.luck = luck
        self._run(self.native, action)

    def _run(self, build: Native, call: int) -> None:
        self.runs += 1
        self.draws.begin_compiled_run()
        build.run(call)
        if (error := self.draws.error) and not isinstance(error, Exception):  # such as Ctrl-C
            raise error

    def _advance(self, call: int, method: Callable[[int], Any], argument: int) -> Difference | None:
        before = self.memory.block.copy()
        self._run(self.native, call)
        self.raised = None
        if (fault := self._fault()) and not self.follows_faults:
            self._part()
            return None
        self.draws.seed_generators()
        try:
            self.observation, self.mask, *self._outcome = self.lines.call(method, argument)
            self.is_over = any(self._outcome[1:])
        except (Exception, SystemExit) as error:  # the user's code may fail in any way at all
            self.raised = error
        found = self._differences()
        if not found.gaps:
            self._go_on_from(found)
            return None
        if self.draws.error and not self.raised and self.simulator.precision == 32:
            # Such as probabilities that no longer sum to 1. Training draws for itself, and does not mind.
            self._part()
            return Difference(Cause.FLIP, found.describe(FAILURE), changes_ending=True)
        difference = self._judge(found, call, before)
        if difference and difference.cause is Cause.TRANSLATION and fault:
            return Difference(Cause.FAULT, found.describe(FAILURE), changes_ending=True)
        return difference

    def _fault(self) -> str | None:
        site = self.memory[self.code.fault][0]
        return str(self.code.sites[site - 1]) if site else None

    def _differences(self) -> Differences:
        assert self._real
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
            self._compare_values(found, self._real.env.innermost)
        return found

    def _compare_values(self, found: Differences, real: Any) -> None:
        for (name, ours), value in zip(self.outputs, [*self.observation, *self._outcome], strict=False):
            if ours.item() != value:
                found.compare(name, value, ours)
        if self.mask:
            found.compare("the action mask", self.mask, self.memory[self.code.outputs.legal])
        for attribute, slot in self.compiler.methods.slots.items():
            if not hasattr(real, attribute):
                continue
            for name, value, ours in slot.matched(getattr(real, attribute), self.memory):
                if isinstance(ours, Stream):  # a generator that reset has made
                    self.draws.generators[ours] = value
                else:
                    found.compare(name, value, ours)

    def _go_on_from(self, found: Differences) -> None:
        """The memory is of a run that differs from Python by rounding at the most."""
        if self.raised:  # on both sides, and each may have been left half way
            self._part()
            return
        with np.errstate(over="ignore"):
            for ours, expected in found.unequal:
                ours.flat[:] = expected
        self._narrowed = found.unequal
        self.roundings += bool(found.unequal)

    def _part(self) -> None:
        """The next reset is of a fresh copy."""
        self._real = None
        self.is_over = True

    def _judge(self, found: Differences, call: int, before: np.ndarray) -> Difference | None:
        """Run the step again with its rounding nudged, to see whether that gives what Python gave."""
        build = self.nudged
        by_path: dict[int, list[Differences]] = {}
        agreeing: np.ndarray | None = None  # the memory of a run that decided as Python did
        agreed = found
        for count, units in enumerate(_nudges()):
            self._run_nudged(build, call, before, units)
            run = self._differences()
            if count and FAILURE in run.gaps:  # it has no values to compare
                continue
            runs = by_path.setdefault(self.memory[self.nudges.path].item(), [])
            runs.append(run)
            is_own_path = runs is next(iter(by_path.values()))
            if FAILURE not in found.gaps and is_own_path and not unexplained([*found.gaps, *run.gaps], [runs]):
                self._go_on_from(run)
                self.roundings += not run.unequal
                return None
            if agreeing is None and all(within_spread(number, runs) for number in run.gaps):
                agreeing = self.memory.block.copy()
                agreed = run
            if agreeing is not None and count >= FEWEST_NUDGED_RUNS:
                break

        if agreeing is not None:
            self.memory.block[:] = agreeing
            self._go_on_from(agreed)
        else:
            self._part()
            if numbers := unexplained(found.gaps, list(by_path.values())):
                return Difference(Cause.TRANSLATION, found.describe(numbers[0]))
        self.flips += 1
        endings = [number for number in found.gaps if number in ENDINGS]
        return Difference(Cause.FLIP, found.describe([*endings, *found.gaps][0]), bool(endings))

    def _run_nudged(self, build: Native, call: int, before: np.ndarray, units: np.ndarray) -> None:
        self.memory.block[:] = before
        self.nudges.fill(self.memory, units)
        # A state that float32 cannot hold was itself rounded, on its way from Python.
        directions = np.sign(units[::-1])
        for ours, expected in self._narrowed:
            numbers = ours.reshape(-1)
            moves = np.resize(directions, numbers.size) * (numbers != np.array(expected, float))
            numbers[moves > 0] = np.nextafter(numbers[moves > 0], np.inf)
            numbers[moves < 0] = np.nextafter(numbers[moves < 0], -np.inf)
            directions = np.roll(directions, -numbers.size)
        self._run(build, call)
