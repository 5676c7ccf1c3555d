"""Compiling a learner for one environment: laying out what it declares, and translating its step for both cores."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from gpu_core.agents.allocator import Allocator, EnvironmentShape
from gpu_core.agents.loop import Agent, Scorer
from gpu_core.agents.policies.sources import LearnerStudy, ScoredPolicy, Source
from gpu_core.agents.policies.writers import make_writer, write_policy
from gpu_core.compiler.emit.cuda import TYPES, emit_cuda, list_cuda
from gpu_core.compiler.emit.listing import Listing
from gpu_core.compiler.emit.llvm import emit_llvm
from gpu_core.compiler.frontend.source import is_users
from gpu_core.compiler.frontend.translator import translate
from gpu_core.compiler.frontend.values import Array, Instance, Method, Unusable
from gpu_core.compiler.ir import BOOL, INT, Function, Site, Variable
from gpu_core.errors import InputError
from gpu_core.learners.algorithms import Algorithm
from gpu_core.learners.base import Learner
from gpu_core.learners.declarations import Register
from gpu_core.learners.exploration import EXPLORATIONS
from gpu_core.learners.schedules import SCHEDULED, VISITS, StepSizes, schedule_class
from gpu_core.learners.summaries import RowSummaries

MOST_WORDS = 2**31 - 1  # of one agent's memory


class Specialisation(NamedTuple):
    """All that a program is compiled for, beside its learner."""

    environment: EnvironmentShape
    is_simulator: bool
    time_limit: int
    caps_episodes: bool
    may_overflow: bool
    exploration: str
    schedules: tuple[int, ...]  # in the order of SCHEDULED
    ticks_each_step: bool
    choices: tuple[tuple[str, str], ...]  # of the learner's own parameters


@dataclass(frozen=True, eq=False)
class Program:
    """`begin`, `take_step`, `start` and `write_policy`: what a worker gets of a user's class, and the caches' key."""

    cuda: str
    llvm: str
    listing: Listing  # the same CUDA with the user's lines, which is only shown, and is part of no key
    registers: np.ndarray  # one record: the numbers that an agent keeps beside its tables, as they start
    columns: dict[str, str]  # for those that start at a value of the setting, which
    table_rows: int  # of the tables that have a column for each action. The others follow
    memory_rows: int
    scored_rows: list[range]  # for each player, where each of the tables begins whose sum its policy is greedy in
    policies: tuple[ScoredPolicy, ...]  # for each player
    first_values: list[tuple[int, int, Any]]  # of the tables after Q: a first word, a count and the value
    sites: list[Site]
    operations: int  # in a step, each loop's counted once
    q_writes: int  # likewise
    has_start: bool
    is_summarised: bool
    can_fault: bool
    uses_state_numbers: bool
    has_loops: bool  # whose length nothing declared gives

    @property
    def writes_policy(self) -> bool:
        """Whether `write_policy` must be called before each scoring."""
        return any(policy.has_table for policy in self.policies)


def _learner(
    allocator: Allocator, kind: type[Learner], q: Array, exploration: Instance, step_sizes: Instance, **parts: Any
) -> Instance:
    shape, given = allocator.shape, "It is given to the learner."
    scheduled = {
        name: allocator.register(
            name, Register(np.float32), read_only=f"Give {name}_schedule, or keep your own in a PerAgent."
        )
        for name in ("alpha", "epsilon")
    }
    next_action: Any = Unusable("is chosen only for a class that sets on_policy = True")
    if kind.on_policy:
        next_action = allocator.register(
            "next_action", Register(np.int32), low=0, high=shape.actions - 1, read_only=given
        )
    return allocator.instance(
        kind,
        **scheduled,
        **parts,
        q=q,
        gamma=allocator.register("gamma", Register(np.float32, column="gamma"), read_only=given),
        n_states=shape.n_states,
        next_action=next_action,
        truncated=allocator.for_one_call("truncated", BOOL, read_only=given),
        _exploration=exploration,
        _step_sizes=step_sizes,
        _tie_multiplier=allocator.register("ties", Register(np.uint32, column="tie_multiplier")),
    )


def make_agent(
    allocator: Allocator, shape: Specialisation, agent_kind: type[Agent], kind: type[Learner], q: Array, **parts: Any
) -> Instance:
    """`parts` are more attributes for its learner."""
    kinds = dict(zip(SCHEDULED, shape.schedules, strict=True))
    exploration = allocator.instance(
        EXPLORATIONS[shape.exploration],
        every_action_is_legal=shape.environment.every_action_is_legal,
        has_users_values=is_users(kind.action_values),
    )
    step_sizes = Instance(StepSizes, {"by_visits": False})
    if kinds["alpha"] == VISITS:
        step_sizes = allocator.instance(
            StepSizes, by_visits=True, visits=allocator.by_action(np.int32(0), kind.q_tables)
        )
    agent = allocator.instance(
        agent_kind,
        learner=_learner(allocator, kind, q, exploration, step_sizes, **parts),
        exploration=exploration,
        step_sizes=step_sizes,
        chunk=allocator.chunk,
        has_own_act=kind.act is not Learner.act and is_users(kind.act),
        **{name: getattr(shape, name) for name in ("ticks_each_step", "time_limit", "caps_episodes")},
    )
    owners = {name: each for name in SCHEDULED for each in (exploration, agent) if hasattr(each.kind, f"set_{name}")}
    agent.attributes["schedules"] = tuple(
        allocator.instance(
            schedule_class(kinds[name]), name, kind=kinds[name], apply=Method(getattr(owner.kind, f"set_{name}"), owner)
        )
        for name, owner in owners.items()
    )
    return agent


def place(allocator: Allocator, algorithm: Algorithm) -> tuple[np.ndarray, int, int]:
    registers, table_rows, words = allocator.place()
    if words > MOST_WORDS:
        raise InputError(f"one agent of {algorithm.name} needs {4 * words / 1e9:.3g} GB here, and the limit is 8.6 GB.")
    return registers, table_rows, words


def allocate_agent(
    algorithm: Algorithm, shape: Specialisation, is_summarised: bool = False, has_policy_table: bool = False
) -> tuple[Allocator, Instance]:
    """Declare all that one agent keeps. `place` then says where it lies."""
    assert algorithm.learner, "a worker is sent the programs that it needs"
    allocator = Allocator(shape.environment, shape.may_overflow, shape.choices)
    q, module = allocator.q_and_environment(algorithm.q_tables, has_policy_table), allocator.module
    if is_summarised:
        module.summaries[q.buffer] = allocator.summaries(allocator.summary_words()[0], q, 1)
    return allocator, make_agent(allocator, shape, Agent, algorithm.learner, q)


def scored_policy_of(algorithm: Algorithm, shape: Specialisation, is_in_game: bool = False) -> ScoredPolicy:
    """Find what a learner is scored by. Every built-in one is greedy in its Q."""
    if algorithm.digest is None:
        return ScoredPolicy()
    return LearnerStudy(*allocate_agent(algorithm, shape)).scored_policy(is_in_game)


def _compile(algorithm: Algorithm, shape: Specialisation, policy: ScoredPolicy, is_summarised: bool = False) -> Program:
    allocator, agent = allocate_agent(algorithm, shape, is_summarised, policy.has_table)
    module = allocator.module
    places = place(allocator, algorithm)
    begin = translate(module, Agent.begin, agent)
    step = translate(module, Agent.step, agent, Variable("step", INT), name="take_step")
    starts = [translate(module, Agent.start, agent)] if shape.is_simulator else []
    starts += [translate(module, RowSummaries.start, each) for each in module.summaries.values()]
    functions = [begin, step, *starts]
    if policy.has_table:
        functions.append(translate(module, write_policy, make_writer(allocator, agent, policy.source is Source.ACT)))
    return make_program(allocator, algorithm, places, functions, steps=[step], policies=[policy])


def _fastest(algorithm: Algorithm, shape: Specialisation) -> Program:
    """Summaries of wide rows change no result. They pay where a step reads rows for their best, and writes little."""
    policy = scored_policy_of(algorithm, shape)
    program = _compile(algorithm, shape, policy)
    reads_the_best = algorithm.q_tables == 1 and shape.exploration == "epsilon_greedy"
    if shape.environment.has_wide_rows and reads_the_best and not program.has_loops and program.q_writes <= 2:
        return _compile(algorithm, shape, policy, is_summarised=True)
    return program


def make_program(
    allocator: Allocator,
    algorithm: Algorithm,
    places: tuple[np.ndarray, int, int],
    functions: list[Function],
    steps: list[Function],
    policies: Sequence[ScoredPolicy] = (ScoredPolicy(),),
) -> Program:
    """`steps` are those of the functions that make up a step."""
    (registers, table_rows, words), module = places, allocator.module
    changed = dict.fromkeys(each for step in steps for each in step.buffers("registers", only_stored=True))
    members = " ".join(f"{TYPES[registers.dtype[name]]} {name};" for name in registers.dtype.names or ())
    saved = " ".join(f"to.{each.name} = from.{each.name};" for each in changed)
    header = f"struct Registers {{ {members} }};\n"
    header += f"__device__ inline void save(const Registers& from, Registers& to) {{ {saved} }}\n"
    listing = list_cuda(functions, header=header)
    return Program(
        cuda=listing.text,
        listing=listing,
        llvm=emit_llvm(functions),
        registers=registers,
        columns={buffer.name: each.column for buffer, each in allocator.registers.items() if each.column},
        table_rows=table_rows,
        memory_rows=-(-words // allocator.shape.width),
        scored_rows=[
            range(buffer.place, buffer.place + buffer.size // buffer.width, allocator.shape.rows)
            for buffer in allocator.scored_buffers
        ],
        policies=tuple(policies),
        first_values=[(each.first_word, each.size, first) for each, first in allocator.tables.items() if first],
        sites=module.sites,
        operations=sum(1 for step in steps for _ in step.instructions()),
        q_writes=sum(
            each.operation == "store" and each.buffer in allocator.q_buffers
            for step in steps
            for each in step.instructions()
        ),
        has_start=any(each.name == "start" for each in functions),
        is_summarised=bool(module.summaries),
        can_fault=any(module.fault in step.buffers("chunk", only_stored=True) for step in steps),
        # Our own rules treat a state as a row and nothing more, even where they keep it in a table.
        uses_state_numbers=module.uses_state_numbers and algorithm.digest is not None,
        has_loops=module.has_users_loops or allocator.list_words > 0,
    )


def program_for(algorithm: Algorithm, shape: Specialisation) -> Program:
    if shape not in algorithm.programs:
        algorithm.programs[shape] = _fastest(algorithm, shape)
    return algorithm.programs[shape]


class Scoring(NamedTuple):
    """`Scorer.score`, as `score_agent`, for each core."""

    cuda: str
    llvm: str


@lru_cache(64)
def scoring_for(shape: EnvironmentShape, q_tables: int, episodes: int, horizon: int, gamma: float) -> Scoring:
    """It reads nothing of an agent but its first tables, and so serves every learner."""
    allocator = Allocator(shape)
    learner = Instance(Learner, {"q": allocator.q_and_environment(q_tables), "q_tables": q_tables})
    return make_scoring(allocator, learner, episodes, horizon, gamma)


def make_scoring(allocator: Allocator, learner: Instance, episodes: int, horizon: int, gamma: float) -> Scoring:
    scorer = allocator.instance(
        Scorer, learner=learner, chunk=allocator.chunk, episodes=episodes, horizon=horizon, gamma=gamma
    )
    score = translate(allocator.module, Scorer.score, scorer, Variable("first_of_ties", INT), name="score_agent")
    return Scoring("struct Registers {};\n" + emit_cuda([score]), emit_llvm([score]))
