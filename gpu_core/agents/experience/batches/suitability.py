"""Deciding whether a rule can learn from batches, from what its compiled methods write."""

from typing import Any

from gpu_core.agents.assembly import allocate_agent
from gpu_core.agents.options import LearnerOptions
from gpu_core.agents.policies.sources import NUMBER, ROW, lasting, names_of_buffers
from gpu_core.agents.policies.writers import PolicyWriter, make_writer
from gpu_core.compiler.frontend.translator import translate
from gpu_core.compiler.ir import BOOL, FLOAT32, INT, Buffer, Function, Variable
from gpu_core.compiler.ir.opcodes import Op
from gpu_core.compiler.ir.passes import dependence
from gpu_core.compiler.library.primitives import within
from gpu_core.learners.algorithms import Algorithm

ACTION = Variable("action", INT)


# These three are in the compiler's subset. They are translated to be read, and are never run.
def _update(writer: PolicyWriter, row: int, number: int, action: int, next_row: int, reward: Any, ended: Any) -> None:
    learner = writer.agent.learner
    learner.truncated = ended
    state = writer.state_at(row, number)
    learner.update(state, within(action, writer.n_actions), reward, writer.state_at(next_row, next_row), ended)


def _act(writer: PolicyWriter, row: int, number: int) -> None:
    writer.agent.choose(writer.state_at(row, number))


def _end_episode(writer: PolicyWriter, truncated: Any) -> None:
    writer.agent.learner.truncated = truncated
    writer.agent.learner.end_episode()


def _listed(buffers: set[Buffer], names: dict[Buffer, str]) -> str:
    return " and ".join(sorted({f"self.{names[buffer]}" for buffer in buffers}))


def _keeps_to_cell(update: Function, tables: list[Buffer], rows: int) -> bool:
    stores = [found for found in update.instructions() if found.operation == Op.STORE and found.buffer in tables]
    keeps_to_action = all(store.operands[1] == ACTION for store in stores)
    return keeps_to_action and dependence.keeps_to_row(update, Op.STORE, tables, ROW, rows)


def why_no_batches(algorithm: Algorithm, options: LearnerOptions, copies: int) -> str | None:
    """Return the reason that a rule cannot learn from batches, with so many environments, or None if it can."""
    assert algorithm.learner
    allocator, agent = allocate_agent(algorithm, options)
    learner = agent.attributes["learner"]
    names = names_of_buffers(learner)
    writer = make_writer(allocator, agent, is_fixed_rule=False)
    outcome = Variable("next_row", INT), Variable("reward", FLOAT32), Variable("ended", BOOL)
    update = translate(allocator.module, _update, writer, ROW, NUMBER, ACTION, *outcome)
    written = dependence.stored_buffers(update) & names.keys()
    if written:
        return (
            f"that rule's update writes {_listed(written, names)}, which follows the steps one by one in their order. "
            "A batch has no order, and only its changes to q[state, action] can be averaged"
        )
    if algorithm.learner.on_policy:
        return "that rule is on-policy: it learns from the action that it takes next, which a batch's transitions lack"
    q = learner.attributes["q"].buffer
    visits = agent.attributes["step_sizes"].attributes.get("visits")
    if not _keeps_to_cell(update, [q, visits.buffer] if visits else [q], options.environment.rows):
        return (
            "that rule's update writes q, or counts a visit, elsewhere than at q[state, action]. A batch averages the "
            "changes of transitions that share a state and an action"
        )

    act = translate(allocator.module, _act, writer, ROW, NUMBER)
    remembered = lasting(dependence.stored_buffers(act)) & names.keys()
    # What is kept by state belongs to the agent. A single number, or a list, may well belong to one episode.
    remembered = {buffer for buffer in remembered if buffer.width == 0}
    handed_over = remembered & dependence.loaded_buffers(update)
    if handed_over:
        return (
            f"that rule's update reads {_listed(handed_over, names)}, which its act sets at each step. For a batch's "
            "transitions, that would be another step's"
        )
    if copies > 1 and remembered:
        return (
            f"that rule's act keeps {_listed(remembered, names)} from one step to the next, and would carry it from "
            "one environment into another"
        )

    end = translate(allocator.module, _end_episode, writer, Variable("truncated", BOOL))
    names[q] = "q"
    changed_at_end = dependence.stored_buffers(end) & names.keys()
    if copies > 1 and changed_at_end:
        return (
            f"that rule's end_episode changes {_listed(changed_at_end, names)}, and would do so in the middle of the "
            "other environments' episodes"
        )
    return None
