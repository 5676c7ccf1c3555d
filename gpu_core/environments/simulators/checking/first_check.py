"""The check before training: the compiled code is held to the real class in random play, and then in a search."""

import inspect
import time
from collections.abc import Hashable
from functools import partial

import numpy as np

from gpu_core.compiler.frontend.objects.methods import Declined
from gpu_core.compiler.frontend.source import is_users
from gpu_core.environments.adapter import layers_of
from gpu_core.environments.simulators.checking.branch_search import BranchSearch
from gpu_core.environments.simulators.checking.reached_lines import LineWatch
from gpu_core.environments.simulators.checking.record import CheckRecord
from gpu_core.environments.simulators.checking.side_by_side import Cause, Difference, SideBySide
from gpu_core.environments.simulators.compiling import Compiler, own_method
from gpu_core.environments.simulators.copies.ownership import own_layers
from gpu_core.environments.simulators.failures import reporting_failures
from gpu_core.environments.simulators.simulator import Simulator
from gpu_core.environments.simulators.stepping import at_random

STEPS = 3_000  # of random play
LONGEST_EPISODE = 1_000
SEARCH_RUNS = 5_000  # of the compiled code
SEARCH_SECONDS = 3  # of processor time, which only a very slow class takes
MOST_CHANCE_FLIPS = 3
# For each simulator that this process has checked: the lines that the check did not reach.
_passed: dict[Hashable, frozenset[int]] = {}


def record_of(compiler: Compiler) -> CheckRecord:
    """Return the record of a compiler that has just made the code that is to be trained. No line has run yet."""
    compiled_lines = compiler.module.lines
    layer = (own_layers(compiler.env) or compiler.layers)[-1]
    file = _file_of(type(layer), {file for file, _ in compiled_lines})
    return CheckRecord(
        name=compiler.simulator.name,
        methods=compiler.methods,
        streams=compiler.streams,
        lines=LineWatch.of(file, compiled_lines),
        compile_with_shared_draws=partial(compiler.compile, draws_in_python=True),
    )


def _file_of(kind: type, compiled_files: set[str]) -> str:
    """Return the file of the class, or of its nearest base class, of which any code was compiled."""
    for ancestor in kind.__mro__:
        for member in vars(ancestor).values():
            if inspect.isfunction(member) and is_users(member) and member.__code__.co_filename in compiled_files:
                return member.__code__.co_filename
    return kind.step.__code__.co_filename  # type: ignore[attr-defined]


class Check:
    """The check of one simulator. Run it while the simulator's prototype runs."""

    def __init__(self, simulator: Simulator, record: CheckRecord) -> None:
        self.simulator = simulator
        self.record = record
        self.longest_episode = min(simulator.time_limit or LONGEST_EPISODE, LONGEST_EPISODE)
        self._flipped_episodes: list[list[int]] = []  # the actions that led to each flip

    def run(self, digest: str) -> None:
        """Strike the lines that run off the record, and raise Declined at the first difference.

        A process checks each simulator once, and knows it by its digest.
        """
        lines = self.record.lines
        key = (digest, self.simulator.time_limit, lines.file, frozenset(lines.unreached))
        if key not in _passed:
            pair = SideBySide(self.simulator, self.record, seed=0)
            with reporting_failures(self.simulator.name):
                difference = self._first_difference(pair)
            if difference:
                raise Declined(self._reason(pair, difference))
            _passed[key] = frozenset(pair.lines.unreached)
        lines.unreached = set(_passed[key])

    def _first_difference(self, pair: SideBySide) -> Difference | None:
        for stage in (self._play_at_random, self._search, self._repeat_flips):
            difference = stage(pair)
            if difference:
                return difference
        return None

    def _play_at_random(self, pair: SideBySide) -> Difference | None:
        generator = np.random.default_rng(0)
        policy = at_random(self.simulator.actions)
        for _ in range(STEPS):
            if pair.is_over or pair.age == self.longest_episode:
                difference = pair.reset(pair.new_luck())
            else:
                action = policy(pair.observation, pair.mask, generator)
                difference = pair.step(action, pair.new_luck())
            if pair.raised:  # any agent would meet this
                raise pair.raised
            if difference is None:
                continue
            # Float32 may round as it will, but not so that even random episodes end otherwise.
            ends_otherwise = self.simulator.precision == 32 and difference.changes_ending
            if ends_otherwise or not self._tolerate(pair, difference):
                return difference
        return None

    def _search(self, pair: SideBySide) -> Difference | None:
        # Where the compiled code has given up on a loop, Python might never come out of it.
        pair.follows_faults = not pair.code.has_loops
        last_run = pair.runs + SEARCH_RUNS
        deadline = time.thread_time() + SEARCH_SECONDS
        for difference in BranchSearch(pair, self.longest_episode).steps():
            if difference and not self._tolerate(pair, difference):
                return difference
            if pair.runs >= last_run or time.thread_time() > deadline:
                break
        return None

    def _tolerate(self, pair: SideBySide, difference: Difference) -> bool:
        """Return whether the class may still be compiled, and note any flip that has to be looked at again."""
        if difference.cause is Cause.ROOM:
            return False
        if self.simulator.precision == 32:  # to ask for float32 is to accept its rounding
            return difference.cause is not Cause.TRANSLATION
        # A flip in float64 is no accident, but a tie that the class meets by design, as in int(log10(1000)). Agents
        # would learn from it, and stepping the class avoids it. In float32, a rare one can come by chance.
        if difference.cause is not Cause.FLIP or pair.bits == 64:
            return False
        self._flipped_episodes.append(list(pair.actions))
        return len(self._flipped_episodes) <= MOST_CHANCE_FLIPS

    def _repeat_flips(self, pair: SideBySide) -> Difference | None:
        """Play the actions that led to each flip again, with other draws. A flip that came by chance will not recur."""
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
        if difference.cause in (Cause.FAULT, Cause.ROOM):  # which names its own line
            return f"{difference.problem}."
        env = layers_of(self.record.methods.subject)[-1]
        if pair.age:
            method = own_method(env, "step").__code__
            when = f"on step {pair.age} of an episode"
        else:
            method = own_method(env, "reset").__code__
            when = "after a reset"
        return f"{method.co_filename}, line {method.co_firstlineno}: {when}, {difference.problem}."
