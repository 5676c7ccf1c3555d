"""Saying what differed between a learner's Python and its compiled code, and at which of the user's lines."""

import sys
import traceback
from dataclasses import dataclass
from types import FrameType
from typing import Any

import numpy as np

from gpu_core.agents.loop import Agent
from gpu_core.agents.values.table import StateAxis
from gpu_core.backends.python.comparing import ENTRY_POINTS, Difference, StepComparer
from gpu_core.backends.python.frames import is_users_frame
from gpu_core.backends.python.loops import EndlessLoop
from gpu_core.backends.python.memory import entry_to
from gpu_core.compiler.emit.llvm import emit_llvm
from gpu_core.compiler.frontend.translator import translate
from gpu_core.compiler.frontend.values import Array as ArrayValue
from gpu_core.compiler.ir import Buffer, Space
from gpu_core.validation import Array


@dataclass(frozen=True)
class Line:
    file: str
    number: int

    def __str__(self) -> str:
        return f"{self.file}, line {self.number}"


class Tracer:
    """Follows one step in Python, and notes which of the user's statements wrote each of some words."""

    def __init__(self, memory: Array, words: Array, before: Array) -> None:
        self.memory = memory
        self.written = np.zeros(len(memory), bool)  # the learner's tables mark a write here, even of the same value
        self.words = words
        self.values = before[words]
        self.lines: list[Line | None] = []  # that each of the user's calls under way has reached
        self.writers: dict[int, Line] = {}  # by word, in the order of their last writes
        self.returns: list[Line] = []  # from `act`

    def __call__(self, frame: FrameType, event: str, argument: Any) -> Any:
        if not is_users_frame(frame):
            return None
        values = self.memory[self.words]
        if self.lines and (writer := self.lines[-1]):
            for word in self.words[(values != self.values) | self.written[self.words]].tolist():
                self.writers.pop(word, None)
                self.writers[word] = writer
        self.values = values
        self.written[self.words] = False
        line = Line(frame.f_code.co_filename, frame.f_lineno)
        if event == "call":
            self.lines.append(None)
        elif event == "line":
            self.lines[-1] = line
        elif event == "return":
            self.lines.pop()
            if frame.f_code.co_name == "act" and not self.lines:
                self.returns.append(line)
        return self


def _traced(comparer: StepComparer, difference: Difference) -> Tracer:
    tracer = Tracer(comparer.python.memory.words, difference.words, difference.before)
    for buffer, keeper in comparer.python.objects.keepers.items():
        keeper.written = tracer.written[comparer.compiled.span(buffer)][:: buffer.element_words]
    debugger = sys.gettrace()
    sys.settrace(tracer)
    try:
        comparer.step_in_python(difference.before, difference.step)
    finally:
        sys.settrace(debugger)
    return tracer


def leave_choice(agent: Agent, environment: Any) -> None:
    """In the compiler's subset: the first part of a step, with its action left where the state was."""
    agent.chunk.state = agent.choose(environment.row_of(agent.chunk.state))


def _compiled_action(comparer: StepComparer, difference: Difference) -> int:
    python = comparer.python
    function = translate(
        python.allocator.module, leave_choice, python.instance, python.allocator.shared["_environment"]
    )
    memory = python.new_memory()
    memory.words[:] = difference.before
    memory.bind(emit_llvm([function]) + entry_to(function.name), function.name, python.addresses)(0)
    return int(memory.chunk["state"])


def _state_of(comparer: StepComparer, row: int) -> int:
    """A row as the environment numbers it. States that no agent reaches may have no row."""
    table = comparer.task.environment.table
    assert table
    visible = table.visible
    return int(visible[row]) if row < len(visible) else int(comparer.task.env.states)


def _buffer_at(comparer: StepComparer, word: int) -> tuple[Buffer, int]:
    """The buffer that holds a word, and which of its elements that is."""
    for buffer in comparer.python.objects.named:
        span = comparer.compiled.span(buffer)
        if span.start <= word < span.stop:
            return buffer, (word - span.start) * buffer.size // (span.stop - span.start)
    raise AssertionError("only named buffers are compared")


def _cell_name(comparer: StepComparer, buffer: Buffer, element: int) -> str:
    named = comparer.python.objects.named[buffer]
    if not isinstance(named.value, ArrayValue):
        return named.name
    indices = []
    for axis in named.value.axes:
        index, element = divmod(element, axis.rows * buffer.width + axis.columns)
        indices.append(_state_of(comparer, index) if isinstance(axis, StateAxis) else index)
    return f"{named.name}[{', '.join(map(str, indices))}]"


def _first_line(comparer: StepComparer, names: tuple[str, ...] = ENTRY_POINTS) -> Line:
    """Of the user's first method, for a difference that no one statement can be blamed for."""
    learner = comparer.python.learner
    methods = [getattr(learner, name).__func__ for name in names]
    own = [method for method in methods if not method.__module__.startswith("gpu_core.")]
    code = (own or methods)[0].__code__
    return Line(code.co_filename, code.co_firstlineno)


def _raised(comparer: StepComparer, error: Exception) -> str:
    frames = traceback.walk_tb(error.__traceback__)
    lines = [Line(frame.f_code.co_filename, number) for frame, number in frames if is_users_frame(frame)]
    line = lines[-1] if lines else _first_line(comparer)
    return f"{line}: in Python this raises {type(error).__name__} ({error}), where the compiled rule goes on"


def describe(comparer: StepComparer, difference: Difference) -> str:
    """The user's line, and what each side did there."""
    if isinstance(difference.error, EndlessLoop):
        return f"{difference.error}, where the compiled loop ends"
    tracer = _traced(comparer, difference)
    agent = comparer.python.agent
    if tracer.returns and (action := _compiled_action(comparer, difference)) != getattr(agent, "last_action", action):
        return f"{tracer.returns[0]}: this returns action {agent.last_action} in Python, and {action} when compiled"
    if difference.error:
        return _raised(comparer, difference.error)

    places = {word: _buffer_at(comparer, word) for word in [*tracer.writers, *difference.words.tolist()]}
    # The random stream and the environment's state go astray only as a result of something else.
    own = [word for word, (buffer, _) in places.items() if buffer.space != Space.CHUNK]
    # And the policy's values are to blame only where the tables that they come from agree.
    policy_buffer = comparer.python.allocator.policy_table and comparer.python.allocator.policy_table.buffer
    own.sort(key=lambda word: places[word][0] is policy_buffer)
    if not own:
        line = next(iter(tracer.writers.values()), _first_line(comparer))
        return f"{line}: Python and the compiled rule take different actions, or make different draws"
    next_actions = [word for word in own if _cell_name(comparer, *places[word]) == "self.next_action"]
    word = (next_actions or own)[0]
    buffer, element = places[word]
    span = comparer.compiled.span(buffer)
    ours = difference.in_python[span].view(buffer.type)[element]
    theirs = difference.compiled[span].view(buffer.type)[element]
    if next_actions and tracer.returns:
        return f"{tracer.returns[-1]}: this returns action {ours} in Python, and {theirs} when compiled"
    if buffer is policy_buffer:
        line = _first_line(comparer, ("policy_values",))
        return f"{line}: this gives action {element % buffer.width} {ours!s} in Python, and {theirs!s} when compiled"
    line = tracer.writers.get(word) or _first_line(comparer)
    cell = _cell_name(comparer, buffer, element)
    return f"{line}: this leaves {cell} at {ours!s} in Python, and at {theirs!s} when compiled"
