"""Training with a compiled learner. Several agents take their steps in turn, so the processor overlaps their work."""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from gpu_core.agents.program import Program
from gpu_core.agents.records import CHUNK_STATE, PAST_ALL_LOG_POINTS, offset_of
from gpu_core.agents.task import Job, Variant
from gpu_core.backends.cpu.agents import carry_over, chunk_limits
from gpu_core.backends.cpu.compiler import inlined, kernel
from gpu_core.compiler.emit.machine_code import function_address
from gpu_core.metrics import DIVERGED, EPISODE_CUT, STABLE, STOPPED
from gpu_core.validation import Array

# Steps `done` + 1 to `last` of every lane. It returns the step reached, which is sooner if a lane stops or fails.
STEP_LANES = """
define i64 @step_lanes(ptr %inputs, ptr %chunks, i64 %lanes, i64 %done, i64 %last) {{
entry:
  %is_new = icmp eq i64 %done, 0
  br i1 %is_new, label %begin, label %steps
begin:
  %new = phi i64 [0, %entry], [%next_new, %begin]
  %new.chunk = getelementptr [{size} x i8], ptr %chunks, i64 %new
  %new.at = getelementptr i8, ptr %new.chunk, i64 {registers}
  %new.registers = load ptr, ptr %new.at
  call void @begin(ptr %inputs, ptr null, ptr %new.registers, ptr %new.chunk)
  %next_new = add i64 %new, 1
  %all_begun = icmp eq i64 %next_new, %lanes
  br i1 %all_begun, label %steps, label %begin
steps:
  %before = phi i64 [%done, %entry], [%done, %begin], [%step, %stepped]
  %step = add i64 %before, 1
  %step.32 = trunc i64 %step to i32
  br label %each
each:
  %lane = phi i64 [0, %steps], [%next_lane, %each]
  %stopped = phi i1 [false, %steps], [%stopping, %each]
  %chunk = getelementptr [{size} x i8], ptr %chunks, i64 %lane
{loads}
  call void @take_step(ptr %inputs, ptr %memory, ptr %registers, ptr %chunk, i32 %step.32)
{tests}
  %arrived = icmp eq i32 %episodes, %remaining
  %arrives = and i1 %arrived, {by_episodes}
  %failed = icmp ne i32 %fault, 0
  %fails = and i1 %failed, {can_fault}
  %settled = icmp ne i32 %is_stable, 0
  %settles = and i1 %settled, {is_game}
  %is_over = or i1 %arrives, %settles
  %stops = or i1 %is_over, %fails
  %stopping = or i1 %stopped, %stops
  %next_lane = add i64 %lane, 1
  %all_stepped = icmp eq i64 %next_lane, %lanes
  br i1 %all_stepped, label %stepped, label %each
stepped:
  %is_last = icmp eq i64 %step, %last
  %ends = or i1 %is_last, %stopping
  br i1 %ends, label %end, label %steps
end:
  ret i64 %step
}}
"""


def _loads(kind: str, *fields: str) -> str:
    lines = "  %{0}.at = getelementptr i8, ptr %chunk, i64 {1}\n  %{0} = load {2}, ptr %{0}.at"
    return "\n".join(lines.format(name, offset_of(CHUNK_STATE, name), kind) for name in fields)


class Compiled(NamedTuple):
    """Addresses and sizes, in bytes."""

    step_lanes: int
    inputs: int
    memory: int
    memory_size: int
    registers: int
    registers_size: int


def load_program(program: Program, job: Job, variant: Variant, inputs: Array) -> Compiled:
    loop = STEP_LANES.format(
        size=CHUNK_STATE.itemsize,
        registers=offset_of(CHUNK_STATE, "registers"),
        loads=_loads("ptr", "memory", "registers"),
        tests=_loads("i32", "episodes", "remaining", "fault", "is_stable"),
        by_episodes=int(variant.by_episodes),
        is_game=int(variant.is_game),
        can_fault=int(variant.can_fault),
    )
    places = [
        each for array in (job.memory, job.registers) for each in (array.ctypes.data, array.nbytes // job.agent_count)
    ]
    return Compiled(function_address(program.llvm + loop, "step_lanes"), inputs.ctypes.data, *places)


@intrinsic
def call_address(typing_context: Any, address: Any, inputs: Any, chunks: Any, lanes: Any, done: Any, last: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        function = ir.FunctionType(ir.IntType(64), [ir.IntType(64)] * 5)
        return builder.call(builder.inttoptr(arguments[0], function.as_pointer()), arguments[1:])

    return types.int64(*[types.int64] * 6), generate


@inlined
def begin_chunk(job: Job, variant: Variant, compiled: Compiled, chunk: Any, index: int) -> None:
    agent = job.agents[index]
    chunk.index, chunk.random, chunk.state, chunk.overflow = index, agent.random, agent.state, agent.overflow
    chunk.memory = compiled.memory + index * compiled.memory_size
    chunk.registers = compiled.registers + index * compiled.registers_size
    chunk.remaining, chunk.deadline = chunk_limits(job, variant, index)
    chunk.episodes = chunk.total = chunk.finished = chunk.cut = chunk.fault = chunk.is_stable = 0


@inlined
def chunk_length(variant: Variant, chunk: Any) -> Any:
    """The most steps that it may take."""
    return np.int64(variant.chunk_steps if variant.by_episodes else chunk.remaining)


@inlined
def end_chunk(job: Job, variant: Variant, chunk: Any, steps: int) -> None:
    agent = job.agents[chunk.index]
    agent.random, agent.state, agent.overflow = chunk.random, chunk.state, chunk.overflow
    agent.flags |= EPISODE_CUT * chunk.cut | DIVERGED * (chunk.overflow != 0)
    carry_over(job, variant, np.int64(chunk.index), steps, chunk.episodes, chunk.deadline, chunk.total, chunk.finished)
    if chunk.is_stable:
        if agent.logged < job.log_points_before_tail:  # the last tenth of the budget will have no episodes
            totals = job.curve_totals[chunk.index]
            totals.tail_episodes, totals.tail_return = agent.episodes, agent.finished_return
        agent.logged, agent.flags = PAST_ALL_LOG_POINTS, agent.flags | STOPPED | STABLE
    if variant.is_simulator and chunk.overflow:  # it has no score, and may take the longest episodes that there are
        agent.logged = PAST_ALL_LOG_POINTS


@kernel
def train_compiled(
    job: Job,
    variant: Variant,
    compiled: Compiled,
    chunks: Array,
    first: int,
    stop: int,
    log_goal: int,
    allowances: Array,
) -> int:
    """As `train_plain`. Where a check fails it stops, and returns the lane in `chunks`; else -1."""
    while first < stop:
        lanes, index, step = 0, first, 0
        while lanes < len(chunks) and index < stop:
            if job.agents[index].logged < log_goal and allowances[index] > 0:
                allowances[index] -= 1
                begin_chunk(job, variant, compiled, chunks[lanes], index)
                lanes += 1
            elif lanes == 0:
                first += 1
            index += 1
        while lanes > 0:
            # An agent that takes the lane of one that stopped early is not in step with the others.
            length = chunk_length(variant, chunks[0])
            for lane in range(1, lanes):
                length = min(length, chunk_length(variant, chunks[lane]))
            step = call_address(compiled.step_lanes, compiled.inputs, chunks.ctypes.data, lanes, step, length)
            for lane in range(lanes):
                if chunks[lane].fault:
                    return lane
            for lane in range(lanes - 1, -1, -1):
                arrives = variant.by_episodes and chunks[lane].episodes == chunks[lane].remaining
                if step == chunk_length(variant, chunks[lane]) or arrives or chunks[lane].is_stable:
                    end_chunk(job, variant, chunks[lane], step)
                    lanes -= 1
                    chunks[lane] = chunks[lanes]
    return -1
