"""Training any program. Several agents take their steps in turn, so the processor overlaps their work."""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from gpu_core.agents.program import Program
from gpu_core.agents.records import CHUNK_STATE, PAST_ALL_LOG_POINTS, offset_of
from gpu_core.backends.cpu.agents import carry_over, chunk_limits, write_log_points
from gpu_core.backends.cpu.compiler import inlined, kernel
from gpu_core.backends.cpu.memory import aligned
from gpu_core.backends.cpu.pack import Pack
from gpu_core.backends.job import Constants, Job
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
  %settles = and i1 %settled, {can_become_stable}
  %counted = icmp ne i32 %has_arrived, 0
  %has_counted = and i1 %counted, {keeps_totals}
  %is_there = or i1 %arrives, %has_counted
  %is_over = or i1 %is_there, %settles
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


def load_program(program: Program, job: Job, constants: Constants, inputs: Array) -> Compiled:
    loop = STEP_LANES.format(
        size=CHUNK_STATE.itemsize,
        registers=offset_of(CHUNK_STATE, "registers"),
        loads=_loads("ptr", "memory", "registers"),
        tests=_loads("i32", "episodes", "remaining", "fault", "is_stable", "has_arrived"),
        by_episodes=int(constants.by_episodes),
        can_become_stable=int(constants.can_become_stable),
        keeps_totals=int(constants.keeps_totals),
        can_fault=int(constants.can_fault),
    )
    return Compiled(
        step_lanes=function_address(program.llvm + loop, "step_lanes"),
        inputs=inputs.ctypes.data,
        memory=job.memory.ctypes.data,
        memory_size=job.memory.nbytes // job.agent_count,
        registers=job.registers.ctypes.data,
        registers_size=job.registers.nbytes // job.agent_count,
    )


@intrinsic
def call_address(typing_context: Any, address: Any, inputs: Any, chunks: Any, lanes: Any, done: Any, last: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        function = ir.FunctionType(ir.IntType(64), [ir.IntType(64)] * 5)
        return builder.call(builder.inttoptr(arguments[0], function.as_pointer()), arguments[1:])

    return types.int64(*[types.int64] * 6), generate


@inlined
def begin_chunk(job: Job, constants: Constants, compiled: Compiled, chunk: Any, index: int) -> None:
    agent = job.agents[index]
    chunk.index = index
    chunk.random = agent.random
    chunk.state = agent.state
    chunk.overflow = agent.overflow
    chunk.memory = compiled.memory + index * compiled.memory_size
    chunk.registers = compiled.registers + index * compiled.registers_size
    chunk.remaining, chunk.deadline = chunk_limits(job, constants, index)
    chunk.episodes = chunk.total = chunk.finished = chunk.cut = chunk.fault = chunk.is_stable = chunk.has_arrived = 0
    if constants.keeps_totals:
        chunk.goal = job.log_points[agent.logged].position
        chunk.all_steps = agent.steps
        chunk.all_episodes = agent.episodes
        chunk.finished_steps = agent.finished_steps
        chunk.total_return = agent.total_return
        chunk.finished_return = agent.finished_return


@inlined
def chunk_length(constants: Constants, chunk: Any) -> Any:
    """Return the most steps that it may take."""
    return np.int64(constants.chunk_steps if constants.by_episodes or constants.keeps_totals else chunk.remaining)


@inlined
def is_over(constants: Constants, chunk: Any, step: int) -> Any:
    has_all_episodes = constants.by_episodes and chunk.episodes == chunk.remaining
    return step == chunk_length(constants, chunk) or has_all_episodes or chunk.has_arrived or chunk.is_stable


@inlined
def end_chunk(job: Job, constants: Constants, chunk: Any, steps: int) -> None:
    index = np.int64(chunk.index)
    agent = job.agents[index]
    agent.random = chunk.random
    agent.state = chunk.state
    agent.overflow = chunk.overflow
    agent.flags |= EPISODE_CUT * chunk.cut | DIVERGED * (chunk.overflow != 0)
    if constants.keeps_totals:
        agent.steps = chunk.all_steps
        agent.episodes = chunk.all_episodes
        agent.finished_steps = chunk.finished_steps
        agent.total_return = chunk.total_return
        agent.finished_return = chunk.finished_return
        write_log_points(job, constants, index)
    else:
        carry_over(job, constants, index, steps, chunk.episodes, chunk.deadline, chunk.total, chunk.finished)
    if chunk.is_stable:
        if agent.logged < job.log_points_before_tail:  # the last tenth of the budget will have no episodes
            job.curve_totals[index].tail_episodes = agent.episodes
            job.curve_totals[index].tail_return = agent.finished_return
        agent.logged = PAST_ALL_LOG_POINTS
        agent.flags |= STOPPED | STABLE
    if constants.stops_on_overflow and chunk.overflow:
        agent.logged = PAST_ALL_LOG_POINTS


@kernel
def train_lanes(
    job: Job,
    constants: Constants,
    compiled: Compiled,
    chunks: Array,
    first: int,
    stop: int,
    log_goal: int,
    allowances: Array,
) -> int:
    """Advance agents `first` to `stop`. Where a check fails, stop and return the lane in `chunks`; otherwise -1."""
    while first < stop:
        lanes = 0
        index = first
        step = 0
        while lanes < len(chunks) and index < stop:
            if job.agents[index].logged < log_goal and allowances[index] > 0:
                allowances[index] -= 1
                begin_chunk(job, constants, compiled, chunks[lanes], index)
                lanes += 1
            elif lanes == 0:
                first += 1
            index += 1
        while lanes > 0:
            # An agent that takes the lane of one that stopped early is not in step with the others.
            length = chunk_length(constants, chunks[0])
            for lane in range(1, lanes):
                length = min(length, chunk_length(constants, chunks[lane]))
            step = call_address(compiled.step_lanes, compiled.inputs, chunks.ctypes.data, lanes, step, length)
            for lane in range(lanes):
                if chunks[lane].fault:
                    return lane
            for lane in range(lanes - 1, -1, -1):
                if is_over(constants, chunks[lane], step):
                    end_chunk(job, constants, chunks[lane], step)
                    lanes -= 1
                    chunks[lane] = chunks[lanes]
    return -1


def train_compiled(pack: Pack, log_goal: int, allowances: Array) -> None:
    compiled = load_program(pack.task.program, pack.job, pack.constants, pack.inputs)
    faults: list[tuple[int, int]] = []

    def work(first: int, stop: int) -> None:
        if faults:
            return
        chunks = aligned(pack.lanes, CHUNK_STATE)
        lane = train_lanes(pack.job, pack.constants, compiled, chunks, first, stop, log_goal, allowances)
        if lane >= 0:
            faults.append((int(chunks[lane]["fault"]), int(chunks[lane]["index"])))

    try:
        pack.share_out(work, 1024)
    finally:  # an agent that has failed must not be saved with a slice that was cancelled
        pack.note_fault(min(faults, key=lambda fault: fault[1], default=None))
