"""One step of a learner, taken from the same memory by its compiled code and by its Python, and compared."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from gpu_core.agents.allocator import in_chunk
from gpu_core.agents.policies.sources import Source
from gpu_core.agents.policies.writers import TablePolicyWriter, make_writer
from gpu_core.agents.records import CHUNK_STATE, offset_of
from gpu_core.agents.task import Task
from gpu_core.backends.python.agent import TableAgentInPython
from gpu_core.backends.python.loops import EndlessLoop, LoopLimit
from gpu_core.backends.python.memory import entry_to
from gpu_core.backends.python.shaking import Shaker
from gpu_core.compiler.emit.llvm import emit_llvm
from gpu_core.compiler.frontend.translator import translate
from gpu_core.compiler.ir import FLOAT32, FLOAT64
from gpu_core.validation import Array

TOLERANCE = 1e-5  # of a stored float, relative to the larger of its values before and after the step
TINY = 1e-37  # below this a float32 loses digits
TRIALS = 24  # shaken runs of a step that differs. Each flips a near-tie about half the time
SPREADS = 32  # a difference is rounding if it is within so many times what shaking does
ENTRY_POINTS = ("act", "update", "end_episode", "policy_values")

# The steps from %first to the one in the chunk's `remaining`, or until a check fails.
RUN_STEPS = """
define internal void @run_steps(ptr %inputs, ptr %memory, ptr %registers, ptr %chunk, i32 %first) {{
entry:
  %last.at = getelementptr i8, ptr %chunk, i64 {remaining}
  %fault.at = getelementptr i8, ptr %chunk, i64 {fault}
  %last = load i32, ptr %last.at
  br label %body
body:
  %step = phi i32 [%first, %entry], [%next, %body]
  call void @take_step(ptr %inputs, ptr %memory, ptr %registers, ptr %chunk, i32 %step)
  %next = add i32 %step, 1
  %fault = load i32, ptr %fault.at
  %has_failed = icmp ne i32 %fault, 0
  %is_last = icmp eq i32 %step, %last
  %ends = or i1 %is_last, %has_failed
  br i1 %ends, label %end, label %body
end:
  ret void
}}
"""


@dataclass(frozen=True)
class Difference:
    """What rounding cannot explain. The arrays are whole memories."""

    step: int
    before: Array
    in_python: Array
    compiled: Array
    words: Array  # the positions that differ
    error: Exception | None  # which Python raised


class StepComparer:
    """`compiled` holds the agent. Python steps a copy of it, which is then thrown away."""

    def __init__(self, task: Task) -> None:
        program = task.program
        self.task = task
        self.python = TableAgentInPython(
            task.environment,
            is_summarised=program.is_summarised,
            has_policy_table=program.writes_policy,
            registers=program.registers,
        )
        self.compiled = self.python.new_memory()
        offsets = {name: offset_of(CHUNK_STATE, name) for name in ("remaining", "fault")}
        llvm = program.llvm + RUN_STEPS.format(**offsets) + entry_to("run_steps", takes_integer=True)
        llvm += entry_to("start")
        self._start_compiled = self.compiled.bind(llvm, "start", self.python.addresses)
        self._run_steps = self.compiled.bind(llvm, "run_steps", self.python.addresses)
        # A compared step ends by asking for `policy_values`, where the learner has them.
        self._after_compiled_step: Callable[[], None] = lambda: None
        self._after_python_step: Callable[[], None] = lambda: None
        if program.policies[0].source is Source.POLICY_VALUES:
            self._compare_policy_values()

        self.is_compared = np.zeros(len(self.compiled.words), bool)  # not the summaries, which Python does without
        self.is_float = np.zeros(len(self.compiled.words), bool)
        self.is_double = np.zeros(len(self.compiled.words), bool)  # both words of each of the learner's own float64
        for buffer in self.python.objects.named:
            is_double = buffer.type == FLOAT64 and buffer in self.python.objects.keepers
            self.is_compared[self.compiled.span(buffer)] = True
            self.is_float[self.compiled.span(buffer)] = is_double or buffer.type == FLOAT32
            self.is_double[self.compiled.span(buffer)] = is_double
        self._last_step = self.compiled.numbers(in_chunk("remaining").buffer)
        self.loop_limit = LoopLimit(program.sites)
        self._fault = self.compiled.numbers(in_chunk("fault").buffer)
        self._overflow = self.compiled.numbers(in_chunk("overflow").buffer)

    def _compare_policy_values(self) -> None:
        python = self.python
        writer = make_writer(python.allocator, python.instance, is_fixed_rule=False)
        function = translate(python.allocator.module, TablePolicyWriter.write_current_row, writer)
        llvm = emit_llvm([function]) + entry_to(function.name)
        self._after_compiled_step = partial(self.compiled.bind(llvm, function.name, python.addresses), 0)
        self._after_python_step = python.objects.of(writer, "policy").write_current_row

    def take_over(self) -> None:
        """Make the compiled agent the one that Python has just started."""
        self.compiled.words[:] = self.python.memory.words
        if self.task.program.is_summarised:  # Python keeps no summaries
            self._start_compiled(0)

    def run_compiled(self, first: int, last: int) -> None:
        """Take the steps with these numbers, which count from 1."""
        self._last_step[0] = last
        self._run_steps(first)

    @property
    def has_stopped(self) -> bool:
        """Whether the compiled agent has failed a check or diverged. Training reports either, with its line."""
        return bool(self._fault[0] or self._overflow[0])

    def step_in_python(self, before: Array, step: int) -> Exception | None:
        """Leaves the outcome in Python's memory, and returns what was raised."""
        self.python.memory.words[:] = before
        try:
            self.python.agent.step(step)
            self._after_python_step()
        except Exception as error:  # the user's code may fail in any way at all
            return error
        return None

    def compare(self, step: int) -> Difference | None:
        """Take the agent's next step, which is its `step`-th."""
        self._last_step[0] = step
        before = self.compiled.words.copy()
        self._run_steps(step)
        if not self.has_stopped:
            self._after_compiled_step()
        if self.has_stopped:
            return None
        with self.loop_limit:
            error = self.step_in_python(before, step)
        if isinstance(error, OverflowError):  # math.exp raises this where a float32 has long been infinite
            return None
        words = self._differing(before)
        if error is None and not len(words):
            return None
        in_python = self.python.memory.words.copy()
        difference = Difference(step, before, in_python, self.compiled.words.copy(), words, error)
        if isinstance(error, EndlessLoop):
            return difference
        return self._beyond_rounding(difference)

    def _floats_at(self, memory: Array, words: Array) -> Array:
        """Read the floats that these words are, or are halves of."""
        return np.where(self.is_double[words], memory.view(np.float64)[words // 2], memory.view(np.float32)[words])

    def _differing(self, before: Array) -> Array:
        in_python = self.python.memory.words
        words = np.flatnonzero(in_python != self.compiled.words)
        if not len(words):
            return words
        words = words[self.is_compared[words]]
        words = np.unique(np.where(self.is_double[words], words - words % 2, words))  # a float64 goes by its first
        old, ours, theirs = (self._floats_at(memory, words) for memory in (before, in_python, self.compiled.words))
        size = np.maximum(abs(ours), np.where(np.isfinite(old), abs(old), 0))
        is_close = np.isfinite(ours) & (abs(ours - theirs) <= TOLERANCE * size + TINY)
        return words[~(self.is_float[words] & is_close)]

    @cached_property
    def _shaker(self) -> Shaker:
        return Shaker()

    @contextmanager
    def _shaken_learner(self) -> Iterator[None]:
        learner = self.python.learner
        for name in ENTRY_POINTS:
            vars(learner)[name] = partial(self._shaker.call, getattr(learner, name))
        try:
            yield
        finally:
            for name in ENTRY_POINTS:
                del vars(learner)[name]

    def _beyond_rounding(self, difference: Difference) -> Difference | None:
        """None where the step has a near-tie, or where shaking moves each differing value about as far."""
        shaker = self._shaker
        words = difference.words
        ours = self._floats_at(difference.in_python, words)
        gap = abs(ours - self._floats_at(difference.compiled, words))
        is_explained = np.zeros(len(words), bool)
        with self._shaken_learner():
            shaker.begin()
            self.step_in_python(difference.before, difference.step)
            if shaker.has_nan:
                return None
            decisions = shaker.decisions
            for _ in range(TRIALS):
                shaker.begin(decisions)
                error = self.step_in_python(difference.before, difference.step)
                if len(shaker.decisions) != len(decisions) or type(error) is not type(difference.error):
                    return None
                shaken = self.python.memory.words[words]
                moved = abs(self._floats_at(self.python.memory.words, words) - ours)
                has_changed = shaken != difference.in_python[words]
                is_explained |= np.where(self.is_float[words], gap <= SPREADS * moved, has_changed)
                if error is None and is_explained.all():
                    return None
        return replace(difference, words=words[~is_explained])
