"""The check before training: the compiled code is held to the real class in random play, and then in a search."""

import inspect
import time
from dataclasses import replace
from functools import cached_property

import numpy as np

from gpu_core.compiler.frontend.objects.methods import Declined
from gpu_core.environments.simulators.checking.branch_search import BranchSearch
from gpu_core.environments.simulators.checking.reached_lines import LineWatch
from gpu_core.environments.simulators.checking.side_by_side import Cause, Difference, SideBySide
from gpu_core.environments.simulators.compiling import Compiler, SimulatorCode
from gpu_core.environments.simulators.stepping import at_random, reporting_failures

STEPS, LONGEST_EPISODE = 3_000, 1_000
SEARCH_RUNS = 5_000  # of the compiled code
SEARCH_SECONDS = 3  # of processor time, which only a very slow class takes
MOST_CHANCE_FLIPS = 3
# For each simulator that this process has checked: the lines that the check did not reach.
_passed: dict[tuple[object, ...], frozenset[int]] = {}


class Check:
    """It stays with a compiled simulator, for the audit to go on from. Use it while the simulator's prototype runs.

    Attributes:
        lines: The compiled lines that the check did not run. They are of the class's own file, or of its nearest
            base class's if it adds no code.
    """

    def __init__(self, compiler: Compiler) -> None:
        """The compiler has just made the code that is to be trained."""
        self.compiler = compiler
        self.simulator = compiler.simulator
        file = _file_of(type(compiler.env), {file for file, _ in compiler.module.lines})
        self.lines = LineWatch.of(file, compiler.module.lines)
        self.longest_episode = min(self.simulator.time_limit or LONGEST_EPISODE, LONGEST_EPISODE)
        self._flipped_episodes: list[list[int]] = []  # the actions that led to each flip

    @cached_property
    def code(self) -> SimulatorCode:
        return self.compiler.compile(draws_in_python=True)

    def side_by_side(self, seed: int) -> SideBySide:
        lines = replace(self.lines, unreached=set(self.lines.unreached))
        return SideBySide(self.compiler, self.code, lines, seed)

    def run(self, digest: str) -> None:
        """Raises Declined at the first difference. A process checks each simulator once."""
        key = (digest, self.simulator.time_limit, self.lines.file, frozenset(self.lines.unreached))
        if key not in _passed:
            pair = self.side_by_side(seed=0)
            with reporting_failures(self.simulator.name):
                difference = self._play_at_random(pair) or self._search(pair) or self._repeat_flips(pair)
            if difference:
                raise Declined(self._reason(pair, difference))
            _passed[key] = frozenset(pair.lines.unreached)
        self.lines.unreached = set(_passed[key])

    def _play_at_random(self, pair: SideBySide) -> Difference | None:
        generator = np.random.default_rng(0)
        policy = at_random(self.simulator.actions)
        for _ in range(STEPS):
            if pair.is_over or pair.age == self.longest_episode:
                difference = pair.reset(pair.new_luck())
            else:
                difference = pair.step(policy(pair.observation, pair.mask, generator), pair.new_luck())
            if pair.raised:  # any agent would meet this
                raise pair.raised
            if difference and (self._ends_otherwise(difference) or not self._goes_on(pair, difference)):
                return difference
        return None

    def _search(self, pair: SideBySide) -> Difference | None:
        # Where the compiled code has given up on a loop, Python might never come out of it.
        pair.follows_faults = not self.code.has_loops
        last_run = pair.runs + SEARCH_RUNS
        deadline = time.thread_time() + SEARCH_SECONDS
        for difference in BranchSearch(pair, self.longest_episode).steps():
            if difference and not self._goes_on(pair, difference):
                return difference
            if pair.runs >= last_run or time.thread_time() > deadline:
                break
        return None

    def _ends_otherwise(self, difference: Difference) -> bool:
        return self.simulator.precision == 32 and difference.changes_ending

    def _goes_on(self, pair: SideBySide, difference: Difference) -> bool:
        """Whether the class may still be compiled. It notes a flip that has to be looked at again."""
        if self.simulator.precision == 32:  # to ask for float32 is to accept its rounding
            return difference.cause is not Cause.TRANSLATION
        # A flip in float64 is no accident, but a tie that the class meets by design, as in int(log10(1000)). Agents
        # would learn from it, and stepping the class avoids it. In float32, a rare one can come by chance.
        if difference.cause is not Cause.FLIP or pair.bits == 64:
            return False
        self._flipped_episodes.append(list(pair.actions))
        return len(self._flipped_episodes) <= MOST_CHANCE_FLIPS

    def _repeat_flips(self, pair: SideBySide) -> Difference | None:
        """A flip that came by chance does not come again when the same actions meet other draws."""
        for actions in self._flipped_episodes:
            difference = pair.reset(pair.new_luck())
            for action in actions:
                if difference or not pair.allows(action):
                    break
                difference = pair.step(action, pair.new_luck())
            if difference:
                return difference
        return None

    def _reason(self, pair: SideBySide, difference: Difference) -> str:
        if difference.cause is Cause.FAULT:  # which names its own line
            return f"{difference.problem}."
        kind = type(self.compiler.env)
        method = (kind.step if pair.age else kind.reset).__code__
        when = f"on step {pair.age} of an episode" if pair.age else "after a reset"
        return f"{method.co_filename}, line {method.co_firstlineno}: {when}, {difference.problem}."


def _file_of(kind: type, compiled_files: set[str]) -> str:
    for ancestor in kind.__mro__:
        for member in vars(ancestor).values():
            if inspect.isfunction(member) and member.__code__.co_filename in compiled_files:
                return member.__code__.co_filename
    return kind.step.__code__.co_filename  # type: ignore[attr-defined]
