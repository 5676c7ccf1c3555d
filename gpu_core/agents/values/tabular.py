"""Values in tables: a row for each state, or a sum of one row from each tiling."""

from gpu_core.agents.assembly import allocate_agent
from gpu_core.agents.options import LearnerOptions
from gpu_core.agents.policies.sources import Source, scored_policy_of
from gpu_core.agents.policies.writers import make_writer, write_policy
from gpu_core.agents.program import Program
from gpu_core.agents.scoring import Scoring
from gpu_core.agents.values.base import LaidOut, Values
from gpu_core.agents.view import TabularView
from gpu_core.compiler.frontend.translator import translate
from gpu_core.compiler.ir import Function
from gpu_core.learners.algorithms import Algorithm
from gpu_core.protocol import Protocol
from gpu_core.validation import Array


class TabularValues(Values):
    view: TabularView

    def __init__(self, view: TabularView) -> None:
        self.view = view

    @property
    def key(self) -> str:
        return "tabular"

    def lay_out(self, algorithm: Algorithm, options: LearnerOptions, is_summarised: bool) -> LaidOut:
        policy = scored_policy_of(algorithm, options)
        allocator, agent = allocate_agent(algorithm, options, is_summarised, policy.has_table)
        return LaidOut(allocator, agent, policy)

    def functions(self, laid_out: LaidOut) -> list[Function]:
        allocator, agent, policy = laid_out
        if not policy.has_table:
            return []
        writer = make_writer(allocator, agent, is_fixed_rule=policy.source is Source.ACT)
        return [translate(allocator.module, write_policy, writer)]

    def gains_by_summaries(self, algorithm: Algorithm, options: LearnerOptions, program: Program) -> bool:
        """They change no result, and pay where a step reads wide rows for their best, and writes little."""
        reads_the_best = algorithm.q_tables == 1 and options.exploration == "epsilon_greedy"
        writes_little = not program.has_loops and program.q_writes <= 2
        return options.environment.has_wide_rows and reads_the_best and writes_little

    def scoring(self, program: Program, protocol: Protocol) -> Scoring:
        return self.view.scoring(program)

    @property
    def q_shape(self) -> tuple[int, ...]:
        return self.view.q_shape

    def export_q(self, memory: Array, program: Program, q_init: Array) -> Array:
        return self.view.export_q(memory, program, q_init)

    def import_q(self, memory: Array, q: Array) -> None:
        self.view.import_q(memory, q)
